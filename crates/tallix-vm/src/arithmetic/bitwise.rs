//! Ops on the bits of integers. A number is split into secret bits, and put together again afterwards.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{BitVector, Engine, join, join_all};
use tallix_ir::Binary;
use tallix_tensor::{CellType, Cells, ElementType, Literal};

use super::booleans::{choose_bits, logic};
use super::context::Context;
use super::factors::times_public;
use super::number::Number;
use super::rounding::{exact, floor_shift, low_bits};
use super::select::{from_bits, weigh};
use super::tile::Tile;
use crate::bounds::Bounds;

/// The `width` low bits, the least significant first. Those above what the bounds allow repeat the sign, and cost
/// nothing.
pub async fn split_bits<E: Engine>(cx: &Context<E>, x: &Number<E>, width: usize) -> Vec<E::Bits> {
    let mut bits = cx.engine.to_bits(&x.secret, x.bounds.width().min(width)).await;
    let sign = bits[bits.len() - 1].clone();
    bits.resize(width, sign);
    bits
}

/// [`split_bits`] for an operand that may be public.
async fn split_tile<E: Engine>(cx: &Context<E>, x: Tile<E>, width: usize) -> Vec<Tile<E>> {
    if let Tile::Public(x) = x {
        let bit = |bit| Literal::from_cells(ElementType::Bool, x.cells().map(|cell| cell >> bit & 1));
        return (0..width).map(bit).map(Tile::Public).collect();
    }
    let bits = split_bits(cx, &x.into_number(cx), width).await;
    bits.into_iter().map(Tile::Bits).collect()
}

async fn join_bits<E: Engine>(cx: &Context<E>, bits: &[E::Bits], element: ElementType) -> Number<E> {
    let mut weights: Vec<i128> = (0..bits.len()).map(|bit| 1 << bit).collect();
    if element.is_signed() {
        weights[bits.len() - 1] *= -1;
    }
    weigh(cx, bits, &weights, 0).await
}

/// AND, OR or XOR.
pub async fn bitwise<E: Engine>(
    cx: &Context<E>,
    op: Binary,
    element: ElementType,
    x: Tile<E>,
    y: Tile<E>,
) -> Number<E> {
    let width = element.bits() as usize;
    let keeps_low_bits = |&mask: &u64| mask < 1 << (width - 1) && (mask + 1).is_power_of_two();
    if let (Binary::And, Tile::Number(x), Tile::Public(mask)) = (op, &x, &y)
        && let Some(mask) = mask.uniform_cell().filter(keeps_low_bits)
    {
        return low_bits(cx, x, mask.count_ones() as usize).await;
    }
    // Bits that are known to be clear are set by an addition.
    if let (Binary::Or, Tile::Number(x), Tile::Public(mask)) = (op, &x, &y)
        && let Some(mask) = mask.uniform_cell().filter(|&mask| mask != 0)
        && Bounds::unsigned(mask.trailing_zeros() as usize).contains(x.bounds)
    {
        return x.clone().plus_units(element.integer(mask));
    }
    let (x, y) = match (x, y) {
        // A public operand takes a cell for each bit, so it is split only after the wait for the secret one.
        (secret, public @ Tile::Public(_)) | (public @ Tile::Public(_), secret) => {
            (split_tile(cx, secret, width).await, split_tile(cx, public, width).await)
        }
        (x, y) => join(split_tile(cx, x, width), split_tile(cx, y, width)).await,
    };
    let bits = join_all(x.into_iter().zip(y).map(|(x, y)| logic(cx, op, x, y))).await;
    join_bits(cx, &bits, element).await
}

pub async fn count_ones<E: Engine>(cx: &Context<E>, x: &Number<E>, width: usize) -> Number<E> {
    let bits = split_bits(cx, x, width).await;
    weigh(cx, &bits, &vec![1; width], 0).await
}

/// Among the `width` low bits.
pub async fn leading_zeros<E: Engine>(cx: &Context<E>, x: &Number<E>, width: usize) -> Number<E> {
    let bits = split_bits(cx, x, width).await;
    let clear_from_the_top: Vec<_> = bits.into_iter().rev().map(BitVector::not).collect();
    let is_leading = cx.engine.all_so_far(&clear_from_the_top).await;
    weigh(cx, &is_leading, &vec![1; width], 0).await
}

pub async fn shift<E: Engine>(
    cx: &Context<E>,
    op: Binary,
    element: ElementType,
    x: Number<E>,
    amounts: Tile<E>,
) -> Number<E> {
    let width = element.bits();
    if let Tile::Public(amounts) = &amounts {
        if op == Binary::ShiftLeft {
            let cells = amounts
                .cells()
                .map(|amount| tallix_eval::scalar::binary(op, element, 1, amount));
            return times_public(cx, x, &Literal::from_cells(element, cells)).await;
        }
        let can_truncate = (width as usize) < cx.ring_bits();
        if let Some(amount) = amounts
            .uniform_cell()
            .filter(|&amount| amount < width.into() && can_truncate)
        {
            let reading = match op {
                Binary::ShiftRightArithmetic => ElementType::Signed(width),
                _ => ElementType::Unsigned(width),
            };
            let x = exact(cx, x, reading).await;
            return floor_shift(cx, x, amount as usize).await;
        }
    }
    shift_bit_by_bit(cx, op, element, x, amounts).await
}

async fn shift_bit_by_bit<E: Engine>(
    cx: &Context<E>,
    op: Binary,
    element: ElementType,
    x: Number<E>,
    amounts: Tile<E>,
) -> Number<E> {
    let width = element.bits() as usize;
    let (mut bits, mut amount) = join(split_bits(cx, &x, width), split_tile(cx, amounts, width)).await;
    let fill = match op {
        Binary::ShiftRightArithmetic => bits[width - 1].clone(),
        _ => cx.constant_bits(x.count(), false),
    };

    // Any higher bit of the amount shifts everything out, so together they make one last stage.
    let higher_bits = amount.split_off(width.ilog2() as usize);
    let are_clear: Vec<_> = higher_bits.into_iter().map(|bit| bit.into_bits(cx).not()).collect();
    let all_clear = cx.engine.all_so_far(&are_clear).await.swap_remove(are_clear.len() - 1);
    amount.push(Tile::Bits(all_clear.not()));

    if op == Binary::ShiftLeft {
        bits.reverse();
    }
    let mut bits = barrel(cx, bits, &amount, &fill).await;
    if op == Binary::ShiftLeft {
        bits.reverse();
    }
    join_bits(cx, &bits, element).await
}

/// Moves `bits` down by the number whose bits are `amount`. Stage i moves them by 2^i, or not at all.
pub async fn barrel<E: Engine>(
    cx: &Context<E>,
    mut bits: Vec<E::Bits>,
    amount: &[Tile<E>],
    fill: &E::Bits,
) -> Vec<E::Bits> {
    for (stage, moves) in amount.iter().enumerate() {
        let moved = |i: usize| bits.get(i + (1 << stage)).unwrap_or(fill).clone();
        let choices = bits
            .iter()
            .enumerate()
            .map(async |(i, bit)| choose_bits(cx, moves.clone(), moved(i), bit).await);
        let chosen = join_all(choices).await;
        bits = chosen;
    }
    bits
}

/// The `width` bits of x in `parts` equal fields, the lowest first.
pub async fn fields<E: Engine>(cx: &Context<E>, x: &Number<E>, width: usize, parts: usize) -> Vec<Number<E>> {
    let bits = split_bits(cx, x, width).await;
    join_all(bits.chunks(width / parts).map(|field| from_bits(cx, field))).await
}
