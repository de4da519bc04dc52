//! `top_k` and `torch_index_select`.

use tallix_tensor::ElementType;

use crate::verify::require;
use crate::{Builder, Direction, Fault, Indexing, Op, Value};

/// A stable sort that carries positions along, so ties go to the lower index.
pub(crate) fn top_k(builder: &mut Builder, x: Value, kept: usize, largest: bool) -> Result<Vec<Value>, Fault> {
    let shape = builder.shape(x);
    let element = builder.element(x);
    let axis = shape.len().checked_sub(1).ok_or("its operand is a scalar")?;
    let positions = builder.iota(&shape, axis)?;
    let before = Op::Compare {
        direction: if largest { Direction::Greater } else { Direction::Less },
        total_order: true,
    };
    let comparator = builder.scalar_region(
        &[element, element, ElementType::I32, ElementType::I32],
        |builder, pairs| Ok(vec![builder.op(before, &pairs[..2])?]),
    )?;
    let sorted = builder.emit(Op::Sort { axis, keys: None }, &[x, positions], vec![comparator])?;
    sorted
        .into_iter()
        .map(|sorted| builder.slice(sorted, axis, 0, kept))
        .collect()
}

pub(crate) fn index_select(
    builder: &mut Builder,
    operand: Value,
    indices: Value,
    axis: i64,
    batch_axes: i64,
) -> Result<Value, Fault> {
    let mut sizes = builder.shape(operand);
    let index_rank = builder.type_of(indices).rank();
    let from_start = |axis: i64, rank: usize| (axis + if axis < 0 { rank as i64 } else { 0 }) as usize;
    let axis = from_start(axis, sizes.len());
    let batch_axes = from_start(batch_axes, index_rank);
    require(
        axis < sizes.len() && batch_axes <= axis.min(index_rank),
        "its axes are out of range",
    )?;
    sizes[..batch_axes].fill(1);
    sizes[axis] = 1;
    let after = axis + index_rank - batch_axes;
    let indexing = Indexing {
        window_axes: (batch_axes..axis)
            .chain(after..after + sizes.len() - axis - 1)
            .collect(),
        collapsed_axes: vec![axis],
        operand_batch_axes: (0..batch_axes).collect(),
        index_batch_axes: (0..batch_axes).collect(),
        indexed_axes: vec![axis],
        component_axis: index_rank,
    };
    builder.op(Op::Gather { indexing, sizes }, &[operand, indices])
}
