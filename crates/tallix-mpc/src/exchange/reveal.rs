//! Tells parties a secret. **Nothing else in this crate discloses anything**, so each caller must say why that is safe.
//!
//! | Kernel | Who learns it | Its caller |
//! | --- | --- | --- |
//! | `tell_evaluators` | the evaluators | `permute`, on destinations in a uniform order |
//! | `reveal` | the three parties of `aby3` | a sort, on comparisons of distinct keys in a uniform order |
//! | `publish` | all parties, and a dealer too | `tallix.reveal`, which the program asks for |
//!
//! **Algebra.** Each evaluator sends the others its additive share, plus a share of zero.
//!
//! **Views.** The shares of zero come from keys that the helper lacks, and of which a coalition of evaluators has only its
//! own. So the messages are uniform but for their sum. Without them the helper would learn m.
//!
//! **Cost.** A word from each evaluator to each other receiver, in one round. A helper that receives has to wait, and so
//! is no longer ahead.
//!
//! **Source.** The sharing of zero is that of ABY3 (Mohassel and Rindal, CCS 2018).

use tallix_engine::{Cost, next_round};
use tallix_tensor::{Ring, Word, Xor, Z64, planes, simd};

use super::{Evaluator, Helper, Label, receive, send};
use crate::Protocol;
use crate::costs::Costs;
use crate::shares::{EvaluatorShares, HelperShares};

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Evaluators,
    Everyone,
}

fn as_booleans(plane: &[Xor], count: usize) -> Vec<bool> {
    simd::map(&planes::unpack::<Z64>(plane, count), |bit| bit == Z64::ONE)
}

impl Evaluator {
    /// The sum of the evaluators' additive shares.
    pub(super) async fn tell_evaluators<R: Ring>(&self, shares: Vec<R>) -> Vec<R> {
        self.tell(shares, Audience::Evaluators).await
    }

    pub async fn reveal(&self, bits: &EvaluatorShares<Xor>, count: usize) -> Vec<bool> {
        assert_eq!(self.protocol(), Protocol::Aby3, "a dealer must receive nothing");
        // A plane's spare bits may hold anything, so they are cleared.
        let used = planes::pack(&vec![1; count], |one| one);
        let own = simd::zip([&self.additive(bits), &used], |[own, used]| own * used);
        as_booleans(&self.tell(own, Audience::Everyone).await, count)
    }

    pub async fn publish<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> Vec<R> {
        // The higher bits of a lazily wrapped integer would say more than its value, so they are shifted out.
        let spare = R::BITS - width;
        let own = simd::map(&self.additive(x), move |share| share << spare);
        let sum = self.tell(own, Audience::Everyone).await;
        simd::map(&sum, move |word| word >> spare)
    }

    async fn tell<W: Word>(&self, shares: Vec<W>, audience: Audience) -> Vec<W> {
        let label = Label::new(self.0.step(), W::BITS);
        let mut sum = shares;
        let zero = self.share_of_zero(label.step, sum.len(), W::BITS);
        simd::update(&mut sum, &zero, W::add);
        drop(zero);
        let helper = (audience == Audience::Everyone).then_some(self.helper());
        for peer in self.other_evaluators().chain(helper) {
            send(&self.0, peer, label, &sum);
        }

        next_round().await;
        for peer in self.other_evaluators() {
            receive(&self.0, peer, label, &mut sum);
        }
        sum
    }
}

impl Helper {
    /// It only keeps in step.
    pub(super) async fn tell_evaluators(&self) {
        self.0.step();
        next_round().await;
    }

    pub async fn reveal(&self, bits: &HelperShares<Xor>, count: usize) -> Vec<bool> {
        assert_eq!(self.protocol(), Protocol::Aby3, "a dealer must receive nothing");
        as_booleans(&self.hear(bits.count()).await, count)
    }

    pub async fn publish<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> Vec<R> {
        let spare = R::BITS - width;
        simd::map(&self.hear::<R>(x.count()).await, move |word| word >> spare)
    }

    async fn hear<W: Word>(&self, count: usize) -> Vec<W> {
        let label = Label::new(self.0.step(), W::BITS);
        next_round().await;
        let mut sum = vec![W::ZERO; count];
        for evaluator in 0..self.protocol().evaluators() {
            receive(&self.0, evaluator, label, &mut sum);
        }
        sum
    }
}

impl Costs {
    pub(super) fn tell_evaluators(self) -> Cost {
        self.tell(self.count * self.ring_bits / 8, Audience::Evaluators)
    }

    pub fn reveal(self) -> Cost {
        self.tell(planes::words(self.count) * size_of::<Xor>(), Audience::Everyone)
    }

    pub fn publish(self) -> Cost {
        self.tell(self.count * self.ring_bits / 8, Audience::Everyone)
    }

    fn tell(self, bytes: usize, audience: Audience) -> Cost {
        let evaluators = self.protocol.evaluators();
        let receivers = evaluators - 1 + usize::from(audience == Audience::Everyone);
        Cost::exchange(evaluators * receivers * bytes)
    }
}
