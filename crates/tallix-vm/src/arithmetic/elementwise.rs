//! Sends each element-wise op to the arithmetic that computes it, by the op, its type, and which operands are public.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::future::ready;

use tallix_engine::{BitVector, Engine, SecretVector, join};
use tallix_ir::{Binary, Direction, Op, Unary};
use tallix_tensor::{ElementType, FixedPoint, Word};

use super::bitwise::{bitwise, shift};
use super::booleans::{choose_bits, compare_booleans, logic};
use super::compare::{Extreme, clamp, compare, extreme, is_zero, place, sign};
use super::context::Context;
use super::factors::times_public;
use super::functions::{of_float, of_integer};
use super::ieee::reduce_precision;
use super::integer_division::{Part, divide_whole};
use super::inverses::atan2;
use super::number::Number;
use super::powers::{float_power, integer_power};
use super::products::{multiply, rescale, sum_of_products};
use super::public_division::divide_by_public;
use super::rounding::{exact, toward_zero};
use super::select::{choose, weigh};
use super::tile::{Tile, truths};
use crate::bounds::Bounds;
use crate::support::{Boxed, only, unpack};

/// `element` is the type of the last operand. At least one operand is secret.
pub async fn apply<E: Engine>(cx: &Context<E>, op: &Op, element: ElementType, operands: Vec<Tile<E>>) -> Tile<E> {
    if element == ElementType::Bool {
        return Box::pin(on_booleans(cx, op, operands)).await;
    }
    let number = |operands| only::<Tile<E>>(operands).into_number(cx);
    Tile::Number(match *op {
        Op::Unary(Unary::IsFinite) => return Tile::Bits(Box::pin(is_finite(cx, number(operands))).await),
        Op::Unary(op) if element.is_float() => of_float(cx, op, number(operands)).await,
        Op::Unary(op) => Box::pin(of_integer(cx, op, element, number(operands))).await,
        Op::Binary(op) => binary(cx, op, element, unpack(operands)).await,
        Op::Compare { direction, .. } => {
            return Tile::Bits(Box::pin(compare_tiles(cx, direction, element, unpack(operands))).await);
        }
        Op::Select => select(cx, unpack(operands)).await,
        Op::Convert(to) => return Box::pin(convert(cx, number(operands), element, to)).await,
        Op::WholeFactor(_) => exact(cx, number(operands), element).await,
        Op::SumOfProducts => {
            let factors = operands.into_iter().map(|tile| tile.into_number(cx)).collect();
            Box::pin(sum_of_products(cx, factors, cx.scale_of(element))).await
        }
        Op::ReducePrecision {
            exponent_bits,
            mantissa_bits,
        } => Box::pin(reduce_precision(cx, number(operands), exponent_bits, mantissa_bits)).await,
        _ => unreachable!("{op:?} is not element-wise"),
    })
}

async fn on_booleans<E: Engine>(cx: &Context<E>, op: &Op, operands: Vec<Tile<E>>) -> Tile<E> {
    let as_number = async |operands, scale: usize| {
        weigh(cx, &[only::<Tile<E>>(operands).into_bits(cx)], &[1i128 << scale], scale).await
    };
    match *op {
        Op::Unary(Unary::Not) => Tile::Bits(only(operands).into_bits(cx).not()),
        Op::Binary(op) => {
            let [x, y] = unpack(operands);
            Tile::Bits(logic(cx, op, x, y).await)
        }
        Op::Compare { direction, .. } => {
            let [x, y] = unpack(operands);
            Tile::Bits(compare_booleans(cx, direction, x, y).await)
        }
        Op::Select => {
            let [condition, x, y] = unpack(operands);
            Tile::Bits(choose_bits(cx, condition, x.into_bits(cx), &y.into_bits(cx)).await)
        }
        Op::Convert(to) => Tile::Number(as_number(operands, cx.scale_of(to)).await),
        Op::WholeFactor(_) => Tile::Number(as_number(operands, 0).await),
        _ => unreachable!("{op:?} does not take booleans"),
    }
}

async fn is_finite<E: Engine>(cx: &Context<E>, x: Number<E>) -> E::Bits {
    let limit = cx.format.infinity_threshold();
    place(cx, &x, 1 - limit, limit).await.is_inside
}

async fn both_exact<E: Engine>(
    cx: &Context<E>,
    element: ElementType,
    x: Tile<E>,
    y: Tile<E>,
) -> (Number<E>, Number<E>) {
    join(
        exact(cx, x.into_number(cx), element),
        exact(cx, y.into_number(cx), element),
    )
    .await
}

/// A float that is divided by a secret does not come here: see `tensors::divide`.
fn binary<E: Engine>(cx: &Context<E>, op: Binary, element: ElementType, [x, y]: [Tile<E>; 2]) -> Boxed<'_, Number<E>> {
    use Binary::*;
    let scale = cx.scale_of(element);
    let number = |tile: Tile<E>| tile.into_number(cx);
    match (op, x, y) {
        (Add, x, y) => Box::pin(ready(number(x) + &number(y))),
        (Subtract | SubtractMaximum, x, y) => Box::pin(ready(number(x) - &number(y))),
        (Multiply, Tile::Public(factors), x) | (Multiply, x, Tile::Public(factors)) => {
            Box::pin(async move { times_public(cx, number(x).refined(scale), &factors).await })
        }
        (Multiply, x, y) => Box::pin(multiply(cx, number(x), number(y), scale)),
        (Divide, x, Tile::Public(divisors)) if element.is_float() => {
            Box::pin(async move { divide_by_public(cx, number(x), &divisors).await })
        }
        (Divide | Remainder, x, y) => Box::pin(async move {
            let (x, y) = both_exact(cx, element, x, y).await;
            let wanted = if op == Divide { Part::Quotient } else { Part::Remainder };
            divide_whole(cx, x, y, wanted).await
        }),
        (Maximum | Minimum, x, y) => Box::pin(async move {
            let (x, y) = both_exact(cx, element, x, y).await;
            let wanted = if op == Maximum {
                Extreme::Larger
            } else {
                Extreme::Smaller
            };
            extreme(cx, wanted, x, y).await
        }),
        (Power, x, y) if element.is_float() => Box::pin(float_power(cx, number(x), y)),
        (Power, x, y) => Box::pin(integer_power(cx, element, number(x), number(y))),
        (NextAfter, x, y) => Box::pin(async move {
            // A secret's neighbours are one unit away.
            let x = number(x);
            let step = sign(cx, (number(y) - &x).read_at(0)).await;
            step.read_at(scale) + &x
        }),
        (Atan2, y, x) => Box::pin(atan2(cx, number(y), number(x))),
        (And | Or | Xor, x, y) => Box::pin(bitwise(cx, op, element, x, y)),
        (ShiftLeft | ShiftRightArithmetic | ShiftRightLogical, x, y) => Box::pin(shift(cx, op, element, number(x), y)),
    }
}

async fn compare_tiles<E: Engine>(
    cx: &Context<E>,
    direction: Direction,
    element: ElementType,
    [x, y]: [Tile<E>; 2],
) -> E::Bits {
    let (x, y) = both_exact(cx, element, x, y).await;
    compare(cx, direction, &x, &y).await
}

async fn select<E: Engine>(cx: &Context<E>, [condition, x, y]: [Tile<E>; 3]) -> Number<E> {
    let x = x.into_number(cx);
    let y = y.into_number(cx);
    let Tile::Public(condition) = condition else {
        return choose(cx, &condition.into_bits(cx), x, y).await;
    };
    let as_word = |truth: bool| E::Ring::from_bits(truth.into());
    let weights: Vec<_> = truths(&condition).into_iter().map(as_word).collect();
    let bounds = x.bounds.union(y.bounds);
    Number {
        secret: (x.secret - &y.secret).times_each(&weights) + &y.secret,
        bounds,
        scale: y.scale,
    }
}

async fn convert<E: Engine>(cx: &Context<E>, x: Number<E>, from: ElementType, to: ElementType) -> Tile<E> {
    // An integer is right modulo its width, and so modulo any smaller width.
    let narrows = from.is_integer() && to.is_integer() && to.bits() <= from.bits();
    let x = if narrows { x } else { exact(cx, x, from).await };
    match to {
        ElementType::Bool => Tile::Bits(is_zero(cx, &x).await.not()),
        ElementType::Float(_) => Tile::Number(x.refined(cx.fraction_bits())),
        _ if from.is_float() => {
            let whole = toward_zero(cx, x).await;
            let whole = rescale(cx, whole, 0).await;
            Tile::Number(clamp(cx, whole, Bounds::of_type(to)).await)
        }
        _ => Tile::Number(x),
    }
}
