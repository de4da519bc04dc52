//! Exponentials, powers, and the hyperbolic functions.
//!
//! **Algebra.** For t = k + r, with a whole k and |r| < 1, 2^t has the exponent k and the mantissa 1 + r·h(r), where h is
//! tabulated. So a whole power of two is exact.

use std::f64::consts::{LN_2, LOG2_E};

use tallix_engine::{BitVector, Engine, join};

use super::curves::{curve, is_below, over_x};
use super::float::Float;
use super::logarithms::{Base, log, log_of_size};
use super::whole::parity;
use crate::arithmetic::booleans::{both, either, unless};
use crate::arithmetic::factors::times_real;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::{multiply, rescale};
use crate::arithmetic::select::negate_if;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::Boxed;

/// 2^r, with room for the table's error.
const MANTISSAS: Interval = Interval::new(0.499, 2.001);

/// Within this, e^x − 1 is tabulated. Beyond, the subtraction cancels less than two bits.
const NEAR_ZERO: f64 = 0.5;

/// For a fixed-point t.
pub fn two_to<E: Engine>(cx: &Context<E>, t: Number<E>, precision: usize) -> Boxed<'_, Float<E>> {
    Box::pin(async move {
        let scale = t.scale;
        let whole = rescale(cx, t.clone(), 0).await;
        let rest = (t - &whole).known_within(Bounds::within(scale));
        let h = over_x(|r| libm::expm1(r * LN_2), LN_2);
        let slope = curve(cx, rest.clone(), "exp2", Interval::new(-1.0, 1.0), scale, h).await;
        let mantissa = multiply(cx, rest, slope, scale).await.plus(1.0);
        let bounds = Bounds::new(mantissa.units(MANTISSAS.low), mantissa.units(MANTISSAS.high));
        Float::of_positive(cx, mantissa.known_within(bounds), precision).raised(&whole)
    })
}

/// For a fixed-point t.
pub async fn e_to<E: Engine>(cx: &Context<E>, t: Number<E>, precision: usize) -> Float<E> {
    two_to(cx, times_real(cx, t, LOG2_E).await, precision).await
}

/// It takes NaN for 0, and an infinity for a number whose result is past every range.
pub async fn exp<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    e_to(cx, x.fixed(cx).await, x.precision).await
}

/// As for [`exp`].
pub async fn exp2<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    two_to(cx, x.fixed(cx).await, x.precision).await
}

pub async fn expm1<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let size = x.fixed_size(cx).await;
    let t = negate_if(cx, &x.class.is_negative, size.clone()).await;
    let domain = Interval::new(-NEAR_ZERO, NEAR_ZERO);
    let near = x.times_curve(cx, t.clone(), "expm1", domain, over_x(libm::expm1, 1.0));
    let far = async { e_to(cx, t, x.precision).await.plus_constant(cx, -1.0).await };
    let ((near, far), is_near) = join(join(near, far), is_below(cx, &size, NEAR_ZERO)).await;
    Float::chosen(cx, &is_near, &near, &far).await
}

/// With g = e^|x| − 1, it is ±(g + g / (g + 1)) / 2, in which nothing cancels.
pub async fn sinh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let growth = expm1(cx, &x.size(cx)).await.rounded(cx).await;
    let decay = growth.over(cx, &growth.plus_constant(cx, 1.0).await).await;
    let twice = growth.plus(cx, &decay).await;
    twice.raised_by(-1).with_sign(&x.class.is_negative)
}

pub async fn cosh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let size = x.fixed_size(cx).await;
    let (falling, rising) = join(e_to(cx, -&size, x.precision), e_to(cx, size, x.precision)).await;
    rising.plus(cx, &falling).await.raised_by(-1)
}

pub async fn cbrt<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let logarithm = rescale(cx, log_of_size(cx, x, Base::Two).await, x.table_scale()).await;
    let third = times_real(cx, logarithm, 1.0 / 3.0).await;
    two_to(cx, third, x.precision).await.with_sign(&x.class.is_negative)
}

/// |x|^y is 2^(y·log₂|x|). Where IEEE 754 wants 1, that product is zero or NaN, and both give 1. A zero or an
/// infinite x has an infinite logarithm, which saturates. y is as it was unpacked.
pub async fn power<E: Engine>(cx: &Context<E>, x: &Float<E>, y: &Float<E>) -> Float<E> {
    let (logarithm, parity) = join(log(cx, &x.size(cx), Base::Two), parity(cx, y)).await;
    let size = async { exp2(cx, &y.times(cx, &logarithm).await).await };
    let is_nan = async {
        let x_is_one = unless(cx, &logarithm.class.is_zero, &x.class.is_negative).await;
        let is_always_one = either(cx, &x_is_one, &y.class.is_zero).await;
        let has_nan = either(cx, &x.class.is_nan, &y.class.is_nan).await;
        let x_is_below_zero = both(cx, &x.class.is_regular(), &x.class.is_negative).await;
        let y_is_a_fraction = unless(cx, &y.class.is_regular(), &parity.is_whole).await;
        let is_complex = both(cx, &x_is_below_zero, &y_is_a_fraction).await;
        unless(cx, &has_nan, &is_always_one).await.xor(&is_complex)
    };
    let ((size, is_nan), is_negative) = join(join(size, is_nan), both(cx, &x.class.is_negative, &parity.is_odd)).await;

    size.with_sign(&is_negative).nan_if(cx, &is_nan).await
}
