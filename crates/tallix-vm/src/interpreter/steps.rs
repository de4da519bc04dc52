//! Does the work of a plan's steps: in the clear if all of a step's inputs are public, and on the engine otherwise.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{self, Poll};

use tallix_engine::Engine;
use tallix_eval::Reference;
use tallix_ir::{Instruction, Op};
use tallix_tensor::Literal;

use super::dataflow::{Dataflow, Worker};
use super::meter::Meter;
use crate::arithmetic::Context;
use crate::plan::{Plan, Step, needs_engine};
use crate::support::only;
use crate::tensors::chains::{follow, fused};
use crate::tensors::compact::{Operand, into_values};
use crate::tensors::control::Trips;
use crate::tensors::dispatch::dispatch;
use crate::tensors::guard::Guard;
use crate::tensors::regions::{Body, Task};
use crate::tensors::specials::may_be_special;
use crate::tensors::value::Value;

pub(super) struct Steps<E: Engine> {
    pub cx: Context<E>,
    pub meter: Meter,
    in_the_clear: RefCell<Reference>,
    trips: Trips,
}

/// A region with the values that it captures.
struct Closure<'a, E: Engine> {
    steps: &'a Steps<E>,
    plan: &'a Plan<'a>,
    captured: Vec<Operand<E>>,
}

impl<E: Engine> Body<E> for Closure<'_, E> {
    fn plan(&self) -> &Plan<'_> {
        self.plan
    }

    fn call(&self, arguments: Vec<Value<E>>) -> Task<'_, E> {
        let arguments = arguments.into_iter().map(Operand::Ready);
        let mut dataflow = Dataflow::new(self.plan, arguments.chain(self.captured.iter().cloned()).collect());
        Box::pin(poll_fn(move |context| dataflow.poll(self.steps, context)))
    }
}

impl<E: Engine> Worker<E> for Steps<E> {
    fn start<'a>(&'a self, step: &'a Step<'a>, inputs: Vec<Operand<E>>) -> Task<'a, E> {
        if step.chain.is_empty() {
            Box::pin(self.instruction(step.instruction, &step.plans, inputs))
        } else {
            Box::pin(self.chain(&step.chain, into_values(inputs)))
        }
    }

    fn poll(&self, step: &Step, task: &mut Task<E>, context: &mut task::Context) -> Poll<Vec<Value<E>>> {
        self.meter
            .poll(&self.cx.engine, step.instruction, || task.as_mut().poll(context))
    }
}

impl<E: Engine> Steps<E> {
    pub fn new(cx: Context<E>, public_seed: [u8; 32]) -> Self {
        Self {
            cx,
            meter: Meter::default(),
            in_the_clear: RefCell::new(Reference::new(public_seed)),
            trips: Trips::default(),
        }
    }

    async fn chain(&self, links: &[&Instruction], inputs: Vec<Value<E>>) -> Vec<Value<E>> {
        // Public sums keep their own type's arithmetic, and a guard looks at every result. Sums of patterns or of
        // special values may send.
        let starts_public = inputs[..links[0].operands.len()]
            .iter()
            .all(|input| input.public().is_some());
        let may_send = inputs
            .iter()
            .any(|input| self.cx.is_pattern(input.element()) || may_be_special(&self.cx, input));
        if starts_public || self.cx.is_guarded || may_send {
            let alone = async |link: &Instruction, operands: Vec<Value<E>>| {
                let operands = operands.into_iter().map(Operand::Ready).collect();
                only(self.instruction(link, &[], operands).await)
            };
            return vec![follow(links, inputs, alone).await];
        }
        fused(&self.cx, links, inputs).await
    }

    /// `inputs` are the operands, and then what each region captures.
    async fn instruction(
        &self,
        instruction: &Instruction,
        plans: &[Plan<'_>],
        mut inputs: Vec<Operand<E>>,
    ) -> Vec<Value<E>> {
        let op = &instruction.op;
        let may_be_clear = *op != Op::Case && !needs_engine(op, plans);
        if may_be_clear && let Some(literals) = inputs.iter().map(|input| input.public().cloned()).collect() {
            // An update writes in place once nothing else holds its operand.
            drop(inputs);
            return self.evaluate(instruction, plans, literals);
        }

        let mut captured = inputs.split_off(instruction.operands.len());
        let mut operands = inputs;
        let closures: Vec<_> = plans
            .iter()
            .map(|plan| Closure {
                steps: self,
                plan,
                captured: captured.drain(..plan.captures.len()).collect(),
            })
            .collect();
        let regions: Vec<_> = closures.iter().map(|closure| closure as &dyn Body<E>).collect();

        let guard = self.cx.is_guarded.then(|| Guard::before(&self.cx, op, &mut operands));
        let results = dispatch(&self.cx, op, &regions, operands, &self.trips).await;
        let Some(guard) = guard else { return results };
        let mut guarded = Vec::new();
        for result in results {
            guarded.push(Box::pin(guard.after(&self.cx, result)).await);
        }
        guarded
    }

    fn evaluate(&self, instruction: &Instruction, plans: &[Plan], mut inputs: Vec<Literal>) -> Vec<Value<E>> {
        let mut in_the_clear = self.in_the_clear.borrow_mut();
        let captured = inputs.split_off(instruction.operands.len());
        for (&name, literal) in plans.iter().flat_map(|plan| &plan.captures).zip(captured) {
            in_the_clear.bind(name, literal);
        }
        in_the_clear
            .instruction(instruction, inputs)
            .into_iter()
            .map(Value::Public)
            .collect()
    }
}
