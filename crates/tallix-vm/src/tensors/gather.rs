//! `gather`.
//!
//! With few secret indices, each becomes a secret row that is 1 at that index and 0 elsewhere. Its product with the
//! table of all windows picks one of them. Every window takes part, so nothing shows which. Many indices are sorted
//! instead (`merges`), and indices that are a permutation move the table directly.

use std::ops::Range;

use tallix_engine::{Engine, Rows, join, join_all};
use tallix_ir::{DotAxes, Indexing};
use tallix_tensor::shape::{self, pick};
use tallix_tensor::{ElementType, Movement, Slide};

use super::compact::Operand;
use super::dot::secret_dot;
use super::elementwise::convert;
use super::factors::Factor;
use super::indices::{batch_first, clamp_index, components, linear_index, public_or_idle, runs};
use super::lines::{DEPTH_AXIS, LINE_AXIS, in_lines};
use super::merges::Merge;
use super::permutations::{load, unpermuted};
use super::rearrange::concatenate;
use super::specials::marks::{marked, may_be_nan, unmarked};
use super::tiles::{Tiling, generate};
use super::value::{SecretTensor, Value};
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::prices::Access;
use crate::support::only;
use crate::weight::{TILE, Weight};

/// What is known of a gather's indices.
#[derive(Clone, Copy, PartialEq)]
pub enum Indices {
    Any,
    /// In each batch they name every window once, for any input. The compiler proves that, and privacy rests on it.
    Permutation,
}

/// The sizes of a gather, in which each window is a row.
pub fn access(indexing: &Indexing, shape: &[usize], indices: &[usize], sizes: &[usize]) -> Access {
    let batches = shape::count(&pick(shape, &indexing.operand_batch_axes)).max(1);
    Access {
        batches,
        rows: shape::count(&indexing.window_starts(shape, sizes)),
        indices: shape::count(&indexing.places(indices)) / batches,
        width: shape::count(sizes),
    }
}

/// `sizes` are those of a window.
pub async fn gather<E: Engine>(
    cx: &Context<E>,
    [operand, indices]: [Value<E>; 2],
    indexing: &Indexing,
    sizes: &[usize],
    known: Indices,
) -> Value<E> {
    let shape = operand.shape();
    if let Some(indices) = public_or_idle(&indices, &[&operand]) {
        return operand.moved(&tallix_eval::indexing::gather(indexing, shape, sizes, &indices));
    }
    if may_be_nan(cx, &operand) {
        let (numbers, nans) = unmarked(cx, operand);
        let [numbers, nans] =
            [numbers, nans].map(|part| Box::pin(gather(cx, [part, indices.clone()], indexing, sizes, known)));
        let (numbers, nans) = join(numbers, nans).await;
        return marked(cx, numbers, nans);
    }
    if operand.element() == ElementType::Bool {
        let numbers = convert(cx, &operand, ElementType::I32).await.into_secret(cx);
        let picked = by_secret_indices(cx, numbers.into(), indices, indexing, sizes, known).await;
        return convert(cx, &picked, ElementType::Bool).await;
    }
    by_secret_indices(cx, operand.into_secret(cx).into(), indices, indexing, sizes, known).await
}

/// [`gather`] where an operand may be compact.
pub async fn compact_gather<E: Engine>(
    cx: &Context<E>,
    [table, indices]: [Operand<E>; 2],
    indexing: &Indexing,
    sizes: &[usize],
) -> Value<E> {
    let indices = indices.into_value();
    match table {
        Operand::Compact(table) if public_or_idle(&indices, &[]).is_none() => {
            by_secret_indices(cx, Factor::Compact(table), indices, indexing, sizes, Indices::Any).await
        }
        table => gather(cx, [table.into_value(), indices], indexing, sizes, Indices::Any).await,
    }
}

async fn by_secret_indices<E: Engine>(
    cx: &Context<E>,
    operand: Factor<E>,
    indices: Value<E>,
    indexing: &Indexing,
    sizes: &[usize],
    known: Indices,
) -> Value<E> {
    let shape = &operand.shape().to_vec();
    let access = access(indexing, shape, indices.shape(), sizes);
    let batches = pick(shape, &indexing.operand_batch_axes);

    // As in XLA, an index is clamped to where a window can start.
    let starts = indexing.window_starts(shape, sizes);
    let components = components(&indices, indexing);
    let clamped = join_all(
        components
            .iter()
            .zip(&starts)
            .map(|(index, starts)| clamp_index(cx, index, starts - 1)),
    )
    .await;
    let chosen = linear_index(cx, &clamped, &starts).await;
    let chosen = chosen.reshape(&[access.batches, access.indices]);

    let table = all_windows(operand, indexing, sizes);

    // The rows have the axes [batch.., index, start..].
    let index_axis = batches.len();
    let axes = DotAxes {
        batch: [(0..index_axis).collect(), indexing.operand_batch_axes.clone()],
        summed: [
            (index_axis + 1..).take(starts.len()).collect(),
            indexing.indexed_axes.clone(),
        ],
    };
    let in_rows =
        || in_lines(&Value::Secret(table.clone().expanded()), &axes, 1).transpose(&[0, DEPTH_AXIS, LINE_AXIS]);
    let picked = if known == Indices::Permutation {
        reordered(cx, in_rows(), chosen).await
    } else if cx.prices().sorts_to_gather(access) {
        let merge = Box::pin(Merge::to_gather(cx, access.rows, chosen)).await;
        Box::pin(merge.gather(cx, in_rows().into_secret(cx))).await
    } else {
        let mut picked = Vec::new();
        for run in runs(access.indices, access.batches * access.rows) {
            let rows_shape = [&batches[..], &[run.count()], &starts].concat();
            let rows = one_hot(cx, chosen.slice(1, run), access.rows, &rows_shape).await;
            picked.push(secret_dot(cx, rows, table.clone(), &axes, table.bounds()).await);
        }
        concatenate(cx, picked, index_axis)
    };

    let window = pick(sizes, &indexing.spanned_axes(shape.len()));
    in_result_order(picked, indexing, &indexing.places(indices.shape()), &window)
}

/// The permutation that takes place i to `sources[i]` is undone by filling place i from there.
async fn reordered<E: Engine>(cx: &Context<E>, table: Value<E>, sources: Value<E>) -> Value<E> {
    let rows = Rows {
        count: sources.shape()[0],
        length: sources.shape()[1],
    };
    let sources = load(cx, &sources.into_secret(cx).shares);
    let permutation = cx.engine.permutation_to(&sources, rows).await;
    unpermuted(cx, &permutation, table).await
}

/// A view of every window that an index can choose. Along other axes, windows start at 0.
fn all_windows<E: Engine>(operand: Factor<E>, indexing: &Indexing, sizes: &[usize]) -> Factor<E> {
    let slide = |(axis, &length): (usize, &usize)| {
        let moves = indexing.indexed_axes.contains(&axis) || indexing.operand_batch_axes.contains(&axis);
        Slide {
            size: sizes[axis],
            stride: if moves { 1 } else { length },
            dilation: 1,
        }
    };
    let windows = Movement::Windows(operand.shape().iter().enumerate().map(slide).collect());
    operand.moved(&windows)
}

/// For each index, a row of `size` that is 1 there and 0 elsewhere. Together they fill `shape`.
pub async fn one_hot<E: Engine>(cx: &Context<E>, indices: Value<E>, size: usize, shape: &[usize]) -> SecretTensor<E> {
    let indices = indices.into_secret(cx).shares;
    let rows = async move |cx: &Context<E>, range: Range<usize>| {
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
