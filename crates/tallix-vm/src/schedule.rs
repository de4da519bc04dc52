//! Runs a region as dataflow: every op starts once its operands are ready, so independent ops share their rounds.
//! A value is freed, or handed to its last user, as soon as nothing else needs it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tallix_ir::{Instruction, Op, Program, Region};
use tallix_tensor::Ring;

use crate::{Machine, OpCost, Value};

/// No op starts beside others if their results would then have more elements than this.
pub(crate) const ELEMENTS_IN_FLIGHT: usize = 1 << 21;

pub(crate) type Task<'a, R> = Pin<Box<dyn Future<Output = Vec<Value<R>>> + 'a>>;

struct Step<'p> {
    instruction: &'p Instruction,
    /// If sums are fused into the instruction: those, and then itself.
    chain: Vec<&'p Instruction>,
    plans: Vec<Plan<'p>>,
    /// The slots of the operands, and then of each region's captures.
    inputs: Vec<usize>,
    first_result: usize,
    elements: usize,
}

/// A region with its values numbered as slots: the parameters, the captures, and then each step's results.
pub(crate) struct Plan<'p> {
    pub region: &'p Region,
    pub captures: Vec<tallix_ir::Value>,
    /// Whether the region works on whole tensors as it does on scalars.
    pub is_elementwise: bool,
    pub has_loop: bool,
    steps: Vec<Step<'p>>,
    users: Vec<Vec<usize>>,
    results: Vec<usize>,
}

impl<'p> Plan<'p> {
    pub fn new(program: &'p Program, region: &'p Region) -> Self {
        let captures = region.captures();
        let mut slots: HashMap<_, _> = region.parameters.iter().chain(&captures).copied().zip(0..).collect();
        let (mut steps, mut users) = (Vec::new(), vec![Vec::new(); slots.len()]);
        let (fused, mut sums) = (crate::chains::fused_values(program, region), Vec::new());
        for instruction in region.body.iter().map(AsRef::as_ref) {
            if instruction.results.iter().any(|result| fused.contains(result)) {
                sums.push(instruction);
                continue;
            }
            let ends_chain = instruction.operands.iter().any(|operand| fused.contains(operand));
            let mut chain = if ends_chain { std::mem::take(&mut sums) } else { Vec::new() };
            let plans: Vec<_> = instruction.regions.iter().map(|region| Self::new(program, region)).collect();
            let inputs: Vec<_> = chain
                .iter()
                .flat_map(|sum: &&Instruction| &sum.operands)
                .chain(&instruction.operands)
                .filter(|operand| !fused.contains(operand))
                .chain(plans.iter().flat_map(|plan| &plan.captures))
                .map(|value| slots[value])
                .collect();
            inputs.iter().for_each(|&slot: &usize| users[slot].push(steps.len()));
            let elements = instruction.results.iter().map(|&result| program.type_of(result).count()).sum();
            chain.extend(ends_chain.then_some(instruction));
            steps.push(Step { instruction, chain, plans, inputs, first_result: users.len(), elements });
            slots.extend(instruction.results.iter().copied().zip(users.len()..));
            users.resize(slots.len(), Vec::new());
        }
        let is_scalar = |value| program.type_of(value).rank() == 0;
        let is_elementwise = region
            .body
            .iter()
            .all(|step| (step.op.is_elementwise() || matches!(step.op, Op::Constant(_))) && is_scalar(step.results[0]));
        Self {
            region,
            results: region.results.iter().map(|value| slots[value]).collect(),
            captures,
            is_elementwise,
            has_loop: steps
                .iter()
                .any(|step| step.instruction.op == Op::While || step.plans.iter().any(|plan| plan.has_loop)),
            steps,
            users,
        }
    }
}

struct Run<'a, R> {
    plan: &'a Plan<'a>,
    slots: Vec<Option<Value<R>>>,
    uses_left: Vec<usize>,
    missing: Vec<usize>,
    ready: BinaryHeap<Reverse<usize>>,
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

    fn fetch(&mut self, slots: &[usize]) -> Vec<Value<R>> {
        let fetch = |&slot: &usize| {
            self.uses_left[slot] -= 1;
            if self.uses_left[slot] == 0 { self.slots[slot].take() } else { self.slots[slot].clone() }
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
        let ready = (0..missing.len()).filter(|&step| missing[step] == 0).map(Reverse).collect();
        let mut run = Run { plan, slots: vec![None; uses_left.len()], uses_left, missing, ready, done: 0 };
        run.store(0, inputs);
        // Tasks keep their order, so messages are read in the order in which they were written.
        let mut running: Vec<(&Step, Task<R>)> = Vec::new();
        Box::pin(poll_fn(move |context| {
            let mut advance =
                |run: &mut Run<R>, step: &Step, task: &mut Task<R>| match self.poll_measured(step, task, context) {
                    Poll::Pending => true,
                    Poll::Ready(results) => {
                        run.store(step.first_result, results);
                        run.done += 1;
                        false
                    }
                };
            running.retain_mut(|(step, task)| advance(&mut run, step, task));
            let mut in_flight: usize = running.iter().map(|(step, _)| step.elements).sum();
            while let Some(&Reverse(next)) = run.ready.peek()
                && (running.is_empty() || in_flight + plan.steps[next].elements <= ELEMENTS_IN_FLIGHT)
            {
                run.ready.pop();
                let step = &plan.steps[next];
                let mut task = self.start(step, run.fetch(&step.inputs));
                if advance(&mut run, step, &mut task) {
                    in_flight += step.elements;
                    running.push((step, task));
                }
            }
            if is_main {
                self.observer.progress(run.done, plan.steps.len());
            }
            if running.is_empty() { Poll::Ready(run.fetch(&plan.results)) } else { Poll::Pending }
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
        let cost = costs.entry(site.offset).or_insert_with(|| OpCost { site: site.clone(), ..OpCost::default() });
        cost.time += start.elapsed();
        cost.bytes += self.party.traffic().bytes - sent;
        cost.rounds += u64::from(poll.is_pending());
        poll
    }
}
