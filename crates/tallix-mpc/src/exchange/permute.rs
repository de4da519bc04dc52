//! Puts each row of some columns in a random order that no party knows. For `aby3` only.
//!
//! **Algebra.** Call the evaluators A and B, and the helper D. Each pair draws a permutation from its key: π1 from DA,
//! π2 from DB and π3 from AB. The pads P1 and P2 come from DA and DB too. For x = m − λ:
//!
//! 1. A sends B the vector a = π1(m) + P1.
//! 2. D sends A the vector e = π2(−π1(λ) − P1) + P2.
//! 3. A's π3(e) and B's π3(π2(a) − P2) sum to π3(π2(π1(x))). They open that sum.
//!
//! **Views.** B lacks P1 and A lacks P2, so a and e are uniform to their receivers. D receives nothing. Each party
//! lacks one of the three permutations, so to each of them the order is uniform.
//!
//! **Cost.** For each element, two words in one round, and an opening.
//!
//! **Source.** The shuffle by resharing of Laur, Willemson and Zhang, "Round-Efficient Oblivious Database Manipulation"
//! (ISC 2011).

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha20Rng;
use tallix_engine::{Cost, join_all, next_round};
use tallix_tensor::packing::packed_size;
use tallix_tensor::{Ring, Word, Z64, simd};

use super::{Evaluator, Helper, Label, receive, send};
use crate::Protocol;
use crate::branch::Branch;
use crate::costs::Costs;
use crate::masks::Step;
use crate::shares::{EvaluatorShares, HelperShares};

const A: usize = 0;
const B: usize = 1;
const D: usize = 2;

/// A generator's seed has 256 bits.
const SEED_WORDS: usize = 4;

/// For each position, where its element comes from.
struct Permutation(Vec<usize>);

impl Permutation {
    /// A uniform permutation of each row, which only this party and `peer` know.
    fn draw(branch: &Branch, peer: usize, step: Step, count: usize, row_length: usize) -> Self {
        assert_eq!(
            branch.seat.protocol,
            Protocol::Aby3,
            "the shuffle needs a helper that is a full party"
        );
        let seed: Vec<Z64> = branch.pad(peer, step, SEED_WORDS, <Z64 as Word>::BITS);
        let mut rng = ChaCha20Rng::from_seed(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&seed)));
        let mut sources: Vec<_> = (0..count).collect();
        for row in sources.chunks_mut(row_length.max(1)) {
            row.shuffle(&mut rng);
        }
        Self(sources)
    }

    fn apply<R: Ring>(&self, values: &[R]) -> Vec<R> {
        simd::map(&self.0, |source| values[source])
    }
}

impl Evaluator {
    pub async fn shuffle<R: Ring>(
        &self,
        columns: &[&EvaluatorShares<R>],
        row_length: usize,
    ) -> Vec<EvaluatorShares<R>> {
        let count = columns[0].count();
        let step = self.0.step();
        // π1 at A, and π2 at B.
        let with_helper = Permutation::draw(&self.0, D, step, count, row_length);
        let pi3 = Permutation::draw(&self.0, 1 - self.index(), step, count, row_length);
        join_all(columns.iter().map(async |x| {
            let share = match self.index() {
                A => self.share_at_a(x, &with_helper).await,
                _ => self.share_at_b(count, &with_helper).await,
            };
            let shuffled = pi3.apply(&share);
            drop(share);
            self.open(shuffled).await
        }))
        .await
    }

    /// Sends a, and returns e.
    async fn share_at_a<R: Ring>(&self, x: &EvaluatorShares<R>, pi1: &Permutation) -> Vec<R> {
        let step = self.0.step();
        let label = Label::new(step, R::BITS);
        let mut a = pi1.apply(&x.masked);
        simd::update(&mut a, &self.0.pad(D, step, x.count(), R::BITS), R::add);
        send(&self.0, B, label, &a);
        drop(a);

        let mut e = vec![R::ZERO; x.count()];
        receive(&self.0, D, label, &mut e);
        next_round().await;
        e
    }

    /// Returns π2(a) − P2.
    async fn share_at_b<R: Ring>(&self, count: usize, pi2: &Permutation) -> Vec<R> {
        let step = self.0.step();
        next_round().await;
        let mut a = vec![R::ZERO; count];
        receive(&self.0, A, Label::new(step, R::BITS), &mut a);
        let mut share = pi2.apply(&a);
        simd::update(&mut share, &self.0.pad(D, step, count, R::BITS), R::sub);
        share
    }
}

impl Helper {
    pub async fn shuffle<R: Ring>(&self, columns: &[&HelperShares<R>], row_length: usize) -> Vec<HelperShares<R>> {
        let count = columns[0].count();
        let step = self.0.step();
        let pi1 = Permutation::draw(&self.0, A, step, count, row_length);
        let pi2 = Permutation::draw(&self.0, B, step, count, row_length);
        join_all(columns.iter().map(async |x| {
            self.send_e(x, &pi1, &pi2);
            next_round().await;
            self.open(count).await
        }))
        .await
    }

    fn send_e<R: Ring>(&self, x: &HelperShares<R>, pi1: &Permutation, pi2: &Permutation) {
        let step = self.0.step();
        let p1 = self.0.pad(A, step, x.count(), R::BITS);
        let p2 = self.0.pad(B, step, x.count(), R::BITS);
        let inner = simd::zip([&pi1.apply(&x.mask), &p1], |[mask, p1]| -mask - p1);
        let mut e = pi2.apply(&inner);
        simd::update(&mut e, &p2, R::add);
        send(&self.0, A, Label::new(step, R::BITS), &e);
    }
}

impl Costs {
    pub fn shuffle(self, columns: usize) -> Cost {
        let a_and_e = Cost::exchange(2 * packed_size(self.count, self.ring_bits));
        a_and_e.then(self.open()).side_by_side(columns)
    }
}
