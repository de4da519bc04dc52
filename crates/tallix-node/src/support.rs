//! Small things that every layer uses.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

/// A panic under a lock leaves nothing half done here, so the lock stays usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn megabytes(count: u32) -> u64 {
    u64::from(count) << 20
}

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// The start of a client's text, for a message or the audit log.
pub fn shortened(text: &str, most_characters: usize) -> String {
    text.chars().take(most_characters).collect()
}

/// In seconds since 1970.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
