//! A matrix times a vector. It uses each element once, so packing would not pay, and memory sets the pace.

use rayon::prelude::*;

use super::{Side, is_consecutive};
use crate::{Element, Ring, simd};

/// A product that reads fewer elements is not worth waking other threads for.
const PARALLEL_ELEMENTS: usize = 1 << 19;
/// So many runs of the matrix are read side by side, which keeps more requests to memory in flight.
const RUNS: usize = 4;

pub(super) fn multiply_vector<R: Ring, A: Element, B: Element>(
    product: &mut [R],
    matrix: &Side<A, impl Fn(A) -> R + Sync>,
    vector: &Side<B, impl Fn(B) -> R>,
) {
    let vector = simd::map(vector.depth, |offset| vector.at::<R>(vector.lines[0] + offset));
    let parts = product.len() * vector.len() / PARALLEL_ELEMENTS;
    let part = |(product, lines): (&mut [R], &[isize])| multiply_lines(product, &Side { lines, ..*matrix }, &vector);
    if parts < 2 {
        return part((product, matrix.lines));
    }
    let length = product.len().div_ceil(parts.min(rayon::current_num_threads()));
    let parts = product.par_chunks_mut(length).zip(matrix.lines.par_chunks(length));
    parts.for_each(&part as &(dyn Fn(_) + Sync));
}

fn multiply_lines<R: Ring, A: Element>(product: &mut [R], matrix: &Side<A, impl Fn(A) -> R>, vector: &[R]) {
    let Side { lines, depth, .. } = *matrix;
    if lines.len() > 1 && is_consecutive(lines) {
        let (groups, rest) = depth.as_chunks::<RUNS>();
        let (factors, last_factors) = vector.as_chunks::<RUNS>();
        for (&offsets, &factors) in groups.iter().zip(factors) {
            add_weighted_runs(product, matrix, offsets, factors);
        }
        for (&offset, &factor) in rest.iter().zip(last_factors) {
            add_weighted_runs(product, matrix, [offset], [factor]);
        }
    } else if is_consecutive(depth) {
        let (groups, rest) = lines.as_chunks::<RUNS>();
        let (sums, last_sums) = product.as_chunks_mut::<RUNS>();
        for (sums, &lines) in sums.iter_mut().zip(groups) {
            *sums = add_inner_products(*sums, matrix, lines, vector);
        }
        for (sum, &line) in last_sums.iter_mut().zip(rest) {
            [*sum] = add_inner_products([*sum], matrix, [line], vector);
        }
    } else {
        for (sum, line) in product.iter_mut().zip(lines) {
            let terms = depth.iter().zip(vector);
            *sum = terms.fold(*sum, |sum, (offset, &x)| sum + matrix.at::<R>(line + offset) * x);
        }
    }
}

impl<T, F> Side<'_, T, F> {
    #[inline(always)]
    fn run(&self, start: isize, count: usize) -> &[T] {
        &self.data[(self.origin + start) as usize..][..count]
    }
}

/// For a matrix whose lines lie side by side: adds its elements at these depths, each run times its factor.
fn add_weighted_runs<R: Ring, A: Element, const N: usize>(
    product: &mut [R],
    matrix: &Side<A, impl Fn(A) -> R>,
    offsets: [isize; N],
    factors: [R; N],
) {
    simd::vectorized(
        #[inline(always)]
        move || {
            let runs = offsets.map(|offset| matrix.run(matrix.lines[0] + offset, product.len()));
            for (place, sum) in product.iter_mut().enumerate() {
                for run in 0..N {
                    *sum = *sum + (matrix.read)(runs[run][place]) * factors[run];
                }
            }
        },
    );
}

/// For a matrix in which each line is a run.
fn add_inner_products<R: Ring, A: Element, const N: usize>(
    mut sums: [R; N],
    matrix: &Side<A, impl Fn(A) -> R>,
    lines: [isize; N],
    vector: &[R],
) -> [R; N] {
    simd::vectorized(
        #[inline(always)]
        move || {
            let runs = lines.map(|line| matrix.run(line + matrix.depth[0], vector.len()));
            for (place, &factor) in vector.iter().enumerate() {
                for run in 0..N {
                    sums[run] = sums[run] + (matrix.read)(runs[run][place]) * factor;
                }
            }
            sums
        },
    )
}
