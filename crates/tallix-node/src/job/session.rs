//! A job's call from its client, and what ends the job early.

use std::sync::Arc;
use std::time::Instant;

use tallix_mpc::LinkError;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{RunEvent, RunRequest};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use super::Failure;
use crate::node::Node;
use crate::seconds;

pub(crate) type Events = mpsc::Sender<Result<RunEvent, Status>>;

/// Ends a wait when the job is cancelled, its client has gone, or its time is up.
#[derive(Clone)]
pub(crate) struct Watch {
    pub runtime: Handle,
    pub(super) events: Events,
    pub(super) cancelled: CancellationToken,
    deadline: Instant,
    limit: u32,
}

impl Watch {
    pub fn check(&self) -> Result<(), LinkError> {
        if self.events.is_closed() || self.cancelled.is_cancelled() {
            return Err(LinkError::Cancelled);
        }
        (Instant::now() < self.deadline)
            .then_some(())
            .ok_or(LinkError::TimedOut {
                seconds: self.limit.into(),
            })
    }

    pub fn wait<T>(&self, task: impl Future<Output = T>) -> Result<T, LinkError> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                result = task => Ok(result),
                () = self.events.closed() => Err(LinkError::Cancelled),
                () = self.cancelled.cancelled() => Err(LinkError::Cancelled),
            }
        })
    }
}

pub(super) struct Session {
    pub node: Arc<Node>,
    pub client: String,
    pub watch: Watch,
    requests: Streaming<RunRequest>,
}

impl Session {
    pub fn new(node: Arc<Node>, client: String, requests: Streaming<RunRequest>, events: Events) -> Self {
        let limit = node.config.limits.job_seconds;
        let watch = Watch {
            runtime: Handle::current(),
            events,
            cancelled: CancellationToken::new(),
            deadline: Instant::now() + seconds(limit),
            limit,
        };
        Self {
            node,
            client,
            watch,
            requests,
        }
    }

    /// A client that stalls would hold room that other jobs wait for.
    fn with_client<T>(node: &Node, watch: &Watch, task: impl Future<Output = T>) -> Result<T, Failure> {
        let limit = node.config.limits.client_timeout_seconds;
        watch.check()?;
        let result = watch.wait(async { timeout(seconds(limit), task).await })?;
        Ok(result.map_err(|_| {
            Status::resource_exhausted(format!(
                "the client stalled for {limit} s (limits.client_timeout_seconds)"
            ))
        })?)
    }

    pub fn request(&mut self) -> Result<Request, Failure> {
        let request = Self::with_client(&self.node, &self.watch, self.requests.message())?;
        let request =
            request.map_err(|status| Status::new(status.code(), tallix_wire::CallFault::from(&status).to_string()))?;
        #[cfg(test)]
        request
            .iter()
            .for_each(|request| self.node.mesh.record(&self.client, request));
        Ok(request
            .and_then(|request| request.kind)
            .ok_or_else(|| Status::invalid_argument("the request ends early"))?)
    }

    pub fn tell(&self, event: Event) -> Result<(), Failure> {
        let sent = Self::with_client(
            &self.node,
            &self.watch,
            self.watch.events.send(Ok(RunEvent { kind: Some(event) })),
        )?;
        Ok(sent.map_err(|_| LinkError::Cancelled)?)
    }

    pub fn end(self, last: Result<Event, Status>) {
        let (patience, events) = (
            seconds(self.node.config.limits.client_timeout_seconds),
            self.watch.events,
        );
        // If the client has gone, there is nobody to tell.
        self.watch.runtime.spawn(async move {
            drop(
                events
                    .send_timeout(last.map(|event| RunEvent { kind: Some(event) }), patience)
                    .await,
            )
        });
    }
}
