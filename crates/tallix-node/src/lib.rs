//! The server that a party or a dealer runs.

mod admission;
mod audit;
mod daemon;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grants;
mod job;
mod ledger;
mod link;
mod mesh;
mod metrics;
mod node;
mod policy;
mod programs;
mod queue;
mod service;
mod store;
#[cfg(test)]
mod tests;
mod trial;

pub use daemon::{DaemonError, serve};
pub use trial::{Trial, Trial as LocalCluster};

/// A panic under a lock leaves nothing half done here, so the lock stays usable.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn megabytes(count: u32) -> u64 {
    u64::from(count) << 20
}

fn seconds(count: u32) -> std::time::Duration {
    std::time::Duration::from_secs(count.into())
}
