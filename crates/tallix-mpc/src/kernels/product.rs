//! Products of secrets, and ANDs of secret bits.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** xy = (mx − λx)(my − λy) = mx·my − mx·λy − λx·my + λx·λy. The evaluators have additive shares of the
//! first three parts, and the helper knows the last. Those are the product's *terms*. To finish it, the evaluators open
//! theirs under fresh pads, which gives them c = xy + r, where r is the pads' sum less the helper's term. The helper
//! deals r, and the result has m = c and λ = r.
//!
//! **Views.** One opening and one dealt value, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** Terms are free. Finishing sends one opening and one dealt word.
//!
//! **Source.** The multiplication of ASTRA (Chaudhari, Choudhury, Patra and Suresh, CCSW 2019).

use tallix_engine::Cost;
use tallix_tensor::{Word, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares, Terms};

impl Helper {
    pub fn product<W: Word>(&self, x: &HelperShares<W>, y: &HelperShares<W>) -> Terms<W> {
        Terms(simd::zip([&x.mask, &y.mask], |[x_mask, y_mask]| x_mask * y_mask))
    }

    /// Returns r.
    pub async fn open_terms<W: Word>(&self, Terms(own): Terms<W>) -> Vec<W> {
        let mut r = self.open(own.len()).await.mask;
        simd::update(&mut r, &own, W::sub);
        r
    }

    pub async fn finish<W: Word>(&self, terms: Terms<W>) -> HelperShares<W> {
        let r = self.open_terms(terms).await;
        // The helper keeps the first evaluator's share of every mask, for the doubled matrix product.
        let first_share = self.deal(Correlation::ProductMask, &r);
        HelperShare { mask: r, first_share }
    }
}

impl Evaluator {
    pub fn product<W: Word>(&self, x: &EvaluatorShares<W>, y: &EvaluatorShares<W>) -> Terms<W> {
        let one = self.share_of_one::<W>();
        let parts = [&x.masked[..], &x.mask_share, &y.masked, &y.mask_share];
        Terms(simd::zip(parts, move |[mx, x_mask, my, y_mask]| {
            mx * (my * one - y_mask) - x_mask * my
        }))
    }

    /// Returns c. The pad is not needed again, since a share of r takes its place.
    pub async fn open_terms<W: Word>(&self, Terms(own): Terms<W>) -> Vec<W> {
        let (opening, _) = self.start_opening(own, W::BITS);
        opening.masked().await
    }

    pub async fn finish<W: Word>(&self, terms: Terms<W>) -> EvaluatorShares<W> {
        let c = self.open_terms(terms).await;
        let mask_share = self.ask(Correlation::ProductMask, c.len());
        EvaluatorShare { masked: c, mask_share }
    }
}

impl Costs {
    pub fn finish(self) -> Cost {
        self.open().then(self.deal())
    }

    /// For one pair of bits. It is a finished product of `Xor` words.
    pub fn and(self) -> Cost {
        self.open_bits(1).then(self.deal_bits(1))
    }
}
