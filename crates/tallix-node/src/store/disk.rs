//! Files that appear whole or not at all, and that start with a checked header. `docs/store.md` has the format.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use tonic::Status;

const MAGIC: &[u8; 8] = b"\x89tallix\n";
const FORMAT_VERSION: u32 = 1;
const MOST_HEADER_BYTES: usize = 16 << 20;
const DRAFT_PREFIX: &str = ".draft";

pub(crate) fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Status {
    move |error| Status::data_loss(format!("cannot {action} {}: {error}", path.display()))
}

pub(crate) fn damaged(path: &Path, how: &str) -> Status {
    Status::data_loss(format!("the file {} is damaged: {how}", path.display()))
}

/// Makes a private folder if need be, removes the drafts that a crash left in it, and lists the files with `extension`.
pub(crate) fn open_folder(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Status> {
    let list = || {
        make_folder(folder)?;
        let mut paths = Vec::new();
        for entry in folder.read_dir()? {
            match entry?.path() {
                path if path
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())) =>
                {
                    std::fs::remove_file(path)?
                }
                path if path.extension().is_some_and(|own| own == extension) => paths.push(path),
                _ => {}
            }
        }
        Ok(paths)
    };
    list().map_err(cannot("open", folder))
}

/// Makes a folder and those above it, durably: a crash must not take them, and the values in them, away again.
fn make_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    missing.into_iter().try_for_each(sync_folder_of)
}

/// Makes a file's name durable.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

pub(crate) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .tempfile_in(path.parent().unwrap_or(path))
}

/// Returns the file's size.
pub(crate) fn commit(draft: NamedTempFile, path: &Path) -> io::Result<u64> {
    draft.as_file().sync_all()?;
    let size = draft.persist(path)?.metadata()?.len();
    sync_folder_of(path).map(|()| size)
}

/// Replaces the file, durably. `body` writes what follows the header, and is given the header's checksum. Returns the
/// file's size.
pub(crate) fn write(
    path: &Path,
    header: &impl Serialize,
    body: impl FnOnce(&mut dyn Write, blake3::Hash) -> io::Result<()>,
) -> Result<u64, Status> {
    let write = || {
        let json = serde_json::to_vec(header)?;
        if json.len() > MOST_HEADER_BYTES {
            return Err(io::Error::other(format!(
                "its labels and note are past the limit of {} MiB",
                MOST_HEADER_BYTES >> 20
            )));
        }
        let start = [
            &MAGIC[..],
            &FORMAT_VERSION.to_le_bytes(),
            &(json.len() as u32).to_le_bytes(),
            &json,
        ]
        .concat();
        let (checksum, draft) = (blake3::hash(&start), draft(path)?);
        let mut file = BufWriter::new(draft.as_file());
        file.write_all(&[&start[..], checksum.as_bytes()].concat())?;
        body(&mut file, checksum)?;
        file.into_inner()?;
        commit(draft, path)
    };
    write().map_err(cannot("write", path))
}

pub(crate) fn remove(path: &Path) -> Result<(), Status> {
    let removed = std::fs::remove_file(path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    });
    removed
        .and_then(|()| sync_folder_of(path))
        .map_err(cannot("remove", path))
}

/// An open file stays readable after it is replaced or removed.
pub(crate) struct Reader {
    file: File,
    pub path: PathBuf,
    position: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Status> {
        Ok(Self {
            file: File::open(path).map_err(cannot("read", path))?,
            path: path.into(),
            position: 0,
        })
    }

    pub fn remaining(&self) -> Result<u64, Status> {
        Ok(self
            .file
            .metadata()
            .map_err(cannot("read", &self.path))?
            .len()
            .saturating_sub(self.position))
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u8>, Status> {
        let mut bytes = vec![0; count];
        self.file
            .read_exact_at(&mut bytes, self.position)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => damaged(&self.path, "it is cut short"),
                _ => cannot("read", &self.path)(error),
            })?;
        self.position += count as u64;
        Ok(bytes)
    }

    pub fn expect_checksum(&mut self, checksum: blake3::Hash) -> Result<(), Status> {
        if self.read(32)? == checksum.as_bytes() {
            Ok(())
        } else {
            Err(damaged(&self.path, "a checksum does not match"))
        }
    }

    /// The header and its checksum.
    pub fn header<T: DeserializeOwned>(&mut self) -> Result<(T, blake3::Hash), Status> {
        let start = self.read(16)?;
        let [_, _, version, length] = std::array::from_fn(|field| u32::from_le_bytes(start.as_chunks().0[field]));
        if !start.starts_with(MAGIC) || length as usize > MOST_HEADER_BYTES {
            return Err(damaged(&self.path, "it does not start as a tallix file does"));
        }
        let json = self.read(length as usize)?;
        let checksum = blake3::Hasher::new().update(&start).update(&json).finalize();
        self.expect_checksum(checksum)?;
        if version != FORMAT_VERSION {
            return Err(Status::failed_precondition(format!(
                "the file {} has format version {version}; upgrade tallix to read it",
                self.path.display()
            )));
        }
        serde_json::from_slice(&json)
            .map(|header| (header, checksum))
            .map_err(|_| damaged(&self.path, "its header is malformed"))
    }
}
