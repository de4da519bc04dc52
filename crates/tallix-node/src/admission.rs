//! Room for jobs, and each client's rate of requests.
//!
//! A job takes room at the parties in their order, and waits for one before it asks the next. So no two jobs can each
//! hold what the other needs.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use tallix_wire::Limits;
use tokio::sync::Notify;
use tokio::time::timeout;
use tonic::Status;

use crate::lock;
use crate::queue::{Queue, Ticket};

pub(crate) struct Admission {
    limits: Limits,
    queue: Mutex<Queue>,
    queue_moved: Notify,
    /// The requests that each client may still make, as of when.
    allowances: Mutex<HashMap<String, (f64, Instant)>>,
}

/// A job's place in the queue, and then its room. Dropping it gives either up.
pub(crate) struct Room<'a> {
    admission: &'a Admission,
    ticket: Ticket,
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        lock(&self.admission.queue).leave(self.ticket);
        self.admission.queue_moved.notify_waiters();
    }
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            queue: Mutex::new(Queue::new(limits.running_jobs, limits.memory_megabytes)),
            queue_moved: Notify::new(),
            allowances: Mutex::default(),
        }
    }

    pub async fn room(&self, megabytes: u32) -> Result<Room<'_>, Status> {
        let room = Room {
            admission: self,
            ticket: lock(&self.queue).join(megabytes),
        };
        let admitted = async {
            loop {
                let moved = self.queue_moved.notified();
                if lock(&self.queue).is_running(room.ticket) {
                    return;
                }
                moved.await;
            }
        };
        let limit = self.limits.queue_seconds;
        timeout(crate::seconds(limit), admitted).await.map_err(|_| {
            Status::resource_exhausted(format!(
                "other jobs left no room within {limit} s (limits.queue_seconds)"
            ))
        })?;
        Ok(room)
    }

    pub fn reserved_bytes(&self) -> u64 {
        lock(&self.queue).reserved_megabytes() << 20
    }

    /// A token bucket that holds one second's worth.
    pub fn count_request(&self, client: &str) -> Result<(), Status> {
        let (rate, now, mut allowances) = (
            f64::from(self.limits.requests_per_second),
            Instant::now(),
            lock(&self.allowances),
        );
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
