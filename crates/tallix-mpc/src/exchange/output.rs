//! What an evaluator sends to the recipient of a result. The helper sends nothing.
//!
//! **Algebra.** Each evaluator sends its additive share of x plus a share of zero, modulo 2^w for a result of w bits.
//! The recipient adds the messages up.
//!
//! **Views.** The shares of zero come from keys that neither the recipient nor the helper has, so the messages are
//! uniform but for their sum. Only w bits leave: the higher bits of a lazily wrapped integer would say more than the
//! result does.
//!
//! **Source.** The sharing of zero is that of ABY3 (Mohassel and Rindal, CCS 2018).

use tallix_tensor::packing::pack;
use tallix_tensor::{Ring, simd};

use super::{Evaluator, Helper};
use crate::output::sent_width;
use crate::shares::{EvaluatorShares, HelperShares};

impl Evaluator {
    pub fn output<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> Vec<u8> {
        let step = self.0.step();
        let own = self.additive(x);
        let zero = self.share_of_zero(step, x.count(), width);
        let kept = (-R::ONE).low(width);
        let message = simd::zip([&own, &zero], move |[own, zero]| (own + zero) & kept);
        #[cfg(test)]
        crate::probe::record(self.index(), crate::probe::CLIENT, step, &message, width);
        let mut bytes = Vec::new();
        pack(&message, sent_width(width), &mut bytes);
        bytes
    }
}

impl Helper {
    /// It takes the step that the evaluators take, so that later steps of the branch keep their names.
    pub fn output<R: Ring>(&self, _: &HelperShares<R>, _: usize) -> Vec<u8> {
        self.0.step();
        Vec::new()
    }
}
