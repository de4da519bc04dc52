//! `bitcast_convert`. Between types of different widths, the narrow one has a last axis for the parts of a wide
//! element, the lowest first. The IR's verifier has checked its size.
//!
//! An element's *pattern* is the integer with its bits. That of a float in fixed point is the nearest IEEE float's, and
//! a pattern that fixed point cannot hold, such as a NaN's, saturates on its way to such a float.
//!
//! Which steps are taken depends only on types and shapes.

use tallix_engine::{Engine, join_all};
use tallix_ir::Op;
use tallix_tensor::{ElementType, Span};

use super::rearrange::concatenate;
use super::specials::{self, may_be_special};
use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::bitwise::fields;
use crate::arithmetic::ieee::{pattern_of, with_pattern};
use crate::arithmetic::rounding::exact;
use crate::arithmetic::{Context, Number, Tile};
use crate::support::only;
use crate::weight::Weight;

pub async fn bitcast<E: Engine>(cx: &Context<E>, x: Value<E>, to: ElementType) -> Value<E> {
    let from = x.element();
    if from == to {
        return x;
    }
    if may_be_special(cx, &x) {
        return Box::pin(specials::bitcast(cx, x, to)).await;
    }
    let shape = x.shape();
    let inputs = match shape.split_last() {
        Some((&parts, outer)) if to.bits() > from.bits() => (0..parts)
            .map(|part| x.slice(outer.len(), Span::new(part, part + 1)).reshape(outer))
            .collect(),
        _ => vec![x.clone()],
    };
    // The memory that one element takes while it waits.
    let operands = 1;
    let weight = Weight::of(&Op::Bitcast(to), from, operands, cx.format);
    let parts = tiled(cx, inputs, to, weight, async move |cx, tiles| {
        recast(cx, tiles, from, to).await
    })
    .await;
    if to.bits() >= from.bits() {
        return only(parts);
    }
    let column_shape = [shape, &[1]].concat();
    let columns = parts.iter().map(|part| part.reshape(&column_shape));
    concatenate(cx, columns.collect(), shape.len())
}

async fn recast<E: Engine>(cx: &Context<E>, tiles: Vec<Tile<E>>, from: ElementType, to: ElementType) -> Vec<Tile<E>> {
    let mut patterns = join_all(tiles.into_iter().map(|tile| pattern_of(cx, tile.into_number(cx), from))).await;
    if to.bits() > from.bits() {
        patterns = vec![joined(cx, patterns, from.bits()).await];
    } else if to.bits() < from.bits() {
        let width = from.bits() as usize;
        let parts = width / to.bits() as usize;
        patterns = fields(cx, &patterns[0], width, parts).await;
    }
    let elements = join_all(patterns.into_iter().map(|pattern| with_pattern(cx, pattern, to))).await;
    elements.into_iter().map(Tile::Number).collect()
}

/// Patterns of `width` bits side by side, the first of them lowest.
async fn joined<E: Engine>(cx: &Context<E>, parts: Vec<Number<E>>, width: u32) -> Number<E> {
    // A pattern is right only modulo 2^`width`, and its higher bits would spill into the next part.
    let cut = |part| exact(cx, part, ElementType::Unsigned(width));
    let parts = join_all(parts.into_iter().map(cut)).await;
    let append = |whole: Number<E>, part| whole.times(1 << width) + &part;
    parts.into_iter().rev().reduce(append).expect("an element has parts")
}
