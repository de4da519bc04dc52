//! Room for jobs, and each client's rate of requests.
//!
//! A job takes room at the parties in their order, and waits for one before it asks the next. So no two jobs can each
//! hold what the other needs.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use tallix_wire::{Cause, Limits};
use thiserror::Error;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::queue::{Queue, Ticket};
use crate::support::{lock, seconds};

#[derive(Debug, Error)]
pub(crate) enum Overload {
    #[error("other jobs left no room within {seconds} s (limits.queue_seconds)")]
    NoRoom { seconds: u32 },
    #[error("{client} is past the limit of {limit} requests a second (limits.requests_per_second)")]
    Requests { client: String, limit: u32 },
    #[error("{client} is past the limit of {limit} calls at once")]
    Calls { client: String, limit: usize },
    #[error("{client} is past the limit of {limit} jobs at once (limits.jobs_per_client)")]
    Jobs { client: String, limit: u32 },
}

impl Overload {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoRoom { .. } => Cause::NoRoom,
            Self::Requests { .. } | Self::Calls { .. } | Self::Jobs { .. } => Cause::Rate,
        }
    }
}

/// The requests that a client may still make.
struct Allowance {
    left: f64,
    as_of: Instant,
}

pub(crate) struct Admission {
    limits: Limits,
    queue: Mutex<Queue>,
    queue_moved: Notify,
    allowances: Mutex<HashMap<String, Allowance>>,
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

    pub async fn room(&self, megabytes: u32) -> Result<Room<'_>, Overload> {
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
        timeout(seconds(limit), admitted)
            .await
            .map_err(|_| Overload::NoRoom { seconds: limit })?;
        Ok(room)
    }

    pub fn reserved_bytes(&self) -> u64 {
        lock(&self.queue).reserved_megabytes() << 20
    }

    /// A token bucket that holds one second's worth.
    pub fn count_request(&self, client: &str) -> Result<(), Overload> {
        let limit = self.limits.requests_per_second;
        let rate = f64::from(limit);
        let now = Instant::now();
        let mut allowances = lock(&self.allowances);
        let allowance = allowances
            .entry(client.into())
            .or_insert(Allowance { left: rate, as_of: now });
        let earned = rate * now.duration_since(allowance.as_of).as_secs_f64();
        *allowance = Allowance {
            left: rate.min(allowance.left + earned),
            as_of: now,
        };
        if allowance.left < 1.0 {
            return Err(Overload::Requests {
                client: client.into(),
                limit,
            });
        }
        allowance.left -= 1.0;
        Ok(())
    }
}
