//! Turns a secret index into a row that is 1 at the index and 0 elsewhere.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** The index is i = m − λ, modulo a length that is a power of two. The helper deals a row that is 1 at −λ.
//! The evaluators know m, and rotate their shares by it, which moves the 1 to i. They drop the places past the wanted
//! size, and open the rest.
//!
//! **Views.** One dealt row and one opening, each of which is uniform to whoever receives it (see `exchange`). No
//! address and no branch depends on m or λ, so a neighbour on the same processor learns neither from its caches.
//!
//! **Cost.** A dealt word for each place of the padded row, and an opened one for each place that is kept.
//!
//! **Source.** A rotated one-time truth table, after Ishai, Kushilevitz, Meldgaard, Orlandi and Paskin-Cherniavsky, "On
//! the Power of Correlated Randomness in Secure Computation" (TCC 2013).

use std::hint::black_box;

use tallix_engine::Cost;
use tallix_tensor::{Ring, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShares, HelperShares};

/// The bits of `word` from `shift` on, modulo `length`, which is a power of two.
#[inline(always)]
pub(super) fn high_part<R: Ring>(word: R, shift: usize, length: usize) -> usize {
    (word >> shift).bits() as usize & (length - 1)
}

/// Turns a row right by each power of two in turn, and keeps the turned row if `turn` has that bit.
#[inline(always)]
fn rotate<R: Ring>(row: &mut [R], turn: usize, turned: &mut [R]) {
    for bit in 0..row.len().ilog2() {
        let (head, tail) = row.split_at(row.len() - (1 << bit));
        turned[..tail.len()].copy_from_slice(tail);
        turned[tail.len()..].copy_from_slice(head);
        // Hidden from the optimiser, which would branch on it.
        let all_ones_if_set = black_box(-R::from_bits((turn >> bit & 1) as u128));
        for (word, &turned) in row.iter_mut().zip(&*turned) {
            *word = *word ^ ((*word ^ turned) & all_ones_if_set);
        }
    }
}

impl Helper {
    pub async fn one_hot<R: Ring>(&self, index: &HelperShares<R>, size: usize) -> HelperShares<R> {
        self.deal_rows(index, 0, size.next_power_of_two());
        self.open(index.count() * size).await
    }

    /// The helper's side of [`Evaluator::rotated_rows`].
    pub(super) fn deal_rows<R: Ring>(&self, x: &HelperShares<R>, shift: usize, length: usize) {
        let mut rows = vec![R::ZERO; x.count() * length];
        simd::vectorized(
            #[inline(always)]
            || {
                for (row, &mask) in rows.chunks_mut(length).zip(&x.mask) {
                    let hot = (length - high_part(mask, shift, length)) & (length - 1);
                    for (place, word) in row.iter_mut().enumerate() {
                        *word = R::from_bits((place == hot).into());
                    }
                }
            },
        );
        self.deal(Correlation::OneHotRow, &rows);
    }
}

impl Evaluator {
    /// For each index in [0, `size`), a row of `size` numbers. Another index wraps at the padded length, and gives all
    /// zeros if it lands in the padding.
    pub async fn one_hot<R: Ring>(&self, index: &EvaluatorShares<R>, size: usize) -> EvaluatorShares<R> {
        let length = size.next_power_of_two();
        let mut rows = Vec::with_capacity(index.count() * size);
        for padded_row in self.rotated_rows(index, 0, length).chunks(length) {
            rows.extend_from_slice(&padded_row[..size]);
        }
        self.open(rows).await
    }

    /// Additive shares of a row of `length` for each element. It is 1 at (m >> `shift`) − (λ >> `shift`), modulo
    /// `length`, which is a power of two. That place is x >> `shift` or one more. Only `lookup` shifts.
    pub(super) fn rotated_rows<R: Ring>(&self, x: &EvaluatorShares<R>, shift: usize, length: usize) -> Vec<R> {
        let mut rows = self.ask(Correlation::OneHotRow, x.count() * length);
        let mut turned = vec![R::ZERO; length];
        simd::vectorized(
            #[inline(always)]
            || {
                for (row, &masked) in rows.chunks_mut(length).zip(&x.masked) {
                    rotate(row, high_part(masked, shift, length), &mut turned);
                }
            },
        );
        rows
    }
}

impl Costs {
    pub fn one_hot(self, size: usize) -> Cost {
        // A cost is for `count` indices, and each has a row.
        let rows = self.deal().side_by_side(size.next_power_of_two());
        rows.then(self.of(self.count * size).open())
    }
}

#[cfg(test)]
mod tests {
    use std::num::Wrapping;

    use super::*;

    #[test]
    fn a_row_turns_as_a_slice_does() {
        for length in [1, 2, 4, 64] {
            for turn in 0..length {
                let mut row: Vec<_> = (0..length as u64).map(Wrapping).collect();
                let mut expected = row.clone();
                expected.rotate_right(turn);
                rotate(&mut row, turn, &mut vec![Wrapping(0); length]);
                assert_eq!(row, expected);
            }
        }
    }
}
