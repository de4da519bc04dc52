//! Gives a secret a new mask that comes from seeds, so that a store can hold the seeds in place of the mask.
//!
//! **Algebra.** Each evaluator draws a seed with the helper. They then open the secret as in `open`, but each takes its
//! pad from its seed. The pads are the shares of the new mask, so the helper has all of it in its seeds.
//!
//! **Views.** A seed is a fresh pad, which no other evaluator knows, and each chunk of its stream is used once. So each
//! published share is uniform. The helper receives nothing. A seed tells nothing of the job's key, which AES hides.
//!
//! **Cost.** One opening.
//!
//! **Source.** That of `open`, with shares that are expanded from seeds, as in ASTRA's input sharing.

use tallix_tensor::{Ring, Word, Xor, simd};

use super::{Evaluator, Helper, Label};
use crate::Key;
use crate::branch::Branch;
use crate::masks::Step;
use crate::shares::{EvaluatorShare, EvaluatorShares};

const SEED_WORDS: usize = size_of::<Key>() / size_of::<Xor>();

fn seed(branch: &Branch, peer: usize, step: Step) -> Key {
    let words: Vec<Xor> = branch.pad(peer, step, SEED_WORDS, Xor::BITS);
    Key::from_bytes(bytemuck::cast_slice(&words)).expect("so many words fill a key")
}

impl Evaluator {
    pub fn draw_seed(&self) -> Key {
        seed(&self.0, self.helper(), self.0.step())
    }

    /// The words of x under the new mask. `mask_share` is a chunk of this evaluator's seed that nothing has used.
    pub async fn reseed<R: Ring>(&self, x: &EvaluatorShares<R>, mask_share: Vec<R>) -> Vec<R> {
        let label = Label::new(self.0.step(), R::BITS);
        let masked = self.publish_padded(self.additive(x), &mask_share, label).masked().await;
        simd::zip([&masked, &mask_share], |[masked, mask_share]| {
            EvaluatorShare { masked, mask_share }.word()
        })
    }
}

impl Helper {
    /// That of each evaluator.
    pub fn draw_seeds(&self) -> Vec<Key> {
        let step = self.0.step();
        let evaluators = 0..self.protocol().evaluators();
        evaluators.map(|evaluator| seed(&self.0, evaluator, step)).collect()
    }
}
