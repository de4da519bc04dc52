//! Exact wrapping and rounding. All of it comes from x modulo a power of two, which the engine gives as a secret.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, SecretVector, join};
use tallix_tensor::ElementType;

use super::compare::is_negative;
use super::context::Context;
use super::number::Number;
use super::select::weigh;
use crate::bounds::Bounds;

/// x modulo 2^`bits` units, whatever x holds.
pub async fn low_bits<E: Engine>(cx: &Context<E>, x: &Number<E>, bits: usize) -> Number<E> {
    let secret = match bits {
        0 => x.secret.times(0),
        _ if bits >= cx.ring_bits() => x.secret.clone(),
        _ => cx.engine.low_bits(&x.secret, bits).await,
    };
    Number {
        secret,
        bounds: Bounds::unsigned(bits),
        scale: x.scale,
    }
}

/// The number in `lowest..lowest + 2^bits` that equals x modulo 2^`bits` units.
pub async fn wrap<E: Engine>(cx: &Context<E>, x: Number<E>, lowest: i128, bits: usize) -> Number<E> {
    low_bits(cx, &x.plus_units(-lowest), bits).await.plus_units(lowest)
}

/// An integer wrapped to its type. Sums and products put that off until something reads their high bits.
pub async fn exact<E: Engine>(cx: &Context<E>, x: Number<E>, element: ElementType) -> Number<E> {
    if element.is_float() || Bounds::of_type(element).contains(x.bounds) {
        return x;
    }
    Box::pin(wrap(cx, x, Bounds::of_type(element).low, element.bits() as usize)).await
}

/// x rounded down to a multiple of 2^`bits` units.
pub async fn round_down<E: Engine>(cx: &Context<E>, x: Number<E>, bits: usize) -> Number<E> {
    let bounds = x.bounds.rounded_down(bits);
    let remainder = low_bits(cx, &x, bits).await;
    (x - &remainder).known_within(bounds)
}

/// ⌊x / 2^`bits`⌋ in units, for |x| < 2^(k−2).
pub async fn floor_shift<E: Engine>(cx: &Context<E>, x: Number<E>, bits: usize) -> Number<E> {
    if bits == 0 {
        return x;
    }
    Number {
        secret: Box::pin(cx.engine.floor_shift(&x.secret, bits)).await,
        bounds: x.bounds.rounded_down(bits).shifted(bits),
        scale: x.scale,
    }
}

pub async fn floor<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = x.scale;
    round_down(cx, x, scale).await
}

pub async fn ceil<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let almost_one = x.units(1.0) - 1;
    floor(cx, x.plus_units(almost_one)).await
}

/// x plus so many units where it is negative.
async fn raise_if_negative<E: Engine>(cx: &Context<E>, x: Number<E>, units: i128) -> Number<E> {
    let is_negative = is_negative(cx, &x).await;
    weigh(cx, &[is_negative], &[units], x.scale).await + &x
}

pub async fn toward_zero<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let almost_one = x.units(1.0) - 1;
    let raised = raise_if_negative(cx, x, almost_one).await;
    floor(cx, raised).await
}

/// To the nearest whole number, with ties away from zero.
pub async fn round_away<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let untied = raise_if_negative(cx, x, -1).await;
    floor(cx, untied.plus(0.5)).await
}

/// To the nearest multiple of 2^`bits` units, with ties to even.
pub async fn round_even<E: Engine>(cx: &Context<E>, x: Number<E>, bits: usize) -> Number<E> {
    let step = 1 << bits;
    let raised = x.plus_units(step / 2);
    // A tie that rounds up to an odd multiple is now exactly one step, modulo two steps.
    let offset = raised.secret.clone().plus(step);
    let (rounded, is_odd_tie) = join(round_down(cx, raised, bits), cx.engine.is_zero(&offset, bits + 1)).await;
    weigh(cx, &[is_odd_tie], &[-step], rounded.scale).await + &rounded
}
