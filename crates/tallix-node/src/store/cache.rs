//! The shares that were used last, kept in memory.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lru::LruCache;
use tallix_tensor::Ring;

use super::value::Shares;
use crate::support::lock;

/// What an entry takes besides its shares, so that the number of empty values is bounded too.
const ENTRY_BYTES: u64 = 4096;

struct Entry {
    /// A [`Shares`] of either ring.
    shares: Box<dyn Any + Send>,
    bytes: u64,
}

pub(super) struct Cache {
    /// By the path of their file.
    entries: Mutex<LruCache<PathBuf, Entry>>,
    most_bytes: u64,
}

impl Cache {
    pub fn new(most_bytes: u64) -> Self {
        Self {
            entries: Mutex::new(LruCache::unbounded()),
            most_bytes,
        }
    }

    pub fn get<R: Ring>(&self, path: &Path) -> Option<Shares<R>> {
        lock(&self.entries).get(path)?.shares.downcast_ref().cloned()
    }

    pub fn put<R: Ring>(&self, path: &Path, shares: &Shares<R>) {
        // A view keeps its whole buffer alive, and several may share one.
        let buffers = shares.iter().map(|tensor| tensor.storage().0);
        let sizes: HashMap<_, _> = buffers
            .map(|buffer| (buffer.as_ptr(), size_of_val(buffer) as u64))
            .collect();
        let bytes = ENTRY_BYTES + sizes.values().sum::<u64>();

        let mut entries = lock(&self.entries);
        if bytes <= self.most_bytes {
            entries.put(
                path.into(),
                Entry {
                    shares: Box::new(shares.clone()),
                    bytes,
                },
            );
        }
        while entries.iter().map(|(_, entry)| entry.bytes).sum::<u64>() > self.most_bytes {
            entries.pop_lru();
        }
    }

    pub fn remove(&self, path: &Path) {
        lock(&self.entries).pop(path);
    }
}
