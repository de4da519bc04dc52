//! Sine, cosine and tangent.
//!
//! The angle is scaled so that a whole turn is 2^k. The ring's own wrapping then reduces it, and one periodic table
//! does the rest.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::f64::consts::TAU;

use tallix_engine::{Engine, SecretVector, join};

use super::context::Context;
use super::division::divide;
use super::fit::{Curve, Interval};
use super::number::Number;
use super::tables::curve_at;
use crate::support::{Boxed, power_of_two};

/// Turns for each unit of x, if x is in radians.
pub const RADIANS: f64 = 1.0 / TAU;
/// The phase of a sine and of a cosine, in turns.
pub const SINE: f64 = 0.0;
pub const COSINE: f64 = 0.25;
/// A wave that is divided by, or whose logarithm is taken, has its error magnified near zero. So it gets this many bits
/// more than the fine scale, which is about what a table in the small ring can give.
const DIVISOR_EXTRA_BITS: usize = 3;

/// sin(2π(`frequency`·x + `phase`)), at `scale`.
pub fn wave<'a, E: Engine>(
    cx: &'a Context<E>,
    x: &Number<E>,
    frequency: f64,
    phase: f64,
    scale: usize,
) -> Boxed<'a, Number<E>> {
    let factor = (frequency * power_of_two((cx.ring_bits() - x.scale) as i32)).round_ties_even();
    let turns = Number {
        secret: x.secret.times(factor as i128),
        bounds: x.bounds,
        scale: cx.ring_bits(),
    };
    Box::pin(async move {
        let function = &|turns: f64| libm::sin(TAU * (turns + phase));
        let curve = Curve {
            name: "wave",
            parameter: phase,
            domain: Interval::UNIT,
            is_periodic: true,
            function,
        };
        curve_at(cx, turns, curve, scale).await
    })
}

/// The sine and the cosine, precise enough to divide by.
pub async fn precise_waves<E: Engine>(cx: &Context<E>, x: &Number<E>, frequency: f64) -> (Number<E>, Number<E>) {
    let scale = cx.fine_scale() + DIVISOR_EXTRA_BITS;
    join(
        wave(cx, x, frequency, SINE, scale),
        wave(cx, x, frequency, COSINE, scale),
    )
    .await
}

pub async fn tan<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let (sine, cosine) = precise_waves(cx, &x, RADIANS).await;
    divide(cx, sine, cosine).await
}
