//! An estimate of the memory that a program needs, from its shapes alone.

use std::collections::{HashMap, HashSet};

use tallix_ir::{Instruction, Op, Program, Region, Value};
use tallix_tensor::{Movement, shape};

/// What a kernel holds for each element while it waits for a round, in shares.
const WORKING_SHARES: usize = 8;
/// The interpreter works on no more elements at once.
const WORKING_ELEMENTS: usize = 1 << 21;

/// About the most shares that a party holds at once.
pub fn peak_elements(program: &Program) -> usize {
    let results: usize = program.result_types().iter().map(|result| result.count()).sum();
    peak(program, &program.main).max(results)
}

fn is_view(op: &Op) -> bool {
    use Movement::*;
    matches!(
        op,
        Op::Move(Windows(_) | Reshape(_) | Broadcast { .. } | Transpose(_) | Slice(_) | Reverse(_))
            | Op::DynamicSlice(_)
    )
}

fn working_space(program: &Program, instruction: &Instruction) -> usize {
    let count = |values: &[Value]| values.iter().map(|&value| program.type_of(value).count()).max().unwrap_or(0);
    let shape = |operand: usize| &program.type_of(instruction.operands[operand]).shape;
    let one_hot = |axes: &[usize], indices: usize| {
        shape::count(&shape::pick(shape(0), axes)).saturating_mul(shape::count(shape(indices)))
    };
    match &instruction.op {
        op if is_view(op) => 0,
        Op::Constant(_) | Op::Iota { .. } | Op::Move(_) | Op::DynamicUpdateSlice => 0,
        Op::While | Op::Case => instruction.regions.iter().map(|region| peak(program, region)).max().unwrap_or(0),
        Op::Dot(_) => 2 * count(&instruction.results),
        Op::Gather { indexing, .. } => one_hot(&indexing.indexed_axes, 1).min(shape::MAX_ELEMENTS),
        Op::Scatter(indexing) => one_hot(&indexing.indexed_axes, instruction.results.len()).min(shape::MAX_ELEMENTS),
        op if op.is_elementwise() => WORKING_SHARES * count(&instruction.operands).min(WORKING_ELEMENTS),
        _ => WORKING_SHARES / 2 * count(&instruction.operands),
    }
}

fn peak(program: &Program, region: &Region) -> usize {
    // Each buffer's size and the steps that make it and last read it. A view keeps its operand's buffer alive.
    let mut buffers: Vec<_> = region.parameters.iter().map(|&value| (program.type_of(value).count(), 0, 0)).collect();
    let mut buffer_of: HashMap<_, _> = region.parameters.iter().copied().zip(0..).collect();
    let mut strided = HashSet::new();
    for (step, instruction) in region.body.iter().enumerate() {
        let inputs = instruction.operands.iter().copied().chain(instruction.captures());
        inputs.filter_map(|input| buffer_of.get(&input)).for_each(|&buffer: &usize| buffers[buffer].2 = step);
        for &result in &instruction.results {
            let (declared, is_reshape) =
                (program.type_of(result), matches!(instruction.op, Op::Move(Movement::Reshape(_))));
            let size = match instruction.op {
                Op::Constant(ref literal) => literal.cells.distinct().count(),
                Op::Iota { axis, .. } => declared.shape[axis],
                // Reshaping a strided view may copy it.
                ref op if is_view(op) && !(is_reshape && strided.contains(&instruction.operands[0])) => {
                    buffer_of.extend(buffer_of.get(&instruction.operands[0]).map(|&buffer| (result, buffer)));
                    strided.extend((!is_reshape).then_some(result));
                    continue;
                }
                _ => declared.count(),
            };
            strided.extend((size < declared.count()).then_some(result));
            buffer_of.insert(result, buffers.len());
            buffers.push((size, step, step));
        }
    }
    region
        .results
        .iter()
        .filter_map(|result| buffer_of.get(result))
        .for_each(|&buffer| buffers[buffer].2 = region.body.len());
    let (mut made, mut freed) = (vec![0; region.body.len() + 1], vec![0; region.body.len() + 1]);
    for (size, first, last) in buffers {
        made[first] += size;
        freed[last] += size;
    }
    let working = region.body.iter().map(|instruction| working_space(program, instruction)).chain([0]);
    let step = |(live, most): (usize, usize), (step, working): (usize, usize)| {
        (live + made[step] - freed[step], most.max(live + made[step] + working))
    };
    working.enumerate().fold((0, 0), step).1
}
