//! Where public indices point. These movements apply to shares as they do to public values.

use std::cmp::Ordering;

use tallix_ir::{Indexing, Side, Unary};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Span, Tensor};

use crate::scalar;

fn clamped(start: i128, size: usize, length: usize) -> usize {
    start.clamp(0, (length - size) as i128) as usize
}

fn clamped_starts(shape: &[usize], sizes: &[usize], starts: &[Literal]) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| clamped(starts[axis].integers()[0], sizes[axis], shape[axis]))
        .collect()
}

pub fn dynamic_slice(shape: &[usize], sizes: &[usize], starts: &[Literal]) -> Movement {
    let starts = clamped_starts(shape, sizes, starts);
    let span = |(start, size)| Span::new(start, start + size);
    Movement::Slice(starts.into_iter().zip(sizes).map(span).collect())
}

pub fn dynamic_update(shape: &[usize], sizes: &[usize], starts: &[Literal]) -> Movement {
    Movement::Update(clamped_starts(shape, sizes, starts))
}

/// For each index, where its window starts along every axis of the operand.
fn window_starts(indexing: &Indexing, rank: usize, indices: &Literal) -> Vec<Vec<i128>> {
    let places = indexing.places(indices.shape());
    let axis = indexing.component_axis;
    let mut order = other_axes(indices.shape().len(), &[axis]);
    order.extend((axis < indices.shape().len()).then_some(axis));
    let components = Literal::rearrange(&Movement::Transpose(order), vec![indices.clone()]).integers();
    let start = |place: usize| {
        let at = shape::unravel(place, &places);
        let mut start = vec![0; rank];
        for (component, &to) in indexing.indexed_axes.iter().enumerate() {
            start[to] = components[place * indexing.indexed_axes.len() + component];
        }
        for (&to, &from) in indexing.operand_batch_axes.iter().zip(&indexing.index_batch_axes) {
            start[to] = at[from - usize::from(from > axis)] as i128;
        }
        start
    };
    (0..shape::count(&places)).map(start).collect()
}

/// The positions of the window of `sizes` that starts at `start`.
fn window<'a>(start: &[usize], strides: &[isize], offsets: &'a [isize]) -> impl Iterator<Item = usize> + use<'a> {
    let origin = shape::offset(start, strides);
    offsets.iter().map(move |offset| (origin + offset) as usize)
}

pub fn gather(indexing: &Indexing, shape: &[usize], sizes: &[usize], indices: &Literal) -> Movement {
    let strides = shape::strides(shape);
    let offsets = shape::offsets(sizes, &strides);
    let mut positions = Vec::new();
    for start in window_starts(indexing, shape.len(), indices) {
        let clamp = |axis: usize| clamped(start[axis], sizes[axis], shape[axis]);
        let start: Vec<_> = (0..shape.len()).map(clamp).collect();
        positions.extend(window(&start, &strides, &offsets));
    }
    let places = indexing.places(indices.shape());
    let window_shape = pick(sizes, &indexing.spanned_axes(shape.len()));
    let positions = Tensor::new(&[places, window_shape].concat(), positions);
    let windows_last = indexing.windows_last(positions.shape().len());
    let positions = positions.transpose(&shape::inverse(&windows_last));
    Movement::Take {
        positions: positions.to_vec(),
        shape: positions.shape().to_vec(),
    }
}

/// The position in the updates and in the operand of each update, in the order in which they apply. A window that is
/// not wholly inside the operand is dropped.
pub fn scatter(indexing: &Indexing, shape: &[usize], updates: &[usize], indices: &Literal) -> Vec<(usize, usize)> {
    let strides = shape::strides(shape);
    let sizes = indexing.window_sizes(shape.len(), updates);
    let offsets = shape::offsets(&sizes, &strides);
    let order = indexing.windows_last(updates.len());
    let sources = shape::offsets(&pick(updates, &order), &pick(&shape::strides(updates), &order));
    let starts = window_starts(indexing, shape.len(), indices);
    let mut pairs = Vec::new();
    for (start, sources) in starts.into_iter().zip(sources.chunks(offsets.len().max(1))) {
        let is_inside = |axis: usize| start[axis] >= 0 && start[axis] + sizes[axis] as i128 <= shape[axis] as i128;
        if (0..shape.len()).all(is_inside) {
            let start: Vec<_> = start.into_iter().map(|index| index as usize).collect();
            let sources = sources.iter().map(|&source| source as usize);
            pairs.extend(sources.zip(window(&start, &strides, &offsets)));
        }
    }
    pairs
}

/// For each place of a window and then each element in it, its position in the operand, or `None` in the padding.
pub fn window_positions(window: &tallix_ir::Window, shape: &[usize]) -> Vec<Option<usize>> {
    let positions = Tensor::new(shape, (0..shape::count(shape)).map(Some).collect());
    let padded = Movement::Pad(window.padding.clone()).apply(vec![positions, Tensor::splat(&[], None)]);
    Movement::Windows(window.slides.clone()).apply(vec![padded]).to_vec()
}

/// The permutation that puts `axis` last.
pub fn axis_last(rank: usize, axis: usize) -> Vec<usize> {
    [other_axes(rank, &[axis]), vec![axis]].concat()
}

/// Both operands are [batch, entry]. The table need not be sorted.
pub(crate) fn bisect(table: &Literal, queries: &Literal, side: Side) -> Literal {
    let element = table.element;
    let in_sort_order = |x: &Literal| {
        if element.is_float() {
            x.cells()
                .map(|cell| scalar::unary(Unary::Canonical, element, cell))
                .to_vec()
        } else {
            x.cells().to_vec()
        }
    };
    let entries = in_sort_order(table);
    let length = table.shape()[1];
    let search = |(position, query): (usize, u64)| {
        let row = &entries[position / queries.shape()[1] * length..][..length];
        let mut low = 0;
        let mut high = length;
        // A step for each bit of the length.
        for _ in 0..usize::BITS - length.leading_zeros() {
            let middle = usize::midpoint(low, high);
            let order = scalar::order(element, query, row[middle], true);
            if order == Some(Ordering::Less) || (order == Some(Ordering::Equal) && side == Side::Left) {
                high = middle;
            } else {
                low = middle;
            }
        }
        high as i128
    };
    let ends = in_sort_order(queries).into_iter().enumerate().map(search);
    Literal::from_integers(ElementType::I32, queries.shape(), ends)
}
