//! Runs a job: submits it, splits its inputs into shares, and puts its results together.

use std::time::Instant;

use futures::StreamExt;
use futures::future::try_join;
use prost::Message;
use rand::RngExt;
use tallix_tensor::units::check_range;
use tallix_tensor::{Ring, Z64, Z128};
use tallix_wire::MAX_MESSAGE_BYTES;
use tallix_wire::proto::argument::Source;
use tallix_wire::proto::jobs_client::JobsClient;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{self, Accepted, RunRequest};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::calls::all_or_cause;
use crate::lanes::Lane;
use crate::outputs::{self, Events};
use crate::{Client, Error, Literal, NumberFormat, Program, Report, inputs};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// A tensor of the parameter's type. It is shared or sent in the clear, as the program says.
    Input(Literal),
    /// A tensor of a stored value.
    Stored { value: String, label: String },
}

impl Argument {
    pub fn stored(value: &str, label: &str) -> Self {
        Self::Stored {
            value: value.into(),
            label: label.into(),
        }
    }
}

/// Results to store as a value, and not to receive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Keep {
    pub name: String,
    /// The position of each result, and its label in the value.
    pub results: Vec<(usize, String)>,
    /// The other clients who may get the value, if its other owners agree.
    pub recipients: Vec<String>,
    /// Public text to store with it.
    pub note: String,
}

impl Keep {
    pub fn new(name: &str, results: Vec<(usize, String)>) -> Self {
        Self {
            name: name.into(),
            results,
            recipients: Vec::new(),
            note: String::new(),
        }
    }
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// None for a put or a get.
    program: Option<Program>,
    pub arguments: Vec<Argument>,
    pub keep: Vec<Keep>,
    pub format: NumberFormat,
    /// Whether the report should say when each party waited.
    pub trace: bool,
}

impl Job {
    pub fn new(program: &Program, arguments: Vec<Argument>) -> Self {
        Self {
            program: Some(program.clone()),
            ..Self::without_program(arguments)
        }
    }

    pub(crate) fn without_program(arguments: Vec<Argument>) -> Self {
        Self {
            program: None,
            arguments,
            keep: Vec::new(),
            format: NumberFormat::default(),
            trace: false,
        }
    }

    /// Each input, and whether it is secret.
    fn inputs(&self) -> impl Iterator<Item = (usize, &Literal, bool)> {
        self.arguments
            .iter()
            .enumerate()
            .filter_map(|(position, argument)| match argument {
                Argument::Input(value) => Some((
                    position,
                    value,
                    self.program.as_ref().is_none_or(|program| program.secret()[position]),
                )),
                Argument::Stored { .. } => None,
            })
    }

    fn check(&self) -> Result<(), Error> {
        if let Some(program) = &self.program {
            program.source().check_count(self.arguments.len())?;
        }
        for (position, value, _) in self.inputs() {
            match &self.program {
                Some(program) => program.check_argument(position, value, self.format)?,
                // A put's inputs are its kept results.
                None => check_range(value, self.format).map_err(|problem| {
                    let (_, label) = &self.keep[0].results[position];
                    Error::Input(format!("{label:?} {problem}"))
                })?,
            }
        }
        Ok(())
    }

    fn message(&self, id: [u8; 16]) -> proto::Job {
        let source = |argument: &Argument| match argument.clone() {
            Argument::Input(value) => Source::Input((&value.tensor_type()).into()),
            Argument::Stored { value, label } => Source::Stored(proto::StoredTensor { value, label }),
        };
        let keep = |Keep {
                        name,
                        results,
                        recipients,
                        note,
                    }| {
            let results = results.into_iter().map(|(result, label)| proto::KeptResult {
                result: u32::try_from(result).unwrap_or(u32::MAX),
                label,
            });
            proto::Keep {
                name,
                results: results.collect(),
                recipients,
                note,
            }
        };
        proto::Job {
            id: id.to_vec().into(),
            program: self.program.as_ref().map(Program::message),
            format: Some(self.format.into()),
            arguments: self
                .arguments
                .iter()
                .map(|argument| proto::Argument {
                    source: Some(source(argument)),
                })
                .collect(),
            keep: self.keep.iter().cloned().map(keep).collect(),
            trace: self.trace,
            copy: None,
        }
    }

    /// For each result, whether the client is sent it.
    fn delivered(&self) -> Vec<bool> {
        let mut delivered =
            vec![
                true;
                self.program
                    .as_ref()
                    .map_or(self.arguments.len(), |program| program.compiled.main.results.len())
            ];
        for (result, _) in self.keep.iter().flat_map(|keep| &keep.results) {
            delivered
                .get_mut(*result)
                .into_iter()
                .for_each(|delivered| *delivered = false);
        }
        delivered
    }
}

/// How far a job is, in ops of its main function.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub rounds: u64,
}

impl From<proto::Progress> for Progress {
    fn from(proto::Progress { done, total, rounds }: proto::Progress) -> Self {
        Self { done, total, rounds }
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// None for a result that was kept.
    pub results: Vec<Option<Literal>>,
    pub report: Report,
}

impl Client {
    /// Runs the job on the least busy lane, and on another if that one fails or says no. Each try has new keys, so
    /// calling again after a failure is safe too. What the job keeps is then copied to every other lane.
    pub async fn run(&self, job: Job, progress: impl Fn(Progress) + Sync) -> Result<Outcome, Error> {
        job.check()?;
        let (mut rng, mut tries) = (self.rng()?, self.tries()?);
        let (lane, (outcome, version)) = loop {
            let (lane, id) = (tries.next_lane()?, rng.random());
            let outcome = match job.format.ring_bits() {
                64 => lane.run::<Z64>(&job, id, &mut rng, &progress).await,
                _ => lane.run::<Z128>(&job, id, &mut rng, &progress).await,
            };
            match outcome {
                Ok(outcome) => break (lane.index, outcome),
                Err(error) => tries.failed(&lane, error)?,
            }
        };
        let others: Vec<_> = self.lanes.iter().filter(|other| other.index != lane).collect();
        for keep in &job.keep {
            self.copy(&keep.name, &version, &others).await?;
        }
        Ok(outcome)
    }

    /// Has these lanes fetch a version of a value. It tries all of them, even if one fails.
    pub(crate) async fn copy(&self, name: &str, version: &[u8], lanes: &[&Lane]) -> Result<(), Error> {
        let (mut rng, copy) = (
            self.rng()?,
            proto::Copy {
                name: name.into(),
                version: version.to_vec().into(),
            },
        );
        let request = |_| proto::Job {
            id: rng.random::<[u8; 16]>().to_vec().into(),
            copy: Some(copy.clone()),
            ..Default::default()
        };
        let copies: Vec<_> = lanes
            .iter()
            .zip((0..).map(request))
            .map(|(lane, request)| lane.copy(request))
            .collect();
        futures::future::join_all(copies).await.into_iter().collect()
    }
}

impl Lane {
    async fn submit_to(&self, index: usize, job: proto::Job) -> Result<(mpsc::Sender<RunRequest>, Events), Error> {
        let (requests, stream) = mpsc::channel(4);
        let stream = tokio_stream::once(RunRequest {
            kind: Some(Request::Job(job)),
        })
        .chain(ReceiverStream::new(stream));
        let mut events = match JobsClient::new(self.dial(index).await?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .run(stream)
            .await
        {
            Ok(response) => Events {
                stream: response.into_inner(),
                party: self.name(index),
            },
            Err(status) => return Err(self.diagnose(index, &status).await),
        };
        let expected = Event::Accepted(Accepted {
            index: index as u32,
            evaluators: self.config.cluster.protocol.evaluators() as u32,
        });
        if events.next().await? == expected {
            Ok((requests, events))
        } else {
            Err(events.lost("other configuration: it has another place in the cluster"))
        }
    }

    /// Returns once every party has accepted the job. No share leaves before that.
    async fn submit(&self, job: &proto::Job) -> Result<(Vec<mpsc::Sender<RunRequest>>, Vec<Events>), Error> {
        Ok(
            all_or_cause(self.parties().map(|index| self.submit_to(index, job.clone())))
                .await?
                .into_iter()
                .unzip(),
        )
    }

    async fn copy(&self, job: proto::Job) -> Result<(), Error> {
        let (_requests, events) = self.submit(&job).await?;
        outputs::receive::<Z64>(&[], NumberFormat::default(), events, &|_| ())
            .await
            .map(drop)
    }

    async fn run<R: Ring>(
        &self,
        job: &Job,
        id: [u8; 16],
        rng: &mut rand_chacha::ChaCha20Rng,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Outcome, bytes::Bytes), Error> {
        let (request, cluster) = (job.message(id), &self.config.cluster);
        let (requests, events) = self.submit(&request).await?;
        let send = async {
            let (start, mut sent) = (Instant::now(), (request.encoded_len() * requests.len()) as u64);
            for (_, value, is_secret) in job.inputs().collect::<Vec<_>>() {
                sent +=
                    inputs::send::<R>(value, is_secret.then_some(job.format), cluster.protocol, &requests, rng).await;
            }
            Ok((sent, start.elapsed()))
        };
        let ((sent, share_time), received) = try_join(
            send,
            outputs::receive::<R>(&job.delivered(), job.format, events, progress),
        )
        .await?;
        let report = Report::new(cluster, &received.accounts, sent + received.bytes, share_time);
        Ok((
            Outcome {
                results: received.results,
                report,
            },
            received.accounts[0].version.clone(),
        ))
    }
}
