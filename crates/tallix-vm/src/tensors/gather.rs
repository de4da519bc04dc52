//! `gather`.
//!
//! A secret index becomes a secret row that is 1 at that index and 0 elsewhere. Its product with the table of all
//! windows picks one of them. Every window takes part, so nothing shows which.

use std::ops::Range;

use tallix_engine::{Engine, join, join_all};
use tallix_ir::{DotAxes, Indexing};
use tallix_tensor::shape::{self, pick};
use tallix_tensor::{ElementType, Movement, Slide};

use super::dot::secret_dot;
use super::elementwise::convert;
use super::indices::{batch_first, clamp_index, components, linear_index, public_or_idle, runs};
use super::rearrange::concatenate;
use super::specials::marks::{marked, may_be_nan, unmarked};
use super::tiles::{Tiling, generate};
use super::value::{SecretTensor, Value};
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::support::only;
use crate::weight::{TILE, Weight};

/// `sizes` are those of a window.
pub async fn gather<E: Engine>(
    cx: &Context<E>,
    [operand, indices]: [Value<E>; 2],
    indexing: &Indexing,
    sizes: &[usize],
) -> Value<E> {
    let shape = operand.shape();
    if let Some(indices) = public_or_idle(&indices, &[&operand]) {
        return operand.moved(&tallix_eval::indexing::gather(indexing, shape, sizes, &indices));
    }
    if may_be_nan(cx, &operand) {
        let (numbers, nans) = unmarked(cx, operand);
        let [numbers, nans] =
            [numbers, nans].map(|part| Box::pin(gather(cx, [part, indices.clone()], indexing, sizes)));
        let (numbers, nans) = join(numbers, nans).await;
        return marked(cx, numbers, nans);
    }
    let places = indexing.places(indices.shape());
    let batches = pick(shape, &indexing.operand_batch_axes);
    let per_batch = shape::count(&places) / shape::count(&batches);

    // Along each indexed axis, a window can start in so many ways. As in XLA, an index is clamped to them.
    let starts: Vec<_> = indexing
        .indexed_axes
        .iter()
        .map(|&axis| shape[axis] - sizes[axis].max(1) + 1)
        .collect();
    let components = components(&indices, indexing);
    let clamped = join_all(
        components
            .iter()
            .zip(&starts)
            .map(|(index, starts)| clamp_index(cx, index, starts - 1)),
    )
    .await;
    let chosen = linear_index(cx, &clamped, &starts)
        .await
        .reshape(&[&batches[..], &[per_batch]].concat());

    let is_boolean = operand.element() == ElementType::Bool;
    let numbers = if is_boolean {
        convert(cx, &operand, ElementType::I32).await
    } else {
        operand.clone()
    };
    let table = all_windows(numbers.into_secret(cx), indexing, sizes);

    // The rows have the axes [batch.., index, start..].
    let index_axis = batches.len();
    let axes = DotAxes {
        batch: [(0..index_axis).collect(), indexing.operand_batch_axes.clone()],
        summed: [
            (index_axis + 1..).take(starts.len()).collect(),
            indexing.indexed_axes.clone(),
        ],
    };
    let choices = shape::count(&starts);
    let mut picked = Vec::new();
    for run in runs(per_batch, shape::count(&batches) * choices) {
        let rows_shape = [&batches[..], &[run.count()], &starts].concat();
        let rows = one_hot(cx, chosen.slice(index_axis, run), choices, &rows_shape).await;
        picked.push(secret_dot(cx, rows, table.clone(), &axes, table.bounds).await);
    }

    let window = pick(sizes, &indexing.spanned_axes(shape.len()));
    let result = in_result_order(concatenate(cx, picked, index_axis), indexing, &places, &window);
    if is_boolean {
        convert(cx, &result, ElementType::Bool).await
    } else {
        result
    }
}

/// A view of every window that an index can choose. Along other axes, windows start at 0.
fn all_windows<E: Engine>(operand: SecretTensor<E>, indexing: &Indexing, sizes: &[usize]) -> SecretTensor<E> {
    let slide = |(axis, &length): (usize, &usize)| {
        let moves = indexing.indexed_axes.contains(&axis) || indexing.operand_batch_axes.contains(&axis);
        Slide {
            size: sizes[axis],
            stride: if moves { 1 } else { length },
            dilation: 1,
        }
    };
    let windows = Movement::Windows(operand.shares.shape().iter().enumerate().map(slide).collect());
    operand.with_shares(windows.apply(vec![operand.shares.clone()]))
}

/// For each index, a row of `size` that is 1 there and 0 elsewhere. Together they fill `shape`.
async fn one_hot<E: Engine>(cx: &Context<E>, indices: Value<E>, size: usize, shape: &[usize]) -> SecretTensor<E> {
    let indices = indices.into_secret(cx).shares;
    let rows = async |cx: &Context<E>, range: Range<usize>| {
        let indices = cx.engine.load(&indices.read(range.start / size..range.end / size));
        let secret = cx.engine.one_hot(&indices, size).await;
        vec![Tile::Number(Number {
            secret,
            bounds: Bounds::new(0, 1),
            scale: 0,
        })]
    };
    let tiling = Tiling {
        shape,
        element: ElementType::I64,
        weight: Weight::PRODUCT,
        tile_length: TILE.next_multiple_of(size),
        are_alike: true,
    };
    only(generate(cx, tiling, rows).await).into_secret(cx)
}

/// From one window after another, with the batch axes first, to the order of axes that the op asks for.
fn in_result_order<E: Engine>(windows: Value<E>, indexing: &Indexing, places: &[usize], window: &[usize]) -> Value<E> {
    let rank = places.len() + window.len();
    let place_order = batch_first(indexing, places.len());
    let windows = windows.reshape(&[&pick(places, &place_order), window].concat());
    let unbatched: Vec<_> = shape::inverse(&place_order)
        .into_iter()
        .chain(places.len()..rank)
        .collect();
    windows
        .transpose(&unbatched)
        .transpose(&shape::inverse(&indexing.windows_last(rank)))
}
