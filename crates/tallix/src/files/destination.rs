//! Where results go.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use tallix_tensor::TensorType;
use tempfile::NamedTempFile;

use super::{Format, Named, Outcome};
use crate::failure::Failure;
use crate::print;

/// A file of tensors, or else standard output.
pub struct Output(Option<(Destination, Format)>);

impl Output {
    /// Checks that tensors of these types can be saved.
    pub fn prepare(path: Option<&Path>, types: &[TensorType]) -> Result<Self, Failure> {
        let Some(path) = path else { return Ok(Self(None)) };
        let format = super::output_format(path, types).map_err(Failure::Usage)?;
        Ok(Self(Some((Destination::prepare(path).map_err(Failure::Job)?, format))))
    }

    pub fn write(self, tensors: Named) -> Result<(), Failure> {
        match self.0 {
            Some((destination, format)) => {
                destination.write(|file| super::write(file, format, tensors)).map_err(Failure::Job)
            }
            None => print::show(&tensors.iter().map(|(_, tensor)| print::array(tensor) + "\n").collect::<String>()),
        }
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
        destination.draft().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => destination.problem("its folder does not exist"),
            kind => destination.problem(kind),
        })?;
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
