//! The pads that two parties draw from their key.

use aes::Aes128;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use tallix_tensor::{Word, simd};

use crate::Key;

/// Names one draw. All parties count steps alike and never go back, so no pad is used twice.
#[derive(Clone, Copy)]
pub struct Step(pub u64);

/// AES-128 in counter mode, where a block's counter is its step and its offset within the step.
pub struct MaskStream {
    cipher: Aes128,
    /// In test builds, a bit for each step that has been drawn.
    drawn: std::cell::RefCell<Vec<u64>>,
}

impl MaskStream {
    pub fn new(key: &Key) -> Self {
        Self {
            cipher: Aes128::new(&Array::from_fn(|i| key.bytes()[i])),
            drawn: Default::default(),
        }
    }

    fn is_first_draw(&self, Step(step): Step) -> bool {
        let (mut drawn, word, bit) = (self.drawn.borrow_mut(), step as usize / 64, 1 << (step % 64));
        let words = drawn.len().max(word + 1);
        drawn.resize(words, 0);
        drawn[word] ^= bit;
        drawn[word] & bit != 0
    }

    /// Words that are uniform in at least their low `width` bits, rounded up to bytes.
    pub fn draw<W: Word>(&self, step: Step, count: usize, width: usize) -> Vec<W> {
        debug_assert!(self.is_first_draw(step), "a pad is used twice");
        if width <= 32 {
            let mut narrow = vec![0u32; count.next_multiple_of(4)];
            self.fill(step, bytemuck::cast_slice_mut(&mut narrow));
            return simd::map(&narrow[..count], |bits| W::from_bits(bits.into()));
        }
        let mut words = bytemuck::zeroed_vec(count.next_multiple_of(2));
        self.fill(step, bytemuck::cast_slice_mut(&mut words));
        words.truncate(count);
        words
    }

    fn fill(&self, step: Step, bytes: &mut [u8]) {
        // Counters are written and encrypted while they are in the first-level cache.
        const BATCH: usize = 1024;
        for (blocks, first) in bytes
            .as_chunks_mut::<16>()
            .0
            .chunks_mut(BATCH)
            .zip((0..).step_by(BATCH))
        {
            simd::vectorized(
                #[inline(always)]
                || {
                    for (i, block) in blocks.iter_mut().enumerate() {
                        *block = bytemuck::cast([first + i as u64, step.0]);
                    }
                },
            );
            self.cipher.encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tallix_tensor::Z64;

    use super::*;

    #[test]
    fn the_stream_is_aes_of_the_counter() {
        // AES-128 of the zero block under the zero key.
        let words = MaskStream::new(&Key::from_bytes(&[0; 32]).unwrap()).draw::<Z64>(Step(0), 2, 64);
        assert_eq!(
            u128::from_be_bytes(bytemuck::cast([words[0], words[1]])),
            0x66e94bd4ef8a2c3b884cfa59ca342b2e
        );
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "used twice")]
    fn a_second_draw_of_a_step_fails() {
        let stream = MaskStream::new(&Key::from_bytes(&[7; 32]).unwrap());
        [3, 200, 3]
            .into_iter()
            .for_each(|step| drop(stream.draw::<Z64>(Step(step), 1, 64)));
    }

    #[test]
    fn no_word_repeats_within_or_between_steps() {
        let stream = MaskStream::new(&Key::from_bytes(&[7; 32]).unwrap());
        let words: HashSet<Z64> = (0..4).flat_map(|step| stream.draw(Step(step), 5001, 64)).collect();
        assert_eq!(words.len(), 4 * 5001);
    }
}
