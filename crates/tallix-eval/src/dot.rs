//! Matrix products in the clear.

use std::num::Wrapping;

use tallix_ir::DotAxes;
use tallix_tensor::gemm::{Layout, Matrices, multiply_add};
use tallix_tensor::{CellType, Cells, Element, ElementType, Literal, Tensor, Word, Z64, shape};

/// A product of floats widens so many columns at a time, and never copies a large matrix whole.
const COLUMNS_AT_ONCE: usize = 256;

/// One side of a `dot_general` as matrices. The left side is 0.
pub fn matrices<T: Element>(tensor: Tensor<T>, axes: &DotAxes, side: usize) -> Matrices<T> {
    let layout = Layout::of_axes(tensor.shape(), tensor.strides(), &axes.batch[side], &axes.summed[side]);
    Matrices { layout, tensor }
}

pub(crate) fn dot(axes: &DotAxes, left: &Literal, right: &Literal) -> Literal {
    let element = left.element;
    let shape = axes.result_shape(left.shape(), right.shape());
    let left = matrices(left.cells().clone(), axes, 0);
    let right = matrices(right.cells().clone(), axes, 1);
    if element.is_float() {
        return Literal::from_floats(element, &shape, float_product(element, &left, &right));
    }
    let mut product = vec![Z64::ZERO; shape::count(&shape)];
    multiply_add(&mut product, (&left, Wrapping), (&right, Wrapping));
    let cells = product.into_iter().map(|sum| element.wrap(sum.0));
    Literal::new(element, &shape, cells.collect())
}

/// Sums in f64, and in one order on every machine.
fn float_product(element: ElementType, left: &Matrices<u64>, right: &Matrices<u64>) -> Vec<f64> {
    let line = |side: &Matrices<u64>, batch: usize, start: isize| -> Vec<f64> {
        let (cells, origin) = side.tensor.storage();
        let first = origin + side.layout.batches[batch] + start;
        let value = |step: &isize| element.float(cells[(first + step) as usize]);
        side.layout.depth.iter().map(value).collect()
    };
    let row_count = left.layout.lines.count();
    let column_starts = Vec::from_iter(right.layout.lines.iter().copied());
    let mut sums = vec![0.0; left.product_count(right)];
    for batch in 0..left.layout.batches.count() {
        for (block, starts) in column_starts.chunks(COLUMNS_AT_ONCE).enumerate() {
            let columns = Vec::from_iter(starts.iter().map(|&start| line(right, batch, start)));
            for (row_index, &start) in left.layout.lines.iter().enumerate() {
                let row = line(left, batch, start);
                let first = (batch * row_count + row_index) * column_starts.len() + block * COLUMNS_AT_ONCE;
                for (sum, column) in sums[first..].iter_mut().zip(&columns) {
                    *sum = row.iter().zip(column).fold(0.0, |sum, (x, y)| sum + x * y);
                }
            }
        }
    }
    sums
}
