//! Wrapping matrix products.
//!
//! An operand is a buffer with a list of offsets for each of its batches, rows and columns. That describes any
//! `dot_general` layout and a convolution's patches, so both are packed straight into the kernel's panels.

pub mod kernels;

use rayon::prelude::*;

use crate::{Element, Ring, Tensor, shape, simd};

pub const TILE_ROWS: usize = 6;
pub const TILE_COLUMNS: usize = 32;
pub type Tile<R> = [[R; TILE_COLUMNS]; TILE_ROWS];

/// The depth of a panel, chosen so that a panel of columns stays in the first-level cache.
const DEPTH: usize = 128;
/// The rows that one task packs and multiplies.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// Products of fewer multiplications are not worth waking other threads for.
const PARALLEL_WORK: usize = 1 << 25;

/// Where the elements of a batch of matrices lie: each is at the sum of one offset from every list.
#[derive(Clone)]
pub struct Layout {
    pub batches: Vec<isize>,
    /// Along the axis that the product keeps.
    pub lines: Vec<isize>,
    /// Along the axis that the product sums over.
    pub depth: Vec<isize>,
}

/// One side of a product.
#[derive(Clone)]
pub struct Matrices<T> {
    pub tensor: Tensor<T>,
    pub layout: Layout,
}

impl Layout {
    /// The layout in which a tensor's `batch` axes count matrices and its `summed` axes are summed over.
    pub fn of_axes(shape: &[usize], strides: &[isize], batch: &[usize], summed: &[usize]) -> Self {
        let offsets = |axes: &[usize]| shape::offsets(&shape::pick(shape, axes), &shape::pick(strides, axes));
        let kept = shape::other_axes(shape.len(), &[batch, summed].concat());
        Self { batches: offsets(batch), lines: offsets(&kept), depth: offsets(summed) }
    }
}

/// A buffer, the origin of one matrix in it, and how to turn what it holds into ring elements.
struct Side<'a, T, F> {
    data: &'a [T],
    origin: isize,
    layout: &'a Layout,
    read: &'a F,
}

impl<T: Element> Matrices<T> {
    fn side<'a, F>(&'a self, batch: usize, read: &'a F) -> Side<'a, T, F> {
        let (data, origin) = self.tensor.storage();
        Side { data, origin: origin + self.layout.batches[batch], layout: &self.layout, read }
    }
}

/// Adds `left · right` to `product`, whose axes are batch, left line, right line. `read_left` and `read_right`
/// run while panels are packed, so a combination of shares needs no pass of its own.
pub fn multiply_add<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    (left, read_left): (&Matrices<A>, impl Fn(A) -> R + Sync),
    (right, read_right): (&Matrices<B>, impl Fn(B) -> R + Sync),
) {
    let (rows, columns) = (left.layout.lines.len(), right.layout.lines.len());
    let work = product.len() * left.layout.depth.len();
    if work == 0 {
        return;
    }
    let parallel = work >= PARALLEL_WORK;
    let multiply_one = |(batch, product): (usize, &mut [R])| {
        let (left, right) = (left.side(batch, &read_left), right.side(batch, &read_right));
        if padded_work(rows, columns) <= padded_work(columns, rows) {
            return multiply(product, &left, &right, parallel);
        }
        let mut transposed = vec![R::ZERO; product.len()];
        multiply(&mut transposed, &right, &left, parallel);
        for (row, sums) in product.chunks_mut(columns).enumerate() {
            sums.iter_mut().zip(transposed[row..].iter().step_by(rows)).for_each(|(sum, &x)| *sum = *sum + x);
        }
    };
    if parallel && left.layout.batches.len() > 1 {
        product.par_chunks_mut(rows * columns).enumerate().for_each(multiply_one);
    } else {
        product.chunks_mut(rows * columns).enumerate().for_each(multiply_one);
    }
}

/// A cost for choosing which side gives the rows. The columns are packed whole, so few of them are better.
fn padded_work(rows: usize, columns: usize) -> usize {
    if columns == 1 {
        0
    } else {
        rows.next_multiple_of(TILE_ROWS) * columns.next_multiple_of(TILE_COLUMNS) + 32 * columns
    }
}

fn multiply<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    left: &Side<A, impl Fn(A) -> R + Sync>,
    right: &Side<B, impl Fn(B) -> R + Sync>,
    parallel: bool,
) {
    let (columns, depth) = (right.layout.lines.len(), right.layout.depth.len());
    if columns == 1 {
        return multiply_vector(product, left, right);
    }
    let mut packed = vec![R::ZERO; columns.next_multiple_of(TILE_COLUMNS) * depth];
    let pack_columns =
        |(panel, lines): (&mut [R], &[isize])| right.pack::<R, TILE_COLUMNS>(panel, lines, &right.layout.depth);
    if parallel {
        packed
            .par_chunks_mut(TILE_COLUMNS * depth)
            .zip(right.layout.lines.par_chunks(TILE_COLUMNS))
            .for_each(pack_columns);
    } else {
        packed.chunks_mut(TILE_COLUMNS * depth).zip(right.layout.lines.chunks(TILE_COLUMNS)).for_each(pack_columns);
    }
    let block = |(product, lines): (&mut [R], &[isize])| multiply_block(product, left, lines, &packed);
    if parallel {
        product.par_chunks_mut(BLOCK_ROWS * columns).zip(left.layout.lines.par_chunks(BLOCK_ROWS)).for_each(block);
    } else {
        product.chunks_mut(BLOCK_ROWS * columns).zip(left.layout.lines.chunks(BLOCK_ROWS)).for_each(block);
    }
}

/// Multiplies the rows at `lines` by all the packed columns.
fn multiply_block<R: Ring, A: Element>(
    product: &mut [R],
    left: &Side<A, impl Fn(A) -> R>,
    lines: &[isize],
    packed: &[R],
) {
    let (columns, depth) = (product.len() / lines.len(), left.layout.depth.len());
    let mut rows = vec![R::ZERO; lines.len().next_multiple_of(TILE_ROWS) * depth];
    for (panel, lines) in rows.chunks_mut(TILE_ROWS * depth).zip(lines.chunks(TILE_ROWS)) {
        left.pack::<R, TILE_ROWS>(panel, lines, &left.layout.depth);
    }
    for (panel, first) in packed.chunks(TILE_COLUMNS * depth).zip((0..).step_by(TILE_COLUMNS)) {
        let mut tiles = [[[R::ZERO; TILE_COLUMNS]; TILE_ROWS]; BLOCK_ROWS / TILE_ROWS];
        for (panel, start) in panel.chunks(TILE_COLUMNS * DEPTH).zip((0..).step_by(DEPTH)) {
            for (tile, rows) in tiles.iter_mut().zip(rows.chunks(TILE_ROWS * depth)) {
                R::multiply_panels(&rows[start * TILE_ROWS..][..panel.len() / TILE_COLUMNS * TILE_ROWS], panel, tile);
            }
        }
        let width = (columns - first).min(TILE_COLUMNS);
        for (sums, row) in product.chunks_mut(columns).zip(tiles.as_flattened()) {
            simd::update(&mut sums[first..][..width], &row[..width], |sum, x| sum + x);
        }
    }
}

/// A product with one column uses each element once, so packing would not pay.
fn multiply_vector<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    left: &Side<A, impl Fn(A) -> R>,
    right: &Side<B, impl Fn(B) -> R>,
) {
    let vector = simd::map(&right.layout.depth, |offset| right.at::<R>(right.layout.lines[0] + offset));
    for (sum, line) in product.iter_mut().zip(&left.layout.lines) {
        *sum =
            left.layout.depth.iter().zip(&vector).fold(*sum, |sum, (offset, &x)| sum + left.at::<R>(line + offset) * x);
    }
}

fn is_consecutive(offsets: &[isize]) -> bool {
    offsets.windows(2).all(|pair| pair[1] == pair[0] + 1)
}

impl<T: Element, F> Side<'_, T, F> {
    #[inline(always)]
    fn at<R>(&self, offset: isize) -> R
    where
        F: Fn(T) -> R,
    {
        (self.read)(self.data[(self.origin + offset) as usize])
    }

    /// Fills a panel in which the `WIDTH` lines of each depth lie side by side.
    fn pack<R: Ring, const WIDTH: usize>(&self, panel: &mut [R], lines: &[isize], depth: &[isize])
    where
        F: Fn(T) -> R,
    {
        let steps = panel.as_chunks_mut::<WIDTH>().0.iter_mut().zip(depth);
        let consecutive = is_consecutive(lines);
        simd::vectorized(
            #[inline(always)]
            || {
                for (step, offset) in steps {
                    if consecutive {
                        let run = &self.data[(self.origin + lines[0] + offset) as usize..][..lines.len()];
                        step.iter_mut().zip(run).for_each(|(packed, &x)| *packed = (self.read)(x));
                    } else {
                        step.iter_mut().zip(lines).for_each(|(packed, line)| *packed = self.at(line + offset));
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Z64, Z128};

    fn matches_the_schoolbook_product<R: Ring>(batches: usize, rows: usize, depth: usize, columns: usize) {
        let matrices = |shape: [usize; 3], summed| {
            let data = (1..=shape::count(&shape) as u128).map(|i| R::from_bits((i * i).wrapping_mul(u128::MAX / 977)));
            let tensor = Tensor::new(&shape, data.collect());
            Matrices { layout: Layout::of_axes(&shape, tensor.strides(), &[0], &[summed]), tensor }
        };
        let (left, right) = (matrices([batches, rows, depth], 2), matrices([batches, depth, columns], 1));
        let mut product = vec![R::ONE; batches * rows * columns];
        multiply_add(&mut product, (&left, |x| x), (&right, |x: R| -x));
        let (left, right) = (left.tensor.elements(), right.tensor.elements());
        for (position, &got) in product.iter().enumerate() {
            let (batch, row, column) = (position / (rows * columns), position / columns, position % columns);
            let term = |k| left[row * depth + k] * right[(batch * depth + k) * columns + column];
            assert!(got == (0..depth).fold(R::ONE, |sum, k| sum - term(k)));
        }
    }

    #[test]
    fn products_of_every_kind_of_shape_are_right() {
        for (batches, rows, depth, columns) in
            [(1, 1, 1, 1), (3, 7, 130, 33), (2, 1, 9, 70), (1, 50, 3, 1), (1, 5, 0, 4), (1, 0, 3, 4), (1, 32, 40, 100)]
        {
            matches_the_schoolbook_product::<Z64>(batches, rows, depth, columns);
            matches_the_schoolbook_product::<Z128>(batches, rows, depth, columns);
        }
        matches_the_schoolbook_product::<Z64>(2, 260, 260, 260);
    }
}
