//! Arithmetic with an operand that is broadcast, such as a bias. It is taken apart once, before it is repeated.

use tallix_engine::Engine;
use tallix_ir::{Binary, Op};
use tallix_tensor::{ElementType, shape};

use crate::arithmetic::class::Class;
use crate::arithmetic::fields::Fields;
use crate::arithmetic::{Context, Tile};
use crate::floats::Float;
use crate::floats::elementwise::{arithmetic, is_wide};
use crate::floats::patterns::{precision, unpacked};
use crate::support::{only, unpack};
use crate::tensors::tiles::tiled;
use crate::tensors::value::Value;
use crate::weight::{TILE, Weight};

/// Nothing for any other op, or where that would save less than the rounds that it adds.
pub async fn with_broadcast<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> Option<Value<E>> {
    use Binary::*;
    let &Op::Binary(op @ (Add | Subtract | SubtractMaximum | Multiply | Divide)) = op else {
        return None;
    };
    let element = operands[0].element();
    let distinct = |side: usize| shape::count(&operands[side].distinct_shape());
    let is_repeated = |side: usize| operands[side].public().is_none() && distinct(side) + TILE <= distinct(1 - side);
    let side = (0..2).find(|&side| is_repeated(side) && !is_wide(element))?;

    let fields = Fields::of_float(element);
    let take_apart = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let x = unpacked(cx, only(tiles), fields).await;
        let Class {
            is_negative,
            is_zero,
            is_infinite,
            is_nan,
        } = x.class;
        let bits = [is_negative, is_zero, is_infinite, is_nan].map(Tile::Bits);
        bits.into_iter()
            .chain([x.mantissa, x.exponent].map(Tile::Number))
            .collect()
    };
    let mut parts = tiled(
        cx,
        vec![operands[side].clone()],
        ElementType::I64,
        Weight::FLOAT_PARTS,
        take_apart,
    )
    .await;
    parts.push(operands[1 - side].clone());

    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let [is_negative, is_zero, is_infinite, is_nan, mantissa, exponent, other] = unpack(tiles);
        let [is_negative, is_zero, is_infinite, is_nan] =
            [is_negative, is_zero, is_infinite, is_nan].map(|bits| bits.into_bits(cx));
        let repeated = Float {
            class: Class {
                is_negative,
                is_zero,
                is_infinite,
                is_nan,
            },
            mantissa: mantissa.into_number(cx),
            exponent: exponent.into_number(cx),
            precision: precision(fields),
        };
        let other = unpacked(cx, other, fields).await;
        let (x, y) = if side == 0 {
            (repeated, other)
        } else {
            (other, repeated)
        };
        vec![Tile::Number(Box::pin(arithmetic(cx, op, x, y, fields)).await)]
    };
    Some(only(tiled(cx, parts, element, Weight::FLOAT_ARITHMETIC, kernel).await))
}
