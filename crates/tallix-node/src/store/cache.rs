//! The shares that were used last, kept in memory.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lru::LruCache;
use tallix_tensor::{Element, Tensor};

use crate::support::lock;

/// What an entry takes besides its elements, so that the number of empty ones is bounded too.
const ENTRY_BYTES: u64 = 1024;

/// What an entry has of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    /// These two are of one tensor of a compact value.
    Words(usize),
    Shares(usize),
}

struct Entry {
    /// A `Vec` of tensors.
    tensors: Box<dyn Any + Send>,
    bytes: u64,
}

struct Entries {
    by_use: LruCache<(PathBuf, Part), Entry>,
    /// Their sizes, summed by file.
    bytes: HashMap<PathBuf, u64>,
}

impl Entries {
    fn remove(&mut self, key: &(PathBuf, Part)) {
        let Some(entry) = self.by_use.pop(key) else { return };
        let of_file = self.bytes.get_mut(&key.0).expect("every entry is counted");
        *of_file -= entry.bytes;
        if *of_file == 0 {
            self.bytes.remove(&key.0);
        }
    }

    /// The least recently used first.
    fn keys(&self) -> impl Iterator<Item = &(PathBuf, Part)> {
        self.by_use.iter().rev().map(|(key, _)| key)
    }
}

pub(super) struct Cache {
    entries: Mutex<Entries>,
    most_bytes: u64,
}

fn bytes_of<T: Element>(tensors: &[Tensor<T>]) -> u64 {
    // A view keeps its whole buffer alive, and several may share one.
    let buffers = tensors.iter().map(|tensor| tensor.storage().0);
    let sizes: HashMap<_, _> = buffers
        .map(|buffer| (buffer.as_ptr(), size_of_val(buffer) as u64))
        .collect();
    ENTRY_BYTES + sizes.values().sum::<u64>()
}

impl Cache {
    pub fn new(most_bytes: u64) -> Self {
        let entries = Entries {
            by_use: LruCache::unbounded(),
            bytes: HashMap::new(),
        };
        Self {
            entries: Mutex::new(entries),
            most_bytes,
        }
    }

    pub fn get<T: Element>(&self, path: &Path, part: Part) -> Option<Vec<Tensor<T>>> {
        let mut entries = lock(&self.entries);
        entries
            .by_use
            .get(&(path.into(), part))?
            .tensors
            .downcast_ref()
            .cloned()
    }

    /// A part never pushes out another of its file. Jobs read a model's tensors in the same order each time, so in one
    /// that does not fit, each would be gone just before it is needed.
    pub fn put<T: Element>(&self, path: &Path, part: Part, tensors: &[Tensor<T>]) {
        let bytes = bytes_of(tensors);
        let key = (path.to_owned(), part);
        let mut entries = lock(&self.entries);
        entries.remove(&key);
        if entries.bytes.get(path).unwrap_or(&0) + bytes > self.most_bytes {
            return;
        }
        while entries.bytes.values().sum::<u64>() + bytes > self.most_bytes {
            let oldest = entries.keys().find(|(own, _)| own != path);
            let oldest = oldest.expect("this file's parts fit").clone();
            entries.remove(&oldest);
        }
        *entries.bytes.entry(path.into()).or_default() += bytes;
        let tensors = Box::new(tensors.to_vec());
        entries.by_use.put(key, Entry { tensors, bytes });
    }

    pub fn remove(&self, path: &Path) {
        let mut entries = lock(&self.entries);
        let parts: Vec<_> = entries.keys().filter(|(own, _)| own == path).cloned().collect();
        parts.iter().for_each(|key| entries.remove(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_pushes_out_other_files_but_not_its_own_parts() {
        let tensor = [Tensor::new(&[1000], vec![0u8; 1000])];
        let cache = Cache::new(2 * bytes_of(&tensor));
        let has = |file: &str, index| cache.get::<u8>(file.as_ref(), Part::Words(index)).is_some();
        cache.put("old".as_ref(), Part::Words(0), &tensor);
        for index in 0..3 {
            cache.put("model".as_ref(), Part::Words(index), &tensor);
        }
        assert!(!has("old", 0) && has("model", 0) && has("model", 1) && !has("model", 2));

        cache.remove("model".as_ref());
        cache.put("model".as_ref(), Part::Words(2), &tensor);
        assert!(!has("model", 0) && has("model", 2));
    }
}
