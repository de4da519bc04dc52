//! What a step holds while it runs, besides its operands and results.

use tallix_ir::{Binary, Instruction, Op, Value};
use tallix_tensor::Movement;

use super::{Bytes, CELL, Sizes};
use crate::schedule::{Plan, Step};
use crate::weight::Weight;

/// The state of a waiting op, apart from its tensors.
const TASK: Bytes = 8 << 10;
/// What the calls of a region on single elements may hold together.
const CALLS_AT_ONCE: Bytes = 64 << 20;

impl Plan<'_> {
    /// For a region that runs on one element at a time, how many calls share their rounds.
    pub fn calls_at_once(&self) -> usize {
        (CALLS_AT_ONCE / (self.needs.peak + TASK)).max(1) as usize
    }
}

/// One instruction, and the sizes that its parts have.
pub(super) struct Work<'a> {
    pub sizes: &'a Sizes<'a>,
    pub instruction: &'a Instruction,
    pub plans: &'a [Plan<'a>],
    pub is_secret: bool,
}

impl Sizes<'_> {
    pub(super) fn any_secret(&self, values: &[Value]) -> bool {
        values.iter().any(|&value| self.is_secret(value))
    }

    fn work<'a>(&'a self, step: &'a Step) -> Work<'a> {
        let Step { instruction, plans, .. } = step;
        let is_secret = self.any_secret(&instruction.operands) || self.any_secret(&instruction.results);
        Work {
            sizes: self,
            instruction,
            plans,
            is_secret,
        }
    }

    pub(super) fn working(&self, step: &Step) -> Bytes {
        let work = self.work(step);
        // Under a guard or on public operands, a chain's sums are stored after all, two at a time.
        let sums = if step.chain.is_empty() {
            0
        } else {
            work.copies(2, work.largest())
        };
        if work.is_secret {
            TASK + sums + work.unguarded() + work.guard()
        } else {
            sums + work.unguarded()
        }
    }
}

impl Work<'_> {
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

    fn largest(&self) -> Bytes {
        (0..self.instruction.operands.len())
            .map(|operand| self.count(operand))
            .fold(self.result_count(), Bytes::max)
    }

    pub fn is_secret_at(&self, operand: usize) -> bool {
        self.sizes.is_secret(self.instruction.operands[operand])
    }

    /// This many tensors of `count` elements.
    pub fn copies(&self, tensors: Bytes, count: Bytes) -> Bytes {
        tensors
            * count
            * if self.is_secret {
                self.sizes.setting.share()
            } else {
                CELL
            }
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
            return self.copies(columns, count) + count.min(plan.calls_at_once() as Bytes) * (plan.needs.peak + TASK);
        }
        // Its steps are scheduled as scalars, so all may run at once.
        let steps = plan.steps.iter().filter(|step| step.instruction.op.is_elementwise());
        let each = |work: Work| work.copies(1, count) + work.elementwise(count) + work.guard_on(count) + TASK;
        steps.map(|step| each(self.sizes.work(step))).sum()
    }

    fn guard(&self) -> Bytes {
        self.guard_on(self.result_count())
    }

    fn guard_on(&self, count: Bytes) -> Bytes {
        if self.is_secret && self.plans.is_empty() {
            self.sizes.setting.confining(count)
        } else {
            0
        }
    }

    fn weight(&self) -> Weight {
        let Instruction { op, operands, .. } = self.instruction;
        Weight::of(
            op,
            self.sizes.program.type_of(operands[operands.len() - 1]).element,
            operands.len(),
        )
    }

    fn elementwise(&self, count: Bytes) -> Bytes {
        let stored = match self.instruction.op {
            // The three parts of a divisor, and the numerator's bounds.
            Op::Binary(Binary::Divide) if self.is_secret_at(1) => self.copies(3, count),
            // The evaluator's running sum and next product, or its copy of a strided operand.
            Op::SumOfProducts | Op::Convert(_) | Op::WholeFactor(_) if !self.is_secret => self.copies(2, count),
            _ => 0,
        };
        stored + self.waiting(count, self.weight())
    }

    /// Reading these operands whole: a copy of each if it is strided, and where its rows go.
    fn reading(&self, operands: std::ops::Range<usize>) -> Bytes {
        operands
            .map(|i| self.as_shares(i) + self.copies(1, self.count(i)) + self.count(i) * CELL)
            .sum()
    }

    fn unguarded(&self) -> Bytes {
        let operands = &self.instruction.operands;
        match &self.instruction.op {
            Op::Constant(_) | Op::Iota { .. } => 0,
            Op::Random { .. } | Op::RandomBits { .. } => self.copies(3, self.largest().max(self.last_result_count())),
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare { .. }
            | Op::Select
            | Op::MultiplyAdd
            | Op::Convert(_)
            | Op::WholeFactor(_)
            | Op::SumOfProducts
            | Op::ReducePrecision { .. } => self.elementwise(self.result_count()),
            Op::Bitcast(_) => {
                let wide_elements = self.count(0).min(self.result_count());
                self.copies(2, self.largest()) + self.waiting(wide_elements, self.weight())
            }
            Op::Move(Movement::Update(_)) => self.as_shares(0) + self.reading(1..2),
            Op::DynamicUpdateSlice if !self.sizes.any_secret(&operands[2..]) => self.as_shares(0) + self.reading(1..2),
            Op::Move(_) => self.reading(0..operands.len()),
            // Each stage of the shifter selects between a tensor and its displaced copy. An update has a mask too.
            Op::DynamicSlice(_) => self.copies(4, self.count(0)) + self.waiting(self.count(0), Weight::PRODUCT),
            Op::DynamicUpdateSlice => self.copies(6, self.count(0)) + self.waiting(self.count(0), Weight::COMPARISON),
            Op::Dot(axes) => self.dot(axes),
            Op::Gather { indexing, sizes } => self.gather(indexing, sizes),
            Op::Scatter(indexing) => self.scatter(indexing),
            Op::Map => self.copies(operands.len() as Bytes, self.count(0)) + self.region(0, self.count(0)),
            Op::Reduce { .. } => self.reduce(self.count(0)),
            Op::ReduceWindow(window) => self.reduce_window(window),
            Op::Scan { .. } => self.scan(),
            Op::SelectAndScatter(window) => self.select_and_scatter(window),
            Op::Sort { keys, .. } => self.sort(keys.as_deref()),
            Op::Case if self.is_secret_at(0) => self.every_branch(),
            // A region's peak covers its results, which the step is charged for already.
            Op::While | Op::Case => {
                let results = self
                    .instruction
                    .results
                    .iter()
                    .map(|&result| self.sizes.bytes(result))
                    .sum();
                self.plans
                    .iter()
                    .map(|plan| plan.needs.peak)
                    .max()
                    .unwrap_or(0)
                    .saturating_sub(results)
            }
        }
    }

    fn last_result_count(&self) -> Bytes {
        self.instruction
            .results
            .last()
            .map_or(0, |&result| self.sizes.count(result))
    }

    /// All branches run together, and then their results are selected from, one branch after another.
    fn every_branch(&self) -> Bytes {
        let selecting = |&result: &Value| {
            let count = self.sizes.count(result);
            self.copies(1, count) + self.waiting(count, Weight::PRODUCT)
        };
        let branches: Bytes = self.plans.iter().map(|plan| plan.needs.peak).sum();
        branches + self.instruction.results.iter().map(selecting).sum::<Bytes>()
    }
}
