//! Runs a region as dataflow: every step starts once its inputs are ready and there is room, so independent steps share
//! their rounds. A value is freed, or handed to its last user, as soon as nothing else needs it.
//!
//! *Room* is an allowance of memory for steps that run before their turn, which `lead` works out from public sizes. A
//! *slot* numbers a value: the inputs first, and then each step's results.
//!
//! A task is polled once in each round, and the engine has it pending for as many polls as it has rounds, however
//! fast the network is. The order follows from the plan and from those counts, so it is the same at every party.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::{Context, Poll};

use tallix_engine::Engine;
use tallix_ir::Op;

use super::lead::Lead;
use crate::plan::{Plan, Step};
use crate::tensors::compact::{Operand, into_values};
use crate::tensors::regions::Task;
use crate::tensors::value::Value;

/// Does the work of the steps.
pub(super) trait Worker<E: Engine> {
    fn start<'a>(&'a self, step: &'a Step<'a>, inputs: Vec<Operand<E>>) -> Task<'a, E>;
    fn poll(&self, step: &Step, task: &mut Task<E>, context: &mut Context) -> Poll<Vec<Value<E>>>;
}

/// The result of a step that only looks at a compact tensor in another way.
fn compact_view<E: Engine>(step: &Step, inputs: &[Operand<E>]) -> Option<Operand<E>> {
    let Op::Move(movement) = &step.instruction.op else {
        return None;
    };
    let [Operand::Compact(compact)] = inputs else {
        return None;
    };
    Some(Operand::Compact(Box::new(compact.viewed(movement)?)))
}

/// One run of a region.
pub(super) struct Dataflow<'a, E: Engine> {
    plan: &'a Plan<'a>,
    /// By slot.
    values: Vec<Option<Operand<E>>>,
    uses_left: Vec<usize>,
    /// By step. A step that reads a slot twice waits for it twice, and is twice among its users.
    missing_inputs: Vec<usize>,
    /// The steps that wait only for room, the earliest first.
    ready: BinaryHeap<Reverse<usize>>,
    /// In the order in which they started, so that messages are read in the order in which they were written.
    running: Vec<(usize, Task<'a, E>)>,
    lead: Lead<'a>,
    pub finished_steps: usize,
}

impl<'a, E: Engine> Dataflow<'a, E> {
    /// `inputs` are the region's arguments, and then its captures.
    pub fn new(plan: &'a Plan<'a>, inputs: Vec<Operand<E>>) -> Self {
        let mut uses_left: Vec<_> = plan.users.iter().map(Vec::len).collect();
        for &slot in &plan.results {
            uses_left[slot] += 1;
        }
        let missing_inputs: Vec<_> = plan.steps.iter().map(|step| step.inputs.len()).collect();
        let ready = (0..plan.steps.len())
            .filter(|&step| missing_inputs[step] == 0)
            .map(Reverse)
            .collect();
        let mut dataflow = Self {
            plan,
            values: vec![None; uses_left.len()],
            uses_left,
            missing_inputs,
            ready,
            running: Vec::new(),
            lead: Lead::new(plan),
            finished_steps: 0,
        };
        dataflow.store(0, inputs);
        dataflow
    }

    /// One round: advances the running steps, and then starts ready ones in order, until one has no room.
    pub fn poll(&mut self, worker: &'a impl Worker<E>, context: &mut Context) -> Poll<Vec<Value<E>>> {
        for (step, task) in std::mem::take(&mut self.running) {
            self.advance(worker, step, task, context);
        }
        while let Some(&Reverse(next)) = self.ready.peek()
            && self.lead.try_start(next)
        {
            self.ready.pop();
            let step = &self.plan.steps[next];
            let inputs = self.fetch(&step.inputs);
            match compact_view(step, &inputs) {
                Some(view) => self.record(next, vec![view]),
                None => self.advance(worker, next, worker.start(step, inputs), context),
            }
        }
        if self.running.is_empty() {
            // The earliest unfinished step is always ready, and needs no room.
            assert_eq!(self.finished_steps, self.plan.steps.len(), "no step is left waiting");
            Poll::Ready(into_values(self.fetch(&self.plan.results)))
        } else {
            Poll::Pending
        }
    }

    fn advance(&mut self, worker: &impl Worker<E>, step: usize, mut task: Task<'a, E>, context: &mut Context) {
        match worker.poll(&self.plan.steps[step], &mut task, context) {
            Poll::Pending => self.running.push((step, task)),
            Poll::Ready(results) => self.finish(step, results),
        }
    }

    fn finish(&mut self, step: usize, mut results: Vec<Value<E>>) {
        // The estimate of memory takes it that only a view keeps its operand's buffer alive.
        if !self.plan.needs.steps[step].is_view {
            results = results.into_iter().map(Value::compacted).collect();
        }
        self.record(step, results.into_iter().map(Operand::Ready).collect());
    }

    fn record(&mut self, step: usize, results: Vec<Operand<E>>) {
        self.store(self.plan.steps[step].first_result, results);
        self.lead.finish(step);
        self.finished_steps += 1;
    }

    fn store(&mut self, first_slot: usize, values: Vec<Operand<E>>) {
        for (slot, value) in (first_slot..).zip(values) {
            self.values[slot] = (self.uses_left[slot] > 0).then_some(value);
            for &user in &self.plan.users[slot] {
                self.missing_inputs[user] -= 1;
                if self.missing_inputs[user] == 0 {
                    self.ready.push(Reverse(user));
                }
            }
        }
    }

    fn fetch(&mut self, slots: &[usize]) -> Vec<Operand<E>> {
        let fetch = |&slot: &usize| {
            self.uses_left[slot] -= 1;
            let value = if self.uses_left[slot] == 0 {
                self.values[slot].take()
            } else {
                self.values[slot].clone()
            };
            value.expect("a ready step has its inputs")
        };
        slots.iter().map(fetch).collect()
    }
}
