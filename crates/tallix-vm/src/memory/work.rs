//! One instruction with the sizes of its parts, from which `working` and `structured` add up what it holds.

use tallix_ir::{Binary, Instruction, Op};

use super::sizes::{CELL, Sizes};
use crate::plan::{Bytes, Plan, Step};
use crate::weight::Weight;

/// The state of a waiting op, apart from its tensors.
pub(super) const TASK: Bytes = 8 << 10;

pub(super) struct Work<'a> {
    pub sizes: &'a Sizes<'a>,
    pub instruction: &'a Instruction,
    pub plans: &'a [Plan<'a>],
    pub is_secret: bool,
}

impl<'a> Work<'a> {
    pub fn of(sizes: &'a Sizes, step: &'a Step) -> Self {
        let Step { instruction, plans, .. } = step;
        let is_secret = sizes.any_secret(&instruction.operands) || sizes.any_secret(&instruction.results);
        Self {
            sizes,
            instruction,
            plans,
            is_secret,
        }
    }

    /// How many results it has.
    pub fn width(&self) -> Bytes {
        self.instruction.results.len() as Bytes
    }

    pub fn count(&self, operand: usize) -> Bytes {
        self.sizes.count(self.instruction.operands[operand])
    }

    pub fn shape(&self, operand: usize) -> &[usize] {
        self.sizes.shape(self.instruction.operands[operand])
    }

    pub fn result_count(&self) -> Bytes {
        self.instruction
            .results
            .first()
            .map_or(0, |&result| self.sizes.count(result))
    }

    pub fn largest(&self) -> Bytes {
        (0..self.instruction.operands.len())
            .map(|operand| self.count(operand))
            .fold(self.result_count(), Bytes::max)
    }

    pub fn is_secret_at(&self, operand: usize) -> bool {
        self.sizes.is_secret(self.instruction.operands[operand])
    }

    /// This many tensors of `count` elements.
    pub fn copies(&self, tensors: Bytes, count: Bytes) -> Bytes {
        let element = if self.is_secret {
            self.sizes.setting.share()
        } else {
            CELL
        };
        tensors * count * element
    }

    pub fn waiting(&self, count: Bytes, weight: Weight) -> Bytes {
        if self.is_secret {
            self.sizes.setting.waiting(count, weight)
        } else {
            0
        }
    }

    /// Turning a public operand into shares, by way of its exact integers.
    pub fn as_shares(&self, operand: usize) -> Bytes {
        if self.is_secret && !self.is_secret_at(operand) {
            self.copies(2, self.count(operand))
        } else {
            0
        }
    }

    /// A region over scalars, applied to `count` elements.
    pub fn region(&self, index: usize, count: Bytes) -> Bytes {
        let plan = &self.plans[index];
        if !plan.is_elementwise {
            let columns = (plan.region.parameters.len() + 2 * plan.region.results.len()) as Bytes;
            return self.copies(columns, count)
                + count.min(plan.needs.calls_at_once as Bytes) * (plan.needs.peak + TASK);
        }
        // Its steps are scheduled as scalars, so all may run at once.
        let steps = plan.steps.iter().filter(|step| step.instruction.op.is_elementwise());
        let each = |work: Work| work.copies(1, count) + work.elementwise(count) + work.guard(count) + TASK;
        steps.map(|step| each(Work::of(self.sizes, step))).sum()
    }

    /// What a guard holds for a result of `count` elements.
    pub fn guard(&self, count: Bytes) -> Bytes {
        if self.is_secret && self.plans.is_empty() {
            self.sizes.setting.confining(count)
        } else {
            0
        }
    }

    pub fn weight(&self) -> Weight {
        let Instruction { op, operands, .. } = self.instruction;
        let last = self.sizes.program.type_of(operands[operands.len() - 1]);
        Weight::of(op, last.element, operands.len(), self.sizes.setting.format)
    }

    pub fn elementwise(&self, count: Bytes) -> Bytes {
        let stored = match self.instruction.op {
            // The parts of a divisor that is broadcast, and so is at most half as large.
            Op::Binary(Binary::Divide) if self.is_secret_at(1) => self.copies(3, count),
            // The public reference's running sum and next product, or its copy of a strided operand.
            Op::SumOfProducts | Op::Convert(_) | Op::WholeFactor(_) if !self.is_secret => self.copies(2, count),
            _ => 0,
        };
        stored + self.waiting(count, self.weight())
    }
}
