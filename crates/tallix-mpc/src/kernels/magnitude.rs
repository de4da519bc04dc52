//! Reads the columns of a public table at the position n of a secret's leading digit.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** In bulk, `leading` finds n and `entries` reads the table. For a few elements, one comparison key
//! (`exchange::keyed`) gives shares of D(y) = [y < λ] for any y, with all numbers taken modulo 2^w. |x| < 2^j says that
//! x + 2^j − 1 is below L = 2^(j+1) − 1. With u = m + 2^j − 1, undoing the borrows of u − λ and of (u − L) − λ gives
//!
//! ```text
//! insideⱼ = [u < L] + D(u − L) − D(u)
//! ```
//!
//! n is the number of places j at which x is not inside. So T[n] is the last entry, less insideⱼ·(T[j + 1] − T[j]) for
//! each j. The evaluators open their shares of that. The intervals are nested, so any x gives an entry of the table.
//!
//! **Views.** Dealt values, keys and openings, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** With keys: one key, and an opening for each column, in one round.
//!
//! **Source.** The gate for many intervals of Boyle and others, "Function Secret Sharing for Mixed-Mode and Fixed-Point
//! Secure Computation" (Eurocrypt 2021).

use tallix_engine::{Cost, join_all};
use tallix_tensor::{Ring, simd};

use crate::costs::Costs;
use crate::exchange::{Evaluator, Helper, KeySize};
use crate::shares::{EvaluatorShares, HelperShares};

/// `leading` and `entries` take at least so many rounds more than keys do.
const SAVED_ROUNDS: usize = 5;

/// A table has a row for each n from 0 to this, which is one more than the bits of the largest |x|.
fn places(rows: usize) -> usize {
    rows - 1
}

fn magnitude_bits(rows: usize) -> usize {
    places(rows) - 1
}

impl Costs {
    fn keys_for_magnitude(self, rows: usize) -> Option<KeySize> {
        let size = KeySize {
            // With a bit for the sign, so that the largest x and the smallest differ from all that are inside.
            width: places(rows) + 1,
            share_bits: self.ring_bits,
            points: 2 * places(rows),
        };
        self.are_keys_worth(SAVED_ROUNDS, size).then_some(size)
    }

    pub fn by_magnitude(self, rows: usize, columns: usize) -> Cost {
        match self.keys_for_magnitude(rows) {
            Some(size) => self.keys(size).then(self.open().side_by_side(columns)),
            None => self
                .leading_position(magnitude_bits(rows))
                .then(self.entries(rows, columns)),
        }
    }
}

impl Helper {
    pub async fn by_magnitude<R: Ring>(&self, x: &HelperShares<R>, columns: &[Vec<R>]) -> Vec<HelperShares<R>> {
        let rows = columns[0].len();
        let Some(size) = self.costs::<R>(x.count()).keys_for_magnitude(rows) else {
            let position = self.leading_position(x, magnitude_bits(rows)).await;
            return self.entries(&position, columns).await;
        };
        self.deal_keys(&x.mask, size);
        join_all(columns.iter().map(|_| self.open(x.count()))).await
    }
}

impl Evaluator {
    pub async fn by_magnitude<R: Ring>(&self, x: &EvaluatorShares<R>, columns: &[Vec<R>]) -> Vec<EvaluatorShares<R>> {
        let rows = columns[0].len();
        let Some(size) = self.costs::<R>(x.count()).keys_for_magnitude(rows) else {
            let position = self.leading_position(x, magnitude_bits(rows)).await;
            return self.entries(&position, columns).await;
        };
        let inside = self.inside_each_power(&x.masked, places(rows), size);
        let entry = |column: &Vec<R>| {
            let mut share = vec![column[rows - 1] * self.share_of_one(); x.count()];
            for (inside, &[own, next]) in inside.chunks(x.count()).zip(column.array_windows()) {
                simd::update(&mut share, inside, move |share, inside| share - inside * (next - own));
            }
            share
        };
        let shares: Vec<_> = columns.iter().map(entry).collect();
        drop(inside);
        join_all(shares.into_iter().map(|share| self.open(share))).await
    }

    /// Additive shares of inside₀ for each element, then of inside₁, and so on.
    fn inside_each_power<R: Ring>(&self, masked: &[R], places: usize, size: KeySize) -> Vec<R> {
        let mut starts = Vec::new();
        let mut lengths = Vec::new();
        for j in 0..places {
            let reach = (R::ONE << j) - R::ONE;
            starts.extend(masked.iter().map(|&masked| (masked + reach).low(size.width)));
            lengths.resize(starts.len(), reach + reach + R::ONE);
        }
        let ends = simd::zip([&starts, &lengths], |[u, length]| u - length);
        let below = self.below_keys(&[&starts[..], &ends].concat(), size);
        let (at_starts, at_ends) = below.split_at(starts.len());
        let one = self.share_of_one::<R>();
        simd::zip([&ends, at_ends, at_starts], move |[end, at_end, at_start]| {
            // u and L are below 2^(k−1), so the top bit of u − L is [u < L].
            let is_short = end >> (R::BITS - 1);
            is_short * one + at_end - at_start
        })
    }
}
