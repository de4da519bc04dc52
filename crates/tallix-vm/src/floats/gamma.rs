//! The gamma function, its logarithm, and that logarithm's derivative ψ. The formulas are those of `arithmetic::gamma`.
//!
//! They end in a difference, so near a zero of the logarithm or of ψ the error is absolute.

use std::f64::consts::PI;

use tallix_engine::{Engine, join};

use super::curves::curve;
use super::exponentials::exp;
use super::float::Float;
use super::logarithms::{Base, log};
use super::waves::{HALF_TURNS, Wave, wave};
use crate::arithmetic::Context;
use crate::arithmetic::booleans::both;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::gamma::{digamma_rest, stirling_rest};

/// What the functions are built from, at z = |x| + 1.
struct Parts<E: Engine> {
    z: Float<E>,
    log_of_z: Float<E>,
    /// What the leading terms in z leave.
    rest: Float<E>,
    /// Of πx.
    sine: Float<E>,
}

impl<E: Engine> Parts<E> {
    async fn of(cx: &Context<E>, x: &Float<E>, name: &'static str, rest: fn(f64) -> f64) -> Self {
        let z = x.size(cx).plus_constant(cx, 1.0).await.rounded(cx).await;
        let rest = async {
            let at = z.reciprocal(cx).await.fixed_size(cx).await;
            let rest = curve(cx, at, name, Interval::UNIT, x.table_scale(), rest).await;
            Float::of_fixed(cx, rest, x.precision).await
        };
        let (log_of_z, rest) = join(log(cx, &z, Base::E), rest).await;
        Self {
            z,
            log_of_z,
            rest,
            sine: wave(cx, x, HALF_TURNS, Wave::Sine).await,
        }
    }

    /// ln |Γ(x)|.
    async fn logarithm(&self, cx: &Context<E>, x: &Float<E>) -> Float<E> {
        let leading = self.z.plus_constant(cx, -0.5).await.times(cx, &self.log_of_z).await;
        let at_z = leading.plus(cx, &self.z.negated()).await.plus(cx, &self.rest).await;
        let reflected = at_z.negated().plus_constant(cx, libm::log(PI)).await;
        let numerator = Float::chosen(cx, &x.class.is_negative, &reflected, &at_z).await;
        let divisor = Float::chosen(cx, &x.class.is_negative, &self.sine, x).await;
        let log_of_divisor = log(cx, &divisor.size(cx), Base::E).await;
        numerator.plus(cx, &log_of_divisor.negated()).await
    }

    async fn is_at_a_pole(&self, cx: &Context<E>, x: &Float<E>) -> E::Bits {
        both(cx, &x.class.is_negative, &self.sine.class.is_zero).await
    }
}

pub async fn lgamma<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    Parts::of(cx, x, "lgamma", stirling_rest).await.logarithm(cx, x).await
}

/// Left of zero, it has the sign of sin πx.
pub async fn gamma<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let parts = Parts::of(cx, x, "lgamma", stirling_rest).await;
    let size = exp(cx, &parts.logarithm(cx, x).await).await;
    let is_negative = both(cx, &x.class.is_negative, &parts.sine.class.is_negative).await;
    let is_at_a_pole = parts.is_at_a_pole(cx, x).await;
    size.with_sign(&is_negative).nan_if(cx, &is_at_a_pole).await
}

pub async fn digamma<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let parts = Parts::of(cx, x, "digamma", digamma_rest).await;
    let cosine = wave(cx, x, HALF_TURNS, Wave::Cosine).await;
    let pi_cosine = cosine.times(cx, &x.constant(cx, PI)).await;
    let numerator = Float::chosen(cx, &x.class.is_negative, &pi_cosine, &x.constant(cx, 1.0)).await;
    let denominator = Float::chosen(cx, &x.class.is_negative, &parts.sine, x).await;
    let step = numerator.over(cx, &denominator).await;
    let at_z = parts.log_of_z.plus(cx, &parts.rest).await;
    let is_at_a_pole = parts.is_at_a_pole(cx, x).await;
    at_z.plus(cx, &step.negated()).await.nan_if(cx, &is_at_a_pole).await
}
