//! What is alive at each step of a region, if its steps run one at a time and in order.

use std::collections::HashSet;

use tallix_ir::{Instruction, Op, Value};
use tallix_tensor::Movement;

use super::sizes::{CELL, Sizes};
use super::work::TASK;
use super::working::working;
use crate::plan::{Bytes, Footprint, Needs, Plan, Step};

/// Steps ahead of their turn may hold as much again as the region needs without them, within these limits. The least
/// lets a small program share all its rounds, and the most is one more wave.
const LEAST_LEAD: Bytes = 64 << 20;
const MOST_LEAD: Bytes = 256 << 20;
/// What the calls of a region on single elements may hold together.
const CALLS_AT_ONCE: Bytes = 64 << 20;

pub(super) fn needs(sizes: &Sizes, plan: &Plan) -> Needs {
    let footprints = footprints(sizes, plan);
    let parameters = sizes.total_bytes(&plan.region.parameters);
    let in_order = peak_in_order(sizes, plan, &footprints);
    let lead = in_order.clamp(LEAST_LEAD, MOST_LEAD);
    let all_at_once = parameters + footprints.iter().map(|footprint| footprint.running()).sum::<Bytes>();
    let peak = all_at_once.min(in_order + lead);
    let calls_at_once = (CALLS_AT_ONCE / (peak + TASK)).max(1) as usize;
    Needs {
        steps: footprints,
        lead,
        peak,
        calls_at_once,
    }
}

/// For each slot, the last step that needs it. The region's results are needed one past the last step.
fn last_reads(plan: &Plan, footprints: &[Footprint]) -> Vec<usize> {
    let mut last_read = vec![0; plan.users.len()];
    for &slot in &plan.results {
        last_read[slot] = plan.steps.len();
    }
    // A view's operand lives as long as the view does, so this goes from the end.
    for (position, step) in plan.steps.iter().enumerate().rev() {
        let view_ends = if footprints[position].is_view {
            last_read[step.first_result]
        } else {
            0
        };
        for &slot in &step.inputs {
            last_read[slot] = last_read[slot].max(view_ends).max(position);
        }
    }
    last_read
}

fn peak_in_order(sizes: &Sizes, plan: &Plan, footprints: &[Footprint]) -> Bytes {
    let last_read = last_reads(plan, footprints);
    let mut freed_after = vec![0; plan.steps.len() + 1];
    for (slot, &parameter) in plan.region.parameters.iter().enumerate() {
        freed_after[last_read[slot]] += sizes.bytes(parameter);
    }
    let mut alive = sizes.total_bytes(&plan.region.parameters);
    let mut peak = alive;
    for (position, (step, footprint)) in plan.steps.iter().zip(footprints).enumerate() {
        peak = peak.max(alive + footprint.running());
        let reads_of_results = &last_read[step.first_result..][..step.instruction.results.len()];
        let results_end = reads_of_results.iter().copied().fold(position, usize::max);
        freed_after[results_end] += footprint.results;
        alive = alive + footprint.results - freed_after[position];
    }
    peak
}

fn footprints(sizes: &Sizes, plan: &Plan) -> Vec<Footprint> {
    use Movement::*;
    // The values that are known to lie in row-major order. Reshaping any other may copy it.
    let mut dense = HashSet::<Value>::new();
    if std::ptr::eq(plan.region, &sizes.program.main) {
        dense.extend(&plan.region.parameters);
    }
    let view = Footprint {
        is_view: true,
        ..Footprint::default()
    };
    let footprint = |step: &Step| {
        let Instruction {
            op, operands, results, ..
        } = step.instruction;
        if op.is_elementwise() || matches!(op, Op::Dot(_) | Op::Move(Reshape(_))) {
            dense.extend(results);
        }
        let results = sizes.total_bytes(results);
        match op {
            // The program holds it.
            Op::Constant(_) => Footprint::default(),
            Op::Iota { result, axis } => Footprint {
                results: result.shape[*axis] as Bytes * CELL,
                ..Footprint::default()
            },
            Op::Move(Reshape(_)) if !dense.contains(&operands[0]) => Footprint { results, ..view },
            Op::Move(Reshape(_) | Windows(_) | Broadcast { .. } | Transpose(_) | Slice(_) | Reverse(_)) => view,
            Op::DynamicSlice(_) if !sizes.any_secret(&operands[1..]) => view,
            _ => Footprint {
                results,
                working: working(sizes, step),
                is_view: false,
            },
        }
    };
    plan.steps.iter().map(footprint).collect()
}
