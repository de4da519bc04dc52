//! Rearrangements of several values, some of which may be public. They send nothing.

use tallix_engine::Engine;
use tallix_tensor::{Cells, ElementType, Literal, Movement, Padding};

use super::positions::{Positions, Put, Rearrangement};
use super::specials::marks::{marked, may_be_nan, unmarked};
use super::value::{SecretTensor, Value};
use crate::arithmetic::Context;

/// The result is public only if all inputs are.
pub fn rearrange<E: Engine>(cx: &Context<E>, movement: &impl Rearrangement, inputs: Vec<Value<E>>) -> Value<E> {
    let element = inputs[0].element();
    if let Some(literals) = Value::all_public(&inputs) {
        // An update writes in place once nothing else holds its operand.
        drop(inputs);
        let cells = movement.apply(literals.into_iter().map(Literal::into_cells).collect());
        return Value::Public(Literal::from_cells(element, cells));
    }
    if element == ElementType::Bool {
        return Value::SecretBits(movement.apply(inputs.into_iter().map(|input| input.into_bits(cx)).collect()));
    }
    if inputs.iter().any(|input| may_be_nan(cx, input)) {
        let (numbers, nans) = inputs.into_iter().map(|input| unmarked(cx, input)).unzip();
        return marked(cx, rearrange(cx, movement, numbers), rearrange(cx, movement, nans));
    }
    let inputs: Vec<_> = inputs.into_iter().map(|input| input.into_secret(cx)).collect();
    let scale = inputs[0].scale;
    let bounds = inputs
        .iter()
        .fold(inputs[0].bounds, |bounds, input| bounds.union(input.bounds));
    let shares = movement.apply(inputs.into_iter().map(|input| input.shares).collect());
    Value::Secret(SecretTensor {
        element,
        shares,
        bounds,
        scale,
    })
}

pub fn concatenate<E: Engine>(cx: &Context<E>, parts: Vec<Value<E>>, axis: usize) -> Value<E> {
    rearrange(cx, &Movement::Concatenate(axis), parts)
}

pub fn concatenate_each<E: Engine>(
    cx: &Context<E>,
    first: Vec<Value<E>>,
    second: Vec<Value<E>>,
    axis: usize,
) -> Vec<Value<E>> {
    first
        .into_iter()
        .zip(second)
        .map(|(x, y)| concatenate(cx, vec![x, y], axis))
        .collect()
}

pub fn pad_with_zeros<E: Engine>(cx: &Context<E>, x: Value<E>, padding: Vec<Padding>) -> Value<E> {
    let zero = Value::scalar(x.element(), 0);
    rearrange(cx, &Movement::Pad(padding), vec![x, zero])
}

/// Each target, with its `new` elements written to the positions.
pub fn put_each<E: Engine>(
    cx: &Context<E>,
    targets: Vec<Value<E>>,
    positions: &Positions,
    new: Vec<Value<E>>,
) -> Vec<Value<E>> {
    targets
        .into_iter()
        .zip(new)
        .map(|(target, new)| rearrange(cx, &Put(positions), vec![target, new]))
        .collect()
}
