//! Divides floats by a secret. The work on the divisor is done before it is broadcast, so a softmax needs it once a
//! row.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, join};

use super::rings::widened;
use super::row_powers::{self, Power};
use super::tiles::{tiled, tiled_numbers};
use super::value::Value;
use crate::arithmetic::division::{Divisor, MOST_RECIPROCAL_BITS, divide};
use crate::arithmetic::products::multiply;
use crate::arithmetic::{Context, Number, Tile};
use crate::support::{only, unpack};
use crate::weight::Weight;

/// A reciprocal with this many more fraction bits than the job's is as precise as an `f32`, for any divisor in the
/// range.
const MOST_EXTRA_BITS: usize = 24;

pub async fn divide_by_secret<E: Engine>(cx: &Context<E>, x: &Value<E>, y: &Value<E>) -> Value<E> {
    let scale = cx.fraction_bits();
    // The reciprocal of one unit, with these extra bits, must still be in the stated range.
    let extra_bits = cx.range_bits().saturating_sub(scale).min(MOST_EXTRA_BITS);
    let is_at_most_two = x.clone().into_secret(cx).bounds.magnitude_bits() <= scale + 1;
    let is_broadcast = y.distinct_shape() != y.shape();
    let suits_a_reciprocal = extra_bits > 0 && is_at_most_two && is_broadcast;
    let may_be_negative = y.clone().into_secret(cx).bounds.low < 0;
    if suits_a_reciprocal && !may_be_negative && row_powers::pays(cx, x.count()) {
        Box::pin(in_the_wide_ring(cx, x, y)).await
    } else if suits_a_reciprocal {
        by_reciprocal(cx, x, y, scale + extra_bits).await
    } else if is_broadcast {
        by_divisor(cx, x, y).await
    } else {
        let quotient = async |cx: &Context<E>, [x, y]: [Number<E>; 2]| divide(cx, x, y).await;
        tiled_numbers(cx, [x.clone(), y.clone()], y.element(), Weight::TWO_FUNCTIONS, quotient).await
    }
}

/// Small dividends, such as a softmax has, need only one product each, with a precise reciprocal. Their quotients are
/// within two units, and are not rounded to the nearest.
async fn by_reciprocal<E: Engine>(cx: &Context<E>, x: &Value<E>, y: &Value<E>, reciprocal_bits: usize) -> Value<E> {
    let element = y.element();
    let invert = async move |cx: &Context<E>, [y]: [Number<E>; 1]| {
        let one = y.constant(cx, 1 << reciprocal_bits);
        divide(cx, one, y).await.read_at(reciprocal_bits)
    };
    let reciprocal = tiled_numbers(cx, [y.clone()], element, Weight::TWO_FUNCTIONS, invert).await;
    let product =
        async |cx: &Context<E>, [x, reciprocal]: [Number<E>; 2]| multiply(cx, x, reciprocal, cx.fraction_bits()).await;
    tiled_numbers(cx, [x.clone(), reciprocal], element, Weight::PRODUCT, product).await
}

/// As [`by_reciprocal`], for a few dividends.
async fn in_the_wide_ring<E: Engine>(cx: &Context<E>, x: &Value<E>, y: &Value<E>) -> Value<E> {
    let wide = cx.wide();
    let [x, y] = [x, y].map(|operand| widened(cx, &wide, Value::Secret(operand.clone().into_secret(cx)), 0));
    let (x, y) = join(x, y).await;
    let [_, precision] = MOST_RECIPROCAL_BITS;
    let reciprocal = Power {
        factor: 1.0,
        exponent: -1.0,
        precision,
    };
    row_powers::times_power(cx, x, y, reciprocal, |of_rows| of_rows).await
}

async fn by_divisor<E: Engine>(cx: &Context<E>, x: &Value<E>, y: &Value<E>) -> Value<E> {
    let element = y.element();
    let prepare = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let Divisor {
            value,
            factor,
            mantissa,
            reciprocal,
        } = Divisor::new(cx, only(tiles).into_number(cx)).await;
        [value, factor, mantissa, reciprocal].map(Tile::Number).into()
    };
    let [value, factor, mantissa, reciprocal] =
        unpack(tiled(cx, vec![y.clone()], element, Weight::TWO_FUNCTIONS, prepare).await);
    let quotient = async |cx: &Context<E>, [x, value, factor, mantissa, reciprocal]: [Number<E>; 5]| {
        Divisor {
            value,
            factor,
            mantissa,
            reciprocal,
        }
        .divide(cx, x)
        .await
    };
    tiled_numbers(
        cx,
        [x.clone(), value, factor, mantissa, reciprocal],
        element,
        Weight::FUNCTION,
        quotient,
    )
    .await
}
