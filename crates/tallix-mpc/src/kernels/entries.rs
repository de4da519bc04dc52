//! Reads the columns of a public table at a secret index, exactly.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** `lookup` gives the evaluators additive shares of σ·T[i], for a sign σ that only the helper knows. They
//! open those, which makes them secrets. If σ can be −1, the helper deals it, and each secret is multiplied by it: σ·σ
//! = 1.
//!
//! **Views.** Dealt values and openings, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** The look-up, and an opening for each column. With a sign, one dealt word and a product for each column
//! more.
//!
//! **Source.** Wagh, "Pika: Secure Computation using Function Secret Sharing over Rings" (PETS 2022).

use tallix_engine::{Cost, join_all};
use tallix_tensor::Ring;

use super::lookup::is_signed;
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShares, HelperShares};

impl Helper {
    pub async fn entries<R: Ring>(&self, index: &HelperShares<R>, columns: &[Vec<R>]) -> Vec<HelperShares<R>> {
        let sign = self.look_up(index, 0, columns[0].len());
        let signed = join_all(columns.iter().map(|_| self.open(index.count()))).await;
        if !is_signed(self.protocol()) {
            return signed;
        }
        self.deal(Correlation::SignedFactor, &sign);
        join_all(signed.iter().map(|entry| self.finish(self.times_dealt(entry, &sign)))).await
    }
}

impl Evaluator {
    /// Each column's entry at `index`, of which only the low bits count.
    pub async fn entries<R: Ring>(&self, index: &EvaluatorShares<R>, columns: &[Vec<R>]) -> Vec<EvaluatorShares<R>> {
        let shares = self.look_up(index, 0, columns);
        let signed = join_all(shares.into_iter().map(|share| self.open(share))).await;
        if !is_signed(self.protocol()) {
            return signed;
        }
        let sign = self.ask(Correlation::SignedFactor, index.count());
        join_all(signed.iter().map(|entry| self.finish(self.times_dealt(entry, &sign)))).await
    }
}

impl Costs {
    pub fn entries(self, entries: usize, columns: usize) -> Cost {
        let signed = self.look_up(entries).then(self.open().side_by_side(columns));
        if !is_signed(self.protocol) {
            return signed;
        }
        signed.then(self.deal()).then(self.finish().side_by_side(columns))
    }
}
