//! Functions with a singularity or an endless domain: the inverse trigonometric and hyperbolic ones, and their like.
//!
//! No polynomial fits those directly. Each takes a root or a logarithm first, in which what is left is smooth on a
//! bounded interval. Unless it says otherwise, a function here is for x ≥ 0.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::f64::consts::{FRAC_PI_2, LN_2, PI, SQRT_2};

use tallix_engine::{Engine, join};
use tallix_eval::functions::{erfc_inv, real};
use tallix_ir::Unary;

use super::compare::magnitude;
use super::context::Context;
use super::division::divide;
use super::fit::Interval;
use super::number::Number;
use super::products::{multiply, rescale};
use super::roots::{log, root};
use super::select::{choose, negate_if};
use super::tables::tabulated;

/// u = 1 / (1 + x), which lies in (0, 1].
async fn squeezed<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    root(cx, x.plus(1.0), -1.0, cx.fine_scale()).await
}

/// π/2 − √(1 − x)·s(x), where s(x) = acos x / √(1 − x) is smooth up to s(1) = √2.
pub async fn asin<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = x.scale;
    let distance = root(cx, x.taken_from(1.0), 0.5, cx.fine_scale());
    let s = |x: f64| {
        if x == 1.0 {
            SQRT_2
        } else {
            libm::acos(x) / (1.0 - x).sqrt()
        }
    };
    let (smooth, distance) = join(tabulated(cx, x, "asin", Interval::UNIT, s), distance).await;
    multiply(cx, smooth, distance, scale).await.taken_from(FRAC_PI_2)
}

/// With u = 1 / (1 + x), x is (1 − u) / u.
pub async fn atan<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let u = squeezed(cx, x).await;
    tabulated(cx, u, "atan", Interval::UNIT, |u| libm::atan2(1.0 - u, u)).await
}

/// For any x and y. The angle in the first quadrant is smooth in |y| / (|x| + |y|).
pub async fn atan2<E: Engine>(cx: &Context<E>, y: Number<E>, x: Number<E>) -> Number<E> {
    let (y, x) = join(magnitude(cx, y), magnitude(cx, x)).await;
    let part = divide(cx, y.size.clone(), y.size + &x.size).await;
    let angle = tabulated(cx, part, "atan2", Interval::UNIT, |part| libm::atan2(part, 1.0 - part)).await;
    let in_upper_half = choose(cx, &x.is_negative, angle.taken_from(PI), angle).await;
    negate_if(cx, &y.is_negative, in_upper_half).await
}

/// ln(1 + x), and a rest that is smooth in u = 1 / (1 + x).
pub async fn asinh<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = x.scale;
    let (u, logarithm) = join(squeezed(cx, x.clone()), log(cx, x.plus(1.0), scale)).await;
    let rest = |u: f64| libm::log(1.0 - u + libm::hypot(1.0 - u, u));
    tabulated(cx, u, "asinh", Interval::UNIT, rest).await + &logarithm
}

/// ln(x + √(x − 1)·√(x + 1)), for x ≥ 1.
pub async fn acosh<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = cx.fraction_bits();
    let lower = root(cx, x.clone().plus(-1.0), 0.5, cx.fine_scale());
    let upper = root(cx, x.clone().plus(1.0), 0.5, scale);
    let (lower, upper) = join(lower, upper).await;
    // The product can fill the stated range, which leaves room for one more fraction bit.
    let lower = rescale(cx, lower, scale + 1).await;
    let product = multiply(cx, lower, upper, scale).await;
    log(cx, product + &x, scale).await
}

/// (ln(1 + x) − ln(1 − x)) / 2, for |x| < 1.
pub async fn atanh<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let scale = cx.fraction_bits();
    let (of_sum, of_difference) = join(log(cx, x.clone().plus(1.0), scale), log(cx, x.taken_from(1.0), scale)).await;
    let half = (of_sum - &of_difference).read_at(scale + 1);
    rescale(cx, half, scale).await
}

/// It is smooth in −ln(1 − x), which is largest when x is one unit from 1.
pub async fn erf_inv<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    /// So that the logarithm of one unit is well inside the table.
    const MARGIN: f64 = 0.5;
    let domain = Interval::new(0.0, LN_2 * x.scale as f64 + MARGIN);
    let depth = -&log(cx, x.taken_from(1.0), cx.fine_scale()).await;
    tabulated(cx, depth, "erf_inv", domain, |depth| erfc_inv(libm::exp(-depth))).await
}

/// Dawson's integral and the scaled erfc fall as 1 / x, so they are smooth in u = 1 / (1 + x).
pub async fn falling<E: Engine>(cx: &Context<E>, op: Unary, x: Number<E>) -> Number<E> {
    let u = squeezed(cx, x).await;
    let in_u = move |u: f64| if u == 0.0 { 0.0 } else { real(op, 1.0 / u - 1.0) };
    tabulated(cx, u, op.name(), Interval::UNIT, in_u).await
}

/// Both orders fall as 1 / √x, so they are smooth in v = 1 / √(1 + x).
pub async fn scaled_bessel<E: Engine>(cx: &Context<E>, op: Unary, x: Number<E>) -> Number<E> {
    let v = root(cx, x.plus(1.0), -0.5, cx.fine_scale()).await;
    let in_v = move |v: f64| if v == 0.0 { 0.0 } else { real(op, 1.0 / (v * v) - 1.0) };
    tabulated(cx, v, op.name(), Interval::UNIT, in_v).await
}
