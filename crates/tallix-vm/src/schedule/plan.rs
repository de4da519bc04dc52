//! A region made ready to run: its values numbered, its sums fused, and its memory worked out.

use std::collections::HashMap;

use tallix_ir::{Instruction, Op, Region};

use crate::memory::{Needs, Sizes};

pub(crate) struct Step<'p> {
    pub instruction: &'p Instruction,
    /// If sums are fused into the instruction: those, and then itself.
    pub chain: Vec<&'p Instruction>,
    pub plans: Vec<Plan<'p>>,
    /// The slots of the operands, and then of each region's captures.
    pub inputs: Vec<usize>,
    pub first_result: usize,
}

/// A region with its values numbered as slots: the parameters, the captures, and then each step's results.
pub(crate) struct Plan<'p> {
    pub region: &'p Region,
    pub captures: Vec<tallix_ir::Value>,
    /// Whether the region works on whole tensors as it does on scalars.
    pub is_elementwise: bool,
    pub has_loop: bool,
    pub steps: Vec<Step<'p>>,
    /// For each slot, the steps that read it, and the step that fills it.
    pub users: Vec<Vec<usize>>,
    pub makers: Vec<Option<usize>>,
    pub results: Vec<usize>,
    pub needs: Needs,
}

impl<'p> Plan<'p> {
    pub fn new(sizes: &Sizes<'p>, region: &'p Region) -> Self {
        let (program, captures) = (sizes.program, region.captures());
        let mut slots: HashMap<_, _> = region.parameters.iter().chain(&captures).copied().zip(0..).collect();
        let (mut steps, mut users) = (Vec::new(), vec![Vec::new(); slots.len()]);
        let mut makers = vec![None; slots.len()];
        let (fused, mut sums) = (crate::chains::fused_values(program, region), Vec::new());
        for instruction in region.body.iter().map(AsRef::as_ref) {
            if instruction.results.iter().any(|result| fused.contains(result)) {
                sums.push(instruction);
                continue;
            }
            let ends_chain = instruction.operands.iter().any(|operand| fused.contains(operand));
            let mut chain = if ends_chain {
                std::mem::take(&mut sums)
            } else {
                Vec::new()
            };
            let plans: Vec<_> = instruction
                .regions
                .iter()
                .map(|region| Self::new(sizes, region))
                .collect();
            let inputs: Vec<_> = chain
                .iter()
                .flat_map(|sum: &&Instruction| &sum.operands)
                .chain(&instruction.operands)
                .filter(|operand| !fused.contains(operand))
                .chain(plans.iter().flat_map(|plan| &plan.captures))
                .map(|value| slots[value])
                .collect();
            inputs.iter().for_each(|&slot: &usize| users[slot].push(steps.len()));
            makers.extend(instruction.results.iter().map(|_| Some(steps.len())));
            chain.extend(ends_chain.then_some(instruction));
            steps.push(Step {
                instruction,
                chain,
                plans,
                inputs,
                first_result: users.len(),
            });
            slots.extend(instruction.results.iter().copied().zip(users.len()..));
            users.resize(slots.len(), Vec::new());
        }
        let is_scalar = |value| program.type_of(value).rank() == 0;
        let is_elementwise = region
            .body
            .iter()
            .all(|step| (step.op.is_elementwise() || matches!(step.op, Op::Constant(_))) && is_scalar(step.results[0]));
        let results: Vec<_> = region.results.iter().map(|value| slots[value]).collect();
        Self {
            region,
            needs: sizes.needs(region, &steps, &results, users.len()),
            results,
            makers,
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
