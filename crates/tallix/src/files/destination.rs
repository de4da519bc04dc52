//! Replaces a file safely.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::format::Outcome;
use crate::failure::Failure;

/// Linux follows no longer chain of links.
const MOST_LINKS: usize = 40;
const GROUP_PERMISSIONS: u32 = 0o070;

/// A file that is replaced whole or not at all. A new one is its owner's alone, and an old one keeps its permissions.
#[derive(PartialEq)]
pub struct Destination(PathBuf);

/// Where a chain of links ends, whether or not a file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        if !path.is_symlink() {
            let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
            return Ok(folder.canonicalize()?.join(name));
        }
        path = folder.join(path.read_link()?);
    }
    Err(io::Error::other("its links go in a circle"))
}

/// Gives `draft` the owner and the mode of the file that it replaces, as far as this user may.
fn inherit_access(draft: &File, old: &Metadata) -> io::Result<()> {
    let has_both = fchown(draft, Some(old.uid()), Some(old.gid())).is_ok();
    let has_group = has_both || fchown(draft, None, Some(old.gid())).is_ok();
    // Another group must not get what was meant for that one.
    let mode = if has_group {
        old.mode()
    } else {
        old.mode() & !GROUP_PERMISSIONS
    };
    draft.set_permissions(Permissions::from_mode(mode))
}

impl Destination {
    /// Checks that the file can be written. A link is followed, and stays a link.
    pub fn prepare(path: &Path) -> Result<Self, Failure> {
        let prepare = || {
            let destination = Self(follow_links(path)?);
            if path.exists() && !path.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            destination.draft().map(|_| destination)
        };
        prepare().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => problem(path, "its folder does not exist"),
            io::ErrorKind::Other => problem(path, error),
            // The whole error would name the draft.
            kind => problem(path, kind),
        })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.0.parent().unwrap_or(&self.0))
    }

    pub fn write(self, fill: impl FnOnce(&mut BufWriter<&File>) -> Outcome<()>) -> Result<(), Failure> {
        let replace = || -> Outcome<()> {
            let draft = self.draft()?;
            let mut file = BufWriter::new(draft.as_file());
            fill(&mut file)?;
            file.into_inner().map_err(|error| error.into_error())?;
            if let Ok(old) = self.0.metadata() {
                inherit_access(draft.as_file(), &old)?;
            }
            draft.as_file().sync_all()?;
            Ok(draft.persist(&self.0).map(drop)?)
        };
        replace().map_err(|error| problem(&self.0, error))
    }
}

fn problem(path: &Path, reason: impl std::fmt::Display) -> Failure {
    Failure::Job(format!("cannot write {}: {reason}", path.display()))
}
