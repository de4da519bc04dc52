//! One job at one party, on its own thread: check the program, take the inputs, meet the peers, run, and answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tallix_compiler::Rules;
use tallix_ir::Program;
use tallix_mpc::{Key, KeyExchange, LinkError, Party, fresh_rng};
use tallix_tensor::{NumberFormat, Z64, Z128};
use tallix_vm::{Machine, MachineRing, Observer, Released, Value};
use tallix_wire::PIECE_ELEMENTS;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::run_request::Kind as Request;
use tallix_wire::proto::{Accepted, Finished, Hello, Job, OpCost, Output, Progress, RunEvent, RunRequest};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use crate::link::GrpcLink;
use crate::service::Node;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) type Events = mpsc::Sender<Result<RunEvent, Status>>;

pub(crate) struct Session {
    pub node: Arc<Node>,
    runtime: Handle,
    requests: Streaming<RunRequest>,
    events: Events,
}

pub(crate) fn spawn(node: Arc<Node>, requests: Streaming<RunRequest>, events: Events) -> Result<(), Status> {
    let mut session = Session { node, runtime: Handle::current(), requests, events };
    let run = move || {
        if let Err(status) = session.run() {
            tracing::warn!(party = session.node.index, reason = status.message(), "the job failed");
            // If the client has gone, there is nobody to tell.
            let _ = session.events.blocking_send(Err(status));
        }
    };
    let thread = std::thread::Builder::new().name("tallix-job".into()).stack_size(Party::STACK_BYTES).spawn(run);
    thread.map(drop).map_err(|error| Status::resource_exhausted(format!("cannot start the job's thread: {error}")))
}

fn refused(error: impl ToString) -> Status {
    Status::invalid_argument(error.to_string())
}

fn aborted(error: impl ToString) -> Status {
    Status::aborted(error.to_string())
}

struct Reporter<'a> {
    party: &'a Party,
    events: &'a Events,
    last: Cell<Instant>,
}

impl<R> Observer<R> for Reporter<'_> {
    fn progress(&self, done: usize, total: usize) {
        if self.party.index() == 0 && self.last.get().elapsed() >= PROGRESS_INTERVAL {
            self.last.set(Instant::now());
            let progress = Progress { done: done as u64, total: total as u64, rounds: self.party.traffic().rounds };
            // A client that reads slowly misses progress, and does not hold up the job.
            let _ = self.events.try_send(Ok(RunEvent { kind: Some(Event::Progress(progress)) }));
        }
    }
}

impl Session {
    pub fn request(&mut self) -> Result<Request, Status> {
        self.runtime
            .block_on(self.requests.message())?
            .and_then(|request| request.kind)
            .ok_or_else(|| refused("the request ends early"))
    }

    fn tell(&self, event: Event) -> Result<(), Status> {
        self.events.blocking_send(Ok(RunEvent { kind: Some(event) })).map_err(|_| aborted(LinkError::Cancelled))
    }

    fn run(&mut self) -> Result<(), Status> {
        let Request::Job(job) = self.request()? else { return Err(refused("the first message must be the job")) };
        let (format, program) = (
            NumberFormat::new(job.ring_bits, job.fraction_bits).map_err(refused)?,
            tallix_ir::parse(&job.program).map_err(refused)?,
        );
        if job.id.len() != 16 || job.secret.len() != program.main.parameters.len() {
            return Err(refused("a job needs a 16-byte id, and a visibility for each argument"));
        }
        let rules = if job.extended_rules { Rules::Extended } else { Rules::Strict };
        let program = tallix_compiler::compile(&program, &job.secret, rules).map_err(refused)?;
        self.tell(Event::Accepted(Accepted {}))?;
        if format.ring_bits() == 64 {
            self.execute::<Z64>(&job, &program, format)
        } else {
            self.execute::<Z128>(&job, &program, format)
        }
    }

    /// The digest of all that shapes the job's messages, but for its public arguments.
    fn digest(&self, job: &Job) -> blake3::Hasher {
        let mut digest = blake3::Hasher::new_derive_key(concat!("tallix job ", env!("CARGO_PKG_VERSION")));
        self.node.cluster.add_to_digest(&mut digest);
        digest.update(&job.id).update(blake3::hash(job.program.as_bytes()).as_bytes());
        digest.update(&[job.extended_rules.into(), job.ring_bits as u8, job.fraction_bits as u8]);
        digest.update(&job.secret.iter().map(|&secret| secret.into()).collect::<Vec<u8>>());
        digest
    }

    /// Meets the other parties, and agrees on fresh keys and on the seed of public random numbers.
    fn connect(&self, job: &Job, digest: [u8; 32]) -> Result<(Party, GrpcLink, [u8; 32]), Status> {
        let (exchange, nonce) = (KeyExchange::new().map_err(aborted)?, Key::draw(&mut fresh_rng().map_err(aborted)?));
        let bytes = |bytes: &[u8]| bytes::Bytes::copy_from_slice(bytes);
        let hello = Hello {
            job_id: job.id.clone(),
            job_digest: bytes(&digest),
            point: bytes(&exchange.point()),
            nonce: bytes(nonce.bytes()),
        };
        let joined = self.runtime.block_on(async {
            tokio::select! {
                joined = self.node.join(&hello) => joined,
                () = self.events.closed() => Err(LinkError::Cancelled),
            }
        });
        let (connections, mut seed, mut keys) =
            (joined.map_err(aborted)?, blake3::Hasher::new_derive_key("tallix public seed"), Vec::new());
        for peer in connections.iter().map(|connection| connection.as_ref().map(|connection| &connection.hello)) {
            seed.update(&peer.unwrap_or(&hello).nonce);
            keys.push(peer.map(|peer| exchange.agree(&peer.point, &digest)).transpose().map_err(aborted)?);
        }
        let protocol = self.node.cluster.protocol;
        let link = GrpcLink {
            protocol,
            connections: Rc::new(RefCell::new(connections)),
            runtime: self.runtime.clone(),
            events: self.events.clone(),
        };
        Ok((Party::new(protocol, self.node.index, &keys, Box::new(link.clone())), link, seed.finalize().into()))
    }

    fn execute<R: MachineRing>(&mut self, job: &Job, program: &Program, format: NumberFormat) -> Result<(), Status> {
        let (mut digest, mut arguments) = (self.digest(job), Vec::new());
        for (declared, &is_secret) in program.argument_types().iter().zip(&job.secret) {
            arguments.push(if is_secret {
                self.secret_argument::<R>(declared, format)?
            } else {
                Value::Public(self.public_argument(declared, &mut digest)?)
            });
        }
        let (party, link, seed) = self.connect(job, digest.finalize().into())?;
        link.barrier().map_err(aborted)?;

        let start = Instant::now();
        let reporter = Reporter { party: &party, events: &self.events, last: Cell::new(start) };
        let machine = Machine::new(&party, format, seed, &reporter);
        let results = machine.run(program, arguments).map_err(aborted)?;
        link.barrier().map_err(aborted)?;
        let execute_seconds = start.elapsed().as_secs_f64();
        link.close();

        for (result, value) in (0..).zip(&results).filter(|_| !party.is_helper()) {
            for first in (0..value.count()).step_by(PIECE_ELEMENTS) {
                let range = first..value.count().min(first + PIECE_ELEMENTS);
                let (count, (public, elements, may_be_infinite)) = (
                    range.len() as u32,
                    match machine.release(value, range) {
                        Released::Public(literal) => (true, literal.to_bytes(), false),
                        Released::Shares { bytes, may_be_infinite } => (false, bytes, may_be_infinite),
                    },
                );
                self.tell(Event::Output(Output { result, count, public, elements: elements.into(), may_be_infinite }))?;
            }
        }
        let op = |cost: tallix_vm::OpCost| OpCost {
            op: cost.site.op.clone(),
            offset: cost.site.offset as u64,
            source: cost.site.source.as_deref().unwrap_or_default().into(),
            seconds: cost.time.as_secs_f64(),
            bytes_sent: cost.bytes,
            rounds: cost.rounds,
        };
        let (traffic, ops) = (party.traffic(), machine.costs().into_iter().map(op).collect());
        self.tell(Event::Finished(Finished { execute_seconds, bytes_sent: traffic.bytes, rounds: traffic.rounds, ops }))
    }
}
