//! The gamma function, its logarithm, and that logarithm's derivative ψ.
//!
//! Each is first taken at z = |x| + 1, where what Stirling's formula leaves is smooth in 1 / z. For x > 0 it then steps
//! down, by Γ(x) = Γ(z) / x. For x < 0 it reflects, by Γ(x)·Γ(z) = π / sin πx. Both cases are computed, and x's secret
//! sign chooses.

use std::f64::consts::{PI, TAU};

use tallix_engine::{Engine, join};
use tallix_eval::functions::real;
use tallix_ir::Unary;

use super::bitwise::split_bits;
use super::compare::{Magnitude, is_negative, magnitude};
use super::context::Context;
use super::division::divide;
use super::exponential::exp;
use super::factors::times_real;
use super::fit::Interval;
use super::number::Number;
use super::products::{multiply, rescale};
use super::roots::{log, root};
use super::select::{choose, negate_if};
use super::tables::tabulated;
use super::waves::precise_waves;

/// sin πx turns half-way for each unit of x.
const HALF_TURNS: f64 = 0.5;
/// Below this 1 / z, subtracting Stirling's formula would cancel most digits, and two terms of its series are exact.
const SERIES_LIMIT: f64 = 1e-3;

/// What both functions are built from.
struct Parts<E: Engine> {
    x: Magnitude<E>,
    z: Number<E>,
    reciprocal_of_z: Number<E>,
    /// It has one fraction bit more than x, which is what its product with z has room for.
    log_of_z: Number<E>,
    /// Of πx.
    sine: Number<E>,
    cosine: Number<E>,
}

impl<E: Engine> Parts<E> {
    async fn of(cx: &Context<E>, x: &Number<E>) -> Self {
        let magnitude = magnitude(cx, x.clone()).await;
        let z = magnitude.size.clone().plus(1.0);
        let of_z = join(
            root(cx, z.clone(), -1.0, cx.fine_scale()),
            log(cx, z.clone(), x.scale + 1),
        );
        let ((reciprocal_of_z, log_of_z), (sine, cosine)) = join(of_z, precise_waves(cx, x, HALF_TURNS)).await;
        Self {
            x: magnitude,
            z,
            reciprocal_of_z,
            log_of_z,
            sine,
            cosine,
        }
    }
}

/// ln Γ(z) − (z − ½)·ln z + z, in u = 1 / z.
pub fn stirling_rest(u: f64) -> f64 {
    if u < SERIES_LIMIT {
        libm::log(TAU) / 2.0 + u / 12.0 - u * u * u / 360.0
    } else {
        libm::lgamma(1.0 / u) + (1.0 / u - 0.5) * libm::log(u) + 1.0 / u
    }
}

/// ln |Γ(x)| is ln Γ(z) − ln x, or ln π − ln Γ(z) − ln |sin πx|.
pub async fn lgamma<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = x.scale;
    let Parts {
        x,
        z,
        reciprocal_of_z,
        log_of_z,
        sine,
        ..
    } = Parts::of(cx, &x).await;
    let rest = tabulated(cx, reciprocal_of_z, "lgamma", Interval::UNIT, stirling_rest);
    let (rest, leading) = join(rest, multiply(cx, z.clone().plus(-0.5), log_of_z, scale)).await;
    let at_z = leading - &z + &rest;

    let size_of_sine = magnitude(cx, sine).await.size;
    let divisor = choose(cx, &x.is_negative, size_of_sine, x.size).await;
    let numerator = choose(cx, &x.is_negative, at_z.taken_from(libm::log(PI)), at_z);
    let (numerator, log_of_divisor) = join(numerator, log(cx, divisor, scale)).await;
    numerator - &log_of_divisor
}

/// ψ(z) − ln z, in u = 1 / z.
pub fn digamma_rest(u: f64) -> f64 {
    if u == 0.0 {
        0.0
    } else {
        real(Unary::Digamma, 1.0 / u) + libm::log(u)
    }
}

/// ψ(x) is ψ(z) − 1 / x, or ψ(z) − π·cos πx / sin πx.
pub async fn digamma<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let Parts {
        x: Magnitude { is_negative, .. },
        reciprocal_of_z,
        log_of_z,
        sine,
        cosine,
        ..
    } = Parts::of(cx, &x).await;
    let rest = tabulated(cx, reciprocal_of_z, "digamma", Interval::UNIT, digamma_rest);
    let step = async {
        let pi_cosine = times_real(cx, cosine, PI).await;
        let numerator = choose(cx, &is_negative, pi_cosine, x.constant(cx, x.units(1.0)));
        let denominator = choose(cx, &is_negative, sine, x.clone());
        let (numerator, denominator) = join(numerator, denominator).await;
        divide(cx, numerator, denominator).await
    };
    let (rest, step) = join(rest, step).await;
    rescale(cx, log_of_z, x.scale).await + &rest - &step
}

/// |Γ| is e^lgamma. Γ is negative where x is negative and its floor is odd.
pub async fn gamma<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let flips = async {
        let (is_negative, bits) = join(is_negative(cx, &x), split_bits(cx, &x, x.scale + 1)).await;
        cx.engine.and(&is_negative, &bits[x.scale]).await
    };
    let logarithm = Box::pin(lgamma(cx, x.clone())).await;
    let (size, flips) = join(exp(cx, logarithm), flips).await;
    negate_if(cx, &flips, size).await
}
