//! Sends each element-wise op on floats to its code, in a ring that has room for it.

use tallix_engine::{BitVector, Engine, join, join_all};
use tallix_ir::{Binary, Op, Unary};
use tallix_tensor::ElementType;

use super::float::Float;
use super::functions;
use super::order::{abs, canonical, compare, extreme, is_smaller, negate, next_after, sign};
use super::patterns::{as_pattern, packed, precision, unpacked};
use super::whole::{reduce_precision, to_integer, to_whole};
use crate::arithmetic::compare::Extreme;
use crate::arithmetic::fields::Fields;
use crate::arithmetic::rings::{narrowed_tile, widened_tile};
use crate::arithmetic::rounding::exact;
use crate::arithmetic::select::weigh;
use crate::arithmetic::{Context, Number, Tile};
use crate::support::{Boxed, only, unpack};

/// Whether an op reads or makes floats. `element` is the type of its last operand. A selection treats a pattern as it
/// does any integer.
pub fn is_float_op(op: &Op, element: ElementType) -> bool {
    match *op {
        Op::Select => false,
        Op::Convert(to) | Op::WholeFactor(to) => element.is_float() || to.is_float(),
        _ => element.is_float(),
    }
}

/// Whether a type's arithmetic needs the wide ring: the product of two mantissas must fit.
pub fn is_wide(element: ElementType) -> bool {
    element.bits() > ElementType::F32.bits()
}

/// Whether `functions` computes the op.
fn is_function(op: &Op) -> bool {
    use {Binary::*, Unary::*};
    match *op {
        Op::Unary(Abs | Negate | Sign | Floor | Ceil | RoundAway | RoundEven | Sqrt | IsFinite | IsNan | Canonical) => {
            false
        }
        Op::Unary(_) | Op::Binary(Power | Atan2 | Remainder) => true,
        _ => false,
    }
}

fn has_wide_type(op: &Op, element: ElementType) -> bool {
    is_wide(element) || matches!(*op, Op::Convert(to) | Op::WholeFactor(to) if is_wide(to))
}

pub fn needs_wide_ring(op: &Op, element: ElementType) -> bool {
    is_function(op) || has_wide_type(op, element)
}

/// For an op of which [`is_float_op`] holds. At least one operand is secret.
pub async fn apply<E: Engine>(cx: &Context<E>, op: &Op, element: ElementType, operands: Vec<Tile<E>>) -> Tile<E> {
    let wrapped = async |operand| match operand {
        Tile::Number(x) if element.is_integer() => Tile::Number(exact(cx, x, element).await),
        operand => operand,
    };
    let operands = join_all(operands.into_iter().map(wrapped)).await;
    if !has_wide_type(op, element) {
        return in_ring(cx, op, element, operands).await;
    }
    let wide = cx.wide();
    let operands = join_all(operands.into_iter().map(|x| widened_tile(cx, &wide, x))).await;
    narrowed_tile(cx, in_ring(&wide, op, element, operands).await)
}

fn in_ring<'a, E: Engine>(
    cx: &'a Context<E>,
    op: &'a Op,
    element: ElementType,
    operands: Vec<Tile<E>>,
) -> Boxed<'a, Tile<E>> {
    match *op {
        _ if !is_function(op) => exact_op(cx, op, element, operands),
        Op::Unary(op) => Box::pin(async move { Tile::Number(functions::unary(cx, op, only(operands), element).await) }),
        Op::Binary(op) => {
            let fields = Fields::of_float(element);
            Box::pin(async move { Tile::Number(functions::binary(cx, op, unpack(operands), fields).await) })
        }
        _ => unreachable!("{op:?} is not a function"),
    }
}

/// An op whose result is the exact one, correctly rounded.
fn exact_op<'a, E: Engine>(
    cx: &'a Context<E>,
    op: &'a Op,
    element: ElementType,
    operands: Vec<Tile<E>>,
) -> Boxed<'a, Tile<E>> {
    if let Op::Convert(to) | Op::WholeFactor(to) = *op {
        return Box::pin(convert(cx, only(operands), element, to));
    }
    let fields = Fields::of_float(element);
    let number = |tile: Tile<E>| tile.into_number(cx);
    match *op {
        Op::Unary(op) => Box::pin(unary(cx, op, number(only(operands)), fields)),
        Op::Binary(op) => Box::pin(async move { Tile::Number(binary(cx, op, unpack(operands), fields).await) }),
        Op::Compare { direction, total_order } => {
            let sides = unpack(operands).map(number);
            Box::pin(async move { Tile::Bits(compare(cx, direction, total_order, sides, fields).await) })
        }
        Op::ReducePrecision {
            exponent_bits,
            mantissa_bits,
        } => {
            let narrow = Fields {
                exponent: exponent_bits as usize,
                mantissa: mantissa_bits as usize,
            };
            let x = number(only(operands));
            Box::pin(async move { Tile::Number(reduce_precision(cx, x, fields, narrow).await) })
        }
        _ => unreachable!("{op:?} is not one op on floats"),
    }
}

async fn unary<E: Engine>(cx: &Context<E>, op: Unary, x: Number<E>, fields: Fields) -> Tile<E> {
    Tile::Number(match op {
        Unary::IsFinite => return Tile::Bits(is_smaller(cx, &x, fields, fields.infinity()).await),
        Unary::IsNan => return Tile::Bits(is_smaller(cx, &x, fields, fields.infinity() + 1).await.not()),
        Unary::Abs => abs(cx, x, fields).await,
        Unary::Negate => negate(cx, x, fields).await,
        Unary::Sign => sign(cx, x, fields).await,
        Unary::Canonical => canonical(cx, x, fields).await,
        _ => {
            let x = unpacked(cx, Tile::Number(x), fields).await;
            let result = match op {
                Unary::Sqrt => x.root(cx).await,
                _ => Box::pin(to_whole(cx, op, &x)).await,
            };
            packed(cx, result, fields).await
        }
    })
}

async fn binary<E: Engine>(cx: &Context<E>, op: Binary, operands: [Tile<E>; 2], fields: Fields) -> Number<E> {
    let patterns = |operands: [Tile<E>; 2]| operands.map(|tile| tile.into_number(cx));
    match op {
        Binary::Maximum => return extreme(cx, Extreme::Larger, patterns(operands), fields).await,
        Binary::Minimum => return extreme(cx, Extreme::Smaller, patterns(operands), fields).await,
        Binary::NextAfter => return Box::pin(next_after(cx, patterns(operands), fields)).await,
        _ => {}
    }
    let [x, y] = operands;
    let (x, y) = join(unpacked(cx, x, fields), unpacked(cx, y, fields)).await;
    arithmetic(cx, op, x, y, fields).await
}

/// The pattern of a sum, a difference, a product or a quotient.
pub async fn arithmetic<E: Engine>(cx: &Context<E>, op: Binary, x: Float<E>, y: Float<E>, fields: Fields) -> Number<E> {
    let result = match op {
        Binary::Add => x.plus(cx, &y).await,
        Binary::Subtract | Binary::SubtractMaximum => x.plus(cx, &y.negated()).await,
        Binary::Multiply => x.times(cx, &y).await,
        Binary::Divide => x.over(cx, &y).await,
        _ => unreachable!("{op:?} is not arithmetic on floats"),
    };
    drop((x, y));
    packed(cx, result, fields).await
}

async fn convert<E: Engine>(cx: &Context<E>, x: Tile<E>, from: ElementType, to: ElementType) -> Tile<E> {
    Tile::Number(match (Fields::of(from), Fields::of(to)) {
        (Some(from), Some(to)) => packed(cx, unpacked(cx, x, from).await, to).await,
        (Some(from), None) if to == ElementType::Bool => {
            return Tile::Bits(is_smaller(cx, &x.into_number(cx), from, 1).await.not());
        }
        (Some(from), None) => to_integer(cx, &unpacked(cx, x, from).await, to).await,
        (None, Some(to)) if from == ElementType::Bool => {
            as_pattern(weigh(cx, &[x.into_bits(cx)], &[to.one()], 0).await, to)
        }
        (None, Some(to)) => packed(cx, Float::of_fixed(cx, x.into_number(cx), precision(to)).await, to).await,
        (None, None) => unreachable!("one side is a float"),
    })
}
