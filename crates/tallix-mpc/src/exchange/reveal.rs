//! Tells all three parties of `aby3` some bits. **This is the only kernel that discloses anything.** Its caller must
//! show that the bits are independent of the secrets, as comparisons of distinct, shuffled keys are.
//!
//! **Algebra.** Each evaluator sends both other parties its XOR share of the bits, plus a share of zero.
//!
//! **Views.** An evaluator can work out the other's message from the bits and its own. The helper lacks the key behind
//! the shares of zero, so it learns the sum of the two messages and no more. Without them it would learn m.
//!
//! **Cost.** Four bits for each, in one round. The helper has to wait for it, and so is no longer ahead.
//!
//! **Source.** The sharing of zero is that of ABY3 (Mohassel and Rindal, CCS 2018).

use tallix_engine::{Cost, next_round};
use tallix_tensor::{Word, Xor, Z64, planes, simd};

use super::{Evaluator, Helper, Label, receive, send};
use crate::Protocol;
use crate::costs::Costs;
use crate::shares::{EvaluatorShares, HelperShares};

fn as_booleans(plane: &[Xor], count: usize) -> Vec<bool> {
    simd::map(&planes::unpack::<Z64>(plane, count), |bit| bit == Z64::ONE)
}

impl Evaluator {
    pub async fn reveal(&self, bits: &EvaluatorShares<Xor>, count: usize) -> Vec<bool> {
        assert_eq!(self.protocol(), Protocol::Aby3, "a dealer must receive nothing");
        let step = self.0.step();
        let label = Label::new(step, Xor::BITS);
        let other = 1 - self.index();

        // A plane's spare bits may hold anything, so they are cleared.
        let used = planes::pack(&vec![1; count], |one| one);
        let own = self.additive(bits);
        let zero = self.share_of_zero(step, bits.count(), Xor::BITS);
        let mut sum = simd::zip([&own, &used, &zero], |[own, used, zero]| own * used + zero);
        send(&self.0, other, label, &sum);
        send(&self.0, self.helper(), label, &sum);

        next_round().await;
        receive(&self.0, other, label, &mut sum);
        as_booleans(&sum, count)
    }
}

impl Helper {
    pub async fn reveal(&self, bits: &HelperShares<Xor>, count: usize) -> Vec<bool> {
        assert_eq!(self.protocol(), Protocol::Aby3, "a dealer must receive nothing");
        let label = Label::new(self.0.step(), Xor::BITS);
        next_round().await;
        let mut sum = vec![Xor::ZERO; bits.count()];
        for evaluator in 0..self.protocol().evaluators() {
            receive(&self.0, evaluator, label, &mut sum);
        }
        as_booleans(&sum, count)
    }
}

impl Costs {
    pub fn reveal(self) -> Cost {
        // Each of two evaluators sends to two parties.
        Cost::exchange(4 * planes::words(self.count) * size_of::<Xor>())
    }
}
