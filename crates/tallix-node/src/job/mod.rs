//! One job at one party, on its own thread: check it, meet the peers, wait for room, take the inputs, run, and answer.

mod access;
mod copy;
mod error;
mod execute;
mod inputs;
mod link;
mod meeting;
mod memory;
mod order;
mod session;
mod versions;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::json;
use tallix_runtime::STACK_BYTES;
use tallix_tensor::{Z64, Z128};
use tallix_wire::ID_BYTES;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{Finished, Job, RunRequest};
use tokio::sync::OwnedSemaphorePermit;
use tonic::Streaming;

use self::access::Access;
pub(crate) use self::error::JobError;
use self::error::Malformed;
use self::execute::execute;
use self::meeting::Meeting;
use self::memory::memory_bytes;
use self::order::{Kind, Order};
use self::session::{Events, Session};
use crate::ledger::Entry;
use crate::node::Node;
use crate::support::shortened;

/// A job is logged before it is checked, so the audit log takes only this much of its names.
const MOST_LOGGED_NAMES: usize = 100;
const MOST_LOGGED_CHARACTERS: usize = 200;

/// `place` is one of those that the client has for its jobs.
pub(crate) fn spawn(
    node: Arc<Node>,
    client: String,
    place: OwnedSemaphorePermit,
    requests: Streaming<RunRequest>,
    events: Events,
) -> Result<(), JobError> {
    let mut session = Session::new(node, client, requests, events);
    let run = move || {
        let outcome = enter_and_run(&mut session);
        // The client may submit its next job as soon as it hears of this one's end.
        drop(place);
        session.end(outcome.map(Event::Finished));
    };
    let thread = std::thread::Builder::new()
        .name("tallix-job".into())
        .stack_size(STACK_BYTES);
    thread.spawn(run).map(drop).map_err(JobError::NoThread)
}

fn enter_and_run(session: &mut Session) -> Result<Finished, JobError> {
    let Request::Job(job) = session.request()? else {
        return Err(Malformed::NoJob.into());
    };
    if job.id.len() != ID_BYTES {
        return Err(Malformed::Id.into());
    }
    let kind = Kind::of(&job).name();
    let entry = session.node.ledger.enter(&session.client, &job.id, kind)?;
    session.watch.cancelled = entry.cancelled.clone();

    let outcome = catch_unwind(AssertUnwindSafe(|| match &job.copy {
        Some(copy) => copy::copy(session, &job, copy, &entry),
        None => run(session, &job, &entry),
    }));
    let outcome = outcome.unwrap_or(Err(JobError::Panicked));

    let failure = outcome.as_ref().err();
    let reason = failure.map(JobError::to_string);
    let seconds = entry.end(reason.clone());
    session.node.metrics.job_ended(seconds, failure.map(JobError::cause));
    let id = hex::encode(&job.id);
    let client = &session.client;
    match reason {
        Some(reason) => tracing::warn!(id, kind, client, seconds, reason, "a job failed"),
        None => tracing::info!(id, kind, client, seconds, "a job is done"),
    }
    outcome
}

/// Writes a job's decisions to the audit log.
struct Decisions<'a> {
    node: &'a Node,
    client: &'a str,
    job: &'a Job,
    digest: Option<String>,
}

impl Decisions<'_> {
    fn log<T>(&self, decision: Result<T, impl Into<JobError>>) -> Result<T, JobError> {
        let logged = |names: Vec<&str>| -> Vec<_> {
            names
                .iter()
                .take(MOST_LOGGED_NAMES)
                .map(|name| shortened(name, MOST_LOGGED_CHARACTERS))
                .collect()
        };
        let subject = json!({
            "job": hex::encode(&self.job.id),
            "digest": self.digest,
            "reads": logged(order::reads(self.job)),
            "writes": logged(order::writes(self.job)),
        });
        let action = Kind::of(self.job).name();
        self.node
            .audit
            .decide(self.client, action, subject, decision.map_err(Into::into))
    }

    /// A check that passes is not the last word, so it is not logged.
    fn check<T>(&self, outcome: Result<T, impl Into<JobError>>) -> Result<T, JobError> {
        outcome.or_else(|refusal| self.log(Err(refusal)))
    }
}

fn run(session: &mut Session, job: &Job, entry: &Entry) -> Result<Finished, JobError> {
    let node = session.node.clone();
    let client = session.client.clone();
    let mut decisions = Decisions {
        node: &node,
        client: &client,
        job,
        digest: None,
    };
    let order = decisions.check(Order::new(&node, &client, job))?;
    decisions.digest = order.digest.clone();
    let claims = decisions.check(access::claim(&node, &client, &order))?;

    let meeting = Meeting::convene(session, job)?;
    let versions = versions::agree(&node, &meeting, job)?;
    let access = decisions.check(Access::new(&node, &client, &order, versions, claims))?;
    let bytes = memory_bytes(&order, &access, node.config.cluster.protocol);
    let megabytes = decisions.check(node.config.limits.memory_for(bytes))?;

    // Runs are charged in turn too, so that all parties give a grant's last run to the same job.
    let _room = meeting.link.in_turn(|| -> Result<_, JobError> {
        let room = session.watch.wait(node.admission.room(megabytes))??;
        decisions.log(node.grants.charge(&access.permit.grants))?;
        Ok(room)
    })?;

    let execute = if order.format.ring_bits() == 64 {
        execute::<Z64>
    } else {
        execute::<Z128>
    };
    execute(session, &order, access, &meeting, entry)
}
