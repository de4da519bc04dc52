//! Logic on booleans. XOR is free, and all else takes one AND.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::cmp::Ordering;

use tallix_engine::{BitVector, Engine, join_all};
use tallix_ir::{Binary, Direction};

use super::context::Context;
use super::tile::{Tile, truths};

/// It is free if either side is public.
pub async fn and<E: Engine>(cx: &Context<E>, x: Tile<E>, y: Tile<E>) -> E::Bits {
    match (x, y) {
        (Tile::Public(known), other) | (other, Tile::Public(known)) => other.into_bits(cx).and_public(&truths(&known)),
        (x, y) => cx.engine.and(&x.into_bits(cx), &y.into_bits(cx)).await,
    }
}

pub async fn logic<E: Engine>(cx: &Context<E>, op: Binary, x: Tile<E>, y: Tile<E>) -> E::Bits {
    let differ = x.clone().into_bits(cx).xor(&y.clone().into_bits(cx));
    match op {
        Binary::Xor => differ,
        Binary::And | Binary::Multiply | Binary::Minimum => and(cx, x, y).await,
        // OR, which is also the sum and the maximum of booleans.
        _ => and(cx, x, y).await.xor(&differ),
    }
}

pub async fn compare_booleans<E: Engine>(cx: &Context<E>, direction: Direction, x: Tile<E>, y: Tile<E>) -> E::Bits {
    let left = x.clone().into_bits(cx);
    let right = y.clone().into_bits(cx);
    // Of a direction and its opposite, this is the one that fails for equal sides.
    let strict = match direction {
        Direction::Equal | Direction::NotEqual => left.xor(&right),
        Direction::Less | Direction::GreaterOrEqual => and(cx, x, y).await.xor(&right),
        Direction::Greater | Direction::LessOrEqual => and(cx, x, y).await.xor(&left),
    };
    if direction.holds(Some(Ordering::Equal)) {
        strict.not()
    } else {
        strict
    }
}

/// x where the condition holds, and y elsewhere.
pub async fn choose_bits<E: Engine>(cx: &Context<E>, condition: Tile<E>, x: E::Bits, y: &E::Bits) -> E::Bits {
    and(cx, condition, Tile::Bits(x.xor(y))).await.xor(y)
}

pub fn not<B: BitVector>(x: &B) -> B {
    x.clone().not()
}

pub async fn both<E: Engine>(cx: &Context<E>, x: &E::Bits, y: &E::Bits) -> E::Bits {
    cx.engine.and(x, y).await
}

pub async fn either<E: Engine>(cx: &Context<E>, x: &E::Bits, y: &E::Bits) -> E::Bits {
    both(cx, x, y).await.xor(x).xor(y)
}

/// x and not y.
pub async fn unless<E: Engine>(cx: &Context<E>, x: &E::Bits, y: &E::Bits) -> E::Bits {
    both(cx, x, y).await.xor(x)
}

/// [`choose_bits`] for a secret condition.
pub async fn pick<E: Engine>(cx: &Context<E>, condition: &E::Bits, x: &E::Bits, y: &E::Bits) -> E::Bits {
    both(cx, condition, &x.clone().xor(y)).await.xor(y)
}

/// Whether both bits of some case are set, in one round. The cases must exclude each other.
pub async fn in_any_case<E: Engine>(cx: &Context<E>, cases: &[(&E::Bits, &E::Bits)]) -> E::Bits {
    let hold = join_all(cases.iter().map(|(x, y)| both(cx, x, y))).await;
    hold.into_iter()
        .reduce(|any, holds| any.xor(&holds))
        .expect("there is a case")
}
