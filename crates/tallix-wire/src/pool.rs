//! Connections that outlast a job, so that the next one needs no handshake.
//!
//! A connection serves one job at a time. Each job so has its own flow control, and one job's helper cannot stall
//! another's. A job's keys are its own, whichever connection it gets.

use std::error::Error as _;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, Id};
use tonic::Status;
use tonic::transport::Channel;

use crate::{Config, LinkFault, dial};

/// Certificates are checked only in a handshake, so a connection gets no new job after this.
const MOST_AGE: Duration = Duration::from_secs(600);
/// Each takes one of its server's `limits.connections`. This many serve the default `running_jobs`.
const MOST_IDLE: usize = 16;

struct Connection {
    channel: Channel,
    /// The connection's task lives there, and moves only while that runtime is driven.
    runtime: Id,
    opened: Instant,
    last_used: Instant,
}

/// The idle connections to one party. Its clones share them.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Connection>>>);

/// A connection that a job has to itself. Dropping it closes the connection.
pub struct Lease {
    connection: Connection,
    pool: Pool,
}

/// Why a call did not start.
pub enum Unanswered {
    Dial(LinkFault),
    Call(Status),
}

impl Pool {
    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A runtime that stands still answers no ping, so after `patience` the peer may have given its connections up.
    fn take(&self, runtime: Id, patience: Duration) -> Option<Connection> {
        let mut idle = self.idle();
        idle.retain(|connection| connection.opened.elapsed() < MOST_AGE && connection.last_used.elapsed() < patience);
        let latest = idle.iter().rposition(|connection| connection.runtime == runtime)?;
        Some(idle.remove(latest))
    }

    fn lease(&self, connection: Connection) -> Lease {
        Lease {
            connection,
            pool: self.clone(),
        }
    }

    /// Starts a call on an idle connection. If there is none, or it turns out to have died, it dials.
    pub async fn call<T, F>(
        &self,
        config: &Config,
        party: usize,
        start: impl Fn(Channel) -> F,
    ) -> Result<(T, Lease), Unanswered>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let runtime = Handle::current().id();
        let patience = config.limits.peer_timeout();
        if let Some(connection) = self.take(runtime, patience) {
            let asked = Instant::now();
            match start(connection.channel.clone()).await {
                Ok(answer) => return Ok((answer, self.lease(connection))),
                // Only a link's failure has a source.
                Err(status) if status.source().is_none() => return Err(Unanswered::Call(status)),
                Err(status) => {
                    // What has ended this connection has probably ended the others.
                    self.idle().clear();
                    // After a long wait, dialling would wait as long again.
                    if asked.elapsed() >= patience / 2 {
                        return Err(Unanswered::Call(status));
                    }
                }
            }
        }
        let connection = Connection {
            channel: dial(config, party).await.map_err(Unanswered::Dial)?,
            runtime,
            opened: Instant::now(),
            last_used: Instant::now(),
        };
        let answer = start(connection.channel.clone()).await.map_err(Unanswered::Call)?;
        Ok((answer, self.lease(connection)))
    }
}

impl Lease {
    /// For a call that has ended in good order.
    pub fn give_back(mut self) {
        self.connection.last_used = Instant::now();
        let mut idle = self.pool.idle();
        idle.push(self.connection);
        if idle.len() > MOST_IDLE {
            idle.remove(0);
        }
    }
}
