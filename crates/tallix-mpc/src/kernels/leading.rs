//! Finds where a secret's leading digit is, to within one place: an n with 2^(n−2) < |x| < 2^n, or 0 if x is 0.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** No carry is propagated. Write 2x = m − λ, and let tⱼ = (m >> j) − (λ >> j), which is within 1 of 2x /
//! 2^j. Going down from the top, tⱼ stays in {−1, 0, 1} until the leading digit is reached. Until then its low three
//! bits determine it. So with pⱼ = mⱼ ⊕ λⱼ, "tⱼ is still small" is
//!
//! ```text
//! smallⱼ = 1 ⊕ pⱼ₊₁ ⊕ pⱼ·pⱼ₊₁·qⱼ        where qⱼ = mⱼ ⊕ mⱼ₊₁ ⊕ pⱼ₊₂
//! ```
//!
//! n − 1 is the highest j at which that fails. So n ≤ j exactly if small holds at j and at all places above, which is
//! the AND of a prefix. Each bit of n is an XOR of those answers. The bits are opened, and weighed into a number.
//!
//! **Views.** Dealt values and openings, each of which is uniform to whoever receives it (see `exchange`). Which of two
//! neighbouring values n takes depends on the mask, but n stays secret.
//!
//! **Cost.** Five dealt bits for each place, a tree with a round for each power of four, and two more rounds.
//!
//! **Source.** The leading-zero anticipators of floating-point adders, surveyed by Schmookler and Nowka, "Leading Zero
//! Anticipation and Detection" (ARITH 2001).

use std::ops::RangeInclusive;

use tallix_engine::{Cost, join_all};
use tallix_tensor::{Ring, Word, Xor, planes, simd};

use super::carry::{Run, xor};
use super::monomials::Monomial;
use super::tree::{Question, prefixes};
use crate::costs::Costs;
use crate::exchange::{Evaluator, Helper};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShares};

/// n is right modulo 2^8. That holds any position in the largest ring, and is the least that a message can carry.
const RESULT_BITS: usize = 8;

/// For |x| ≤ 2^`magnitude_bits`.
#[derive(Clone, Copy)]
struct Places {
    magnitude_bits: usize,
}

impl Places {
    /// The places j.
    fn all(self) -> RangeInclusive<usize> {
        0..=self.magnitude_bits
    }

    fn count(self) -> usize {
        self.magnitude_bits + 1
    }

    /// The bits of p that are read: each place reads two above it.
    fn width(self) -> usize {
        self.count() + 2
    }

    /// The weight of each bit of n, which is at most the number of places.
    fn weights(self) -> Vec<i128> {
        (0..=self.count().ilog2()).map(|bit| 1 << bit).collect()
    }
}

/// pⱼ·pⱼ₊₁·qⱼ.
fn and_of_three() -> [Monomial; 1] {
    [Monomial::new(vec![0, 1, 2])]
}

impl Helper {
    pub async fn leading_position<R: Ring>(&self, x: &HelperShares<R>, magnitude_bits: usize) -> HelperShares<R> {
        let places = Places { magnitude_bits };
        let words = planes::words(x.count());
        let p = self.differing_bits(&simd::map(&x.mask, |mask| mask << 1), places.width());
        for j in places.all().rev() {
            // qⱼ has the mask of pⱼ₊₂.
            self.monomials(vec![&p[j].mask, &p[j + 1].mask, &p[j + 2].mask], &and_of_three());
        }
        drop(p);

        self.climb(prefixes(places.count(), Question::Equal), Question::Equal, words)
            .await;
        let weights = places.weights();
        let bits = join_all(weights.iter().map(|_| self.open(words))).await;
        self.weigh_bits(&Vec::from_iter(&bits), &weights, x.count(), RESULT_BITS)
            .await
    }
}

impl Evaluator {
    /// It needs |x| ≤ 2^`magnitude_bits`, and `magnitude_bits` ≤ k − 3.
    pub async fn leading_position<R: Ring>(&self, x: &EvaluatorShares<R>, magnitude_bits: usize) -> EvaluatorShares<R> {
        let places = Places { magnitude_bits };
        let p = self.differing_bits(&simd::map(&x.masked, |masked| masked << 1), places.width());
        let from_the_top = places
            .all()
            .rev()
            .map(|j| Run {
                less: None,
                equal: Some(self.is_small(&p[j..])),
            })
            .collect();
        drop(p);

        let all_small = self
            .climb(prefixes(places.count(), Question::Equal), Question::Equal, from_the_top)
            .await;
        let at_most: Vec<_> = all_small
            .into_iter()
            .rev()
            .map(|run| run.answer(Question::Equal))
            .collect();
        let weights = places.weights();
        let bits = join_all((0..weights.len()).map(|bit| self.open(self.bit_of_n(&at_most, bit)))).await;
        self.weigh_bits(&Vec::from_iter(&bits), &weights, x.count(), RESULT_BITS)
            .await
    }

    /// An XOR share of smallⱼ. `p` starts at pⱼ.
    fn is_small(&self, p: &[EvaluatorShares<Xor>]) -> Vec<Xor> {
        let q = EvaluatorShare {
            masked: simd::zip([&p[0].masked, &p[1].masked, &p[2].masked], |[m0, m1, m2]| m0 + m1 + m2),
            mask_share: p[2].mask_share.clone(),
        };
        let and = self.monomials(&[&p[0], &p[1], &q], &and_of_three()).remove(0);
        let one = self.share_of_one::<Xor>();
        simd::zip([&self.additive(&p[1]), &and], move |[p1, and]| one + p1 + and)
    }

    /// An XOR share of one bit of n, where `at_most[j]` says that n ≤ j. Start from the largest n, and step down for as
    /// long as that holds. The step from j + 1 to j flips the bits in which the two differ.
    fn bit_of_n(&self, at_most: &[Vec<Xor>], bit: usize) -> Vec<Xor> {
        let has_bit = |n: usize| n >> bit & 1 == 1;
        let start = if has_bit(at_most.len()) {
            self.share_of_one()
        } else {
            Xor::ZERO
        };
        let mut share = vec![start; at_most[0].len()];
        for (j, steps_down) in at_most.iter().enumerate() {
            if has_bit(j) != has_bit(j + 1) {
                share = xor(share, steps_down);
            }
        }
        share
    }
}

impl Costs {
    pub fn leading_position(self, magnitude_bits: usize) -> Cost {
        let places = Places { magnitude_bits };
        let weights = places.weights();
        self.deal_bits(places.width())
            .then(self.monomials(&and_of_three()).side_by_side(places.count()))
            .then(self.climb(prefixes(places.count(), Question::Equal), Question::Equal))
            .then(self.open_bits(weights.len()))
            .then(self.weigh_bits(&weights, RESULT_BITS))
    }
}
