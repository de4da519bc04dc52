//! Sends each unary op to the arithmetic that computes it.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::f64::consts::{FRAC_PI_2, LN_2};

use tallix_engine::{Engine, join};
use tallix_ir::Unary;
use tallix_tensor::ElementType;

use super::bitwise::{count_ones, leading_zeros};
use super::compare::{Magnitude, magnitude, sign};
use super::context::Context;
use super::exponential::exp;
use super::factors::times_real;
use super::gamma::{digamma, gamma, lgamma};
use super::inverses::{acosh, asin, asinh, atan, atanh, erf_inv, falling, scaled_bessel};
use super::number::Number;
use super::roots::{log, log2, root};
use super::rounding::{ceil, exact, floor, round_away, round_even};
use super::select::negate_if;
use super::tails::with_straight_tails;
use super::waves::{COSINE, RADIANS, SINE, tan, wave};
use crate::support::Boxed;

pub fn of_float<E: Engine>(cx: &Context<E>, op: Unary, mut x: Number<E>) -> Boxed<'_, Number<E>> {
    use Unary::*;
    let scale = cx.fraction_bits();
    match op {
        Negate => Box::pin(std::future::ready(-&x)),
        Abs => Box::pin(async { magnitude(cx, x).await.size }),
        Sign => Box::pin(sign(cx, x)),
        Floor => Box::pin(floor(cx, x)),
        Ceil => Box::pin(ceil(cx, x)),
        RoundAway => Box::pin(round_away(cx, x)),
        RoundEven => {
            let fraction_bits = x.scale;
            Box::pin(round_even(cx, x, fraction_bits))
        }

        Sqrt => root(cx, x, 0.5, scale),
        Rsqrt => root(cx, x, -0.5, scale),
        Cbrt => odd(cx, x, move |size| root(cx, size, 1.0 / 3.0, scale)),
        Log => log(cx, x, scale),
        Log1p => log(cx, x.plus(1.0), scale),
        Log2 => Box::pin(log2(cx, x, scale)),

        Exp => exp(cx, x),
        ExpNonPositive => {
            x.bounds.low = x.bounds.low.min(0);
            x.bounds.high = 0;
            exp(cx, x)
        }
        Exp2 => Box::pin(async { exp(cx, times_real(cx, x, LN_2).await).await }),
        Expm1 => Box::pin(async { exp(cx, x).await.plus(-1.0) }),
        Sinh | Cosh => Box::pin(async move {
            // Halving in the exponent takes no truncation.
            let rising = exp(cx, x.clone().plus(-LN_2));
            let falling = exp(cx, x.taken_from(-LN_2));
            let (rising, falling) = join(rising, falling).await;
            if op == Sinh {
                rising - &falling
            } else {
                rising + &falling
            }
        }),
        Logistic | Tanh | Erf | Erfc | Silu | Softplus | GeluTanh | GeluErf => Box::pin(with_straight_tails(cx, op, x)),

        Sin => wave(cx, &x, RADIANS, SINE, scale),
        Cos => wave(cx, &x, RADIANS, COSINE, scale),
        Tan => Box::pin(tan(cx, x)),

        Asin => odd(cx, x, |size| asin(cx, size)),
        Acos => Box::pin(async { of_float(cx, Asin, x).await.taken_from(FRAC_PI_2) }),
        Atan => odd(cx, x, |size| atan(cx, size)),
        Asinh => odd(cx, x, |size| asinh(cx, size)),
        Acosh => Box::pin(acosh(cx, x)),
        Atanh => Box::pin(atanh(cx, x)),
        ErfInv => odd(cx, x, |size| erf_inv(cx, size)),
        Dawson => odd(cx, x, move |size| falling(cx, op, size)),
        ScaledErfc => Box::pin(async move { falling(cx, op, magnitude(cx, x).await.size).await }),
        BesselI0e => Box::pin(async move { scaled_bessel(cx, op, magnitude(cx, x).await.size).await }),
        BesselI1e => odd(cx, x, move |size| scaled_bessel(cx, op, size)),

        Gamma => Box::pin(gamma(cx, x)),
        Lgamma => Box::pin(lgamma(cx, x)),
        Digamma => Box::pin(digamma(cx, x)),

        Canonical => Box::pin(std::future::ready(x)),
        Not | Popcnt | CountLeadingZeros | IsFinite | IsNan => unreachable!("{op:?} does not map floats to floats"),
    }
}

/// An odd function, from its values for x ≥ 0.
fn odd<'a, E: Engine, F: Future<Output = Number<E>> + 'a>(
    cx: &'a Context<E>,
    x: Number<E>,
    function: impl FnOnce(Number<E>) -> F + 'a,
) -> Boxed<'a, Number<E>> {
    Box::pin(async move {
        let Magnitude { size, is_negative } = magnitude(cx, x).await;
        let result = function(size).await;
        negate_if(cx, &is_negative, result).await
    })
}

pub async fn of_integer<E: Engine>(cx: &Context<E>, op: Unary, element: ElementType, x: Number<E>) -> Number<E> {
    let width = element.bits() as usize;
    match op {
        Unary::Negate => -&x,
        Unary::Not => x.taken_from(-1.0),
        Unary::Abs => magnitude(cx, exact(cx, x, element).await).await.size,
        Unary::Sign => sign(cx, exact(cx, x, element).await).await,
        Unary::Popcnt => count_ones(cx, &x, width).await,
        Unary::CountLeadingZeros => leading_zeros(cx, &x, width).await,
        _ => unreachable!("{op:?} does not take integers"),
    }
}
