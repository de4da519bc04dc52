//! Functions that flatten out, and those that are built from them.
//!
//! Toward a limit of ±1, a table is enough. Toward 0 the error must stay relative, so the result is an exponential.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, LN_2};

use tallix_engine::{Engine, join};
use tallix_eval::functions::{GELU_CUBIC, real};
use tallix_ir::Unary;

use super::curves::{at_most, curve, is_below, over_x};
use super::exponentials::e_to;
use super::float::Float;
use super::logarithms::log1p;
use crate::arithmetic::booleans::not;
use crate::arithmetic::factors::times_real;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::multiply;
use crate::arithmetic::select::{choose, only_if};
use crate::arithmetic::{Context, Number};

/// Past this, e^(−x²) is as far below every range as a saturated exponential is.
const GAUSSIAN_REACH: f64 = 46.0;

/// And past this, so is the sigmoid of GELU's cubic.
const CUBIC_REACH: f64 = 32.0;

/// Where e^−x has fallen below the last of so many bits.
fn vanishing(precision: usize) -> f64 {
    precision as f64 * LN_2
}

/// `tanh` or `erf`.
pub async fn odd_sigmoid<E: Engine>(cx: &Context<E>, op: Unary, x: &Float<E>) -> Float<E> {
    let (near_name, slope, reach) = match op {
        Unary::Tanh => ("tanh / x", 1.0, vanishing(x.precision) / 2.0),
        _ => ("erf / x", FRAC_2_SQRT_PI, vanishing(x.precision).sqrt()),
    };
    let function = move |x| real(op, x);
    let size = x.fixed_size(cx).await;
    let near = x.times_curve(cx, size.clone(), near_name, Interval::UNIT, over_x(function, slope));
    let far = async {
        let size = at_most(cx, size.clone(), reach).await;
        let far = curve(
            cx,
            size,
            op.name(),
            Interval::new(1.0, reach),
            x.table_scale(),
            function,
        )
        .await;
        Float::of_positive(cx, far, x.precision).with_sign(&x.class.is_negative)
    };
    let ((near, far), is_near) = join(join(near, far), is_below(cx, &size, 1.0)).await;
    Float::chosen(cx, &is_near, &near, &far).await
}

/// Of ±`size`. It is σ(`size`), times e^−`size` on the negative side.
async fn logistic_of<E: Engine>(cx: &Context<E>, is_negative: &E::Bits, size: Number<E>, precision: usize) -> Float<E> {
    let reach = vanishing(precision);
    let decay = async { e_to(cx, -&only_if(cx, is_negative, &size).await, precision).await };
    let of_size = async {
        let clipped = at_most(cx, size.clone(), reach).await;
        let function = |x| real(Unary::Logistic, x);
        curve(cx, clipped, "logistic", Interval::new(0.0, reach), size.scale, function).await
    };
    let (decay, of_size) = join(decay, of_size).await;
    decay.times(cx, &Float::of_positive(cx, of_size, precision)).await
}

pub async fn logistic<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    logistic_of(cx, &x.class.is_negative, x.fixed_size(cx).await, x.precision).await
}

pub async fn silu<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    x.times(cx, &logistic(cx, x).await).await
}

/// (1 + tanh u) / 2 is σ(2u), in which nothing cancels.
pub async fn gelu_tanh<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let linear = 2.0 * FRAC_2_PI.sqrt();
    let size = at_most(cx, x.fixed_size(cx).await, CUBIC_REACH).await;
    let scale = size.scale;
    let square = multiply(cx, size.clone(), size.clone(), scale).await;
    let factor = times_real(cx, square, linear * GELU_CUBIC).await.plus(linear);
    let cubic = multiply(cx, size, factor, scale).await;
    let gate = logistic_of(cx, &x.class.is_negative, cubic, x.precision).await;
    x.times(cx, &gate).await
}

/// ln erfc(x) + x², for x ≥ 0.
fn beyond_gaussian(x: f64) -> f64 {
    libm::log(real(Unary::ScaledErfc, x))
}

/// Of ±`size`, as the exponential of its logarithm.
async fn erfc_of<E: Engine>(cx: &Context<E>, is_negative: &E::Bits, size: Number<E>, precision: usize) -> Float<E> {
    let scale = size.scale;
    let on_the_right = async {
        let size = at_most(cx, size.clone(), GAUSSIAN_REACH).await;
        let domain = Interval::new(0.0, GAUSSIAN_REACH);
        let rest = curve(cx, size.clone(), "erfc on the right", domain, scale, beyond_gaussian);
        let (rest, square) = join(rest, multiply(cx, size.clone(), size, scale)).await;
        rest - &square
    };
    let on_the_left = async {
        let reach = vanishing(precision).sqrt();
        let size = at_most(cx, size.clone(), reach).await;
        let function = |x: f64| libm::log(libm::erfc(-x));
        curve(cx, size, "erfc on the left", Interval::new(0.0, reach), scale, function).await
    };
    let (on_the_left, on_the_right) = join(on_the_left, on_the_right).await;
    e_to(cx, choose(cx, is_negative, on_the_left, on_the_right).await, precision).await
}

pub async fn erfc<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    erfc_of(cx, &x.class.is_negative, x.fixed_size(cx).await, x.precision).await
}

/// x·erfc(−x / √2) / 2.
pub async fn gelu_erf<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let size = times_real(cx, x.fixed_size(cx).await, FRAC_1_SQRT_2).await;
    let gate = erfc_of(cx, &not(&x.class.is_negative), size, x.precision).await;
    x.times(cx, &gate).await.raised_by(-1)
}

/// max(x, 0) + log1p(e^−|x|).
pub async fn softplus<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Float<E> {
    let decay = e_to(cx, -&x.fixed_size(cx).await, x.precision).await;
    let (rest, class) = join(log1p(cx, &decay), x.class.replaced(cx, &x.class.is_negative, 0.0)).await;
    x.clone().with_class(class).plus(cx, &rest).await
}
