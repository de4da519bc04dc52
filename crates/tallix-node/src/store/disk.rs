//! Files that appear whole or not at all, and that start with a checked header. `docs/store.md` has the format.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::error::{Damage, StoreError, cannot};

const MAGIC: &[u8; 8] = b"\x89tallix\n";
/// What is written. Each version only adds to the one before, so all are read alike.
const FORMAT_VERSION: u32 = 2;
const MOST_HEADER_BYTES: usize = 16 << 20;
/// The magic, the version and the length of the JSON.
const START_BYTES: usize = 16;
pub(super) const CHECKSUM_BYTES: usize = blake3::OUT_LEN;
const DRAFT_PREFIX: &str = ".draft";

/// Makes a private folder if need be, removes the drafts that a crash left in it, and lists the files with `extension`.
pub(crate) fn open_folder(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, StoreError> {
    let list = || {
        make_folder(folder)?;
        let mut paths = Vec::new();
        for entry in folder.read_dir()? {
            let entry = entry?;
            let path = entry.path();
            if entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(DRAFT_PREFIX.as_bytes())
            {
                std::fs::remove_file(path)?;
            } else if path.extension().is_some_and(|own| own == extension) {
                paths.push(path);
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
) -> Result<u64, StoreError> {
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
        let checksum = blake3::hash(&start);
        let draft = draft(path)?;
        let mut file = BufWriter::new(draft.as_file());
        file.write_all(&[&start[..], checksum.as_bytes()].concat())?;
        body(&mut file, checksum)?;
        file.into_inner()?;
        commit(draft, path)
    };
    write().map_err(cannot("write", path))
}

pub(crate) fn remove(path: &Path) -> Result<(), StoreError> {
    let removed = match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    };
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
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self {
            file: File::open(path).map_err(cannot("read", path))?,
            path: path.into(),
            position: 0,
        })
    }

    pub fn remaining(&self) -> Result<u64, StoreError> {
        let size = self.file.metadata().map_err(cannot("read", &self.path))?.len();
        Ok(size.saturating_sub(self.position))
    }

    pub fn rewind(&mut self) {
        self.position = 0;
    }

    /// Fills `bytes` from so far `ahead`, and stays in place.
    pub fn peek(&self, ahead: u64, bytes: &mut [u8]) -> Result<(), StoreError> {
        self.file
            .read_exact_at(bytes, self.position + ahead)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => Damage::CutShort.of(&self.path),
                _ => cannot("read", &self.path)(error),
            })
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![0; count];
        self.peek(0, &mut bytes)?;
        self.position += count as u64;
        Ok(bytes)
    }

    pub fn expect_checksum(&mut self, checksum: blake3::Hash) -> Result<(), StoreError> {
        if self.read(CHECKSUM_BYTES)? == checksum.as_bytes() {
            Ok(())
        } else {
            Err(Damage::Checksum.of(&self.path))
        }
    }

    /// The header and its checksum.
    pub fn header<T: DeserializeOwned>(&mut self) -> Result<(T, blake3::Hash), StoreError> {
        let start = self.read(START_BYTES)?;
        let (fields, _) = start[MAGIC.len()..].as_chunks();
        let version = u32::from_le_bytes(fields[0]);
        let length = u32::from_le_bytes(fields[1]);
        if !start.starts_with(MAGIC) || length as usize > MOST_HEADER_BYTES {
            return Err(Damage::Start.of(&self.path));
        }
        let json = self.read(length as usize)?;
        let checksum = blake3::Hasher::new().update(&start).update(&json).finalize();
        self.expect_checksum(checksum)?;
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(StoreError::NewerFormat {
                path: self.path.clone(),
                version,
            });
        }
        serde_json::from_slice(&json)
            .map(|header| (header, checksum))
            .map_err(|_| Damage::Header.of(&self.path))
    }
}
