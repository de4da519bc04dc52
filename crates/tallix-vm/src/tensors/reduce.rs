//! Reductions, as trees that keep the order of their leaves. A tree's shape follows from the tensor's.

use tallix_engine::Engine;
use tallix_ir::Binary;
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{Cells, Span};

use super::contests::{self, contest};
use super::floats;
use super::rearrange::concatenate_each;
use super::regions::{Body, map};
use super::specials::{self, may_be_special};
use super::value::{SecretTensor, Value, slice_each};
use crate::arithmetic::Context;

/// Every second index from `start` on, below `limit`.
pub fn alternate(start: usize, limit: usize) -> Span {
    Span { start, limit, step: 2 }
}

/// Combines neighbours along `axis` until one is left. `combine` takes the left ones and the right ones, of all values.
pub async fn tree<E: Engine>(
    cx: &Context<E>,
    mut values: Vec<Value<E>>,
    axis: usize,
    combine: impl AsyncFn(Vec<Value<E>>, Vec<Value<E>>) -> Vec<Value<E>>,
) -> Vec<Value<E>> {
    while values[0].shape()[axis] > 1 {
        values = level(cx, values, axis, &combine).await;
    }
    values
}

async fn level<E: Engine>(
    cx: &Context<E>,
    values: Vec<Value<E>>,
    axis: usize,
    combine: impl AsyncFn(Vec<Value<E>>, Vec<Value<E>>) -> Vec<Value<E>>,
) -> Vec<Value<E>> {
    let length = values[0].shape()[axis];
    let paired = length - length % 2;
    let left = slice_each(&values, axis, alternate(0, paired));
    let right = slice_each(&values, axis, alternate(1, paired));
    let combined = combine(left, right).await;
    if paired == length {
        return combined;
    }
    // The odd one out goes up a level.
    concatenate_each(cx, combined, slice_each(&values, axis, Span::new(paired, length)), axis)
}

/// Reduces the rows of matrices.
async fn along_rows<E: Engine>(cx: &Context<E>, body: &dyn Body<E>, mut rows: Vec<Value<E>>) -> Vec<Value<E>> {
    let keep_left = body.plan().region.as_contest();
    while rows[0].shape()[1] > 1 {
        rows = if let Some(keep_left) = keep_left
            && let Some(groups) = contests::worthwhile(cx, &rows)
        {
            Box::pin(contest(cx, rows, groups, keep_left)).await
        } else {
            level(cx, rows, 1, async |left, right| combine(cx, body, left, right).await).await
        };
    }
    rows
}

/// Applies a region to the elements of `left` and then those of `right`.
pub async fn combine<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut left: Vec<Value<E>>,
    right: Vec<Value<E>>,
) -> Vec<Value<E>> {
    left.extend(right);
    map(cx, body, left).await
}

/// The operands are the inputs, and then a start for each. With `neutral_start`, the starts matter only if nothing is
/// reduced.
pub async fn reduce<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut operands: Vec<Value<E>>,
    axes: &[usize],
    neutral_start: bool,
) -> Vec<Value<E>> {
    let starts = operands.split_off(operands.len() / 2);
    let inputs = operands;
    let kept = other_axes(inputs[0].shape().len(), axes);
    let shape = pick(inputs[0].shape(), &kept);
    let terms = shape::count(&pick(inputs[0].shape(), axes));
    let stretched_starts = starts.iter().map(|start| start.stretch(&shape)).collect();
    if terms == 0 {
        return stretched_starts;
    }

    let op = body.plan().region.as_reorderable();
    let reduced_last = [&kept, axes].concat();
    let in_rows = |x: &Value<E>| x.transpose(&reduced_last).reshape(&[shape::count(&shape), terms]);
    let totals = match (&inputs[0], op) {
        (x, Some(Binary::Add)) if x.numbers().is_some() && may_be_special(cx, x) => {
            vec![specials::sum(cx, in_rows(x)).await]
        }
        (x @ Value::Secret(_), Some(Binary::Add)) if cx.is_pattern(x.element()) => {
            vec![floats::sum(cx, in_rows(x)).await]
        }
        // Shares are added where they are.
        (Value::Secret(x), Some(Binary::Add)) => vec![Value::Secret(SecretTensor {
            shares: x.shares.sum(axes),
            bounds: x.bounds.scaled(terms as i128),
            ..*x
        })],
        _ => along_rows(cx, body, inputs.iter().map(in_rows).collect()).await,
    };
    let totals = totals.iter().map(|total| total.reshape(&shape)).collect();

    let is_neutral = op
        .zip(starts[0].public())
        .is_some_and(|(op, start)| start.uniform_cell() == op.neutral(start.element));
    if neutral_start || is_neutral {
        totals
    } else {
        combine(cx, body, stretched_starts, totals).await
    }
}
