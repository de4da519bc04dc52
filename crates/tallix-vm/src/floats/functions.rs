//! Sends each function to the code that computes it. That runs in the wide ring. Taking a pattern apart and
//! putting one together stay in the ring that the type needs, which for `f32` costs half as much.
//!
//! That code is for regular arguments. For the others there are only five results, which are known in advance.

use tallix_engine::{BitVector, Choice, Engine, join};
use tallix_eval::functions::real;
use tallix_ir::{Binary, Unary};
use tallix_tensor::{CellType, ElementType};

use super::curves::working_precision;
use super::exponentials::{cbrt, cosh, exp, exp2, expm1, power, sinh};
use super::float::Float;
use super::gamma::{digamma, gamma, lgamma};
use super::inverses::{atan2, complement, dawson, erf_inv, scaled_bessel, scaled_erfc};
use super::logarithms::{Base, acosh, asinh, atanh, log, log1p};
use super::order::extreme;
use super::patterns::{as_pattern, packed, unpacked};
use super::remainder::remainder;
use super::sigmoids::{erfc, gelu_erf, gelu_tanh, logistic, odd_sigmoid, silu, softplus};
use super::waves::{RADIANS, Wave, wave};
use crate::arithmetic::booleans::both;
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::Extreme;
use crate::arithmetic::fields::Fields;
use crate::arithmetic::rings::{narrowed, widened};
use crate::arithmetic::{Context, Number, Tile};
use crate::support::Boxed;

async fn widened_float<E: Engine>(cx: &Context<E>, wide: &Context<E::Wide>, x: Float<E>) -> Float<E::Wide> {
    let (mantissa, exponent) = join(widened(cx, wide, x.mantissa), widened(cx, wide, x.exponent)).await;
    Float {
        class: x.class.in_ring(),
        mantissa,
        exponent,
        precision: x.precision,
    }
}

async fn narrowed_float<E: Engine>(cx: &Context<E>, wide: &Context<E::Wide>, x: Float<E::Wide>) -> Float<E> {
    let x = if cx.ring_bits() < wide.ring_bits() {
        x.shortened(wide).await
    } else {
        x
    };

    Float {
        class: x.class.in_ring(),
        mantissa: narrowed(cx, x.mantissa),
        exponent: narrowed(cx, x.exponent),
        precision: x.precision,
    }
}

fn for_working<E: Engine>(x: Float<E>) -> Float<E> {
    let precision = working_precision(x.precision);
    x.with_precision(precision)
}

/// The pattern of a unary function.
pub async fn unary<E: Engine>(cx: &Context<E>, op: Unary, x: Tile<E>, element: ElementType) -> Number<E> {
    let fields = Fields::of_float(element);
    let wide = cx.wide();
    let x = unpacked(cx, x, fields).await;
    let class = x.class.clone();
    let result = of_regular(&wide, op, &for_working(widened_float(cx, &wide, x).await)).await;
    let mut result = packed(cx, narrowed_float(cx, &wide, result).await, fields).await;

    // Only an `f64` has bits below a table's error, which could take these past 1.
    let is_within_one = matches!(op, Unary::Sin | Unary::Cos | Unary::Tanh | Unary::Erf | Unary::Logistic);
    if is_within_one && element == ElementType::F64 {
        let one = result.constant(cx, fields.one());
        let minus_one = result.constant(cx, fields.sign() + fields.one());
        result = extreme(cx, Extreme::Smaller, [result, one], fields).await;
        result = extreme(cx, Extreme::Larger, [result, minus_one], fields).await;
    }
    with_limits(cx, op, &class, result, element).await
}

/// `result` where the argument is regular, and elsewhere what the function gives for it in the clear.
async fn with_limits<E: Engine>(
    cx: &Context<E>,
    op: Unary,
    class: &Class<E>,
    result: Number<E>,
    element: ElementType,
) -> Number<E> {
    let fields = Fields::of_float(element);
    let (is_negative_zero, is_negative_infinity) = join(
        both(cx, &class.is_negative, &class.is_zero),
        both(cx, &class.is_negative, &class.is_infinite),
    )
    .await;
    let limits = [
        (is_negative_zero.clone().xor(&class.is_zero), 0.0),
        (is_negative_zero, -0.0),
        (is_negative_infinity.clone().xor(&class.is_infinite), f64::INFINITY),
        (is_negative_infinity, f64::NEG_INFINITY),
        (class.is_nan.clone(), f64::NAN),
    ];
    let is_regular = class.is_regular();
    let mut choices = vec![(&is_regular, Choice::Secret(&result.secret))];
    for (is_there, x) in &limits {
        // A NaN's pattern differs from one processor to another, and the parties must agree.
        let pattern = match real(op, *x) {
            limit if limit.is_nan() => fields.nan(),
            limit => element.cell(limit).into(),
        };
        if pattern != 0 {
            choices.push((is_there, Choice::Constant(pattern)));
        }
    }
    let secret = cx.engine.sum_of_choices(&choices).await;
    as_pattern(Number { secret, ..result }, fields)
}

fn of_regular<'a, E: Engine>(cx: &'a Context<E>, op: Unary, x: &'a Float<E>) -> Boxed<'a, Float<E>> {
    use Unary::*;
    match op {
        Rsqrt => Box::pin(x.reciprocal_root(cx)),
        Cbrt => Box::pin(cbrt(cx, x)),
        Exp | ExpNonPositive => Box::pin(exp(cx, x)),
        Exp2 => Box::pin(exp2(cx, x)),
        Expm1 => Box::pin(expm1(cx, x)),
        Sinh => Box::pin(sinh(cx, x)),
        Cosh => Box::pin(cosh(cx, x)),
        Log => Box::pin(log(cx, x, Base::E)),
        Log2 => Box::pin(log(cx, x, Base::Two)),
        Log1p => log1p(cx, x),
        Asinh => Box::pin(asinh(cx, x)),
        Acosh => Box::pin(acosh(cx, x)),
        Atanh => Box::pin(atanh(cx, x)),
        Tanh | Erf => Box::pin(odd_sigmoid(cx, op, x)),
        Logistic => Box::pin(logistic(cx, x)),
        Erfc => Box::pin(erfc(cx, x)),
        Silu => Box::pin(silu(cx, x)),
        Softplus => Box::pin(softplus(cx, x)),
        GeluTanh => Box::pin(gelu_tanh(cx, x)),
        GeluErf => Box::pin(gelu_erf(cx, x)),
        Sin => wave(cx, x, RADIANS, Wave::Sine),
        Cos => wave(cx, x, RADIANS, Wave::Cosine),
        Tan => Box::pin(async move {
            let (sine, cosine) = join(of_regular(cx, Sin, x), of_regular(cx, Cos, x)).await;
            sine.over(cx, &cosine).await
        }),
        Asin => Box::pin(async move { atan2(cx, x, &complement(cx, x).await).await }),
        Acos => Box::pin(async move { atan2(cx, &complement(cx, x).await, x).await }),
        Atan => Box::pin(async move { atan2(cx, x, &x.constant(cx, 1.0)).await }),
        ErfInv => Box::pin(erf_inv(cx, x)),
        Dawson => Box::pin(dawson(cx, x)),
        ScaledErfc => Box::pin(scaled_erfc(cx, x)),
        BesselI0e | BesselI1e => Box::pin(scaled_bessel(cx, op, x)),
        Gamma => Box::pin(gamma(cx, x)),
        Lgamma => Box::pin(lgamma(cx, x)),
        Digamma => Box::pin(digamma(cx, x)),
        Abs | Negate | Sign | Floor | Ceil | RoundAway | RoundEven | Sqrt | IsFinite | IsNan | Canonical => {
            unreachable!("{op:?} is exact, and needs no table")
        }
        Not | Popcnt | CountLeadingZeros => unreachable!("{op:?} does not take floats"),
    }
}

/// The pattern of `Power`, `Atan2` or `Remainder`.
pub async fn binary<E: Engine>(cx: &Context<E>, op: Binary, [x, y]: [Tile<E>; 2], fields: Fields) -> Number<E> {
    let wide = cx.wide();
    let operand = async |x| widened_float(cx, &wide, unpacked(cx, x, fields).await).await;
    let (x, y) = join(operand(x), operand(y)).await;
    let result = of_two(&wide, op, x, y).await;
    packed(cx, narrowed_float(cx, &wide, result).await, fields).await
}

fn of_two<E: Engine>(cx: &Context<E>, op: Binary, x: Float<E>, y: Float<E>) -> Boxed<'_, Float<E>> {
    match op {
        Binary::Remainder => Box::pin(async move { remainder(cx, &x, &y).await }),
        Binary::Power => Box::pin(async move { power(cx, &for_working(x), &for_working(y)).await }),
        _ => Box::pin(async move { atan2(cx, &for_working(x), &for_working(y)).await }),
    }
}
