//! The innermost loop of the product: a panel of rows times a panel of columns.

use super::{TILE_COLUMNS, TILE_ROWS, Tile};
use crate::{Ring, Z64};

pub type Kernel = fn(&[Z64], &[Z64], &mut Tile<Z64>);

/// The twin that the vector kernels are tested against.
pub fn portable<R: Ring>(rows: &[R], columns: &[R], tile: &mut Tile<R>) {
    for (rows, columns) in rows.as_chunks::<TILE_ROWS>().0.iter().zip(columns.as_chunks::<TILE_COLUMNS>().0) {
        for (sums, &x) in tile.iter_mut().zip(rows) {
            sums.iter_mut().zip(columns).for_each(|(sum, &y)| *sum = *sum + x * y);
        }
    }
}

/// The kernels that this processor can run, by name, the fastest first.
#[allow(unsafe_code)]
pub fn available() -> Vec<(&'static str, Kernel)> {
    let mut kernels: Vec<(&str, Kernel)> = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
            // SAFETY: the processor has the features that the kernel is compiled for.
            kernels.push(("avx512", |rows, columns, tile| unsafe { x86::avx512(rows, columns, tile) }));
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: as above.
            kernels.push(("avx2", |rows, columns, tile| unsafe { x86::avx2(rows, columns, tile) }));
        }
    }
    kernels.push(("portable", portable));
    kernels
}

pub(crate) fn fastest(rows: &[Z64], columns: &[Z64], tile: &mut Tile<Z64>) {
    static FASTEST: std::sync::LazyLock<Kernel> = std::sync::LazyLock::new(|| available()[0].1);
    FASTEST(rows, columns, tile);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::*;

    /// The whole tile stays in 24 registers.
    #[target_feature(enable = "avx512f,avx512dq")]
    pub fn avx512(rows: &[Z64], columns: &[Z64], tile: &mut Tile<Z64>) {
        let mut sums: [[__m512i; 4]; TILE_ROWS] = cast(*tile);
        for (rows, &columns) in rows.as_chunks::<TILE_ROWS>().0.iter().zip(columns.as_chunks::<TILE_COLUMNS>().0) {
            let columns: [__m512i; 4] = cast(columns);
            for row in 0..TILE_ROWS {
                let x = _mm512_set1_epi64(rows[row].0 as i64);
                for part in 0..4 {
                    sums[row][part] = _mm512_add_epi64(sums[row][part], _mm512_mullo_epi64(x, columns[part]));
                }
            }
        }
        *tile = cast(sums);
    }

    /// AVX2 multiplies only 32 bits. The low halves give 64-bit sums; both cross terms come from one more
    /// multiplication with the halves swapped, and join the sums at the end. It works on 3×8 parts of the tile.
    #[target_feature(enable = "avx2")]
    pub fn avx2(rows: &[Z64], columns: &[Z64], tile: &mut Tile<Z64>) {
        let (rows, columns) = (rows.as_chunks::<TILE_ROWS>().0, columns.as_chunks::<TILE_COLUMNS>().0);
        for (top, part) in [0, 3].into_iter().flat_map(|top| (0..4).map(move |part| (top, part))) {
            let (mut low, mut cross) = ([[_mm256_setzero_si256(); 2]; 3], [[_mm256_setzero_si256(); 2]; 3]);
            for (rows, columns) in rows.iter().zip(columns) {
                let columns: [__m256i; 2] = cast(columns.as_chunks::<8>().0[part]);
                for row in 0..3 {
                    let x = _mm256_set1_epi64x(rows[top + row].0 as i64);
                    let swapped = _mm256_shuffle_epi32::<0b1011_0001>(x);
                    for half in 0..2 {
                        low[row][half] = _mm256_add_epi64(low[row][half], _mm256_mul_epu32(x, columns[half]));
                        cross[row][half] =
                            _mm256_add_epi32(cross[row][half], _mm256_mullo_epi32(swapped, columns[half]));
                    }
                }
            }
            for row in 0..3 {
                let (low, cross): ([Z64; 8], [Z64; 8]) = (cast(low[row]), cast(cross[row]));
                for (i, sum) in tile[top + row].as_chunks_mut::<8>().0[part].iter_mut().enumerate() {
                    *sum += low[i] + ((cross[i] + (cross[i] >> 32)) << 32);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::Wrapping;

    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_kernel_matches_the_portable_one() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for depth in [0, 1, 7, 128] {
            let mut draw = |count| (0..count).map(|_| Wrapping(rng.next_u64())).collect::<Vec<_>>();
            let (rows, columns) = (draw(depth * TILE_ROWS), draw(depth * TILE_COLUMNS));
            let start = [[Wrapping(5); TILE_COLUMNS]; TILE_ROWS];
            let mut expected = start;
            portable(&rows, &columns, &mut expected);
            for (name, kernel) in available() {
                let mut tile = start;
                kernel(&rows, &columns, &mut tile);
                assert_eq!(tile, expected, "{name}");
            }
        }
    }
}
