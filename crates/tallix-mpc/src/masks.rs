//! The pads that two parties draw from their key.

use aes::Aes128;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use tallix_tensor::{Word, simd};

use crate::Key;

const BLOCK_BYTES: usize = 16;
/// Counters are written and encrypted so many at a time, while they are in the first-level cache.
const BATCH_BLOCKS: usize = 1024;

/// Names one draw by its path: a branch of the job, such as one tile of one op, and a place in that branch.
///
/// A name does not depend on how far other branches have come, so branches can be computed in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub branch: u64,
    pub index: u32,
}

impl Step {
    /// Stands for the step in a parcel's digest.
    pub(crate) fn tag(self) -> u64 {
        self.branch << 16 ^ u64::from(self.index)
    }
}

/// AES-128 in counter mode. A block's counter is its offset (32 bits), its step's index (32) and its step's branch
/// (64), so no two steps share a block.
pub struct MaskStream {
    cipher: Aes128,
}

impl MaskStream {
    pub fn new(key: &Key) -> Self {
        Self {
            cipher: Aes128::new(&Array::from_fn(|i| key.bytes()[i])),
        }
    }

    /// Words that are uniform in at least their low `width` bits, rounded up to bytes.
    pub fn draw<W: Word>(&self, step: Step, count: usize, width: usize) -> Vec<W> {
        if width <= u32::BITS as usize {
            let mut narrow = vec![0u32; count.next_multiple_of(BLOCK_BYTES / size_of::<u32>())];
            self.fill(step, bytemuck::cast_slice_mut(&mut narrow));
            return simd::map(&narrow[..count], |bits| W::from_bits(bits.into()));
        }
        let mut words = bytemuck::zeroed_vec(count.next_multiple_of(BLOCK_BYTES / size_of::<W>()));
        self.fill(step, bytemuck::cast_slice_mut(&mut words));
        words.truncate(count);
        words
    }

    fn fill(&self, step: Step, bytes: &mut [u8]) {
        let (blocks, _) = bytes.as_chunks_mut::<BLOCK_BYTES>();
        assert!(
            u32::try_from(blocks.len()).is_ok(),
            "an offset would run into the next step"
        );
        let mut first = u64::from(step.index) << u32::BITS;
        for batch in blocks.chunks_mut(BATCH_BLOCKS) {
            simd::vectorized(
                #[inline(always)]
                || {
                    for (offset, block) in batch.iter_mut().enumerate() {
                        *block = bytemuck::cast([first + offset as u64, step.branch]);
                    }
                },
            );
            self.cipher.encrypt_blocks(Array::cast_slice_from_core_mut(batch));
            first += BATCH_BLOCKS as u64;
        }
    }
}

/// The first `count` words of one chunk of the mask that a stored seed stands for.
pub(crate) fn chunk_of<W: Word>(seed: &Key, chunk: usize, count: usize) -> Vec<W> {
    let step = Step {
        branch: chunk as u64,
        index: 0,
    };
    MaskStream::new(seed).draw(step, count, W::BITS)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tallix_tensor::Z64;

    use super::*;

    #[test]
    fn the_stream_is_aes_of_the_counter() {
        let stream = MaskStream::new(&Key::from_bytes(&[0; 32]).unwrap());
        let words = stream.draw::<Z64>(Step { branch: 0, index: 0 }, 2, 64);
        let block = u128::from_be_bytes(bytemuck::cast([words[0], words[1]]));
        // AES-128 of the zero block under the zero key.
        assert_eq!(block, 0x66e94bd4ef8a2c3b884cfa59ca342b2e);
    }

    #[test]
    fn no_word_repeats_within_or_between_steps() {
        let stream = MaskStream::new(&Key::from_bytes(&[7; 32]).unwrap());
        let steps = (0..9).map(|i| Step {
            branch: i / 3,
            index: i as u32 % 3,
        });
        let words: HashSet<Z64> = steps.flat_map(|step| stream.draw(step, 5001, 64)).collect();
        assert_eq!(words.len(), 9 * 5001);
    }
}
