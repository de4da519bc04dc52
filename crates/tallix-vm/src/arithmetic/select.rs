//! Choices by a secret bit. Both sides are always computed, so nothing shows which was taken.
//!
//! A number with the *scale* s is a count of units of 2^−s. Its *bounds* are public, and are in those units.

use tallix_engine::{Choice, Engine};

use super::context::Context;
use super::number::Number;
use crate::bounds::Bounds;

/// x where the bit is set, and exactly 0 elsewhere, whatever x holds there.
pub async fn only_if<E: Engine>(cx: &Context<E>, bit: &E::Bits, x: &Number<E>) -> Number<E> {
    let is_constant = x.bounds.low == x.bounds.high;
    let choice = if is_constant {
        Choice::Constant(x.bounds.low)
    } else {
        Choice::Secret(&x.secret)
    };
    let secret = cx.engine.sum_of_choices(&[(bit, choice)]).await;
    Number {
        secret,
        bounds: x.bounds.union(Bounds::ZERO),
        scale: x.scale,
    }
}

/// x where the bit is set, and y elsewhere: y + bit·(x − y).
pub async fn choose<E: Engine>(cx: &Context<E>, bit: &E::Bits, x: Number<E>, y: Number<E>) -> Number<E> {
    // Both come to the finer scale.
    let x = x.refined(y.scale);
    let y = y.refined(x.scale);
    let bounds = x.bounds.union(y.bounds);
    let change = only_if(cx, bit, &(x - &y)).await;
    (change + &y).known_within(bounds)
}

pub async fn negate_if<E: Engine>(cx: &Context<E>, bit: &E::Bits, x: Number<E>) -> Number<E> {
    choose(cx, bit, -&x, x).await
}

/// Σ bit·weight, with a weight for each bit. The weights are in units of 2^−`scale`.
pub async fn weigh<E: Engine>(cx: &Context<E>, bits: &[E::Bits], weights: &[i128], scale: usize) -> Number<E> {
    let add = |sum: Bounds, &weight| sum.plus(Bounds::of_values(&[0, weight]));
    let bounds = weights.iter().fold(Bounds::ZERO, add);
    Number {
        secret: cx.engine.weigh_bits(bits, weights).await,
        bounds,
        scale,
    }
}

/// The whole number that has these bits, the least significant first. It must be below 2^127.
pub async fn from_bits<E: Engine>(cx: &Context<E>, bits: &[E::Bits]) -> Number<E> {
    /// Weights are `i128`s, so none can be larger. Any higher bit is 0, so its weight does not matter.
    const HIGHEST_BIT: usize = 126;
    let weights: Vec<_> = (0..bits.len()).map(|bit| 1 << bit.min(HIGHEST_BIT)).collect();
    weigh(cx, bits, &weights, 0).await
}
