//! Wrapping matrix products.
//!
//! An operand is a buffer with a list of offsets for each of its batches, rows and columns. That describes any
//! `dot_general` layout and a convolution's patches, so both are packed straight into the kernel's panels.

pub mod kernels;
mod vector;

use std::ops::Deref;
use std::sync::OnceLock;

use rayon::prelude::*;

use self::vector::multiply_vector;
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

/// The offset of every index along some axes. They are listed on first use, since a product's size needs only their
/// number.
#[derive(Clone)]
pub struct Offsets {
    shape: Vec<usize>,
    strides: Vec<isize>,
    list: OnceLock<Vec<isize>>,
}

impl Offsets {
    pub fn count(&self) -> usize {
        shape::count(&self.shape)
    }
}

impl Deref for Offsets {
    type Target = [isize];

    fn deref(&self) -> &[isize] {
        self.list.get_or_init(|| shape::offsets(&self.shape, &self.strides))
    }
}

/// Where the elements of a batch of matrices lie: each is at the sum of one offset from every list.
#[derive(Clone)]
pub struct Layout {
    pub batches: Offsets,
    /// Along the axis that the product keeps.
    pub lines: Offsets,
    /// Along the axis that the product sums over.
    pub depth: Offsets,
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
        let offsets = |axes: &[usize]| Offsets {
            shape: shape::pick(shape, axes),
            strides: shape::pick(strides, axes),
            list: OnceLock::new(),
        };
        let kept = shape::other_axes(shape.len(), &[batch, summed].concat());
        Self {
            batches: offsets(batch),
            lines: offsets(&kept),
            depth: offsets(summed),
        }
    }
}

/// A buffer, the origin of one matrix in it, and how to turn what it holds into ring elements.
struct Side<'a, T, F> {
    data: &'a [T],
    origin: isize,
    lines: &'a [isize],
    depth: &'a [isize],
    read: &'a F,
}

impl<T: Element> Matrices<T> {
    /// The number of elements in the product with `right`.
    pub fn product_count<U>(&self, right: &Matrices<U>) -> usize {
        self.layout.batches.count() * self.layout.lines.count() * right.layout.lines.count()
    }

    fn side<'a, F>(&'a self, batch: usize, read: &'a F) -> Side<'a, T, F> {
        let (data, origin) = self.tensor.storage();
        Side {
            data,
            origin: origin + self.layout.batches[batch],
            lines: &self.layout.lines,
            depth: &self.layout.depth,
            read,
        }
    }
}

/// Adds `left · right` to `product`, whose axes are batch, left line, right line. `read_left` and `read_right`
/// run while panels are packed, so a combination of shares needs no pass of its own.
pub fn multiply_add<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    (left, read_left): (&Matrices<A>, impl Fn(A) -> R + Sync),
    (right, read_right): (&Matrices<B>, impl Fn(B) -> R + Sync),
) {
    let rows = left.layout.lines.count();
    let columns = right.layout.lines.count();
    let work = product.len() * left.layout.depth.count();
    if work == 0 {
        return;
    }
    let parallel = work >= PARALLEL_WORK;
    let multiply_one = |(batch, product): (usize, &mut [R])| {
        let left = left.side(batch, &read_left);
        let right = right.side(batch, &read_right);
        // Turning the product around costs a pass over it, so it must save more than a little.
        if padded_work(rows, columns) * 15 <= padded_work(columns, rows) * 16 {
            return multiply(product, &left, &right, parallel);
        }
        let mut transposed = vec![R::ZERO; product.len()];
        multiply(&mut transposed, &right, &left, parallel);
        for (row, sums) in product.chunks_mut(columns).enumerate() {
            for (sum, &x) in sums.iter_mut().zip(transposed[row..].iter().step_by(rows)) {
                *sum = *sum + x;
            }
        }
    };
    if parallel && left.layout.batches.count() > 1 {
        product
            .par_chunks_mut(rows * columns)
            .enumerate()
            .for_each(multiply_one);
    } else {
        product.chunks_mut(rows * columns).enumerate().for_each(multiply_one);
    }
}

/// The most ring elements that [`multiply_add`] holds besides its operands and product.
pub fn working_elements(batches: usize, rows: usize, columns: usize, depth: usize) -> u128 {
    /// An estimate must not depend on the machine that makes it, so it allows for this many threads.
    const THREADS: usize = 64;
    let few = rows.min(columns);
    let many = rows.max(columns);
    let padded = |lines: usize| lines.next_multiple_of(TILE_COLUMNS) as u128;
    // A vector is packed alone. Otherwise the shorter side is packed whole, and each thread packs a block of the other.
    let packed_lines = if few == 1 {
        1
    } else {
        padded(few) + padded(many).min((THREADS * BLOCK_ROWS) as u128)
    };
    // The product turned around, and then as tiles.
    let sums = (few + few.next_multiple_of(TILE_ROWS)) as u128 * padded(many);
    batches.min(THREADS) as u128 * (packed_lines * (depth as u128 + 1) + sums)
}

/// A cost for choosing which side gives the rows.
fn padded_work(rows: usize, columns: usize) -> usize {
    if columns == 1 {
        0
    } else {
        rows.next_multiple_of(TILE_ROWS) * columns.next_multiple_of(TILE_COLUMNS)
    }
}

/// Lines packed side by side, with what a paired kernel leaves out for each.
struct Panel<R, const WIDTH: usize> {
    steps: Vec<R>,
    excess: [R; WIDTH],
}

fn multiply<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    left: &Side<A, impl Fn(A) -> R + Sync>,
    right: &Side<B, impl Fn(B) -> R + Sync>,
    parallel: bool,
) {
    let rows = left.lines;
    let columns = right.lines;
    if columns.len() == 1 {
        return multiply_vector(product, left, right);
    }
    // The side with fewer lines is packed whole. The other passes through the cache once, a block at a time.
    if rows.len() < columns.len() {
        let packed = map_chunks(rows, TILE_ROWS, parallel, &|lines| left.pack(lines));
        let strips = map_chunks(columns, TILE_COLUMNS, parallel, &|lines| {
            multiply_panels(&packed, &right.pack(lines))
        });
        for (first, tiles) in (0..).step_by(TILE_COLUMNS).zip(strips) {
            add_strip(product, columns.len(), first, &tiles);
        }
        return;
    }
    let packed = map_chunks(columns, TILE_COLUMNS, parallel, &|lines| right.pack(lines));
    let block = |(product, lines): (&mut [R], &[isize])| {
        let block: Vec<_> = lines.chunks(TILE_ROWS).map(|lines| left.pack(lines)).collect();
        for (first, panel) in (0..).step_by(TILE_COLUMNS).zip(&packed) {
            add_strip(product, columns.len(), first, &multiply_panels(&block, panel));
        }
    };
    if parallel {
        product
            .par_chunks_mut(BLOCK_ROWS * columns.len())
            .zip(rows.par_chunks(BLOCK_ROWS))
            .for_each(&block as &(dyn Fn(_) + Sync));
    } else {
        product
            .chunks_mut(BLOCK_ROWS * columns.len())
            .zip(rows.chunks(BLOCK_ROWS))
            .for_each(block);
    }
}

fn map_chunks<T: Send>(lines: &[isize], size: usize, parallel: bool, f: &(dyn Fn(&[isize]) -> T + Sync)) -> Vec<T> {
    if parallel {
        lines.par_chunks(size).map(f).collect()
    } else {
        lines.chunks(size).map(f).collect()
    }
}

/// The tiles of one strip of columns.
fn multiply_panels<R: Ring>(rows: &[Panel<R, TILE_ROWS>], columns: &Panel<R, TILE_COLUMNS>) -> Vec<Tile<R>> {
    let run = R::kernel().run;
    let mut tiles: Vec<_> = rows
        .iter()
        .map(|rows| rows.excess.map(|x| columns.excess.map(|y| -x - y)))
        .collect();
    for (columns, start) in columns.steps.chunks(TILE_COLUMNS * DEPTH).zip((0..).step_by(DEPTH)) {
        for (tile, rows) in tiles.iter_mut().zip(rows) {
            run(
                &rows.steps[start * TILE_ROWS..][..columns.len() / TILE_COLUMNS * TILE_ROWS],
                columns,
                tile,
            );
        }
    }
    tiles
}

fn add_strip<R: Ring>(product: &mut [R], columns: usize, first: usize, tiles: &[Tile<R>]) {
    let width = (columns - first).min(TILE_COLUMNS);
    for (sums, row) in product.chunks_mut(columns).zip(tiles.as_flattened()) {
        simd::update(&mut sums[first..][..width], &row[..width], |sum, x| sum + x);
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

    /// A panel of up to `WIDTH` lines, filled up with zeros to that width and to an even depth.
    fn pack<R: Ring, const WIDTH: usize>(&self, lines: &[isize]) -> Panel<R, WIDTH>
    where
        F: Fn(T) -> R,
    {
        let depth = self.depth;
        let mut panel = vec![R::ZERO; depth.len().next_multiple_of(2) * WIDTH];
        let steps = panel.as_chunks_mut::<WIDTH>().0.iter_mut().zip(depth);
        let consecutive = is_consecutive(lines);
        simd::vectorized(
            #[inline(always)]
            || {
                for (step, offset) in steps {
                    if consecutive {
                        let run = &self.data[(self.origin + lines[0] + offset) as usize..][..lines.len()];
                        step.iter_mut()
                            .zip(run)
                            .for_each(|(packed, &x)| *packed = (self.read)(x));
                    } else {
                        step.iter_mut()
                            .zip(lines)
                            .for_each(|(packed, line)| *packed = self.at(line + offset));
                    }
                }
            },
        );
        Panel {
            excess: if R::kernel().is_paired {
                kernels::pair_products(&panel)
            } else {
                [R::ZERO; WIDTH]
            },
            steps: panel,
        }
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
            Matrices {
                layout: Layout::of_axes(&shape, tensor.strides(), &[0], &[summed]),
                tensor,
            }
        };
        let left = matrices([batches, rows, depth], 2);
        let right = matrices([batches, depth, columns], 1);
        let mut product = vec![R::ONE; batches * rows * columns];
        multiply_add(&mut product, (&left, |x| x), (&right, |x: R| -x));
        let left = left.tensor.elements();
        let right = right.tensor.elements();
        for (position, &got) in product.iter().enumerate() {
            let batch = position / (rows * columns);
            let row = position / columns;
            let column = position % columns;
            let term = |k| left[row * depth + k] * right[(batch * depth + k) * columns + column];
            assert!(got == (0..depth).fold(R::ONE, |sum, k| sum - term(k)));
        }
    }

    #[test]
    fn products_of_every_kind_of_shape_are_right() {
        for (batches, rows, depth, columns) in [
            (1, 1, 1, 1),
            (3, 7, 130, 33),
            (2, 1, 9, 70),
            (1, 50, 3, 1),
            (1, 5, 0, 4),
            (1, 0, 3, 4),
            (1, 32, 40, 100),
        ] {
            matches_the_schoolbook_product::<Z64>(batches, rows, depth, columns);
            matches_the_schoolbook_product::<Z128>(batches, rows, depth, columns);
        }
        // These are large enough for threads.
        matches_the_schoolbook_product::<Z64>(2, 260, 260, 260);
        matches_the_schoolbook_product::<Z64>(1, 1, 1003, 1101);
        matches_the_schoolbook_product::<Z64>(1, 1101, 1003, 1);
    }
}
