//! What a step holds while it runs, besides its operands and results.

use tallix_ir::{DotAxes, Op, Value};
use tallix_tensor::Movement;

use super::sizes::{CELL, Sizes};
use super::structured::{
    bisect, dot, gather, moment, reduce, reduce_window, scanning, scatter, select_and_scatter, sort,
};
use super::work::{TASK, Work};
use crate::plan::{Bytes, Step};
use crate::tensors::gather::Indices;
use crate::weight::Weight;

pub(super) fn working(sizes: &Sizes, step: &Step) -> Bytes {
    let work = Work::of(sizes, step);
    // Under a guard or on public operands, a chain's sums are stored after all, two at a time.
    let sums = if step.chain.is_empty() {
        0
    } else {
        work.copies(2, work.largest())
    };
    let task = if work.is_secret { TASK } else { 0 };
    task + sums + unguarded(&work) + work.guard(work.result_count())
}

/// Reading these operands whole: a copy of each if it is strided, and where its rows go.
fn reading(work: &Work, operands: std::ops::Range<usize>) -> Bytes {
    operands
        .map(|i| work.as_shares(i) + work.copies(1, work.count(i)) + work.count(i) * CELL)
        .sum()
}

fn unguarded(work: &Work) -> Bytes {
    let operands = &work.instruction.operands;
    match &work.instruction.op {
        Op::Constant(_) | Op::Iota { .. } => 0,
        Op::Random { .. } | Op::RandomBits { .. } => work.copies(3, work.largest().max(last_result_count(work))),
        Op::SecretRandom(_) => work.copies(1, work.result_count()) + work.waiting(work.result_count(), Weight::PRODUCT),
        Op::Unary(_)
        | Op::Binary(_)
        | Op::Compare { .. }
        | Op::Select
        | Op::MultiplyAdd
        | Op::Convert(_)
        | Op::WholeFactor(_)
        | Op::SumOfProducts
        | Op::ReducePrecision { .. } => work.elementwise(work.result_count()),
        Op::Bitcast(_) => {
            let wide_elements = work.count(0).min(work.result_count());
            work.copies(2, work.largest()) + work.waiting(wide_elements, work.weight())
        }
        Op::Move(Movement::Update(_)) => work.as_shares(0) + reading(work, 1..2),
        Op::DynamicUpdateSlice if !work.sizes.any_secret(&operands[2..]) => work.as_shares(0) + reading(work, 1..2),
        Op::Move(_) => reading(work, 0..operands.len()),
        // Each stage of the shifter selects between a tensor and its displaced copy. An update has a mask too.
        Op::DynamicSlice(_) => work.copies(4, work.count(0)) + work.waiting(work.count(0), Weight::PRODUCT),
        Op::DynamicUpdateSlice => work.copies(6, work.count(0)) + work.waiting(work.count(0), Weight::COMPARISON),
        Op::Dot(axes) => dot(work, axes),
        Op::Moment { axes, .. } => moment(work, axes),
        Op::Normalise { axes, .. } => {
            moment(work, &DotAxes::elementwise(work.shape(0).len(), axes))
                + work.waiting(work.count(0), Weight::TWO_FUNCTIONS)
        }
        Op::Gather { indexing, sizes } => gather(work, indexing, sizes, Indices::Any),
        Op::Reorder { indexing, sizes } => gather(work, indexing, sizes, Indices::Permutation),
        Op::Bisect(_) => bisect(work),
        Op::Scatter(indexing) => scatter(work, indexing),
        Op::Map => work.copies(operands.len() as Bytes, work.count(0)) + work.region(0, work.count(0)),
        Op::Reduce { .. } => reduce(work, work.count(0)),
        Op::ReduceWindow(window) => reduce_window(work, window),
        Op::Scan { .. } => scanning(work, work.count(0)),
        Op::SelectAndScatter(window) => select_and_scatter(work, window),
        Op::Sort { keys, .. } => sort(work, keys.as_deref()),
        Op::Reveal => {
            work.copies(4, work.count(0))
                + work.count(0) * work.sizes.setting.in_frames()
                + work.waiting(work.count(0), Weight::FUNCTION)
        }
        Op::Case if work.is_secret_at(0) => every_branch(work),
        // A region's peak covers its results, which the step is charged for already.
        Op::While | Op::Case => {
            let peak = work.plans.iter().map(|plan| plan.needs.peak).max().unwrap_or(0);
            peak.saturating_sub(work.sizes.total_bytes(&work.instruction.results))
        }
    }
}

fn last_result_count(work: &Work) -> Bytes {
    work.instruction
        .results
        .last()
        .map_or(0, |&result| work.sizes.count(result))
}

/// All branches run together, and then their results are selected from, one branch after another.
fn every_branch(work: &Work) -> Bytes {
    let selecting = |&result: &Value| {
        let count = work.sizes.count(result);
        work.copies(1, count) + work.waiting(count, Weight::PRODUCT)
    };
    let branches: Bytes = work.plans.iter().map(|plan| plan.needs.peak).sum();
    branches + work.instruction.results.iter().map(selecting).sum::<Bytes>()
}
