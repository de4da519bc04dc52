//! Reads what `--input` names.

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::format::{Format, Named, Outcome};
use super::table::{Expected, Skipped};
use super::{numpy, safetensors, table};
use crate::failure::Failure;
use crate::print::say;

/// A file with no more elements to spare is read, so that the message can say which argument is misshapen.
const SPARE_ELEMENTS: usize = 1 << 22;

/// What `[NAME=]FILE` gives.
pub struct Input<'a> {
    pub path: &'a Path,
    pub tensors: Named,
    /// The rows that were left out, if the file is a table.
    pub skipped: Option<Skipped>,
}

impl Input<'_> {
    /// Why a row that was left out may be a record.
    pub fn doubt(&self) -> Option<&str> {
        self.skipped.as_ref()?.doubt.as_deref()
    }

    /// Nothing else would show that a file has its columns in another order.
    pub fn warn_of_unread_header(&self) {
        if self.skipped.as_ref().is_some_and(|skipped| skipped.is_header_unread) {
            say(&format!(
                "note: the columns of {} are taken in their order, whatever its header says; --columns picks them by name",
                self.path.display()
            ));
        }
    }

    pub fn unreadable(&self, reason: impl Display) -> Failure {
        unreadable(self.path, reason)
    }
}

fn unreadable(path: &Path, reason: impl Display) -> Failure {
    Failure::Input(format!("cannot read {}: {reason}", path.display()))
}

/// Splits `[NAME=]FILE`.
fn name_and_path(input: &str) -> (Option<&str>, &Path) {
    match input.split_once('=') {
        Some((name, path)) if !Path::new(input).exists() => (Some(name), Path::new(path)),
        _ => (None, Path::new(input)),
    }
}

/// The NAME, if this is `NAME=FILE` for a table.
pub fn table_name(input: &str) -> Option<&str> {
    let (name, path) = name_and_path(input);
    name.filter(|_| matches!(Format::of(path), Ok(Format::Csv)))
}

/// The FILE, if it is a `.safetensors` that can be read in any order, as a pipe cannot.
pub fn safetensors_file(input: &str) -> Option<&Path> {
    match name_and_path(input) {
        (None, path) if matches!(Format::of(path), Ok(Format::Safetensors)) && path.is_file() => Some(path),
        _ => None,
    }
}

/// A small archive can unpack to gigabytes, so it is refused unread if it has far more than `wanted` elements.
pub fn read_input<'a>(input: &'a str, wanted: usize, table: Expected) -> Result<Input<'a>, Failure> {
    let (name, path) = name_and_path(input);
    read(path, name, wanted.saturating_add(SPARE_ELEMENTS), table).map_err(|reason| unreadable(path, reason))
}

/// `name` is for the formats that hold one tensor and no name.
fn read<'a>(path: &'a Path, name: Option<&str>, mut room: usize, expected: Expected) -> Outcome<Input<'a>> {
    let file = BufReader::new(File::open(path)?);
    let tensors = match (Format::of(path)?, name) {
        (Format::Npz, None) => numpy::read_archive(file, room)?,
        (Format::Safetensors, None) => safetensors::read(&std::fs::read(path)?)?,
        (Format::Npy, Some(name)) => vec![(name.into(), numpy::read(file, &mut room)?)],
        (Format::Csv, Some(name)) => {
            let (numbers, skipped) = table::read(file, expected)?;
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
