//! Splits a secret number into its bits, and finds which prefixes of a list of bits are all set.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** Bit i of x = m − λ is pᵢ ⊕ bᵢ, where pᵢ = mᵢ ⊕ λᵢ, and the borrow bᵢ says that m < λ on the bits below
//! i. Once the helper has dealt each λᵢ, pᵢ is a secret bit in the usual form, with mᵢ as its masked value.
//!
//! On one bit, m is less than λ if (1 ⊕ mᵢ)·λᵢ, and equal to it if 1 ⊕ pᵢ. The evaluators have XOR shares of both.
//! A *run* holds both answers for a stretch of bits. A higher run joins a lower one as less = less_high ⊕
//! equal_high·less_low and equal = equal_high·equal_low. `prefixes` plans the joins for every prefix of a list, and
//! `climb`, in `carry`, does them by dealing and opening. That gives all borrows. With "equal" alone, it gives the AND
//! of every prefix.
//!
//! **Views.** Dealt values and openings, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** An opened bit for each bit, and a tree with a round for each power of four. `to_bits` also deals each λᵢ.
//!
//! **Source.** Bit decomposition by a parallel-prefix adder, as in ABY3 (Mohassel and Rindal, CCS 2018).

use tallix_engine::{Cost, join_all};
use tallix_tensor::{Ring, Word, Xor, planes, simd};

use super::carry::Run;
use super::tree::{Question, prefixes};
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares};

impl Helper {
    pub(super) fn differing_bits<R: Ring>(&self, mask: &[R], width: usize) -> Vec<HelperShares<Xor>> {
        // Dealing returns the first evaluator's share, which the helper keeps with every mask.
        let deal = |mask: Vec<Xor>| HelperShare {
            first_share: self.deal(Correlation::MaskBit, &mask),
            mask,
        };
        planes::split(mask, width).into_iter().map(deal).collect()
    }

    pub async fn to_bits<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> Vec<HelperShares<Xor>> {
        let mut bits = self.differing_bits(&x.mask, width);
        let higher_bits = bits.split_off(1);
        let borrows = self
            .open_prefixes(higher_bits.len(), Question::Less, planes::words(x.count()))
            .await;
        bits.extend(higher_bits.into_iter().zip(&borrows).map(|(p, borrow)| p.plus(borrow)));
        bits
    }

    pub async fn all_so_far(&self, bits: &[&HelperShares<Xor>]) -> Vec<HelperShares<Xor>> {
        self.open_prefixes(bits.len(), Question::Equal, bits[0].count()).await
    }

    async fn open_prefixes(&self, runs: usize, question: Question, words: usize) -> Vec<HelperShares<Xor>> {
        // The runs are opened under fresh pads, so the helper needs only their number.
        self.climb(prefixes(runs, question), question, words).await;
        join_all((0..runs).map(|_| self.open(words))).await
    }
}

impl Evaluator {
    /// The bits pᵢ, the least significant first.
    pub(super) fn differing_bits<R: Ring>(&self, masked: &[R], width: usize) -> Vec<EvaluatorShares<Xor>> {
        let ask = |masked: Vec<Xor>| EvaluatorShare {
            mask_share: self.ask(Correlation::MaskBit, masked.len()),
            masked,
        };
        planes::split(masked, width).into_iter().map(ask).collect()
    }

    /// The low `width` bits of x, the least significant first. There must be at least one.
    pub async fn to_bits<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> Vec<EvaluatorShares<Xor>> {
        let mut bits = self.differing_bits(&x.masked, width);
        // No bit of the result takes a borrow from the highest.
        let runs = bits[..width - 1].iter().map(|p| self.compare_one_bit(p)).collect();
        let borrows = self.open_prefixes(runs, Question::Less).await;
        let higher_bits = bits.split_off(1);
        bits.extend(higher_bits.into_iter().zip(&borrows).map(|(p, borrow)| p.plus(borrow)));
        bits
    }

    fn compare_one_bit(&self, p: &EvaluatorShares<Xor>) -> Run {
        let one = self.share_of_one::<Xor>();
        let parts = [&p.masked[..], &p.mask_share];
        Run {
            less: Some(simd::zip(parts, |[masked, mask]| (Xor::ONE + masked) * mask)),
            equal: Some(simd::zip(parts, move |[masked, mask]| (Xor::ONE + masked) * one + mask)),
        }
    }

    /// For each bit in the list, whether it and all before it are set. There must be at least one.
    pub async fn all_so_far(&self, bits: &[&EvaluatorShares<Xor>]) -> Vec<EvaluatorShares<Xor>> {
        let run = |bit| Run {
            less: None,
            equal: Some(self.additive(bit)),
        };
        self.open_prefixes(bits.iter().copied().map(run).collect(), Question::Equal)
            .await
    }

    /// For each run, the answer for it and all before it, as a secret bit.
    async fn open_prefixes(&self, runs: Vec<Run>, question: Question) -> Vec<EvaluatorShares<Xor>> {
        let runs = self.climb(prefixes(runs.len(), question), question, runs).await;
        join_all(runs.into_iter().map(|run| self.open(run.answer(question)))).await
    }
}

impl Costs {
    pub fn split_into_bits(self, width: usize) -> Cost {
        self.deal_bits(width)
            .then(self.open_prefixes(width - 1, Question::Less))
    }

    pub fn all_so_far(self, bits: usize) -> Cost {
        self.open_prefixes(bits, Question::Equal)
    }

    fn open_prefixes(self, runs: usize, question: Question) -> Cost {
        self.climb(prefixes(runs, question), question)
            .then(self.open_bits(runs))
    }
}
