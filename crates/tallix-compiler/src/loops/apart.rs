//! Proves that each lane of a batch is computed from that lane alone.

use std::collections::HashMap;

use tallix_ir::{Builder, DotAxes, Instruction, Op, Region, Value};
use tallix_tensor::Movement;
use tallix_tensor::shape::other_axes;

/// Whether each element of `value` depends on only its own lane of the `batched` parameters, whose first axes are the lanes.
pub(super) fn are_apart(builder: &Builder, region: &Region, batched: &[Value], value: Value) -> bool {
    let lanes: Vec<_> = (0..builder.type_of(value).rank()).collect();
    // For each value that depends on those parameters, its axes that are the lanes. Nothing if it has mixed them.
    let mut axes: HashMap<Value, Option<Vec<usize>>> = batched
        .iter()
        .map(|&parameter| (parameter, Some(lanes.clone())))
        .collect();
    for instruction in &region.body {
        let captures_lanes = instruction
            .captures()
            .iter()
            .any(|captured| axes.contains_key(captured));
        let of_operands: Vec<_> = instruction.operands.iter().map(|operand| axes.get(operand)).collect();
        if captures_lanes || of_operands.iter().any(Option::is_some) {
            let of_results = after(builder, instruction, &of_operands).filter(|_| !captures_lanes);
            axes.extend(instruction.results.iter().map(|&result| (result, of_results.clone())));
        }
    }
    axes.get(&value) == Some(&Some(lanes))
}

/// The lanes' axes in an instruction's results, if it keeps them apart.
fn after(builder: &Builder, instruction: &Instruction, operands: &[Option<&Option<Vec<usize>>>]) -> Option<Vec<usize>> {
    let of_operand = |(position, lanes): (usize, &Option<&Option<Vec<usize>>>)| {
        let lanes = lanes.as_ref()?.as_ref();
        Some(lanes.and_then(|lanes| {
            lanes
                .iter()
                .map(|&axis| moved(builder, instruction, position, axis))
                .collect()
        }))
    };
    let all: Vec<Vec<usize>> = operands
        .iter()
        .enumerate()
        .filter_map(of_operand)
        .collect::<Option<_>>()?;
    all.first()
        .filter(|&first| all.iter().all(|lanes| lanes == first))
        .cloned()
}

/// Which axis of the result an operand's axis becomes, if nothing moves or mixes along it.
fn moved(builder: &Builder, instruction: &Instruction, operand: usize, axis: usize) -> Option<usize> {
    let before = builder.shape(instruction.operands[operand]);
    let shape = builder.shape(instruction.results[0]);
    let to = match &instruction.op {
        op if op.is_elementwise() => axis,
        Op::Move(Movement::Broadcast { axes, .. }) => axes[axis],
        Op::Move(Movement::Transpose(order)) => order.iter().position(|&from| from == axis)?,
        Op::Move(Movement::Slice(_)) => axis,
        Op::Move(Movement::Concatenate(along)) if *along != axis => axis,
        Op::Move(Movement::Reshape(_)) if shape.starts_with(&before[..=axis]) => axis,
        Op::Reduce { axes, .. } => other_axes(before.len(), axes).iter().position(|&kept| kept == axis)?,
        Op::Dot(axes) => in_product(builder, instruction, axes, operand, axis)?,
        _ => return None,
    };
    (shape[to] == before[axis]).then_some(to)
}

/// A product has the batch axes, and then those that each side keeps.
fn in_product(builder: &Builder, instruction: &Instruction, axes: &DotAxes, side: usize, axis: usize) -> Option<usize> {
    let kept = |side: usize| {
        let used = [&axes.batch[side][..], &axes.summed[side]].concat();
        other_axes(builder.type_of(instruction.operands[side]).rank(), &used)
    };
    let place = |among: &[usize]| among.iter().position(|&own| own == axis);
    let first_kept = axes.batch[side].len() + if side == 0 { 0 } else { kept(0).len() };
    place(&axes.batch[side]).or_else(|| Some(first_kept + place(&kept(side))?))
}
