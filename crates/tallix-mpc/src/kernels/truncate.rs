//! Drops the low s bits of a number z in a ring of k bits. It never fails, as long as |z| < 2^(k−2).
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** The evaluators know z + r, and the helper knows r: for a secret those are m and λ. Adding 2^(k−2) makes
//! z non-negative with its top bit clear. So the sum c = (z + 2^(k−2)) + r wrapped around the ring exactly if r's top
//! bit is set and c's is not. Then
//!
//! ```text
//! wrap = top(r)·(1 − top(c))
//! y    = (c >> s) − 2^(k−2−s) − (r >> s) + 2^(k−s)·wrap
//! ```
//!
//! The helper deals r >> s and top(r), which gives the evaluators shares of wrap. They open it, modulo 2^s since no
//! more of it matters. The parts of y that the evaluators know become the new m, and the rest becomes the new λ.
//!
//! The borrow out of the dropped bits is not undone. It rounds y up with a probability equal to the dropped fraction,
//! so rounding has no bias.
//!
//! **Views.** Two dealt values and one opening, each of which is uniform to whoever receives it (see `exchange`). That
//! holds for any z. If z is out of range, y is merely wrong.
//!
//! **Cost.** One dealt word, s dealt bits and an opening of s bits. Terms take one whole opening first.
//!
//! **Source.** The probabilistic truncation of Dalskov, Escudero and Keller, "Secure Evaluation of Quantized Neural
//! Networks" (PETS 2020).

use tallix_engine::{Cost, Shift};
use tallix_tensor::{Ring, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares, Terms};

#[inline(always)]
fn top<R: Ring>(word: R) -> R {
    word >> (R::BITS - 1)
}

/// Adds 2^(k−s)·`wraps` to `parts`.
fn add_wraps<R: Ring>(parts: &mut [R], wraps: &[R], shift: impl Shift) {
    simd::update_indexed(parts, wraps, move |i, part, wrap| {
        part + (wrap << (R::BITS - shift.at(i)))
    });
}

impl Helper {
    pub async fn truncate<R: Ring>(&self, terms: Terms<R>, shift: usize) -> HelperShares<R> {
        let r = self.open_terms(terms).await;
        self.drop_bits(r, shift).await
    }

    pub fn shift_down<R: Ring>(&self, x: HelperShares<R>, shift: impl Shift) -> impl Future<Output = HelperShares<R>> {
        self.drop_bits(x.mask, shift)
    }

    async fn drop_bits<R: Ring>(&self, r: Vec<R>, shift: impl Shift) -> HelperShares<R> {
        let mut mask = simd::zip_indexed([&r], move |i, [r]| r >> shift.at(i));
        let mut first_share = self.deal(Correlation::HighPart, &mask);
        self.deal_low(Correlation::TopBit, &simd::map(&r, top), shift.most());
        drop(r);

        let wrap = self.open_low(mask.len(), shift.most()).await;
        add_wraps(&mut mask, &wrap.mask, shift);
        add_wraps(&mut first_share, &wrap.first_share, shift);
        HelperShare { mask, first_share }
    }
}

impl Evaluator {
    pub async fn truncate<R: Ring>(&self, terms: Terms<R>, shift: usize) -> EvaluatorShares<R> {
        let masked = self.open_terms(terms).await;
        self.drop_bits(masked, shift).await
    }

    pub fn shift_down<R: Ring>(
        &self,
        x: EvaluatorShares<R>,
        shift: impl Shift,
    ) -> impl Future<Output = EvaluatorShares<R>> {
        self.drop_bits(x.masked, shift)
    }

    /// `masked` is z + r, and becomes the new m.
    async fn drop_bits<R: Ring>(&self, mut masked: Vec<R>, shift: impl Shift) -> EvaluatorShares<R> {
        let count = masked.len();
        let offset = R::ONE << (R::BITS - 2);
        let mut mask_share = self.ask(Correlation::HighPart, count);

        // A share of top(r), kept where top(c) is 0 and cleared where it is 1.
        let mut wrap: Vec<R> = self.ask_low(Correlation::TopBit, count, shift.most());
        simd::update(&mut wrap, &masked, move |top_of_r, masked| {
            let keep = top(masked + offset) - R::ONE;
            top_of_r & keep
        });

        let (opening, wrap_mask_share) = self.start_opening(wrap, shift.most());
        add_wraps(&mut mask_share, &wrap_mask_share, shift);
        drop(wrap_mask_share);
        let masked_wrap = opening.masked().await;

        simd::update_indexed(&mut masked, &masked_wrap, move |i, masked, wrap| {
            let s = shift.at(i);
            let c = masked + offset;
            (c >> s) - (offset >> s) + (wrap << (R::BITS - s))
        });
        EvaluatorShare { masked, mask_share }
    }
}

impl Costs {
    pub fn truncate(self, shift: usize) -> Cost {
        self.open().then(self.shift_down(shift))
    }

    pub fn shift_down(self, shift: usize) -> Cost {
        self.deal().then(self.deal_low(shift)).then(self.open_low(shift))
    }
}
