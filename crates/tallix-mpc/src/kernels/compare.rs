//! The sign of a secret, whether it is zero, and its low and high bits.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** All compare m with λ, for x = m − λ. Write m′ and λ′ for their low w bits.
//!
//! - The low w bits of x are zero exactly if m′ = λ′.
//! - x modulo 2^w is m′ − λ′ + 2^w·[m′ < λ′], where the last part undoes the borrow.
//! - ⌊x / 2^w⌋ is what `truncate` gives, less the borrow [m′ < λ′] by which that rounds up.
//! - If x fits w + 1 signed bits, its sign is bit w of m, XOR bit w of λ, XOR the borrow [m′ < λ′]. The test x < t is
//!   the sign of (m − t) − λ, so several thresholds share what is dealt for λ.
//!
//! `digits` compares each digit of m with that of λ, and `carry` combines the digits. That leaves the evaluators with
//! XOR shares of the answer. They open it, which makes it a secret bit. For a few elements, a comparison key
//! (`exchange::keyed`) gives them shares of the borrow at once, even as a number.
//!
//! **Views.** Dealt values, keys and openings, each of which is uniform to whoever receives it (see `exchange`). Nobody
//! learns the answer. The width is public, and an x that does not fit it only gives a wrong answer.
//!
//! **Cost.** The digits' tables, a round for each level of the tree, and one for the answer: three rounds up to 48
//! bits, and one more for a number. With keys, one round in all.
//!
//! **Source.** The comparison by digits of CrypTFlow2 (Rathee and others, CCS 2020), with dealt tables where it has
//! oblivious transfer.

use tallix_engine::{Cost, join, join_all};
use tallix_tensor::{Ring, Xor, planes, simd};

use super::carry::{Run, xor};
use super::digits::digit_count;
use super::tree::{Question, reduction};
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper, KeySize};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares};

/// The bits below the sign of a number of `width` bits. There is at least one, so that the tree has a leaf.
fn below_sign(width: usize) -> usize {
    width.max(2) - 1
}

/// The levels of the tree over the digits of `width` bits.
fn levels(width: usize) -> usize {
    reduction(digit_count(width), Question::Less).len()
}

impl Costs {
    /// The keys for the borrows of some tests, as bits, if they pay.
    fn keys_for_tests(self, width: usize, tests: usize) -> Option<KeySize> {
        let size = KeySize {
            width,
            share_bits: 1,
            points: tests,
        };
        self.are_keys_worth(levels(width), size).then_some(size)
    }

    /// The same for one borrow as a number. A single digit has no tree to save, and its table is a byte.
    fn keys_for_borrow(self, width: usize) -> Option<KeySize> {
        let size = KeySize {
            width,
            share_bits: self.ring_bits,
            points: 1,
        };
        let has_tree = levels(width) > 0;
        (has_tree && self.are_keys_worth(levels(width) + 1, size)).then_some(size)
    }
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
        self.deal(Correlation::MaskBit, &mask[low]);
        if let Some(size) = self.costs::<R>(x.count()).keys_for_tests(low, thresholds.len()) {
            self.deal_keys(&x.mask, size);
            return join_all(thresholds.iter().map(|_| self.open(planes::words(x.count())))).await;
        }
        self.deal_tables(&mask[..low]);
        drop(mask);
        join_all(thresholds.iter().map(|_| self.answer(low, Question::Less, x.count()))).await
    }

    pub async fn is_zero<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> HelperShares<Xor> {
        self.compare_with_mask(x, width.max(1), Question::Equal).await
    }

    pub async fn low_bits<R: Ring>(&self, x: &HelperShares<R>, width: usize) -> HelperShares<R> {
        let correction = self.borrow(x, width, 1 << width).await;
        let kept = (-R::ONE).low(width);
        let mask = simd::map(&x.mask, move |mask| mask & kept);
        let first_share = self.deal(Correlation::LowPart, &mask);
        HelperShare { mask, first_share }.plus(&correction)
    }

    pub async fn floor_shift<R: Ring>(&self, x: &HelperShares<R>, shift: usize) -> HelperShares<R> {
        let (rounded, correction) = join(self.shift_down(x.clone(), shift), self.borrow(x, shift, -1)).await;
        rounded.plus(&correction)
    }

    async fn borrow<R: Ring>(&self, x: &HelperShares<R>, width: usize, weight: i128) -> HelperShares<R> {
        if let Some(size) = self.costs::<R>(x.count()).keys_for_borrow(width) {
            self.deal_keys(&x.mask, size);
            return self.open(x.count()).await;
        }
        let borrow = self.compare_with_mask(x, width, Question::Less).await;
        self.weigh_bits(&[&borrow], &[weight], x.count(), R::BITS).await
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
        let mask_sign: Vec<Xor> = self.ask(Correlation::MaskBit, words);
        if let Some(size) = self.costs::<R>(x.count()).keys_for_tests(low, thresholds.len()) {
            let signs = self.signs_by_keys(&x.masked, thresholds, size);
            return join_all(signs.into_iter().map(|sign| self.open(xor(sign, &mask_sign)))).await;
        }
        let tables = self.ask_tables(low, words);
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

    /// For each threshold t, an XOR share of the borrow of (m − t) − λ, XOR the bit of m − t above it.
    fn signs_by_keys<R: Ring>(&self, masked: &[R], thresholds: &[i128], size: KeySize) -> Vec<Vec<Xor>> {
        let less = |&threshold: &i128| simd::map(masked, move |masked| masked - R::from_signed(threshold));
        let points: Vec<R> = thresholds.iter().flat_map(less).collect();
        let borrows = self.below_keys(&points, size);
        let one = self.share_of_one::<R>();
        let signs = simd::zip([&points, &borrows], move |[point, borrow]| {
            (point >> size.width) * one + borrow
        });
        let lowest_bits = |signs: &[R]| planes::pack(signs, |sign| sign.bits() as u64 & 1);
        signs.chunks(masked.len()).map(lowest_bits).collect()
    }

    /// Whether the low `width` bits of x are all zero.
    pub async fn is_zero<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> EvaluatorShares<Xor> {
        self.compare_with_mask(x, width.max(1), Question::Equal).await
    }

    /// x modulo 2^`width`, for 0 < `width` < k.
    pub async fn low_bits<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize) -> EvaluatorShares<R> {
        let correction = self.borrow(x, width, 1 << width).await;
        let kept = (-R::ONE).low(width);
        let masked = simd::map(&x.masked, move |masked| masked & kept);
        let mask_share = self.ask(Correlation::LowPart, x.count());
        EvaluatorShare { masked, mask_share }.plus(&correction)
    }

    /// ⌊x / 2^`shift`⌋, on the terms of a truncation.
    pub async fn floor_shift<R: Ring>(&self, x: &EvaluatorShares<R>, shift: usize) -> EvaluatorShares<R> {
        let (rounded, correction) = join(self.shift_down(x.clone(), shift), self.borrow(x, shift, -1)).await;
        rounded.plus(&correction)
    }

    /// `weight`·[m′ < λ′], as a number.
    async fn borrow<R: Ring>(&self, x: &EvaluatorShares<R>, width: usize, weight: i128) -> EvaluatorShares<R> {
        if let Some(size) = self.costs::<R>(x.count()).keys_for_borrow(width) {
            let borrow = self.below_keys(&x.masked, size);
            let weight = R::from_signed(weight);
            return self.open(simd::map(&borrow, move |borrow| borrow * weight)).await;
        }
        let borrow = self.compare_with_mask(x, width, Question::Less).await;
        self.weigh_bits(&[&borrow], &[weight], x.count(), R::BITS).await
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
        let (dealt, test) = match self.keys_for_tests(low, thresholds) {
            Some(size) => (self.keys(size), self.open_bits(1)),
            None => (self.tables(low), self.answer(low, Question::Less)),
        };
        self.deal_bits(1).then(dealt).then(test.side_by_side(thresholds))
    }

    pub fn is_zero(self, width: usize) -> Cost {
        let width = width.max(1);
        self.tables(width).then(self.answer(width, Question::Equal))
    }

    pub fn low_bits(self, width: usize) -> Cost {
        self.borrow(width, 1 << width).then(self.deal())
    }

    pub fn floor_shift(self, shift: usize) -> Cost {
        self.shift_down(shift).beside(self.borrow(shift, -1))
    }

    fn borrow(self, width: usize, weight: i128) -> Cost {
        if let Some(size) = self.keys_for_borrow(width) {
            return self.keys(size).then(self.open());
        }
        let as_a_bit = self.tables(width).then(self.answer(width, Question::Less));
        as_a_bit.then(self.weigh_bits(&[weight], self.ring_bits))
    }

    fn answer(self, width: usize, question: Question) -> Cost {
        let levels = reduction(digit_count(width), question);
        self.climb(levels, question).then(self.open_bits(1))
    }
}
