//! Runs a region as dataflow: every op starts once its operands are ready and there is room, so independent ops share
//! their rounds. A value is freed, or handed to its last user, as soon as nothing else needs it.

mod lead;
mod plan;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tallix_ir::Op;
use tallix_tensor::Ring;

use self::lead::Lead;
pub(crate) use self::plan::{Plan, Step};
use crate::{Machine, OpCost, Value};

pub(crate) type Task<'a, R> = Pin<Box<dyn Future<Output = Vec<Value<R>>> + 'a>>;

struct Run<'a, R> {
    plan: &'a Plan<'a>,
    slots: Vec<Option<Value<R>>>,
    uses_left: Vec<usize>,
    missing: Vec<usize>,
    ready: BinaryHeap<Reverse<usize>>,
    lead: Lead<'a>,
    done: usize,
}

impl<R: Ring> Run<'_, R> {
    fn store(&mut self, first: usize, values: Vec<Value<R>>) {
        for (slot, value) in (first..).zip(values) {
            self.slots[slot] = (self.uses_left[slot] > 0).then_some(value);
            for &user in &self.plan.users[slot] {
                self.missing[user] -= 1;
                self.ready.extend((self.missing[user] == 0).then_some(Reverse(user)));
            }
        }
    }

    fn finish(&mut self, step: usize, mut results: Vec<Value<R>>) {
        // Only a view is counted as keeping its operand's buffer alive.
        if !self.plan.needs.steps[step].is_view {
            results = results.into_iter().map(Value::compacted).collect();
        }
        self.store(self.plan.steps[step].first_result, results);
        self.lead.finish(step);
        self.done += 1;
    }

    fn fetch(&mut self, slots: &[usize]) -> Vec<Value<R>> {
        let fetch = |&slot: &usize| {
            self.uses_left[slot] -= 1;
            if self.uses_left[slot] == 0 {
                self.slots[slot].take()
            } else {
                self.slots[slot].clone()
            }
            .expect("a ready step has its inputs")
        };
        slots.iter().map(fetch).collect()
    }
}

impl<R: Ring> Machine<'_, R> {
    /// `inputs` are the region's arguments and then its captures.
    pub(crate) fn run_plan<'a>(&'a self, plan: &'a Plan<'a>, inputs: Vec<Value<R>>, is_main: bool) -> Task<'a, R> {
        let mut uses_left: Vec<_> = plan.users.iter().map(Vec::len).collect();
        plan.results.iter().for_each(|&slot| uses_left[slot] += 1);
        let missing: Vec<_> = plan.steps.iter().map(|step| step.inputs.len()).collect();
        let ready = (0..missing.len())
            .filter(|&step| missing[step] == 0)
            .map(Reverse)
            .collect();
        let (slots, lead) = (vec![None; uses_left.len()], Lead::new(plan));
        let mut run = Run {
            plan,
            slots,
            uses_left,
            missing,
            ready,
            lead,
            done: 0,
        };
        run.store(0, inputs);
        // Tasks keep their order, so messages are read in the order in which they were written.
        let mut running: Vec<(usize, Task<R>)> = Vec::new();
        Box::pin(poll_fn(move |context| {
            let mut is_waiting = |run: &mut Run<R>, step: usize, task: &mut Task<R>| {
                let poll = self.poll_measured(&plan.steps[step], task, context);
                poll.map(|results| run.finish(step, results)).is_pending()
            };
            running.retain_mut(|(step, task)| is_waiting(&mut run, *step, task));
            while let Some(&Reverse(next)) = run.ready.peek()
                && run.lead.try_start(next)
            {
                run.ready.pop();
                let step = &plan.steps[next];
                let mut task = self.start(step, run.fetch(&step.inputs));
                if is_waiting(&mut run, next, &mut task) {
                    running.push((next, task));
                }
            }
            if is_main {
                self.observer.progress(run.done, plan.steps.len());
            }
            if running.is_empty() {
                Poll::Ready(run.fetch(&plan.results))
            } else {
                Poll::Pending
            }
        }))
    }

    fn is_measured(&self, step: &Step) -> bool {
        !self.measuring.get() && !matches!(step.instruction.op, Op::While | Op::Case)
    }

    fn start<'a>(&'a self, step: &'a Step<'a>, inputs: Vec<Value<R>>) -> Task<'a, R> {
        if step.chain.is_empty() {
            Box::pin(self.dispatch(step.instruction, &step.plans, inputs))
        } else {
            Box::pin(self.chain(&step.chain, inputs))
        }
    }

    fn poll_measured(&self, step: &Step, task: &mut Task<R>, context: &mut Context) -> Poll<Vec<Value<R>>> {
        if !self.is_measured(step) {
            return task.as_mut().poll(context);
        }
        let (start, sent, site) = (Instant::now(), self.party.traffic().bytes, &step.instruction.site);
        self.measuring.set(true);
        let poll = task.as_mut().poll(context);
        self.measuring.set(false);
        let mut costs = self.costs.borrow_mut();
        let cost = costs.entry(site.offset).or_insert_with(|| OpCost {
            site: site.clone(),
            ..OpCost::default()
        });
        cost.time += start.elapsed();
        cost.bytes += self.party.traffic().bytes - sent;
        cost.rounds += u64::from(poll.is_pending());
        poll
    }
}
