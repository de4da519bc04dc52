//! Runs a job on a cluster: splits the inputs into shares, submits the program, and puts the results together.

mod inputs;
mod outputs;
mod report;

use std::time::Instant;

use futures::future::{try_join, try_join_all};
use rand::RngExt;
use tallix_tensor::{Literal, NumberFormat, Ring, TensorType, Z64, Z128};
use tallix_wire::proto::jobs_client::JobsClient;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{self, RunEvent, RunRequest};
use tallix_wire::{Cluster, Credentials, MAX_MESSAGE_BYTES, describe};
use thiserror::Error;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

pub use inputs::check_range;
pub use proto::Progress;
pub use report::{OpReport, Report};

#[derive(Debug, Error)]
pub enum Error {
    #[error("argument {position} {problem}")]
    Input { position: usize, problem: String },
    #[error("{party} refused the job: {reason}")]
    Refused { party: String, reason: String },
    /// A party's account of another's failure.
    #[error("{party} gave up: {reason}")]
    Aborted { party: String, reason: String },
    #[error("lost {party}: {reason}")]
    Lost { party: String, reason: String },
    #[error(transparent)]
    Randomness(#[from] tallix_mpc::KeyError),
}

pub struct Argument {
    pub value: Literal,
    pub is_secret: bool,
}

pub struct Job<'a> {
    /// StableHLO, MHLO or HLO text.
    pub program: &'a str,
    /// One for each parameter, of its type.
    pub arguments: &'a [Argument],
    pub result_types: &'a [TensorType],
    pub extended_rules: bool,
    pub format: NumberFormat,
}

pub struct Client {
    pub cluster: Cluster,
    pub credentials: Credentials,
}

/// The events of one party's `Run` call.
struct Events {
    party: String,
    stream: Streaming<RunEvent>,
}

fn failure(party: &str, status: &Status) -> Error {
    let (party, reason) = (party.into(), describe(status));
    match status.code() {
        Code::InvalidArgument | Code::PermissionDenied => Error::Refused { party, reason },
        Code::Aborted => Error::Aborted { party, reason },
        _ => Error::Lost { party, reason },
    }
}

impl Events {
    fn lost(&self, reason: &str) -> Error {
        Error::Lost { party: self.party.clone(), reason: reason.into() }
    }

    async fn next(&mut self) -> Result<Event, Error> {
        let event = self.stream.message().await.map_err(|status| failure(&self.party, &status))?;
        event.and_then(|event| event.kind).ok_or_else(|| self.lost("it stopped before the job was done"))
    }
}

impl Client {
    /// Dropping the future cancels the job.
    pub async fn run(&self, job: &Job<'_>, progress: impl Fn(Progress)) -> Result<(Vec<Literal>, Report), Error> {
        for (position, argument) in job.arguments.iter().enumerate().filter(|(_, argument)| argument.is_secret) {
            check_range(&argument.value, job.format).map_err(|problem| Error::Input { position, problem })?;
        }
        if job.format.ring_bits() == 64 {
            self.run_in::<Z64>(job, progress).await
        } else {
            self.run_in::<Z128>(job, progress).await
        }
    }

    async fn submit(&self, index: usize, job: proto::Job) -> Result<(mpsc::Sender<RunRequest>, Events), Error> {
        let party = self.cluster.parties[index].0.name.clone();
        let channel = tallix_wire::dial(&self.cluster.parties[index], &self.credentials).await;
        let channel = channel.map_err(|error| Error::Lost { party: party.clone(), reason: describe(&error) })?;
        let (requests, stream) = mpsc::channel(4);
        let stream = futures::StreamExt::chain(
            tokio_stream::once(RunRequest { kind: Some(Request::Job(job)) }),
            ReceiverStream::new(stream),
        );
        let response = JobsClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES).run(stream).await;
        let mut events = Events { stream: response.map_err(|status| failure(&party, &status))?.into_inner(), party };
        if let Event::Accepted(_) = events.next().await? {
            Ok((requests, events))
        } else {
            Err(events.lost("it did not accept the job first"))
        }
    }

    async fn run_in<R: Ring>(
        &self,
        job: &Job<'_>,
        progress: impl Fn(Progress),
    ) -> Result<(Vec<Literal>, Report), Error> {
        let mut rng = tallix_mpc::fresh_rng()?;
        let request = proto::Job {
            id: rng.random::<[u8; 16]>().to_vec().into(),
            program: job.program.into(),
            secret: job.arguments.iter().map(|argument| argument.is_secret).collect(),
            extended_rules: job.extended_rules,
            ring_bits: job.format.ring_bits(),
            fraction_bits: job.format.fraction_bits(),
        };
        // No share leaves until every party has accepted the program.
        let calls =
            try_join_all((0..self.cluster.parties.len()).map(|index| self.submit(index, request.clone()))).await?;
        let ((requests, events), protocol): ((Vec<_>, Vec<_>), _) = (calls.into_iter().unzip(), self.cluster.protocol);
        let send = async {
            let start = Instant::now();
            Ok((inputs::send::<R>(job, protocol, &requests, &mut rng).await, start.elapsed()))
        };
        let ((sent, share_time), received) = try_join(send, outputs::receive::<R>(job, events, progress)).await?;
        let client_bytes = sent + received.bytes + (job.program.len() * protocol.parties()) as u64;
        Ok((received.results, Report::new(&self.cluster, &received.accounts, client_bytes, share_time)))
    }
}
