//! Room for jobs, and each client's rate of requests.
//!
//! A job takes room at the parties in their order, and waits for one before it asks the next. So no two jobs can each
//! hold what the other needs.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use tallix_wire::Limits;
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::Status;

pub(crate) struct Admission {
    limits: Limits,
    jobs: Semaphore,
    megabytes: Semaphore,
    /// The requests that each client may still make, as of when.
    allowances: Mutex<HashMap<String, (f64, Instant)>>,
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let (jobs, megabytes) =
            (Semaphore::new(limits.running_jobs as usize), Semaphore::new(limits.memory_megabytes as usize));
        Self { limits: limits.clone(), jobs, megabytes, allowances: Mutex::default() }
    }

    /// Jobs get room in the order in which they ask.
    pub async fn room(&self, megabytes: u32) -> Result<[SemaphorePermit<'_>; 2], Status> {
        let both =
            async { Some([self.jobs.acquire().await.ok()?, self.megabytes.acquire_many(megabytes).await.ok()?]) };
        let (limit, room) =
            (self.limits.queue_seconds, tokio::time::timeout(crate::seconds(self.limits.queue_seconds), both).await);
        room.ok().flatten().ok_or_else(|| {
            Status::resource_exhausted(format!("other jobs left no room within {limit} s (limits.queue_seconds)"))
        })
    }

    pub fn reserved_bytes(&self) -> u64 {
        crate::megabytes(self.limits.memory_megabytes - self.megabytes.available_permits() as u32)
    }

    /// A token bucket that holds one second's worth.
    pub fn count_request(&self, client: &str) -> Result<(), Status> {
        let (rate, now, mut allowances) =
            (f64::from(self.limits.requests_per_second), Instant::now(), crate::lock(&self.allowances));
        let (left, since) = allowances.entry(client.into()).or_insert((rate, now));
        (*left, *since) = (rate.min(*left + rate * now.duration_since(*since).as_secs_f64()), now);
        if *left < 1.0 {
            return Err(Status::resource_exhausted(format!(
                "{client} is past the limit of {rate} requests a second (limits.requests_per_second)"
            )));
        }
        *left -= 1.0;
        Ok(())
    }
}
