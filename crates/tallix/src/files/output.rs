//! Writes results to what `--output` names.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use tallix_tensor::{ElementType, FloatType, Literal, TensorType};

use super::destination::Destination;
use super::format::{Format, Named, Outcome};
use super::{numpy, safetensors, table};
use crate::failure::Failure;
use crate::print;

/// A file of tensors, or else standard output.
pub struct Output {
    file: Option<(Destination, Format)>,
    /// Whether each tensor is complex. Only NumPy's formats have such a type, and the others get the two parts.
    complex: Vec<bool>,
}

impl Output {
    /// Checks that tensors of these types can be saved.
    pub fn prepare(path: Option<&Path>, types: &[TensorType], complex: Vec<bool>) -> Result<Self, Failure> {
        let Some(path) = path else {
            return Ok(Self { file: None, complex });
        };
        let unfit = |reason| Failure::Usage(format!("--output {}: {reason}", path.display()));
        let format = format_for(path, types).map_err(unfit)?;
        let file = Some((Destination::prepare(path)?, format));
        Ok(Self { file, complex })
    }

    pub fn destination(&self) -> Option<&Destination> {
        self.file.as_ref().map(|(destination, _)| destination)
    }

    pub fn write(self, tensors: Named) -> Result<(), Failure> {
        let Some((destination, format)) = self.file else {
            let text: String = tensors.iter().map(|(_, tensor)| print::array(tensor) + "\n").collect();
            return print::show(&text);
        };
        destination.write(|file| write(file, format, tensors, &self.complex))
    }
}

/// The format that `path` asks for, if it can hold these results.
fn format_for(path: &Path, results: &[TensorType]) -> Result<Format, String> {
    let format = Format::of(path)?;
    match (format, results) {
        (Format::Csv, [result]) if result.rank() > 2 => Err(format!("a table cannot hold a {result}")),
        (Format::Npz | Format::Safetensors, _) | (_, [_]) => Ok(format),
        _ => Err(format!(
            "it holds one result, and the program has {}; use .npz",
            results.len()
        )),
    }
}

fn write(file: &mut BufWriter<&File>, format: Format, tensors: Named, complex: &[bool]) -> Outcome<()> {
    let storable = |result: &Literal| match result.element {
        ElementType::Float(FloatType::BF16) if format != Format::Safetensors => result.convert(ElementType::F32),
        ElementType::Signed(..8) => result.convert(ElementType::Signed(8)),
        ElementType::Unsigned(..8) => result.convert(ElementType::Unsigned(8)),
        _ => result.clone(),
    };
    let named: Named = tensors
        .into_iter()
        .map(|(name, tensor)| (name, storable(&tensor)))
        .collect();
    match format {
        Format::Npz => numpy::write_archive(file, &named, complex),
        Format::Safetensors => Ok(file.write_all(&safetensors::encode(&named)?)?),
        Format::Npy => numpy::write(file, &named[0].1, complex[0]),
        Format::Csv => table::write(file, &named[0].1),
    }
}
