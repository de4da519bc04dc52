//! One job at one party, on its own thread: check it, meet the peers, wait for room, take the inputs, run, and answer.

mod copy;
mod execute;
mod inputs;
mod plan;
mod session;
mod stored;

use std::sync::Arc;

use prost::Message;
use serde_json::json;
use tallix_mpc::{Key, KeyExchange, LinkError, Party};
use tallix_tensor::{Z64, Z128};
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{Accepted, Finished, Hello, Job, RunRequest};
use tokio::sync::OwnedSemaphorePermit;
use tonic::{Code, Status, Streaming};

use self::plan::Plan;
pub(crate) use self::session::Watch;
use self::session::{Events, Session};
use crate::link::GrpcLink;
use crate::node::Node;

/// Why a job ends early.
pub(crate) struct Failure(Status);

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Self {
        let code = match error {
            LinkError::TimedOut { .. } => Code::DeadlineExceeded,
            LinkError::Cancelled => Code::Cancelled,
            LinkError::Lost { .. } | LinkError::Left { .. } | LinkError::OutOfStep { .. } => Code::Aborted,
        };
        let mut status = Status::new(code, error.to_string());
        if let LinkError::Lost { party, .. } | LinkError::OutOfStep { party } = error {
            status.metadata_mut().insert(
                tallix_wire::LOST_TRAILER,
                party.parse().expect("a member's name is ASCII"),
            );
        }
        Self(status)
    }
}

pub(crate) fn spawn(
    node: Arc<Node>,
    client: String,
    place: OwnedSemaphorePermit,
    requests: Streaming<RunRequest>,
    events: Events,
) -> Result<(), Status> {
    let mut session = Session::new(node, client, requests, events);
    let run = move || {
        let outcome = session.enter_and_run();
        // The client may submit its next job as soon as it hears of this one's end.
        drop(place);
        session.end(outcome.map(Event::Finished).map_err(|Failure(status)| status));
    };
    let thread = std::thread::Builder::new()
        .name("tallix-job".into())
        .stack_size(tallix_runtime::STACK_BYTES)
        .spawn(run);
    thread
        .map(drop)
        .map_err(|error| Status::resource_exhausted(format!("cannot start the job's thread: {error}")))
}

/// The parties of one job, joined.
struct Meeting {
    party: Party,
    link: GrpcLink,
    public_seed: [u8; 32],
    /// For what the job keeps.
    version_id: [u8; 16],
}

impl Session {
    fn enter_and_run(&mut self) -> Result<Finished, Failure> {
        let Request::Job(job) = self.request()? else {
            return Err(Status::invalid_argument("the first message must be the job").into());
        };
        if job.id.len() != 16 {
            return Err(Status::invalid_argument("a job needs a 16-byte id").into());
        }
        let (kind, id) = (plan::kind(&job), hex::encode(&job.id));
        let entry = self.node.ledger.enter(&self.client, &job.id, kind)?;
        self.watch.cancelled = entry.cancelled.clone();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match &job.copy {
            Some(copy) => self.copy(&job, copy, &entry),
            None => self.run(&job, &entry),
        }));
        let outcome = outcome.unwrap_or_else(|_| {
            Err(Status::internal("the job met a bug in tallix; the party's log has its place").into())
        });
        let failure = outcome.as_ref().err().map(|Failure(status)| status);
        let seconds = entry.end(failure.map(|status| status.message().into()));
        self.node.metrics.job_ended(
            seconds,
            failure.map(|status| tallix_wire::Cause::Transport(status.code())),
        );
        match failure {
            Some(status) => {
                tracing::warn!(
                    id,
                    kind,
                    client = self.client,
                    seconds,
                    reason = status.message(),
                    "a job failed"
                )
            }
            None => tracing::info!(id, kind, client = self.client, seconds, "a job is done"),
        }
        outcome
    }

    fn run(&mut self, job: &Job, entry: &crate::ledger::Entry) -> Result<Finished, Failure> {
        let (node, client, kind) = (self.node.clone(), self.client.clone(), plan::kind(job));
        let subject = |digest: Option<&String>| {
            let [reads, writes] = [plan::reads(job), plan::writes(job)].map(|names| {
                names
                    .iter()
                    .take(100)
                    .map(|name| name.chars().take(200).collect())
                    .collect::<Vec<String>>()
            });
            json!({"job": hex::encode(&job.id), "digest": digest, "reads": reads, "writes": writes})
        };
        let refuse = |digest, status| {
            Failure(
                node.audit
                    .decide::<(), Status>(&client, kind, subject(digest), Err(status))
                    .expect_err("it was refused"),
            )
        };

        let plan = Plan::new(&node, &client, job).map_err(|status| refuse(None, status))?;
        let digest = plan.digest.as_ref();
        let claims = stored::claim(&node, &client, &plan).map_err(|status| refuse(digest, status))?;
        let meeting = self.meet(job)?;
        let versions = stored::agree(&self.node, &meeting, job)?;
        let access =
            stored::Access::new(&node, &client, &plan, versions, claims).map_err(|status| refuse(digest, status))?;
        let megabytes = node
            .config
            .limits
            .memory_for(plan.memory_bytes(node.config.cluster.protocol, &access));
        let megabytes = megabytes.map_err(|reason| refuse(digest, Status::out_of_range(reason.to_string())))?;
        // Runs are charged in turn too, so that all parties give a grant's last run to the same job.
        let _room = meeting.link.in_turn(|| -> Result<_, Failure> {
            let room = self.watch.wait(node.admission.room(megabytes))??;
            node.audit.decide(
                &client,
                kind,
                subject(digest),
                node.grants.charge(&access.permit.grants),
            )?;
            Ok(room)
        })?;

        let execute = if plan.format.ring_bits() == 64 {
            Self::execute::<Z64>
        } else {
            Self::execute::<Z128>
        };
        execute(self, &plan, access, &meeting, entry)
    }

    fn accept(&self, entry: &crate::ledger::Entry) -> Result<(), Failure> {
        entry.running(Default::default());
        self.tell(Event::Accepted(Accepted {
            index: self.node.mesh.index as u32,
            evaluators: self.node.config.cluster.protocol.evaluators() as u32,
        }))
    }

    #[cfg(not(test))]
    fn rng(&self) -> Result<rand_chacha::ChaCha20Rng, tallix_mpc::KeyError> {
        tallix_mpc::fresh_rng()
    }

    #[cfg(test)]
    fn rng(&self) -> Result<rand_chacha::ChaCha20Rng, tallix_mpc::KeyError> {
        Ok(rand::SeedableRng::seed_from_u64(self.node.mesh.index as u64))
    }

    /// Joins the other parties, and agrees on fresh keys and on the seed of public random numbers.
    fn meet(&self, job: &Job) -> Result<Meeting, Failure> {
        let (node, aborted) = (&self.node, |error: tallix_mpc::KeyError| {
            Status::aborted(error.to_string())
        });
        let (cluster_digest, mut rng) = (node.config.cluster.digest(), self.rng().map_err(aborted)?);
        let digest = *blake3::Hasher::new_keyed(&cluster_digest)
            .update(blake3::hash(self.client.as_bytes()).as_bytes())
            .update(&job.encode_to_vec())
            .finalize()
            .as_bytes();
        let (exchange, bytes) = (KeyExchange::new(&mut rng), bytes::Bytes::copy_from_slice);
        let hello = Hello {
            job_id: bytes(&job.id),
            job_digest: bytes(&digest),
            point: bytes(&exchange.point()),
            nonce: bytes(Key::draw(&mut rng).bytes()),
            version: tallix_wire::VERSION.into(),
            cluster_digest: bytes(&cluster_digest),
        };
        let (connections, mut seed, mut keys) = (
            self.watch.wait(node.mesh.join(&hello))??,
            blake3::Hasher::new_derive_key("tallix public seed"),
            Vec::new(),
        );
        for peer in connections
            .iter()
            .map(|connection| connection.as_ref().map(|connection| &connection.hello))
        {
            seed.update(&peer.unwrap_or(&hello).nonce);
            keys.push(
                peer.map(|peer| exchange.agree(&peer.point, &digest))
                    .transpose()
                    .map_err(aborted)?,
            );
        }
        let link = GrpcLink::new(node.mesh.clone(), self.watch.clone(), connections);
        Ok(Meeting {
            party: Party::new(
                node.config.cluster.protocol,
                node.mesh.index,
                &keys,
                Box::new(link.clone()),
            ),
            link,
            public_seed: seed.finalize().into(),
            version_id: seed.update(b"version").finalize().as_bytes().as_chunks().0[0],
        })
    }
}
