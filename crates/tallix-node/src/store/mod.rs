//! The values that one party stores.
//!
//! Every write makes a new version, and the one that counts is the latest that all parties hold. A party removes older
//! ones only once it knows that all have written the new one. So a crash at any point leaves a version that all hold.

pub(crate) mod disk;
mod value;

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lru::LruCache;
use tallix_tensor::Ring;
use tallix_wire::Config;
use tallix_wire::proto::Version;
use tonic::Status;

use self::disk::{Reader, cannot};
pub(crate) use self::value::{Custody, Header, Shares, TensorHeader};
use crate::lock;

/// One version at this party. The file's name tells its value and its keeper even if its header is damaged.
pub(crate) struct Held {
    pub version: Version,
    pub bytes: u64,
    pub header: Result<Header, Status>,
    keeper: String,
    path: PathBuf,
}

/// A version that a job can read even if it is replaced meanwhile.
pub(crate) struct Opened {
    pub held: Arc<Held>,
    pub reader: Result<Reader, Status>,
}

/// The right to write or remove a value. It also reserves quota.
pub(crate) struct Claim<'a> {
    store: &'a Store,
    key: String,
    keeper: String,
}

type Cached = (Arc<dyn Any + Send + Sync>, u64);

pub(crate) struct Store {
    folder: PathBuf,
    /// By the key of their name.
    values: Mutex<BTreeMap<String, Vec<Arc<Held>>>>,
    /// The keeper and the bytes of each value that is being written.
    claims: Mutex<BTreeMap<String, (String, u64)>>,
    cache: Mutex<LruCache<PathBuf, Cached>>,
    cache_bytes: u64,
    _exclusive: File,
}

/// Users' names never become paths.
fn key(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..32].into()
}

pub(crate) fn check_name(name: &str) -> Result<(), Status> {
    let is_valid = (1..=200).contains(&name.len()) && !name.contains(|c: char| c.is_control() || c == '=' || c == '#');
    is_valid.then_some(()).ok_or_else(|| {
        Status::invalid_argument("a value's name has 1 to 200 bytes, and no control character, `=` or `#`")
    })
}

impl Held {
    /// The key of its name, and the version.
    fn read(path: PathBuf, party: usize, evaluators: usize) -> Option<(String, Self)> {
        let stem = path.file_stem()?.to_str()?.to_owned();
        let [name_key, sequence, id, keeper] = stem.splitn(4, '_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let header = Reader::open(&path)
            .and_then(|mut reader| reader.header())
            .and_then(|(header, _): (Header, _)| {
                let is_in_place = (
                    &key(&header.name)[..],
                    &header.version[..],
                    header.party,
                    header.evaluators,
                ) == (name_key, id, party, evaluators);
                match (is_in_place, header.is_sound()) {
                    (true, true) => Ok(header),
                    (true, false) => Err(disk::damaged(&path, "its header is malformed")),
                    (false, _) => Err(disk::damaged(&path, "it belongs to another value or another party")),
                }
            });
        if let Err(status) = &header {
            tracing::error!(reason = status.message(), "a stored value cannot be read");
        }
        let version = Version {
            sequence: sequence.parse().ok()?,
            id: hex::decode(id).ok()?.into(),
        };
        Some((
            name_key.into(),
            Self {
                version,
                bytes: path.metadata().ok()?.len(),
                header,
                keeper: keeper.into(),
                path,
            },
        ))
    }

    pub fn is_kept_by(&self, client: &str) -> bool {
        self.keeper == client
    }
}

fn lock_failure(error: TryLockError, folder: &Path) -> Status {
    match error {
        TryLockError::WouldBlock => {
            Status::failed_precondition(format!("another daemon is using the store {}", folder.display()))
        }
        TryLockError::Error(error) => cannot("lock the store", folder)(error),
    }
}

impl Store {
    pub fn open(folder: &Path, config: &Config, party: usize) -> Result<Self, Status> {
        let (paths, lock_path) = (folder.join("values"), folder.join("lock"));
        disk::open_folder(folder, "")?;
        let exclusive = File::create(&lock_path).map_err(cannot("write", &lock_path))?;
        exclusive.try_lock().map_err(|error| lock_failure(error, folder))?;
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for path in disk::open_folder(&paths, "value")? {
            let (key, held) = Held::read(path.clone(), party, config.cluster.protocol.evaluators())
                .ok_or_else(|| disk::damaged(&path, "its name is malformed"))?;
            values.entry(key).or_default().push(Arc::new(held));
        }
        let (cache, cache_bytes) = (
            Mutex::new(LruCache::unbounded()),
            crate::megabytes(config.limits.cache_megabytes),
        );
        Ok(Self {
            folder: paths,
            values: Mutex::new(values),
            claims: Mutex::default(),
            cache,
            cache_bytes,
            _exclusive: exclusive,
        })
    }

    pub fn all(&self) -> Vec<Arc<Held>> {
        lock(&self.values).values().flatten().cloned().collect()
    }

    pub fn versions(&self, name: &str) -> Vec<Arc<Held>> {
        lock(&self.values).get(&key(name)).cloned().unwrap_or_default()
    }

    pub fn open_versions(&self, name: &str) -> Vec<Opened> {
        let open = |held: &Arc<Held>| Opened {
            held: held.clone(),
            reader: Reader::open(&held.path),
        };
        lock(&self.values)
            .get(&key(name))
            .into_iter()
            .flatten()
            .map(open)
            .collect()
    }

    /// What a client keeps, and what it is writing.
    pub fn bytes_of(&self, client: &str) -> u64 {
        let claimed: u64 = lock(&self.claims)
            .values()
            .filter(|(keeper, _)| keeper == client)
            .map(|(_, bytes)| bytes)
            .sum();
        claimed
            + lock(&self.values)
                .values()
                .flatten()
                .filter(|held| held.is_kept_by(client))
                .map(|held| held.bytes)
                .sum::<u64>()
    }

    pub fn claim(&self, name: &str, client: &str, bytes: u64) -> Result<Claim<'_>, Status> {
        check_name(name)?;
        let (key, mut claims) = (key(name), lock(&self.claims));
        if self.versions(name).iter().any(|held| !held.is_kept_by(client)) {
            return Err(Status::permission_denied(format!(
                "the value {name:?} is another client's"
            )));
        }
        if claims.contains_key(&key) {
            return Err(Status::failed_precondition(format!(
                "another job is writing the value {name:?}"
            )));
        }
        claims.insert(key.clone(), (client.into(), bytes));
        Ok(Claim {
            store: self,
            key,
            keeper: client.into(),
        })
    }

    pub fn load<R: Ring>(&self, Opened { held, reader }: Opened) -> Result<Shares<R>, Status> {
        if let Some(shares) = lock(&self.cache)
            .get(&held.path)
            .and_then(|(shares, _)| shares.downcast_ref::<Shares<R>>())
        {
            return Ok(shares.clone());
        }
        value::read(&mut reader?).inspect(|shares| self.remember(&held, shares))
    }

    fn remember<R: Ring>(&self, held: &Held, shares: &Shares<R>) {
        // A view may keep a larger buffer alive.
        let buffers: HashSet<_> = shares
            .iter()
            .map(|tensor| (tensor.storage().0.as_ptr(), size_of_val(tensor.storage().0) as u64))
            .collect();
        let (bytes, mut cache) = (
            buffers.iter().map(|(_, bytes)| bytes).sum::<u64>() + 4096,
            lock(&self.cache),
        );
        if bytes <= self.cache_bytes {
            cache.put(held.path.clone(), (Arc::new(shares.clone()), bytes));
        }
        while cache.iter().map(|(_, (_, bytes))| bytes).sum::<u64>() > self.cache_bytes {
            cache.pop_lru();
        }
    }
}

impl Claim<'_> {
    fn path(&self, version: &Version) -> PathBuf {
        self.store.folder.join(format!(
            "{}_{}_{}_{}.value",
            self.key,
            version.sequence,
            hex::encode(&version.id),
            self.keeper
        ))
    }

    /// Stores the file of another lane, which `next_piece` gives.
    pub fn adopt<E: From<Status>>(
        &self,
        version: Version,
        party: usize,
        mut next_piece: impl FnMut() -> Result<Option<bytes::Bytes>, E>,
    ) -> Result<(), E> {
        let path = self.path(&version);
        let mut draft = disk::draft(&path).map_err(cannot("write", &path))?;
        while let Some(piece) = next_piece()? {
            std::io::Write::write_all(&mut draft, &piece).map_err(cannot("write", &path))?;
        }
        let header = value::verify(Reader::open(draft.path())?)?;
        if (&key(&header.name), &header.keeper, &header.version, header.party)
            != (&self.key, &self.keeper, &hex::encode(&version.id), party)
        {
            return Err(disk::damaged(&path, "the other lane sent another value").into());
        }
        let held = Held {
            version,
            bytes: disk::commit(draft, &path).map_err(cannot("write", &path))?,
            header: Ok(header),
            keeper: self.keeper.clone(),
            path,
        };
        lock(&self.store.values)
            .entry(self.key.clone())
            .or_default()
            .push(Arc::new(held));
        Ok(())
    }

    pub fn write<R: Ring>(&self, version: Version, header: Header, shares: &Shares<R>) -> Result<(), Status> {
        let path = self.path(&version);
        let held = Held {
            version,
            bytes: value::write(&path, &header, shares)?,
            header: Ok(header),
            keeper: self.keeper.clone(),
            path,
        };
        self.store.remember(&held, shares);
        lock(&self.store.values)
            .entry(self.key.clone())
            .or_default()
            .push(Arc::new(held));
        Ok(())
    }

    /// Removes every version but `kept`, the oldest first.
    pub fn remove_all_but(&self, kept: Option<&Version>) -> Result<(), Status> {
        let mut versions = lock(&self.store.values).get(&self.key).cloned().unwrap_or_default();
        versions.sort_by_key(|held| held.version.sequence);
        for held in versions.iter().filter(|held| Some(&held.version) != kept) {
            let mut values = lock(&self.store.values);
            disk::remove(&held.path)?;
            values
                .entry(self.key.clone())
                .or_default()
                .retain(|other| other.path != held.path);
            values.retain(|_, versions| !versions.is_empty());
            lock(&self.store.cache).pop(&held.path);
        }
        Ok(())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.store.claims).remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lock_that_is_held_is_called_another_daemons() {
        let unsupported = TryLockError::Error(std::io::ErrorKind::Unsupported.into());
        assert_eq!(
            lock_failure(unsupported, Path::new("store")).message(),
            "cannot lock the store store: unsupported"
        );
    }
}
