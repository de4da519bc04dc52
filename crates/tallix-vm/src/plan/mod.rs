//! A region made ready to run: its values numbered, its sums fused, and its memory worked out.

mod fusion;

use std::collections::HashMap;

use tallix_ir::{Instruction, Op, Program, Region, Value};
use tallix_tensor::ElementType;

/// Wide enough for any product of two counts and a size.
pub type Bytes = u128;

pub struct Step<'p> {
    pub instruction: &'p Instruction,
    /// If sums are fused into the instruction: those, and then itself.
    pub chain: Vec<&'p Instruction>,
    /// One for each of its regions.
    pub plans: Vec<Plan<'p>>,
    /// The slots of the operands, and then of each region's captures.
    pub inputs: Vec<usize>,
    pub first_result: usize,
}

/// A region with its values numbered as *slots*: the parameters, the captures, and then each step's results.
pub struct Plan<'p> {
    pub region: &'p Region,
    pub captures: Vec<Value>,
    /// Whether the region works on whole tensors as it does on scalars.
    pub is_elementwise: bool,
    /// Whether [`needs_engine`] holds for one of its steps.
    needs_engine: bool,
    pub steps: Vec<Step<'p>>,
    /// For each slot, the steps that read it.
    pub users: Vec<Vec<usize>>,
    /// For each slot, the step that fills it.
    pub makers: Vec<Option<usize>>,
    pub results: Vec<usize>,
    pub result_elements: Vec<ElementType>,
    pub needs: Needs,
}

/// What one step adds to the memory in use.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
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

/// The memory that a region needs, with its parameters and results but without what it captures.
#[derive(Default)]
pub struct Needs {
    pub steps: Vec<Footprint>,
    /// What the steps that are ahead of their turn may hold together.
    pub lead: Bytes,
    pub peak: Bytes,
    /// If the region runs on one element at a time, how many calls share their rounds.
    pub calls_at_once: usize,
}

impl<'p> Plan<'p> {
    /// `estimate` is given each plan once all else in it is known, the innermost first.
    pub fn new(program: &Program, region: &'p Region, estimate: &impl Fn(&Plan) -> Needs) -> Self {
        let captures = region.captures();
        let mut slots: HashMap<Value, usize> = region.parameters.iter().chain(&captures).copied().zip(0..).collect();
        let mut makers = vec![None; slots.len()];
        let mut steps = Vec::new();

        let fused = fusion::fused_values(program, region);
        let mut sums = Vec::new();
        for instruction in region.body.iter().map(AsRef::as_ref) {
            if instruction.results.iter().any(|result| fused.contains(result)) {
                sums.push(instruction);
                continue;
            }
            let mut chain = Vec::new();
            if instruction.operands.iter().any(|operand| fused.contains(operand)) {
                chain.append(&mut sums);
            }
            let plans: Vec<_> = instruction
                .regions
                .iter()
                .map(|region| Self::new(program, region, estimate))
                .collect();
            let operands = chain.iter().flat_map(|sum| &sum.operands).chain(&instruction.operands);
            let stored_operands = operands.filter(|operand| !fused.contains(operand));
            let captured = plans.iter().flat_map(|plan| &plan.captures);
            let inputs = stored_operands.chain(captured).map(|value| slots[value]).collect();
            if !chain.is_empty() {
                chain.push(instruction);
            }

            let first_result = makers.len();
            slots.extend(instruction.results.iter().copied().zip(first_result..));
            makers.resize(first_result + instruction.results.len(), Some(steps.len()));
            steps.push(Step {
                instruction,
                chain,
                plans,
                inputs,
                first_result,
            });
        }

        let mut plan = Self {
            region,
            captures,
            is_elementwise: region.body.iter().all(|instruction| maps_scalars(program, instruction)),
            needs_engine: steps.iter().any(Step::needs_engine),
            users: users(&steps, makers.len()),
            steps,
            makers,
            results: region.results.iter().map(|value| slots[value]).collect(),
            result_elements: region
                .results
                .iter()
                .map(|&value| program.type_of(value).element)
                .collect(),
            needs: Needs::default(),
        };
        plan.needs = estimate(&plan);
        plan
    }
}

impl Step<'_> {
    fn needs_engine(&self) -> bool {
        needs_engine(&self.instruction.op, &self.plans)
    }
}

/// Whether an op with these regions runs on the engine even if all its inputs are public. Work in the clear cannot be
/// cancelled, so it gets no loop. And it would draw numbers that every party knows.
pub fn needs_engine(op: &Op, regions: &[Plan]) -> bool {
    matches!(op, Op::While | Op::SecretRandom(_)) || regions.iter().any(|plan| plan.needs_engine)
}

fn maps_scalars(program: &Program, instruction: &Instruction) -> bool {
    let is_elementwise = instruction.op.is_elementwise() || matches!(instruction.op, Op::Constant(_));
    is_elementwise && program.type_of(instruction.results[0]).rank() == 0
}

fn users(steps: &[Step], slots: usize) -> Vec<Vec<usize>> {
    let mut users = vec![Vec::new(); slots];
    for (position, step) in steps.iter().enumerate() {
        for &slot in &step.inputs {
            users[slot].push(position);
        }
    }
    users
}
