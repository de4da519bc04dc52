//! Logarithms, and the inverse hyperbolic functions.
//!
//! **Algebra.** Write x as (1 + d)·2^e, with d from −¼ to ½. Then ln x = e·ln 2 + d·h(d), where h is tabulated. Near 1, e
//! is 0 and d is exact, so the error stays relative.

use std::f64::consts::{LN_2, LOG2_E};

use tallix_engine::{BitVector, Engine, join};

use super::curves::{curve, is_below, over_x};
use super::float::Float;
use crate::arithmetic::booleans::unless;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::exact_product;
use crate::arithmetic::select::{choose, negate_if, weigh};
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::Boxed;

/// Of d.
const NEAR_ONE: Interval = Interval::new(-0.25, 0.5);

#[derive(Clone, Copy)]
pub enum Base {
    E,
    Two,
}

/// The logarithm of |x| in fixed point, for a regular x. It has all the fraction bits of d·h(d).
pub fn log_of_size<'a, E: Engine>(cx: &'a Context<E>, x: &'a Float<E>, base: Base) -> Boxed<'a, Number<E>> {
    Box::pin(async move {
        let (name, log_of_e, log_of_two) = match base {
            Base::E => ("log1p", 1.0, LN_2),
            Base::Two => ("log2p1", LOG2_E, 1.0),
        };
        let x = x.rounded(cx).await;
        let mantissa = x.mantissa.clone().refined(x.precision - 1);
        let is_halved = is_below(cx, &mantissa, 1.0 + NEAR_ONE.high).await.not();
        let half = mantissa.clone().read_at(mantissa.scale + 1);
        let (near_one, carry) = join(
            choose(cx, &is_halved, half, mantissa),
            weigh(cx, std::slice::from_ref(&is_halved), &[1], 0),
        )
        .await;
        let bounds = Bounds::new(near_one.units(NEAR_ONE.low), near_one.units(NEAR_ONE.high));
        let d = near_one.plus(-1.0).known_within(bounds);

        let h = over_x(move |d| log_of_e * libm::log1p(d), log_of_e);
        let slope = curve(cx, d.clone(), name, NEAR_ONE, x.table_scale(), h).await;
        let of_mantissa = exact_product(cx, &d, &slope).await;
        let of_exponent = (x.exponent + &carry).times(of_mantissa.units(log_of_two));
        of_exponent.read_at(of_mantissa.scale) + &of_mantissa
    })
}

pub async fn log<E: Engine>(cx: &Context<E>, x: &Float<E>, base: Base) -> Float<E> {
    let logarithm = Float::of_fixed(cx, log_of_size(cx, x, base).await, x.precision).await;
    let is_below_zero = unless(cx, &x.class.is_negative, &x.class.is_zero).await;
    let class = logarithm.class.replaced(cx, &x.class.is_zero, f64::NEG_INFINITY).await;
    let class = class.replaced(cx, &x.class.is_infinite, f64::INFINITY).await;
    let class = class.replaced(cx, &x.class.is_nan, f64::NAN).await;
    logarithm.with_class(class).nan_if(cx, &is_below_zero).await
}

/// Away from 0, adding 1 loses nothing that matters.
pub fn log1p<'a, E: Engine>(cx: &'a Context<E>, x: &'a Float<E>) -> Boxed<'a, Float<E>> {
    Box::pin(async move {
        let x = x.rounded(cx).await;
        let near = async {
            let size = x.fixed_size(cx).await;
            let d = negate_if(cx, &x.class.is_negative, size.clone()).await;
            let near = x.times_curve(cx, d, "log1p", NEAR_ONE, over_x(libm::log1p, 1.0));
            join(near, is_below(cx, &size, -NEAR_ONE.low)).await
        };
        let far = async { log(cx, &x.plus_constant(cx, 1.0).await, Base::E).await };
        let ((near, is_near), far) = join(near, far).await;
        Float::chosen(cx, &is_near, &near, &far).await
    })
}

/// ±log1p(|x| + x² / (1 + √(1 + x²))).
pub async fn asinh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let square = x.times(cx, x).await.rounded(cx).await;
    let root = square.plus_constant(cx, 1.0).await.root(cx).await;
    let excess = square.over(cx, &root.plus_constant(cx, 1.0).await).await;
    let sum = x.size(cx).plus(cx, &excess).await;
    log1p(cx, &sum).await.with_sign(&x.class.is_negative)
}

/// With t = x − 1, it is log1p(t + √(t·(x + 1))).
pub async fn acosh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let (t, successor) = join(x.plus_constant(cx, -1.0), x.plus_constant(cx, 1.0)).await;
    let root = t.times(cx, &successor).await.root(cx).await;
    let result = log1p(cx, &t.plus(cx, &root).await).await;
    result.nan_if(cx, &t.class.is_negative).await
}

/// ±log1p(2|x| / (1 − |x|)) / 2.
pub async fn atanh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let size = x.size(cx);
    let rest = size.negated().plus_constant(cx, 1.0).await;
    let ratio = size.raised_by(1).over(cx, &rest).await;
    log1p(cx, &ratio).await.raised_by(-1).with_sign(&x.class.is_negative)
}
