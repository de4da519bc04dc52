//! An admitted job, from its inputs to its results.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use tallix_mpc::Party;
use tallix_runtime::{Machine, MachineRing, Observer, OpCost, Operand, Options, PartyValue, Released, Value};
use tallix_tensor::TensorType;
use tallix_wire::PIECE_ELEMENTS;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::{self, Finished, Output, Progress};

use super::access::{Access, Loaded};
use super::error::JobError;
use super::inputs::Receiver;
use super::keeping::{Keeping, Kept};
use super::link::Wait;
use super::meeting::Meeting;
use super::order::{Kind, Order};
use super::put::{self, Putting};
use super::session::{Events, Session};
use super::sources::Reading;
use crate::ledger::Entry;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

struct Reporter<'a> {
    party: &'a Party,
    events: Events,
    entry: &'a Entry,
    last: Cell<Instant>,
}

impl Observer for Reporter<'_> {
    fn progress(&self, done: usize, total: usize) {
        if self.last.get().elapsed() < PROGRESS_INTERVAL {
            return;
        }
        self.last.set(Instant::now());
        let progress = Progress {
            done: done as u64,
            total: total as u64,
            rounds: self.party.traffic().rounds,
        };
        self.entry.running(progress);
        if self.party.index() == 0 {
            // A client that reads slowly misses progress, and does not hold up the job.
            let _ = self.events.try_send(Ok(Event::Progress(progress)));
        }
    }
}

pub(super) fn execute<R: MachineRing>(
    session: &mut Session,
    order: &Order,
    mut access: Access,
    meeting: &Meeting,
    entry: &Entry,
) -> Result<Finished, JobError> {
    let Meeting { party, link, .. } = meeting;
    let reporter = Reporter {
        party,
        events: session.watch.events.clone(),
        entry,
        last: Cell::new(Instant::now()),
    };
    let options = Options {
        format: order.format,
        is_guarded: access.is_guarded,
        public_seed: meeting.public_seed,
    };
    let machine = Machine::<R>::new(party, options, &reporter);

    let Computed {
        results,
        keeping,
        start,
    } = if put::is_streamed(order) {
        session.accept(entry)?;
        stream(session, order, &access, meeting, &machine)?
    } else {
        let reading = Reading::new(session.node.clone(), party.clone());
        let stored = access.load(order, &machine, &reading)?;
        reading.check()?;
        session.accept(entry)?;
        let computed = run(session, order, stored, access.is_guarded, meeting, &machine);
        // A file that cannot be read is the cause of whatever else has failed.
        reading.check()?;
        computed?
    };
    link.barrier()?;
    let execute_seconds = start.elapsed().as_secs_f64();
    let waits = link.take_waits();

    access.keep(link, order, &keeping)?;
    link.close();
    for (index, result) in results.iter().enumerate() {
        if !link.mesh.is_helper() && !order.is_kept(index) {
            send_result(session, &machine, index, result)?;
        }
    }

    let traffic = party.traffic();
    session.node.metrics.sent_bytes.inc_by(traffic.bytes);
    Ok(Finished {
        version: meeting.version_id.clone(),
        execute_seconds,
        bytes_sent: traffic.bytes,
        rounds: traffic.rounds,
        ops: machine.costs().iter().map(op_message).collect(),
        waits: waits.iter().map(|wait| wait_message(wait, start)).collect(),
    })
}

struct Computed<R: MachineRing> {
    /// Empty for a put that is streamed.
    results: Vec<PartyValue<R>>,
    keeping: Keeping<R>,
    start: Instant,
}

fn stream<R: MachineRing>(
    session: &mut Session,
    order: &Order,
    access: &Access,
    Meeting { party, link, .. }: &Meeting,
    machine: &Machine<R>,
) -> Result<Computed<R>, JobError> {
    let start = Instant::now();
    let putting = Putting { party, machine };
    let mut receiver = Receiver::new(session);
    let mut kept = BTreeMap::new();
    for (position, declared) in order.arguments.iter().enumerate() {
        kept.insert(
            position,
            putting.receive(&mut receiver, order, declared, access.is_guarded)?,
        );
        // The helper's next seeds come after all of a long tensor, and it would take the client to have stalled.
        if declared.count() > put::BATCH_ELEMENTS {
            link.barrier()?;
        }
    }
    receiver.cross_check(link)?;
    Ok(Computed {
        results: Vec::new(),
        keeping: Keeping::Compact(kept),
        start,
    })
}

fn run<R: MachineRing>(
    session: &mut Session,
    order: &Order,
    mut stored: HashMap<usize, Loaded<R>>,
    is_guarded: bool,
    Meeting { party, link, .. }: &Meeting,
    machine: &Machine<R>,
) -> Result<Computed<R>, JobError> {
    let mut receiver = Receiver::new(session);
    let mut arguments = Vec::new();
    for position in 0..order.job.arguments.len() {
        arguments.push(match stored.remove(&position) {
            Some(loaded) => loaded,
            None => receive(&mut receiver, order, position, machine)?,
        });
    }
    receiver.cross_check(link)?;

    link.barrier()?;
    let start = Instant::now();
    if order.job.trace {
        link.trace_waits();
    }
    let results = compute(machine, order, arguments, is_guarded)?;

    let keeping = in_stored_form(order, party, machine, &results)?;
    Ok(Computed {
        results,
        keeping,
        start,
    })
}

fn in_stored_form<R: MachineRing>(
    order: &Order,
    party: &Party,
    machine: &Machine<R>,
    results: &[PartyValue<R>],
) -> Result<Keeping<R>, JobError> {
    let to_keep = results
        .iter()
        .enumerate()
        .filter(|(position, _)| order.is_kept(*position));
    if Kind::of(order.job) == Kind::Put {
        let putting = Putting { party, machine };
        let compact = |(position, result)| Ok((position, putting.compact(result)?));
        return Ok(Keeping::Compact(to_keep.map(compact).collect::<Result<_, JobError>>()?));
    }
    let in_shares = |(position, result)| {
        let (content, bounds) = machine.to_keep(result);
        (position, Kept { content, bounds })
    };
    Ok(Keeping::Shares(to_keep.map(in_shares).collect()))
}

fn receive<R: MachineRing>(
    receiver: &mut Receiver,
    order: &Order,
    position: usize,
    machine: &Machine<R>,
) -> Result<Loaded<R>, JobError> {
    let declared = &order.arguments[position];
    let value = if order.is_secret(position) {
        machine.input(declared, receiver.secret(declared)?)
    } else {
        Value::Public(receiver.public(declared)?)
    };
    Ok(Loaded {
        value: value.into(),
        is_confined: false,
    })
}

/// Without a program, the results are the arguments.
fn compute<R: MachineRing>(
    machine: &Machine<R>,
    order: &Order,
    arguments: Vec<Loaded<R>>,
    is_guarded: bool,
) -> Result<Vec<PartyValue<R>>, JobError> {
    let mut values = Vec::new();
    for (position, Loaded { value, is_confined }) in arguments.into_iter().enumerate() {
        let element = order
            .arguments
            .get(position)
            .map_or(value.element(), |wanted| wanted.element);
        let needs_confining = is_guarded && !is_confined;
        if matches!(value, Operand::Compact(_)) && !needs_confining && value.element() == element {
            values.push(value);
            continue;
        }
        let mut value = value.into_value();
        if needs_confining {
            value = machine.confine(value)?;
        }
        values.push(machine.admit(value, element)?.into());
    }
    match &order.compiled {
        Some(compiled) => Ok(machine.run(&compiled.program, values)?),
        None => Ok(values
            .into_iter()
            .map(|value| machine.clear(value.into_value()))
            .collect::<Result<_, _>>()?),
    }
}

/// Even an empty result has one message, for its type.
fn send_result<R: MachineRing>(
    session: &Session,
    machine: &Machine<R>,
    index: usize,
    result: &PartyValue<R>,
) -> Result<(), JobError> {
    let declared = TensorType::new(result.element(), result.shape());
    for first in (0..declared.count().max(1)).step_by(PIECE_ELEMENTS) {
        let range = first..declared.count().min(first + PIECE_ELEMENTS);
        let mut output = Output {
            result: index as u32,
            count: range.len() as u32,
            r#type: (first == 0).then(|| (&declared).into()),
            ..Output::default()
        };
        match machine.release(result, range) {
            Released::Public(literal) => {
                output.public = true;
                output.elements = literal.to_bytes().into();
            }
            Released::Shares { bytes, may_be_infinite } => {
                output.may_be_infinite = may_be_infinite;
                output.elements = bytes.into();
            }
        }
        session.tell(Event::Output(output))?;
    }
    Ok(())
}

fn op_message(cost: &OpCost) -> proto::OpCost {
    proto::OpCost {
        op: cost.site.op.clone(),
        offset: cost.site.offset as u64,
        source: cost.site.source.as_deref().unwrap_or_default().into(),
        seconds: cost.time.as_secs_f64(),
        bytes_sent: cost.bytes,
        rounds: cost.rounds,
    }
}

fn wait_message(wait: &Wait, job_start: Instant) -> proto::Wait {
    proto::Wait {
        start: (wait.start - job_start).as_secs_f64(),
        end: (wait.end - job_start).as_secs_f64(),
        party: wait.peer as u32,
    }
}
