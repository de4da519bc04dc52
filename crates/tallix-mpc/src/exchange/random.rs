//! Random numbers that no party knows.
//!
//! **Algebra.** z = Σ hᵢ + e. Evaluator i draws hᵢ with the helper, and the first two evaluators draw e with each
//! other. So the evaluators have additive shares of z, which they open to make it a secret.
//!
//! **Views.** The helper lacks e, and receives nothing. Evaluators lack the hᵢ of one who is outside their coalition,
//! and receive only an opening, which has fresh pads. So to each, z is uniform and independent of its view. No party
//! chooses a term either, since each comes from a key that two parties agree on afresh for every attempt at a job.
//!
//! **Cost.** One opening.
//!
//! **Source.** Pseudorandom secret sharing (Cramer, Damgård and Ishai, TCC 2005).

use tallix_engine::Cost;
use tallix_tensor::{Word, simd};

use super::{Evaluator, Helper};
use crate::costs::Costs;
use crate::shares::{EvaluatorShares, HelperShares};

impl Evaluator {
    pub async fn random<W: Word>(&self, count: usize) -> EvaluatorShares<W> {
        let step = self.0.step();
        let mut share: Vec<W> = self.0.pad(self.helper(), step, count, W::BITS);
        // `plain` has no second evaluator, and hides nothing.
        if let (0, Some(second)) = (self.index(), self.other_evaluators().next()) {
            let unknown_to_helper = self.0.pad(second, step, count, W::BITS);
            simd::update(&mut share, &unknown_to_helper, W::add);
        }
        self.open(share).await
    }
}

impl Helper {
    pub async fn random<W: Word>(&self, count: usize) -> HelperShares<W> {
        // It has no use for the terms of z that it could draw in this step.
        self.0.step();
        self.open(count).await
    }
}

impl Costs {
    pub fn random(self) -> Cost {
        self.open()
    }
}
