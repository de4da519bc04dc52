//! The sign of a secret, whether it is zero, and its low bits.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** All three compare m with λ, for x = m − λ. Write m′ and λ′ for their low w bits.
//!
//! - The low w bits of x are zero exactly if m′ = λ′.
//! - x modulo 2^w is m′ − λ′ + 2^w·[m′ < λ′], where the last part undoes the borrow.
//! - If x fits w + 1 signed bits, its sign is bit w of m, XOR bit w of λ, XOR the borrow [m′ < λ′]. The test x < t is
//!   the sign of (m − t) − λ, so several thresholds share what is dealt for λ.
//!
//! `digits` compares each digit of m with that of λ, and `carry` combines the digits. That leaves the evaluators with
//! XOR shares of the answer. They open it, which makes it a secret bit.
//!
//! **Views.** Dealt values and openings, each of which is uniform to whoever receives it (see `exchange`). Nobody
//! learns the answer. The width is public, and an x that does not fit it only gives a wrong answer.
//!
//! **Cost.** The digits' tables, a round for each level of the tree, and one for the answer: three rounds up to 48
//! bits.
//!
//! **Source.** The comparison by digits of CrypTFlow2 (Rathee and others, CCS 2020), with dealt tables where it has
//! oblivious transfer.

use tallix_engine::{Cost, join_all};
use tallix_tensor::{Ring, Xor, planes, simd};

use super::carry::{Run, xor};
use super::digits::digit_count;
use super::tree::{Question, reduction};
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares};

/// The bits below the sign of a number of `width` bits. There is at least one, so that the tree has a leaf.
fn below_sign(width: usize) -> usize {
    width.max(2) - 1
}

impl Helper {
    pub async fn below<R: Ring>(
        &self,
        x: &HelperShares<R>,
        width: usize,
        thresholds: &[i128],
    ) -> Vec<HelperShares<Xor>> {
        let low = below_sign(width);
        let mask = planes::split(&x.mask, low + 1);
        self.deal_tables(&mask[..low]);
        self.deal(Correlation::MaskBit, &mask[low]);
        drop(mask);
        join_all(thresholds.iter().map(|_| self.answer(low, Question::Less, x.count()))).await
    }

    pub async fn is_zero<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> HelperShares<Xor> {
        self.compare_with_mask(x, width.max(1), Question::Equal).await
    }

    pub async fn low_bits<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> HelperShares<R> {
        let borrow = self.compare_with_mask(x, width, Question::Less).await;
        let correction = self.weigh_bits(&[&borrow], &[1 << width], x.count(), R::BITS).await;
        let kept = (-R::ONE).low(width);
        let mask = simd::map(&x.mask, move |mask| mask & kept);
        let first_share = self.deal(Correlation::LowPart, &mask);
        HelperShare { mask, first_share }.plus(&correction)
    }

    async fn compare_with_mask<R: Ring>(
        &self,
        x: &HelperShares<R>,
        width: usize,
        question: Question,
    ) -> HelperShares<Xor> {
        self.deal_tables(&planes::split(&x.mask, width));
        self.answer(width, question, x.count()).await
    }

    /// Climbs the tree over the digits of `width` bits, and opens its root.
    async fn answer(&self, width: usize, question: Question, count: usize) -> HelperShares<Xor> {
        let words = planes::words(count);
        self.climb(reduction(digit_count(width), question), question, words)
            .await;
        self.open(words).await
    }
}

impl Evaluator {
    /// For each threshold t, whether x < t. Every x − t must fit `width` signed bits.
    pub async fn below<R: Ring>(
        &self,
        x: &EvaluatorShares<R>,
        width: usize,
        thresholds: &[i128],
    ) -> Vec<EvaluatorShares<Xor>> {
        let low = below_sign(width);
        let words = planes::words(x.count());
        let tables = self.ask_tables(low, words);
        let mask_sign: Vec<Xor> = self.ask(Correlation::MaskBit, words);
        let one = self.share_of_one::<Xor>();

        let start_test = |&threshold: &i128| {
            let threshold = R::from_signed(threshold);
            let masked = if threshold == R::ZERO {
                planes::split(&x.masked, low + 1)
            } else {
                planes::split(&simd::map(&x.masked, move |masked| masked - threshold), low + 1)
            };
            let digits = self.read_tables(&tables, &masked[..low], Question::Less);
            let signs = simd::zip([&masked[low], &mask_sign], move |[masked, mask]| masked * one + mask);
            async move {
                let borrow = self.root(digits, Question::Less).await;
                self.open(xor(borrow, &signs)).await
            }
        };
        let tests: Vec<_> = thresholds.iter().map(start_test).collect();
        // The tables are large, so they go before the first wait.
        drop(tables);
        join_all(tests).await
    }

    /// Whether the low `width` bits of x are all zero.
    pub async fn is_zero<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> EvaluatorShares<Xor> {
        self.compare_with_mask(x, width.max(1), Question::Equal).await
    }

    /// x modulo 2^`width`, for 0 < `width` < k.
    pub async fn low_bits<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> EvaluatorShares<R> {
        let borrow = self.compare_with_mask(x, width, Question::Less).await;
        let correction = self.weigh_bits(&[&borrow], &[1 << width], x.count(), R::BITS).await;
        let kept = (-R::ONE).low(width);
        let masked = simd::map(&x.masked, move |masked| masked & kept);
        let mask_share = self.ask(Correlation::LowPart, x.count());
        EvaluatorShare { masked, mask_share }.plus(&correction)
    }

    /// [m′ < λ′] or [m′ = λ′].
    async fn compare_with_mask<R: Ring>(
        &self,
        x: &EvaluatorShares<R>,
        width: usize,
        question: Question,
    ) -> EvaluatorShares<Xor> {
        let tables = self.ask_tables(width, planes::words(x.count()));
        let digits = self.read_tables(&tables, &planes::split(&x.masked, width), question);
        drop(tables);
        let answer = self.root(digits, question).await;
        self.open(answer).await
    }

    /// An XOR share of the answer for all digits together.
    async fn root(&self, digits: Vec<Run>, question: Question) -> Vec<Xor> {
        let levels = reduction(digits.len(), question);
        let mut last_level = self.climb(levels, question, digits).await;
        last_level.remove(0).answer(question)
    }
}

impl Costs {
    pub fn below(self, width: usize, thresholds: usize) -> Cost {
        let low = below_sign(width);
        let tests = self.answer(low, Question::Less).side_by_side(thresholds);
        self.tables(low).then(self.deal_bits(1)).then(tests)
    }

    pub fn is_zero(self, width: usize) -> Cost {
        let width = width.max(1);
        self.tables(width).then(self.answer(width, Question::Equal))
    }

    pub fn low_bits(self, width: usize) -> Cost {
        let borrow = self.tables(width).then(self.answer(width, Question::Less));
        let correction = self.weigh_bits(&[1 << width], self.ring_bits);
        borrow.then(correction).then(self.deal())
    }

    fn answer(self, width: usize, question: Question) -> Cost {
        let levels = reduction(digit_count(width), question);
        self.climb(levels, question).then(self.open_bits(1))
    }
}
