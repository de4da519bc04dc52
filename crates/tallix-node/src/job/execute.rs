//! An admitted job, from its inputs to its results.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tallix_mpc::Party;
use tallix_runtime::{Machine, MachineRing, Observer, Options, PartyValue, Released, Value};
use tallix_tensor::TensorType;
use tallix_wire::PIECE_ELEMENTS;
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::{Finished, OpCost, Output, Progress, RunEvent, Wait};

use super::inputs::Received;
use super::plan::Plan;
use super::session::Events;
use super::stored::{Access, Loaded};
use super::{Failure, Meeting, Session};
use crate::ledger::Entry;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

struct Reporter<'a> {
    party: &'a Party,
    events: &'a Events,
    entry: &'a Entry,
    last: Cell<Instant>,
}

impl Observer for Reporter<'_> {
    fn progress(&self, done: usize, total: usize) {
        if self.last.get().elapsed() >= PROGRESS_INTERVAL {
            self.last.set(Instant::now());
            let progress = Progress {
                done: done as u64,
                total: total as u64,
                rounds: self.party.traffic().rounds,
            };
            self.entry.running(progress);
            if self.party.index() == 0 {
                // A client that reads slowly misses progress, and does not hold up the job.
                let _ = self.events.try_send(Ok(RunEvent {
                    kind: Some(Event::Progress(progress)),
                }));
            }
        }
    }
}

impl Session {
    fn arguments<R: MachineRing>(
        &mut self,
        plan: &Plan,
        access: &mut Access,
        meeting: &Meeting,
        entry: &Entry,
        machine: &Machine<R>,
    ) -> Result<Vec<Loaded<R>>, Failure> {
        let (mut stored, mut received) = (
            access.load::<R>(&self.node, plan)?,
            Received::new(self.node.config.cluster.protocol.evaluators()),
        );
        self.accept(entry)?;
        let mut argument = |position| match stored.remove(&position) {
            Some(loaded) => Ok(loaded),
            None if plan.is_secret(position) => self
                .secret_argument(&plan.arguments[position], &mut received)
                .map(|input| (machine.input(&plan.arguments[position], input), false)),
            None => self
                .public_argument(&plan.arguments[position], &mut received)
                .map(|literal| (Value::Public(literal), true)),
        };
        let arguments = (0..plan.job.arguments.len())
            .map(&mut argument)
            .collect::<Result<_, _>>()?;
        received.cross_check(&meeting.link).map(|()| arguments)
    }

    pub(super) fn execute<R: MachineRing>(
        &mut self,
        plan: &Plan,
        mut access: Access,
        meeting: &Meeting,
        entry: &Entry,
    ) -> Result<Finished, Failure> {
        let Meeting {
            party,
            link,
            public_seed,
            version_id,
        } = meeting;
        let is_guarded = plan.is_guarded(&access);
        let events = self.watch.events.clone();
        let reporter = Reporter {
            party,
            events: &events,
            entry,
            last: Cell::new(Instant::now()),
        };
        let options = Options {
            format: plan.format,
            is_guarded,
            public_seed: *public_seed,
        };
        let machine = Machine::<R>::new(party, options, &reporter);
        let arguments = self.arguments(plan, &mut access, meeting, entry, &machine)?;
        link.barrier()?;
        let start = Instant::now();
        link.waits.replace(plan.job.trace.then(Vec::new));
        let confine = |(value, is_confined): Loaded<R>| {
            if is_guarded && !is_confined {
                machine.confine(value)
            } else {
                Ok(value)
            }
        };
        let mut values = arguments.into_iter().map(confine).collect::<Result<Vec<_>, _>>()?;
        if let Some(compiled) = &plan.compiled {
            values = machine.run(&compiled.program, values)?;
        }
        link.barrier()?;
        let (execute_seconds, waits) = (start.elapsed().as_secs_f64(), link.waits.take().unwrap_or_default());

        access.keep(link, &self.client, plan, &machine, &values, is_guarded)?;
        link.close();
        for (result, value) in values
            .iter()
            .enumerate()
            .filter(|(result, _)| !self.node.mesh.is_helper() && !plan.is_kept(*result))
        {
            self.send_result(&machine, result, value)?;
        }
        let op = |cost: tallix_runtime::OpCost| OpCost {
            op: cost.site.op.clone(),
            offset: cost.site.offset as u64,
            source: cost.site.source.as_deref().unwrap_or_default().into(),
            seconds: cost.time.as_secs_f64(),
            bytes_sent: cost.bytes,
            rounds: cost.rounds,
        };
        let wait = |crate::link::Wait {
                        start: from,
                        end: to,
                        peer,
                    }| Wait {
            start: (from - start).as_secs_f64(),
            end: (to - start).as_secs_f64(),
            party: peer as u32,
        };
        let (traffic, ops) = (party.traffic(), machine.costs().into_iter().map(op).collect());
        self.node.metrics.sent_bytes.inc_by(traffic.bytes);
        Ok(Finished {
            version: version_id.to_vec().into(),
            execute_seconds,
            bytes_sent: traffic.bytes,
            rounds: traffic.rounds,
            ops,
            waits: waits.into_iter().map(wait).collect(),
        })
    }

    fn send_result<R: MachineRing>(
        &self,
        machine: &Machine<R>,
        result: usize,
        value: &PartyValue<R>,
    ) -> Result<(), Failure> {
        for first in (0..value.count().max(1)).step_by(PIECE_ELEMENTS) {
            let range = first..value.count().min(first + PIECE_ELEMENTS);
            let (count, (public, elements, may_be_infinite)) = (
                range.len() as u32,
                match machine.release(value, range) {
                    Released::Public(literal) => (true, literal.to_bytes(), false),
                    Released::Shares { bytes, may_be_infinite } => (false, bytes, may_be_infinite),
                },
            );
            let declared = (first == 0).then(|| (&TensorType::new(value.element(), value.shape())).into());
            self.tell(Event::Output(Output {
                result: result as u32,
                count,
                public,
                elements: elements.into(),
                may_be_infinite,
                r#type: declared,
            }))?;
        }
        Ok(())
    }
}
