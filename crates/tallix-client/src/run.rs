//! Runs a job: submits it, splits its inputs into shares, and puts its results together.

use std::time::Instant;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{join_all, try_join};
use prost::Message;
use rand_chacha::ChaCha20Rng;
use tallix_tensor::{NumberFormat, Ring, Z64, Z128};
use tallix_wire::proto::jobs_client::JobsClient;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{self, Accepted, RunRequest};
use tallix_wire::{MAX_MESSAGE_BYTES, Unanswered};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::calls::all_or_cause;
use crate::client::{Client, random_id};
use crate::error::Error;
use crate::inputs::Outlet;
use crate::job::{Job, Outcome, Progress};
use crate::lanes::Lane;
use crate::outputs::Events;
use crate::report::Report;
use crate::{inputs, outputs};

/// Enough for masking to keep ahead of sending, without holding much of an input twice.
const QUEUED_PIECES: usize = 4;

struct Done {
    outcome: Outcome,
    /// The id of the version under which the parties stored whatever the job keeps.
    version: Bytes,
}

/// A job's open call at each party.
struct Calls {
    requests: Vec<mpsc::Sender<RunRequest>>,
    events: Vec<Events>,
}

impl Client {
    /// Runs the job on the least busy lane, and on another if that one fails or says no. Each try has new keys, so
    /// calling again after a failure is safe too. What the job keeps is then copied to every other lane.
    pub async fn run(&self, job: Job, progress: impl Fn(Progress) + Sync) -> Result<Outcome, Error> {
        job.check()?;
        inputs::check_files(&job).await?;
        let mut rng = self.rng()?;
        let mut tries = self.tries()?;
        let (home, done) = loop {
            let lane = tries.next_lane()?;
            let outcome = match job.format.ring_bits() {
                64 => lane.run::<Z64>(&job, &mut rng, &progress).await,
                _ => lane.run::<Z128>(&job, &mut rng, &progress).await,
            };
            match outcome {
                Ok(done) => break (lane.index, done),
                Err(error) => tries.failed(&lane, error)?,
            }
        };
        let others: Vec<_> = self.lanes.iter().filter(|lane| lane.index != home).collect();
        for keep in &job.keep {
            self.copy(&keep.name, &done.version, &others).await?;
        }
        Ok(done.outcome)
    }

    /// Has these lanes fetch a version of a value. It tries all of them, even if one fails.
    pub(crate) async fn copy(&self, name: &str, version: &[u8], lanes: &[&Lane]) -> Result<(), Error> {
        let mut rng = self.rng()?;
        let copy = proto::Copy {
            name: name.into(),
            version: version.to_vec().into(),
        };
        let mut calls = Vec::new();
        for lane in lanes {
            let request = proto::Job {
                id: random_id(&mut rng),
                copy: Some(copy.clone()),
                ..Default::default()
            };
            calls.push(lane.copy(request));
        }
        join_all(calls).await.into_iter().collect()
    }
}

impl Lane {
    async fn submit_to(&self, party: usize, job: &proto::Job) -> Result<(mpsc::Sender<RunRequest>, Events), Error> {
        let start = |channel| async move {
            let (requests, later) = mpsc::channel(QUEUED_PIECES);
            let first = RunRequest {
                kind: Some(Request::Job(job.clone())),
            };
            let outgoing = tokio_stream::once(first).chain(ReceiverStream::new(later));
            let mut service = JobsClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok((requests, service.run(outgoing).await?.into_inner()))
        };
        let ((requests, stream), lease) = match self.pools[party].call(&self.config, party, start).await {
            Ok(started) => started,
            Err(Unanswered::Dial(fault)) => return Err(self.unreached(party, &fault)),
            Err(Unanswered::Call(status)) => return Err(self.diagnose(party, &status).await),
        };
        let mut events = Events {
            stream,
            party: self.name(party),
            lease,
        };

        let expected = Accepted {
            index: party as u32,
            evaluators: self.config.cluster.protocol.evaluators() as u32,
        };
        if events.next().await? != Event::Accepted(expected) {
            return Err(events.lost("other configuration: it has another place in the cluster"));
        }
        Ok((requests, events))
    }

    /// Returns once every party has accepted the job. No share leaves before that.
    async fn submit(&self, job: &proto::Job) -> Result<Calls, Error> {
        let submissions = self.parties().map(|party| self.submit_to(party, job)).collect();
        let (requests, events) = all_or_cause(submissions).await?.into_iter().unzip();
        Ok(Calls { requests, events })
    }

    async fn copy(&self, job: proto::Job) -> Result<(), Error> {
        let calls = self.submit(&job).await?;
        let protocol = self.config.cluster.protocol;
        outputs::receive::<Z64>(&[], protocol, NumberFormat::default(), calls.events, &|_| ()).await?;
        Ok(())
    }

    async fn run<R: Ring>(
        &self,
        job: &Job,
        rng: &mut ChaCha20Rng,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Done, Error> {
        let cluster = &self.config.cluster;
        let request = job.message(random_id(rng));
        let Calls { requests, events } = self.submit(&request).await?;

        let mut outlet = Outlet {
            protocol: cluster.protocol,
            parties: &requests,
            rng,
            sent: (request.encoded_len() * requests.len()) as u64,
        };
        let send = async {
            let start = Instant::now();
            outlet.send_all::<R>(job).await?;
            Ok(start.elapsed())
        };
        let delivered = job.delivered();
        let receive = outputs::receive::<R>(&delivered, cluster.protocol, job.format, events, progress);
        let (share_time, received) = try_join(send, receive).await?;

        let report = Report::new(cluster, &received.accounts, outlet.sent + received.bytes, share_time);
        Ok(Done {
            outcome: Outcome {
                results: received.results,
                report,
            },
            version: received.accounts[0].version.clone(),
        })
    }
}
