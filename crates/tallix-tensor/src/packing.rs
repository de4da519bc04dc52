//! Words on the wire. A message of `width`-bit words takes whole bytes for each, in planes of 8, 4, 2 and
//! 1 bytes so that both directions vectorise.

use crate::{Word, simd};

/// The bytes that `count` words of `width` bits take.
pub fn packed_size(count: usize, width: usize) -> usize {
    count * width.div_ceil(8)
}

/// Calls `$plane::<W, BYTES>(shift, …)` for each plane of a word of `$width` bits.
macro_rules! for_each_plane {
    ($width:expr, $plane:ident($($argument:expr),*)) => {
        let end = $width.next_multiple_of(8);
        let mut shift = 0;
        while shift < end {
            shift += match end - shift {
                64.. => $plane::<W, 8>(shift, $($argument),*),
                32.. => $plane::<W, 4>(shift, $($argument),*),
                16.. => $plane::<W, 2>(shift, $($argument),*),
                _ => $plane::<W, 1>(shift, $($argument),*),
            };
        }
    };
}

/// Appends the low `width` bits of each word, rounded up to bytes.
pub fn pack<W: Word>(words: &[W], width: usize, bytes: &mut Vec<u8>) {
    if W::BITS == 64 && width > 56 {
        return bytes.extend_from_slice(bytemuck::cast_slice(words));
    }
    for_each_plane!(width, pack_plane(words, bytes));
}

/// Adds the words that [`pack`] wrote to `sums`.
pub fn add_packed<W: Word>(sums: &mut [W], width: usize, bytes: &[u8]) {
    for_each_plane!(width, add_plane(sums, bytes));
}

fn pack_plane<W: Word, const BYTES: usize>(shift: usize, words: &[W], bytes: &mut Vec<u8>) -> usize {
    let start = bytes.len();
    bytes.resize(start + words.len() * BYTES, 0);
    simd::update(bytes[start..].as_chunks_mut::<BYTES>().0, words, |_, word| {
        let part = if W::BITS == 64 {
            word.bits() as u64 >> shift
        } else {
            (word.bits() >> shift) as u64
        };
        std::array::from_fn(|i| part.to_le_bytes()[i])
    });
    8 * BYTES
}

fn add_plane<W: Word, const BYTES: usize>(shift: usize, sums: &mut [W], bytes: &[u8]) -> usize {
    let plane = &bytes[shift / 8 * sums.len()..][..BYTES * sums.len()];
    simd::update(sums, plane.as_chunks::<BYTES>().0, |sum, bytes| {
        let mut part = [0; 8];
        part[..BYTES].copy_from_slice(&bytes);
        let part = u64::from_le_bytes(part);
        sum + W::from_bits(if W::BITS == 64 {
            (part << shift).into()
        } else {
            u128::from(part) << shift
        })
    });
    8 * BYTES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Z64, Z128};

    fn round_trip<W: Word>() {
        let words: Vec<_> = (1..40u128)
            .map(|i| W::from_bits(i.wrapping_mul(u128::MAX / 977)))
            .collect();
        for width in 1..=W::BITS {
            let mut bytes = Vec::new();
            let mut read = vec![W::ZERO; words.len()];
            pack(&words, width, &mut bytes);
            assert_eq!(bytes.len(), packed_size(words.len(), width));
            add_packed(&mut read, width, &bytes);
            assert!(
                read.iter()
                    .zip(&words)
                    .all(|(read, word)| *read == word.low(width.next_multiple_of(8)))
            );
        }
    }

    #[test]
    fn every_width_round_trips() {
        round_trip::<Z64>();
        round_trip::<Z128>();
    }
}
