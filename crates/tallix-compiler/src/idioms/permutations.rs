//! Gathers whose indices are a permutation, as in `x[argsort(key)]`, and sorts whose key is one, as in
//! `argsort(argsort(key))`. They move their operands without sorting again.
//!
//! **Privacy rests on this proof**, since the parties see which indices occur. It starts from an `iota`, and follows
//! only ops that keep each row's numbers, whatever the secrets are. A sort does that with any comparator. The whole
//! proof is in this file.

use tallix_ir::{Direction, Indexing, Op, SortKey, Value};
use tallix_tensor::shape::{count, other_axes};
use tallix_tensor::{CellType, Movement};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// How many ops the proof follows. A program may chain more than the stack holds.
const MOST_STEPS: usize = 32;

pub(super) fn reorder(
    rewriter: &mut Rewriter,
    candidate: &Candidate,
    indexing: &Indexing,
    sizes: &[usize],
) -> Replacement {
    let [table, indices] = candidate.operands[..] else {
        return Ok(None);
    };
    let shape = rewriter.builder.shape(indices);
    let mut within_a_batch = other_axes(shape.len(), &indexing.index_batch_axes);
    within_a_batch.retain(|&axis| shape[axis] != 1);
    let [axis] = within_a_batch[..] else {
        return Ok(None);
    };
    let starts = indexing.window_starts(&rewriter.builder.shape(table), sizes);
    let has_one_component = indexing.indexed_axes.len() == 1 && axis != indexing.component_axis;
    let is_permutation =
        has_one_component && starts == [shape[axis]] && is_permutation_along(rewriter, indices, axis, MOST_STEPS);
    if !is_permutation || !rewriter.is_secret(indices) {
        return Ok(None);
    }
    let op = Op::Reorder {
        indexing: indexing.clone(),
        sizes: sizes.to_vec(),
    };
    replaced_by(rewriter.builder.op(op, &candidate.operands)?)
}

pub(super) fn place(rewriter: &mut Rewriter, candidate: &Candidate, axis: usize, keys: &[SortKey]) -> Replacement {
    let [key @ SortKey { descending: false, .. }] = *keys else {
        return Ok(None);
    };
    if !is_permutation_along(rewriter, candidate.operands[key.operand], axis, MOST_STEPS) {
        return Ok(None);
    }
    let key = SortKey {
        is_destination: true,
        ..key
    };
    let op = Op::Sort {
        axis,
        keys: Some(vec![key]),
    };
    let regions = candidate.regions.clone();
    rewriter.builder.emit(op, &candidate.operands, regions).map(Some)
}

/// The x of `x < 0 ? … : x`, with which JAX lets an index count from the end.
pub(super) fn before_wrapping(rewriter: &Rewriter, index: Value) -> Option<Value> {
    let [is_negative, _, x] = rewriter.operands(index, &Op::Select)?;
    let [tested, zero] = rewriter.compared(is_negative, Direction::Less)?;
    (tested == x && rewriter.uniform(zero) == Some(0.0)).then_some(x)
}

/// Whether every row along `axis` has each of 0, 1, 2 and so on once.
fn is_permutation_along(rewriter: &Rewriter, value: Value, axis: usize, steps: usize) -> bool {
    let Some(definition) = rewriter.definition(value).filter(|_| steps > 0) else {
        return false;
    };
    let follows_from = |earlier, axis| is_permutation_along(rewriter, earlier, axis, steps - 1);
    let shape = rewriter.builder.shape(value);
    let element = rewriter.builder.element(value);
    if !element.is_integer() || shape[axis] as i128 - 1 > element.limits().1 {
        return false;
    }
    // The axis of the operand that this one is, if it has kept its length.
    let from_own_axis = |own: Option<usize>| {
        let operand = definition.operands[0];
        own.is_some_and(|own| rewriter.builder.shape(operand)[own] == shape[axis] && follows_from(operand, own))
    };
    match definition.op {
        Op::Iota { axis: counted, .. } => counted == axis,
        Op::Sort { axis: sorted, .. } => {
            let mut columns = definition.results.iter().zip(&definition.operands);
            sorted == axis && columns.any(|(&result, &operand)| result == value && follows_from(operand, axis))
        }
        Op::Move(Movement::Reverse(_)) | Op::Convert(_) => from_own_axis(Some(axis)),
        Op::Move(Movement::Transpose(ref order)) => from_own_axis(Some(order[axis])),
        Op::Move(Movement::Broadcast { ref axes, .. }) => from_own_axis(axes.iter().position(|&to| to == axis)),
        // A reshape keeps the rows along an axis that has the same length and the same number of elements after it.
        Op::Move(Movement::Reshape(_)) => {
            let before = rewriter.builder.shape(definition.operands[0]);
            let is_same = |&own: &usize| before[own] == shape[axis] && count(&before[own..]) == count(&shape[axis..]);
            from_own_axis((0..before.len()).find(is_same))
        }
        Op::Select => before_wrapping(rewriter, value).is_some_and(|x| follows_from(x, axis)),
        _ => false,
    }
}
