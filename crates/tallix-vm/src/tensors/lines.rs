//! The operands of a matrix product as [batch, line, depth], and work along one axis of such tensors.

use tallix_engine::Engine;
use tallix_ir::{Binary, DotAxes};
use tallix_tensor::Span;
use tallix_tensor::shape::{self, other_axes, pick};

use super::elementwise::binary;
use super::reduce::tree;
use super::value::{SecretTensor, Value};
use crate::arithmetic::Context;
use crate::support::only;

pub const LINE_AXIS: usize = 1;
pub const DEPTH_AXIS: usize = 2;

/// Those of a product of two such operands, which is [batch, left line, right line].
pub fn line_axes() -> DotAxes {
    DotAxes {
        batch: [vec![0], vec![0]],
        summed: [vec![DEPTH_AXIS], vec![DEPTH_AXIS]],
    }
}

/// The operand on `side` of a product.
pub fn in_lines<E: Engine>(x: &Value<E>, axes: &DotAxes, side: usize) -> Value<E> {
    let batch = &axes.batch[side][..];
    let summed = &axes.summed[side][..];
    let lines = other_axes(x.shape().len(), &[batch, summed].concat());
    let groups = [batch, &lines, summed];
    let sizes = groups.map(|axes| shape::count(&pick(x.shape(), axes)));
    x.transpose(&groups.concat()).reshape(&sizes)
}

/// For each element of a product, `op` of a value for its left line and one for its right line. Each is
/// [batch, line, 1].
pub async fn outer<E: Engine>(cx: &Context<E>, op: Binary, left: &Value<E>, right: &Value<E>) -> Value<E> {
    let shape = [left.shape()[0], left.shape()[LINE_AXIS], right.shape()[LINE_AXIS]];
    let across = right.transpose(&[0, DEPTH_AXIS, LINE_AXIS]);
    binary(cx, op, &left.stretch(&shape), &across.stretch(&shape)).await
}

/// Reduces an axis that is not empty to size 1, in a tree. `op` of a value with itself must be that value.
pub async fn along<E: Engine>(cx: &Context<E>, op: Binary, x: &Value<E>, axis: usize) -> Value<E> {
    if x.distinct_shape()[axis] == 1 {
        return x.slice(axis, Span::new(0, 1));
    }
    let combine = async |left, right| vec![binary(cx, op, &only(left), &only(right)).await];
    only(tree(cx, vec![x.clone()], axis, combine).await)
}

/// Reduces an axis to size 1 by adding shares, which sends nothing.
pub fn added_along<E: Engine>(cx: &Context<E>, x: Value<E>, axis: usize) -> Value<E> {
    let shape = shape::resized(x.shape(), axis, 1);
    let terms = x.shape()[axis];
    let x = x.into_secret(cx);
    Value::Secret(SecretTensor {
        shares: x.shares.sum(&[axis]).reshape(&shape),
        bounds: x.bounds.scaled(terms as i128),
        ..x
    })
}
