//! `dynamic_slice` and `dynamic_update_slice`.
//!
//! A secret start is split into secret bits. Bit i selects between a tensor and its copy that is moved by 2^i, as in a
//! barrel shifter. Both are always read, so nothing shows the start.

use tallix_engine::Engine;
use tallix_eval::indexing;
use tallix_tensor::{ElementType, Padding, Span};

use super::elementwise::{select, select_each};
use super::indices::clamp_index;
use super::rearrange::{pad_with_zeros, rearrange};
use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::bitwise::split_bits;
use crate::arithmetic::{Context, Tile};
use crate::support::{only, unpack};
use crate::weight::Weight;

/// The bits of a start that is clamped to [0, `most`], the least significant first.
async fn start_bits<E: Engine>(cx: &Context<E>, start: &Value<E>, most: usize) -> Vec<Value<E>> {
    if most == 0 {
        return Vec::new();
    }
    let width = most.ilog2() as usize + 1;
    if let Some(start) = start.public() {
        let start = start.integers()[0].clamp(0, most as i128);
        return (0..width)
            .map(|bit| Value::scalar(ElementType::Bool, start >> bit & 1))
            .collect();
    }
    let start = clamp_index(cx, start, most).await;
    let split = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let bits = split_bits(cx, &only(tiles).into_number(cx), width).await;
        bits.into_iter().map(Tile::Bits).collect()
    };
    tiled(cx, vec![start], ElementType::Bool, Weight::FUNCTION, split).await
}

/// x moved along `axis` by `distance`, with zeros moving in.
fn displaced<E: Engine>(cx: &Context<E>, x: &Value<E>, axis: usize, distance: i64) -> Value<E> {
    let mut padding = vec![Padding::default(); x.shape().len()];
    padding[axis] = Padding {
        low: distance,
        high: -distance,
        interior: 0,
    };
    pad_with_zeros(cx, x.clone(), padding)
}

/// The operands are the tensor, and a start for each axis.
pub async fn dynamic_slice<E: Engine>(cx: &Context<E>, mut operands: Vec<Value<E>>, sizes: &[usize]) -> Value<E> {
    let starts = operands.split_off(1);
    let mut x = only(operands);
    if let Some(starts) = Value::all_public(&starts) {
        return x.moved(&indexing::dynamic_slice(x.shape(), sizes, &starts));
    }
    for (axis, &size) in sizes.iter().enumerate() {
        let bits = start_bits(cx, &starts[axis], x.shape()[axis] - size).await;
        for (bit, moves) in bits.iter().enumerate().rev() {
            // Only what the lower bits can still reach is kept.
            let kept = Span::new(0, (size + (1 << bit) - 1).min(x.shape()[axis]));
            let moved = displaced(cx, &x, axis, -1 << bit);
            x = select(cx, moves, &moved.slice(axis, kept), &x.slice(axis, kept)).await;
        }
    }
    x
}

/// The operands are the tensor, the update, and a start for each axis.
pub async fn dynamic_update<E: Engine>(cx: &Context<E>, mut operands: Vec<Value<E>>) -> Value<E> {
    let starts = operands.split_off(2);
    if let Some(starts) = Value::all_public(&starts) {
        let movement = indexing::dynamic_update(operands[0].shape(), operands[1].shape(), &starts);
        return rearrange(cx, &movement, operands);
    }
    let [x, update] = unpack(operands);
    let slack: Vec<_> = x
        .shape()
        .iter()
        .zip(update.shape())
        .map(|(all, part)| all - part)
        .collect();

    // The update starts in the first corner, beside a mask of where it is. The two then move together.
    let padding: Vec<_> = slack
        .iter()
        .map(|&slack| Padding {
            high: slack as i64,
            ..Padding::default()
        })
        .collect();
    let mask = Value::scalar(ElementType::Bool, 1).stretch(update.shape());
    let mut placed = Vec::from([update, mask].map(|part| pad_with_zeros(cx, part, padding.clone())));
    for (axis, &slack) in slack.iter().enumerate() {
        for (bit, moves) in start_bits(cx, &starts[axis], slack).await.iter().enumerate() {
            let moved: Vec<_> = placed.iter().map(|part| displaced(cx, part, axis, 1 << bit)).collect();
            placed = select_each(cx, moves, &moved, &placed).await;
        }
    }
    let [update, mask] = unpack(placed);
    select(cx, &mask, &update, &x).await
}
