//! Rounds floats to whole numbers and to fewer bits. All of it is exact.

use tallix_engine::{BitVector, Choice, Engine, SecretVector, join};
use tallix_ir::Unary;
use tallix_tensor::ElementType;

use super::float::Float;
use super::order::{Sizes, without_sign};
use super::patterns::as_pattern;
use crate::arithmetic::booleans::both;
use crate::arithmetic::compare::{below, clamp, place};
use crate::arithmetic::fields::Fields;
use crate::arithmetic::products::{exact_product, rescale};
use crate::arithmetic::rounding::{floor, round_even};
use crate::arithmetic::select::{choose, negate_if, only_if, weigh};
use crate::arithmetic::tables::entries;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::only;

/// Every size below a half rounds alike, in each direction. So a lower exponent can be raised to this one.
const LEAST_EXPONENT: i128 = -2;

/// |x| in fixed point, for a rounded x whose exponent is first clamped between −2 and `most_exponent`.
pub(super) async fn with_clamped_exponent<E: Engine>(cx: &Context<E>, x: &Float<E>, most_exponent: usize) -> Number<E> {
    let exponents = Bounds::new(LEAST_EXPONENT, most_exponent as i128);
    let index = clamp(cx, x.exponent.clone(), exponents)
        .await
        .plus_units(-LEAST_EXPONENT);
    let powers = (0..=exponents.high - exponents.low).map(|index| 1 << index).collect();
    let [power] = entries(cx, &index.secret, [powers]).await;
    exact_product(cx, &x.mantissa, &power.read_at(-LEAST_EXPONENT as usize)).await
}

/// `op` is one of the four roundings, and x is as it was unpacked.
pub async fn to_whole<E: Engine>(cx: &Context<E>, op: Unary, x: &Float<E>) -> Float<E> {
    // From this exponent on, every float is whole.
    let most_exponent = x.precision - 1;
    let size = with_clamped_exponent(cx, x, most_exponent).await;
    let scale = size.scale;
    let rounded = match op {
        Unary::RoundEven => round_even(cx, size, scale).await,
        Unary::RoundAway => floor(cx, size.plus(0.5)).await,
        _ => {
            let is_negative = x.class.is_negative.clone();
            let grows = if op == Unary::Floor {
                is_negative
            } else {
                is_negative.not()
            };
            let almost_one = weigh(cx, &[grows], &[size.units(1.0) - 1], scale).await;
            floor(cx, size + &almost_one).await
        }
    };
    let whole = Float::of_fixed(cx, rescale(cx, rounded, 0).await, x.precision).await;

    let is_small = only(below(cx, &x.exponent, &[most_exponent as i128]).await);
    let may_change = both(cx, &is_small, &x.class.is_regular()).await;
    Float::chosen(cx, &may_change, &whole, x)
        .await
        .with_sign(&x.class.is_negative)
}

/// Toward zero. As on XLA's CPU back end, it saturates, and NaN gives 0. x is as it was unpacked.
pub async fn to_integer<E: Engine>(cx: &Context<E>, x: &Float<E>, to: ElementType) -> Number<E> {
    let size = with_clamped_exponent(cx, x, to.bits() as usize).await;
    let mut size = rescale(cx, floor(cx, size).await, 0).await;
    // The exponent of an infinite `f16` is not beyond every integer type.
    size = choose(cx, &x.class.is_infinite, size.constant(cx, 1 << to.bits()), size).await;
    let size = only_if(cx, &x.class.is_nan.clone().not(), &size).await;
    let signed = negate_if(cx, &x.class.is_negative, size).await;
    clamp(cx, signed, Bounds::of_type(to)).await
}

/// Only for a regular float do these mean anything.
pub struct Parity<E: Engine> {
    pub is_whole: E::Bits,
    pub is_odd: E::Bits,
}

/// x is as it was unpacked.
pub async fn parity<E: Engine>(cx: &Context<E>, x: &Float<E>) -> Parity<E> {
    // From this exponent on, every float is even.
    let size = with_clamped_exponent(cx, x, x.mantissa.scale + 1).await;
    let successor = size.secret.clone().plus(size.units(1.0));
    let (is_whole, is_odd) = join(
        cx.engine.is_zero(&size.secret, size.scale),
        cx.engine.is_zero(&successor, size.scale + 1),
    )
    .await;
    Parity { is_whole, is_odd }
}

/// Rounds a pattern to the fields of `narrow`, and keeps its own. Rounding up carries into the exponent by itself.
pub async fn reduce_precision<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields, narrow: Fields) -> Number<E> {
    let Sizes { is_negative, are_below } = Sizes::of(cx, &x, fields, [fields.infinity() + 1]).await;
    let [is_number] = are_below;
    let mut size = without_sign(cx, x.clone(), &is_negative, fields).await;
    let sign = x.clone() - &size;
    if narrow.mantissa < fields.mantissa {
        size = round_even(cx, size, fields.mantissa - narrow.mantissa).await;
    }
    if narrow.exponent < fields.exponent {
        let least_normal = (fields.bias() - narrow.bias() + 1) << fields.mantissa;
        let least_infinite = (fields.bias() + narrow.bias() + 1) << fields.mantissa;
        let place = place(cx, &size, least_normal, least_infinite).await;
        let choices = [
            (&place.is_inside, Choice::Secret(&size.secret)),
            (&place.is_above, Choice::Constant(fields.infinity())),
        ];
        size.secret = cx.engine.sum_of_choices(&choices).await;
    }
    choose(cx, &is_number, as_pattern(size + &sign, fields), x).await
}
