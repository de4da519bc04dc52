//! Secret indices, for gathers, scatters and dynamic slices.
//!
//! A secret index never chooses what is read or written. It meets every position that it could name, and secret
//! arithmetic keeps the right one. Or it is sorted in among them, by a permutation that nobody knows.

use tallix_engine::Engine;
use tallix_ir::{Binary, Indexing};
use tallix_tensor::shape::other_axes;
use tallix_tensor::{ElementType, Literal, Span};

use super::elementwise::binary;
use super::tiles::tiled_numbers;
use super::value::Value;
use crate::arithmetic::compare::clamp;
use crate::arithmetic::rounding::exact;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::weight::Weight;

/// No more pairs of an index and a position are held at once, unless one index has more.
pub const PAIRS_AT_ONCE: usize = 1 << 22;

/// Cuts `count` indices, each with this many pairs, into runs that are worked on in turn.
pub fn runs(count: usize, pairs_each: usize) -> impl Iterator<Item = Span> {
    let length = (PAIRS_AT_ONCE / pairs_each.max(1)).max(1);
    (0..count)
        .step_by(length)
        .map(move |start| Span::new(start, count.min(start + length)))
}

/// The indices if they are public. If some tensor of the op is empty, secret ones do not matter, and zeros stand for
/// them.
pub fn public_or_idle<E: Engine>(indices: &Value<E>, others: &[&Value<E>]) -> Option<Literal> {
    let is_idle = indices.count() == 0 || others.iter().any(|other| other.count() == 0);
    let zeros = || is_idle.then(|| Literal::splat(indices.element(), indices.shape(), 0.0));
    indices.public().cloned().or_else(zeros)
}

/// The indices without their components are *places*. This permutation puts the places' batch axes first, in the
/// operand's order.
pub fn batch_first(indexing: &Indexing, place_rank: usize) -> Vec<usize> {
    let among_places = |&axis: &usize| axis - usize::from(axis > indexing.component_axis);
    let batch: Vec<_> = indexing.index_batch_axes.iter().map(among_places).collect();
    let others = other_axes(place_rank, &batch);
    [batch, others].concat()
}

/// Each component of the indices, with the batch axes first.
pub fn components<E: Engine>(indices: &Value<E>, indexing: &Indexing) -> Vec<Value<E>> {
    let places = indexing.places(indices.shape());
    let order = batch_first(indexing, places.len());
    let axis = indexing.component_axis;
    let component = |i| {
        if axis < indices.shape().len() {
            indices.slice(axis, Span::new(i, i + 1)).reshape(&places)
        } else {
            indices.clone()
        }
    };
    (0..indexing.indexed_axes.len())
        .map(|i| component(i).transpose(&order))
        .collect()
}

/// The index, clamped to [0, `most`], as an `i64`.
pub async fn clamp_index<E: Engine>(cx: &Context<E>, index: &Value<E>, most: usize) -> Value<E> {
    let element = index.element();
    let kernel = async move |cx: &Context<E>, [x]: [Number<E>; 1]| {
        let x = exact(cx, x, element).await;
        clamp(cx, x, Bounds::new(0, most as i128)).await
    };
    tiled_numbers(cx, [index.clone()], ElementType::I64, Weight::COMPARISON, kernel).await
}

/// The row-major position of indices that are within `sizes`.
pub async fn linear_index<E: Engine>(cx: &Context<E>, components: &[Value<E>], sizes: &[usize]) -> Value<E> {
    let mut position = Value::scalar(ElementType::I64, 0);
    for (component, &size) in components.iter().zip(sizes) {
        position = binary(
            cx,
            Binary::Multiply,
            &position,
            &Value::scalar(ElementType::I64, size as i128),
        )
        .await;
        position = binary(cx, Binary::Add, &position, component).await;
    }
    position
}
