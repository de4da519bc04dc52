//! Tensors in files. The extension tells the format.

mod numpy;
mod safetensors;
mod table;

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use tallix_tensor::{ElementType, FloatType, Literal, TensorType};
use tempfile::NamedTempFile;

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

pub fn is_table(path: &Path) -> bool {
    format(path) == Ok(Format::Csv)
}

/// The tensors in a file. `name` is for the formats that hold one tensor and no name.
pub fn read(path: &Path, name: Option<&str>) -> Outcome<Named> {
    let file = BufReader::new(File::open(path)?);
    match (format(path)?, name) {
        (Format::Npz, None) => numpy::read_archive(file),
        (Format::Safetensors, None) => safetensors::read(&std::fs::read(path)?),
        (Format::Npy, Some(name)) => Ok(vec![(name.into(), numpy::read(file)?)]),
        (Format::Csv, Some(name)) => Ok(vec![(name.into(), table::read(file)?)]),
        (_, None) => Err("it does not say which argument it is: pass it as NAME=FILE".into()),
        (_, Some(_)) => Err("it names its own tensors: pass it without NAME=".into()),
    }
}

/// The format that `path` asks for, if it can hold these results.
pub fn output_format(path: &Path, results: &[TensorType]) -> Result<Format, String> {
    let checked = format(path).and_then(|format| match (format, results) {
        (Format::Csv, [result]) if result.rank() > 2 => Err(format!("a table cannot hold a {result}")),
        (Format::Npz | Format::Safetensors, _) | (_, [_]) => Ok(format),
        _ => Err(format!("it holds one result, and the program has {}; use .npz", results.len())),
    });
    checked.map_err(|reason| format!("--output {}: {reason}", path.display()))
}

pub fn write(file: &mut BufWriter<&File>, format: Format, results: &[Literal]) -> Outcome<()> {
    let storable = |result: &Literal| match result.element {
        ElementType::Float(FloatType::BF16) if format != Format::Safetensors => result.convert(ElementType::F32),
        ElementType::Signed(..8) => result.convert(ElementType::Signed(8)),
        ElementType::Unsigned(..8) => result.convert(ElementType::Unsigned(8)),
        _ => result.clone(),
    };
    let named: Named = results.iter().enumerate().map(|(i, result)| (format!("result{i}"), storable(result))).collect();
    match format {
        Format::Npz => numpy::write_archive(file, &named),
        Format::Safetensors => Ok(file.write_all(&safetensors::encode(&named)?)?),
        Format::Npy => numpy::write(file, &named[0].1),
        Format::Csv => table::write(file, &named[0].1),
    }
}

/// A file that is replaced whole or not at all.
pub struct Destination(PathBuf);

impl Destination {
    /// Checks that the file can be written. A link is followed, and stays a link.
    pub fn prepare(path: &Path) -> Result<Self, String> {
        let destination = Self(path.canonicalize().unwrap_or_else(|_| path.into()));
        if destination.0.exists() && !destination.0.is_file() {
            return Err(destination.problem("it is not a regular file"));
        }
        destination.draft().map_err(|error| destination.problem(error.kind()))?;
        Ok(destination)
    }

    fn problem(&self, reason: impl std::fmt::Display) -> String {
        format!("cannot write {}: {reason}", self.0.display())
    }

    fn draft(&self) -> std::io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.0.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")))
    }

    pub fn write(self, fill: impl FnOnce(&mut BufWriter<&File>) -> Outcome<()>) -> Result<(), String> {
        let replace = || -> Outcome<()> {
            let draft = self.draft()?;
            let mut file = BufWriter::new(draft.as_file());
            fill(&mut file)?;
            file.into_inner().map_err(|error| error.into_error())?.sync_all()?;
            Ok(draft.persist(&self.0).map(drop)?)
        };
        replace().map_err(|error| self.problem(error))
    }
}
