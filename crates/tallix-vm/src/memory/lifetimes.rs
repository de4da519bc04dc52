//! What is alive at each step of a region, if its steps run one at a time and in order.

use std::collections::HashSet;

use tallix_ir::{Instruction, Op, Region, Value};
use tallix_tensor::Movement;

use super::{Bytes, CELL, Sizes};
use crate::schedule::Step;

/// Steps ahead of their turn may hold as much again as the region needs without them, within these limits. The least lets
/// a small program share all its rounds, and the most is one more wave.
const LEAST_LEAD: Bytes = 64 << 20;
const MOST_LEAD: Bytes = 256 << 20;

/// What one step adds to the memory in use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// Its results, until they have been read.
    pub results: Bytes,
    /// What it holds besides, while it runs.
    pub working: Bytes,
    /// Whether its result shares its operand's buffer, and so keeps that alive.
    pub is_view: bool,
}

impl Footprint {
    pub fn running(self) -> Bytes {
        self.results + self.working
    }
}

/// What a region needs, with its parameters and results but without what it captures.
pub(crate) struct Needs {
    pub steps: Vec<Footprint>,
    /// What the steps that are ahead of their turn may hold together.
    pub lead: Bytes,
    pub peak: Bytes,
}

impl Sizes<'_> {
    /// `results` are the slots that the region returns, of `slots` in all.
    pub(crate) fn needs(&self, region: &Region, steps: &[Step], results: &[usize], slots: usize) -> Needs {
        let footprints = self.footprints(region, steps);

        // A view's operand lives as long as the view does, so last reads are found from the end.
        let mut last_read = vec![0; slots];
        results.iter().for_each(|&slot| last_read[slot] = steps.len());
        for (position, step) in steps.iter().enumerate().rev() {
            let until = if footprints[position].is_view {
                last_read[step.first_result]
            } else {
                0
            };
            step.inputs
                .iter()
                .for_each(|&slot| last_read[slot] = last_read[slot].max(until).max(position));
        }

        let mut freed_after = vec![0; steps.len() + 1];
        for (slot, &parameter) in region.parameters.iter().enumerate() {
            freed_after[last_read[slot]] += self.bytes(parameter);
        }
        let parameters: Bytes = freed_after.iter().sum();
        let mut alive = parameters;
        let mut in_order = parameters;
        for (position, (step, footprint)) in steps.iter().zip(&footprints).enumerate() {
            in_order = in_order.max(alive + footprint.running());
            let own_slots = &last_read[step.first_result..][..step.instruction.results.len()];
            freed_after[own_slots.iter().copied().fold(position, usize::max)] += footprint.results;
            alive = alive + footprint.results - freed_after[position];
        }

        let lead = in_order.clamp(LEAST_LEAD, MOST_LEAD);
        let all_at_once = parameters + footprints.iter().map(|footprint| footprint.running()).sum::<Bytes>();
        Needs {
            steps: footprints,
            lead,
            peak: all_at_once.min(in_order + lead),
        }
    }

    fn footprints(&self, region: &Region, steps: &[Step]) -> Vec<Footprint> {
        // The values that are known to lie in row-major order. Reshaping any other may copy it.
        let mut dense = HashSet::<Value>::new();
        if std::ptr::eq(region, &self.program.main) {
            dense.extend(&region.parameters);
        }
        let footprint = |step: &Step| {
            let Instruction {
                op, operands, results, ..
            } = step.instruction;
            let own: Bytes = results.iter().map(|&result| self.bytes(result)).sum();
            let view = Footprint {
                is_view: true,
                ..Footprint::default()
            };
            if op.is_elementwise() || matches!(op, Op::Dot(_) | Op::Move(Movement::Reshape(_))) {
                dense.extend(results);
            }
            use Movement::*;
            match op {
                // The program holds it.
                Op::Constant(_) => Footprint::default(),
                Op::Iota { result, axis } => Footprint {
                    results: result.shape[*axis] as Bytes * CELL,
                    ..Footprint::default()
                },
                Op::Move(Reshape(_)) if !dense.contains(&operands[0]) => Footprint { results: own, ..view },
                Op::Move(Reshape(_) | Windows(_) | Broadcast { .. } | Transpose(_) | Slice(_) | Reverse(_)) => view,
                Op::DynamicSlice(_) if !self.any_secret(&operands[1..]) => view,
                _ => Footprint {
                    results: own,
                    working: self.working(step),
                    is_view: false,
                },
            }
        };
        steps.iter().map(footprint).collect()
    }
}
