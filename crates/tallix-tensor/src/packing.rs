//! Words on the wire. A message of `width`-bit words has planes of 8, 4, 2 and 1 bytes for each, so that both directions
//! vectorise. One or two bits beyond whole bytes take a last plane of a quarter byte, and more take a whole one.

use crate::{Word, simd};

/// The default format truncates by 18 bits, so this is the remainder that is worth a plane of its own.
const REST_BITS: usize = 2;
const RESTS_IN_A_BYTE: usize = 8 / REST_BITS;

/// The bits of each word that travel as whole bytes.
fn whole_bits(width: usize) -> usize {
    if width % 8 <= REST_BITS {
        width / 8 * 8
    } else {
        width.next_multiple_of(8)
    }
}

fn rest_size(count: usize, width: usize) -> usize {
    if width > whole_bits(width) {
        count.div_ceil(RESTS_IN_A_BYTE)
    } else {
        0
    }
}

/// The bytes that `count` words of `width` bits take.
pub fn packed_size(count: usize, width: usize) -> usize {
    count * whole_bits(width) / 8 + rest_size(count, width)
}

/// Calls `$plane::<W, BYTES>(shift, …)` for each plane of a word of `$width` bits.
macro_rules! for_each_plane {
    ($width:expr, $plane:ident($($argument:expr),*)) => {
        let end = whole_bits($width);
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

/// Appends the low `width` bits of each word, rounded up to what the planes hold.
pub fn pack<W: Word>(words: &[W], width: usize, bytes: &mut Vec<u8>) {
    if W::BITS == 64 && whole_bits(width) == 64 {
        return bytes.extend_from_slice(bytemuck::cast_slice(words));
    }
    for_each_plane!(width, pack_plane(words, bytes));
    let shift = whole_bits(width);
    if width > shift {
        // Byte i has the rests of word i of each quarter.
        let start = bytes.len();
        let length = rest_size(words.len(), width);
        bytes.resize(start + length, 0);
        for (quarter, words) in words.chunks(length.max(1)).enumerate() {
            simd::update(&mut bytes[start..][..words.len()], words, move |byte, word| {
                let rest = bits_from(word, shift) as u8 % (1 << REST_BITS);
                byte | rest << (quarter * REST_BITS)
            });
        }
    }
}

#[inline(always)]
fn bits_from<W: Word>(word: W, shift: usize) -> u64 {
    if W::BITS == 64 {
        word.bits() as u64 >> shift
    } else {
        (word.bits() >> shift) as u64
    }
}

#[inline(always)]
fn word_at<W: Word>(part: u64, shift: usize) -> W {
    W::from_bits(if W::BITS == 64 {
        (part << shift).into()
    } else {
        u128::from(part) << shift
    })
}

/// Adds the words that [`pack`] wrote to `sums`.
pub fn add_packed<W: Word>(sums: &mut [W], width: usize, bytes: &[u8]) {
    for_each_plane!(width, add_plane(sums, bytes));
    let shift = whole_bits(width);
    if width > shift {
        let rests = &bytes[shift / 8 * sums.len()..][..rest_size(sums.len(), width)];
        for (quarter, sums) in sums.chunks_mut(rests.len().max(1)).enumerate() {
            simd::update(sums, &rests[..sums.len()], move |sum, byte| {
                let rest = (byte >> (quarter * REST_BITS)) % (1 << REST_BITS);
                sum + word_at(rest.into(), shift)
            });
        }
    }
}

fn pack_plane<W: Word, const BYTES: usize>(shift: usize, words: &[W], bytes: &mut Vec<u8>) -> usize {
    let start = bytes.len();
    bytes.resize(start + words.len() * BYTES, 0);
    simd::update(bytes[start..].as_chunks_mut::<BYTES>().0, words, |_, word| {
        let part = bits_from(word, shift);
        std::array::from_fn(|i| part.to_le_bytes()[i])
    });
    8 * BYTES
}

fn add_plane<W: Word, const BYTES: usize>(shift: usize, sums: &mut [W], bytes: &[u8]) -> usize {
    let plane = &bytes[shift / 8 * sums.len()..][..BYTES * sums.len()];
    simd::update(sums, plane.as_chunks::<BYTES>().0, |sum, bytes| {
        let mut part = [0; 8];
        part[..BYTES].copy_from_slice(&bytes);
        sum + word_at(u64::from_le_bytes(part), shift)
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
                    .all(|(read, word)| read.low(width) == word.low(width)
                        && *read == read.low(width.next_multiple_of(8)))
            );
        }
    }

    #[test]
    fn every_width_round_trips() {
        round_trip::<Z64>();
        round_trip::<Z128>();
    }
}
