//! Tensors in files. The extension tells the format.

mod destination;
mod numpy;
mod safetensors;
mod table;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

pub use self::destination::{Destination, Output};
use self::table::Skipped;
use crate::failure::Failure;
use tallix_tensor::{ElementType, FloatType, Literal, TensorType};

/// A file with no more elements to spare is read, so that the message can say which argument is misshapen.
const SPARE_ELEMENTS: usize = 1 << 22;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
type Named = Vec<(String, Literal)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npz,
    Safetensors,
    Npy,
    Csv,
}

fn format(path: &Path) -> Result<Format, String> {
    match &path.extension().unwrap_or_default().to_string_lossy().to_lowercase()[..] {
        "npz" => Ok(Format::Npz),
        "safetensors" => Ok(Format::Safetensors),
        "npy" => Ok(Format::Npy),
        "csv" => Ok(Format::Csv),
        _ => Err("its name does not end in .npz, .safetensors, .npy or .csv".into()),
    }
}

/// What `[NAME=]FILE` gives.
pub struct Input<'a> {
    pub path: &'a Path,
    pub tensors: Named,
    /// The rows that were left out, if the file is a table.
    pub skipped: Option<Skipped>,
}

impl Input<'_> {
    pub fn unreadable(&self, reason: impl Display) -> Failure {
        unreadable(self.path, reason)
    }
}

fn unreadable(path: &Path, reason: impl Display) -> Failure {
    Failure::Input(format!("cannot read {}: {reason}", path.display()))
}

/// A small archive can unpack to gigabytes, so it is refused unread if it has far more than `wanted` elements.
pub fn read_input(input: &str, wanted: usize) -> Result<Input<'_>, Failure> {
    let (name, path) = match input.split_once('=') {
        Some((name, path)) if !Path::new(input).exists() => (Some(name), Path::new(path)),
        _ => (None, Path::new(input)),
    };
    read(path, name, wanted.saturating_add(SPARE_ELEMENTS)).map_err(|reason| unreadable(path, reason))
}

/// `name` is for the formats that hold one tensor and no name.
fn read<'a>(path: &'a Path, name: Option<&str>, mut room: usize) -> Outcome<Input<'a>> {
    let file = BufReader::new(File::open(path)?);
    let tensors = match (format(path)?, name) {
        (Format::Npz, None) => numpy::read_archive(file, room)?,
        (Format::Safetensors, None) => safetensors::read(&std::fs::read(path)?)?,
        (Format::Npy, Some(name)) => vec![(name.into(), numpy::read(file, &mut room)?)],
        (Format::Csv, Some(name)) => {
            let (numbers, skipped) = table::read(file)?;
            return Ok(Input {
                path,
                tensors: vec![(name.into(), numbers)],
                skipped: Some(skipped),
            });
        }
        (_, None) => return Err("it does not say which argument it is: pass it as NAME=FILE".into()),
        (_, Some(_)) => return Err("it names its own tensors: pass it without NAME=".into()),
    };
    Ok(Input {
        path,
        tensors,
        skipped: None,
    })
}

/// The format that `path` asks for, if it can hold these results.
fn output_format(path: &Path, results: &[TensorType]) -> Result<Format, String> {
    let checked = format(path).and_then(|format| match (format, results) {
        (Format::Csv, [result]) if result.rank() > 2 => Err(format!("a table cannot hold a {result}")),
        (Format::Npz | Format::Safetensors, _) | (_, [_]) => Ok(format),
        _ => Err(format!(
            "it holds one result, and the program has {}; use .npz",
            results.len()
        )),
    });
    checked.map_err(|reason| format!("--output {}: {reason}", path.display()))
}

fn write(file: &mut BufWriter<&File>, format: Format, tensors: Named) -> Outcome<()> {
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
        Format::Npz => numpy::write_archive(file, &named),
        Format::Safetensors => Ok(file.write_all(&safetensors::encode(&named)?)?),
        Format::Npy => numpy::write(file, &named[0].1),
        Format::Csv => table::write(file, &named[0].1),
    }
}
