//! The tree of seeds behind a comparison key. Nothing here is sent, and no branch or address depends on a node.
//!
//! A *node* is a block: 126 bits of seed, a spare bit, and a *flag* in the lowest bit. A *side* is 0 for the left child
//! and 1 for the right. Each child is two hashes of its parent's seed: its node, and its *value*.
//!
//! The hash is H(x) = AES(x) ⊕ x, under a key that the parties share and that is fresh for each call. It hides x if AES
//! is taken as a random permutation: Guo, Katz, Wang and Yu, "Efficient and Secure Multiparty Computation from Fixed-Key
//! Block Ciphers" (IEEE S&P 2020).

use std::num::Wrapping;

use aes::Aes128;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use tallix_tensor::{Ring, Word, Z128, simd};

const FLAG: Z128 = Wrapping(1);
/// It tells the hash for a value from that for a node.
const SPARE: Z128 = Wrapping(2);
const SEED: Z128 = Wrapping(!(FLAG.0 | SPARE.0));

/// `word` if the bit is 1, and zero if it is 0.
#[inline(always)]
pub(super) fn only_if<R: Ring>(bit: Z128, word: R) -> R {
    -R::from_bits(bit.0) & word
}

#[inline(always)]
pub(super) fn flag(node: Z128) -> Z128 {
    node & FLAG
}

/// The root of an evaluator's tree. The two roots have different flags.
pub(super) fn root(pad: Z128, evaluator: usize) -> Z128 {
    pad & SEED | Wrapping(evaluator as u128)
}

#[inline(always)]
pub(super) fn other(side: Z128) -> Z128 {
    side ^ Z128::ONE
}

/// The word that makes the two trees agree off the path, and keeps their flags different on it.
///
/// It has a seed, and in its two lowest bits a flag for each side. `on_path` and `off_path` are the XOR of the two
/// evaluators' children there.
pub(super) fn correction(on_path: Z128, off_path: Z128, path_side: Z128) -> Z128 {
    let on_side = |side: Z128, flag: Z128| only_if(other(side), flag) | only_if(side, flag << 1);
    let to_differ = on_side(path_side, flag(on_path) ^ FLAG);
    let to_agree = on_side(other(path_side), flag(off_path));
    off_path & SEED | to_differ | to_agree
}

/// A child takes the correction if its parent's flag is set.
#[inline(always)]
pub(super) fn corrected(child: Z128, parent: Z128, correction: Z128, side: Z128) -> Z128 {
    let own_flag = only_if(other(side), flag(correction)) | only_if(side, flag(correction >> 1));
    child ^ only_if(flag(parent), correction & SEED | own_flag)
}

pub(super) struct Hash(Aes128);

impl Hash {
    pub fn new(key: Z128) -> Self {
        Self(Aes128::new(&Array::from(key.0.to_le_bytes())))
    }

    /// Of each input, with only the `kept` bits.
    fn of(&self, inputs: &[Z128], kept: Z128) -> Vec<Z128> {
        let mut blocks = inputs.to_vec();
        let (bytes, _) = bytemuck::cast_slice_mut::<_, u8>(&mut blocks).as_chunks_mut();
        self.0.encrypt_blocks(Array::cast_slice_from_core_mut(bytes));
        simd::update(&mut blocks, inputs, move |block, input| (block ^ input) & kept);
        blocks
    }

    /// The node of one child of each parent, before its correction.
    pub fn children(&self, parents: &[Z128], sides: &[Z128]) -> Vec<Z128> {
        let inputs = simd::zip([parents, sides], |[parent, side]| parent & SEED | side);
        self.of(&inputs, !SPARE)
    }

    /// The value of one child of each parent.
    pub fn values<R: Ring>(&self, parents: &[Z128], sides: &[Z128]) -> Vec<R> {
        let inputs = simd::zip([parents, sides], |[parent, side]| parent & SEED | SPARE | side);
        simd::map(&self.of(&inputs, !Z128::ZERO), |block| R::from_bits(block.0))
    }
}
