//! Moves whole tensors between the job's ring and the wide one. See `arithmetic::rings`.

use tallix_engine::Engine;

use super::tiles::tiled_numbers;
use super::value::{SecretTensor, Value};
use crate::arithmetic::rings::restored;
use crate::arithmetic::{Context, Number};
use crate::weight::Weight;

/// A secret number loses its lowest `dropped` bits on the way, for free.
pub async fn widened<E: Engine>(
    cx: &Context<E>,
    wide: &Context<E::Wide>,
    x: Value<E>,
    dropped: usize,
) -> Value<E::Wide> {
    let x = match x {
        Value::Public(literal) => return Value::Public(literal),
        Value::SecretBits(bits) => return Value::SecretBits(bits),
        Value::Secret(x) => x,
        Value::Marked(_) => unreachable!("marks are taken off before numbers are used"),
    };
    let element = x.element;
    let extended = Value::Secret(SecretTensor {
        element,
        shares: x.shares.map(E::extended),
        bounds: x.bounds,
        scale: x.scale,
    });
    drop(x);
    let ring_bits = cx.ring_bits();
    let restore = async move |wide: &Context<E::Wide>, [x]: [Number<E::Wide>; 1]| {
        let scale = x.scale - dropped;
        restored(wide, x, ring_bits, scale).await
    };
    tiled_numbers(wide, [extended], element, Weight::COMPARISON, restore).await
}

pub fn narrowed<E: Engine>(x: Value<E::Wide>) -> Value<E> {
    match x {
        Value::Public(literal) => Value::Public(literal),
        Value::SecretBits(bits) => Value::SecretBits(bits),
        Value::Marked(_) => unreachable!("nothing in the wide ring is marked"),
        Value::Secret(x) => Value::Secret(SecretTensor {
            element: x.element,
            shares: x.shares.map(E::narrowed),
            bounds: x.bounds,
            scale: x.scale,
        }),
    }
}
