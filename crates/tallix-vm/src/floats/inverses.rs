//! The inverse trigonometric functions, and others with a singularity or an endless domain.
//!
//! Each is a float that has its behaviour at the ends, times a curve in a variable in which the rest is smooth.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, PI, TAU};

use tallix_engine::{BitVector, Engine, join};
use tallix_eval::functions::{erfc_inv, real};
use tallix_ir::Unary;

use super::curves::{is_below, over_x};
use super::float::Float;
use super::logarithms::{Base, log_of_size};
use crate::arithmetic::Context;
use crate::arithmetic::booleans::both;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::rescale;
use crate::support::Boxed;

/// The arctangent of the smaller size over the larger, added to or taken from 0, π/2 or π.
pub fn atan2<'a, E: Engine>(cx: &'a Context<E>, y: &'a Float<E>, x: &'a Float<E>) -> Boxed<'a, Float<E>> {
    Box::pin(async move {
        // Two zeros count as 0 / 1, and two infinities as 1 / 1.
        let one = x.constant(cx, 1.0);
        let (are_zeros, are_infinite) = join(
            both(cx, &x.class.is_zero, &y.class.is_zero),
            both(cx, &x.class.is_infinite, &y.class.is_infinite),
        )
        .await;
        let (rise, run) = join(
            Float::chosen(cx, &are_infinite, &one, &y.size(cx)),
            Float::chosen(cx, &are_zeros.xor(&are_infinite), &one, &x.size(cx)),
        )
        .await;

        let (slope, inverse) = join(rise.over(cx, &run), run.over(cx, &rise)).await;
        let is_steep = is_below(cx, &slope.fixed_size(cx).await, 1.0).await.not();
        let ratio = Float::chosen(cx, &is_steep, &inverse, &slope).await;
        let at = ratio.fixed_size(cx).await;
        let angle = ratio
            .times_curve(cx, at, "atan / x", Interval::UNIT, over_x(libm::atan, 1.0))
            .await;

        let level = Float::chosen(cx, &x.class.is_negative, &x.constant(cx, PI), &x.constant(cx, 0.0)).await;
        let axis = Float::chosen(cx, &is_steep, &x.constant(cx, FRAC_PI_2), &level).await;
        let turn = angle.with_sign(&is_steep.xor(&x.class.is_negative));
        axis.plus(cx, &turn).await.with_sign(&y.class.is_negative)
    })
}

/// √((1 − x)·(1 + x)), which is NaN past ±1.
pub async fn complement<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let (below, above) = join(x.negated().plus_constant(cx, 1.0), x.plus_constant(cx, 1.0)).await;
    below.times(cx, &above).await.root(cx).await
}

/// x times a curve in the depth −ln(1 − |x|).
pub async fn erf_inv<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let tail = x.size(cx).negated().plus_constant(cx, 1.0).await;
    let depth = -&rescale(cx, log_of_size(cx, &tail, Base::E).await, x.table_scale()).await;
    let domain = Interval::new(0.0, LN_2 * x.precision as f64);
    let function = |depth: f64| {
        if depth == 0.0 {
            1.0 / FRAC_2_SQRT_PI
        } else {
            erfc_inv(libm::exp(-depth)) / -libm::expm1(-depth)
        }
    };
    let result = x.times_curve(cx, depth, "erf_inv / x", domain, function).await;
    let class = result.class.replaced(cx, &tail.class.is_zero, f64::INFINITY).await;
    let result = result.with_class(class).with_sign(&x.class.is_negative);
    result.nan_if(cx, &tail.class.is_negative).await
}

/// It starts as x and falls as 1 / 2x. So with u = 1 / (1 + |x|), it is x·u² times a curve in u.
pub async fn dawson<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let u = x.size(cx).plus_constant(cx, 1.0).await.reciprocal(cx).await;
    let (square, at) = join(u.times(cx, &u), u.fixed_size(cx)).await;
    let function = |u: f64| {
        if u == 0.0 {
            0.5
        } else {
            over_x(|x| real(Unary::Dawson, x), 1.0)(1.0 / u - 1.0) / (u * u)
        }
    };
    let ends = x.times(cx, &square).await;
    ends.times_curve(cx, at, "dawson", Interval::UNIT, function).await
}

/// It falls as 1 / (√π·|x|). So with u = 1 / (1 + |x|), it is u times a curve in u.
pub async fn scaled_erfc<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let u = x.size(cx).plus_constant(cx, 1.0).await.reciprocal(cx).await;
    let at = u.fixed_size(cx).await;
    let function = |u: f64| {
        if u == 0.0 {
            1.0 / PI.sqrt()
        } else {
            real(Unary::ScaledErfc, 1.0 / u - 1.0) / u
        }
    };
    u.times_curve(cx, at, "scaled_erfc", Interval::UNIT, function).await
}

/// Both orders fall as 1 / √(2π|x|). With v = 1 / √(1 + |x|), order 0 is v times a curve in v. Order 1 starts as x / 2,
/// and so is x·v³ times one.
pub async fn scaled_bessel<E: Engine>(cx: &Context<E>, op: Unary, x: &Float<E>) -> Float<E> {
    let v = x.size(cx).plus_constant(cx, 1.0).await.reciprocal_root(cx).await;
    let at = v.fixed_size(cx).await;
    let ends = if op == Unary::BesselI0e {
        v
    } else {
        let (square, product) = join(v.times(cx, &v), x.times(cx, &v)).await;
        square.times(cx, &product).await
    };
    let function = move |v: f64| {
        let x = 1.0 / (v * v) - 1.0;
        match op {
            _ if v == 0.0 => 1.0 / TAU.sqrt(),
            Unary::BesselI0e => real(op, x) / v,
            _ => over_x(|x| real(op, x), 0.5)(x) / (v * v * v),
        }
    };
    ends.times_curve(cx, at, op.name(), Interval::UNIT, function).await
}
