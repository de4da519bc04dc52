//! The jobs that are running here, and the latest that have ended.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use tallix_wire::proto::{JobStatus, Progress};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::lock;

const REMEMBERED_JOBS: usize = 1000;

pub(crate) struct Entry {
    client: String,
    start: Instant,
    status: Mutex<JobStatus>,
    pub cancelled: CancellationToken,
}

impl Entry {
    pub fn running(&self, progress: Progress) {
        let mut status = lock(&self.status);
        (status.state, status.progress) = ("running".into(), Some(progress));
    }

    fn has_ended(&self) -> bool {
        matches!(&lock(&self.status).state[..], "done" | "failed")
    }

    fn status(&self) -> JobStatus {
        let status = lock(&self.status).clone();
        if self.has_ended() {
            status
        } else {
            JobStatus {
                seconds: self.start.elapsed().as_secs_f64(),
                ..status
            }
        }
    }

    /// Returns the job's seconds.
    pub fn end(&self, failure: Option<&Status>) -> f64 {
        let mut status = lock(&self.status);
        status.state = if failure.is_some() { "failed" } else { "done" }.into();
        status.reason = failure.map(Status::message).unwrap_or_default().into();
        status.seconds = self.start.elapsed().as_secs_f64();
        status.seconds
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    entries: Mutex<VecDeque<Arc<Entry>>>,
    pub draining: CancellationToken,
}

impl Ledger {
    pub fn enter(&self, client: &str, id: &Bytes, kind: &str) -> Result<Arc<Entry>, Status> {
        let mut entries = lock(&self.entries);
        if self.draining.is_cancelled() {
            return Err(Status::unavailable("it is shutting down"));
        }
        if entries.iter().any(|entry| lock(&entry.status).id == id) {
            return Err(Status::already_exists(
                "a job with this id has been submitted; a retry needs a new id",
            ));
        }
        if entries.len() >= REMEMBERED_JOBS
            && let Some(oldest) = entries.iter().position(|entry| entry.has_ended())
        {
            entries.remove(oldest);
        }
        let status = Mutex::new(JobStatus {
            id: Bytes::copy_from_slice(id),
            state: "waiting".into(),
            kind: kind.into(),
            ..JobStatus::default()
        });
        let entry = Arc::new(Entry {
            client: client.into(),
            start: Instant::now(),
            status,
            cancelled: CancellationToken::new(),
        });
        entries.push_back(entry.clone());
        Ok(entry)
    }

    pub fn list(&self, client: &str) -> Vec<JobStatus> {
        lock(&self.entries)
            .iter()
            .filter(|entry| entry.client == client)
            .map(|entry| entry.status())
            .collect()
    }

    pub fn cancel(&self, client: &str, id: &[u8]) -> Result<(), Status> {
        let entries = lock(&self.entries);
        let entry = entries
            .iter()
            .find(|entry| entry.client == client && lock(&entry.status).id == id);
        entry
            .map(|entry| entry.cancelled.cancel())
            .ok_or_else(|| Status::not_found(format!("{client} has no such job")))
    }

    pub fn unfinished(&self) -> usize {
        lock(&self.entries).iter().filter(|entry| !entry.has_ended()).count()
    }

    #[cfg(test)]
    pub fn forget(&self) {
        lock(&self.entries).clear();
    }
}
