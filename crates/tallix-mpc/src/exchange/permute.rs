//! Secret permutations: orders that no party knows, which can be applied to any secret and undone, many times over.
//!
//! **Algebra.** A permutation has a *part* πᵢ for each of the n evaluators, which that evaluator draws with the helper,
//! and a *last move* q, which the evaluators know. To apply it to x = m − λ, they *relay* m:
//!
//! 1. Each evaluator but the last moves what it holds by its part, adds a pad Pᵢ from the helper's key, and sends that to
//!    the next. The first holds m. The last only moves what it gets.
//! 2. The helper takes λ through the same parts and pads, and deals the result.
//! 3. The difference is x moved by all parts, in additive shares. The evaluators move those by q, and open them.
//!
//! To undo it, they move additive shares back by q, open them, relay m backwards, and open again.
//!
//! A permutation is made in one of two ways:
//!
//! - `shuffle` draws q from the key of the two evaluators of `aby3`.
//! - `permutation_to` relays secret destinations, and the evaluators tell each other the result. q takes each place
//!   to the destination that it shows.
//!
//! **Views.** A coalition of evaluators lacks the pad and the part of some other evaluator. So what that one relays is
//! uniform, and so is the order after all parts. Destinations that are all different therefore come out as a uniform
//! permutation, whatever they were. The helper knows all parts, but it receives nothing, so it lacks q. Its steps
//! follow from the sizes alone.
//!
//! **Cost.** A relay sends n − 1 words for each element, in as many rounds, and deals one.
//!
//! **Source.** The shuffle by resharing of Laur, Willemson and Zhang, "Round-Efficient Oblivious Database Manipulation"
//! (ISC 2011). Keeping it beside a known move is from Asharov and others, "Efficient Secure Three-Party Sorting" (CCS
//! 2022).

use tallix_engine::{Cost, Rows, next_round};
use tallix_tensor::packing::packed_size;
use tallix_tensor::{Ring, Word, Z64, simd};

use super::{Correlation, Evaluator, Helper, Label, receive, send};
use crate::Protocol;
use crate::branch::Branch;
use crate::costs::Costs;
use crate::masks::Step;
use crate::moves::{Move, SEED_WORDS, Way};
use crate::shares::{EvaluatorShares, HelperShares};

pub struct EvaluatorPermutation {
    part: Move,
    last_move: Move,
}

pub struct HelperPermutation {
    /// By evaluator.
    parts: Vec<Move>,
}

impl EvaluatorPermutation {
    pub(crate) fn followed_by(self, sources: &[usize]) -> Self {
        Self {
            last_move: self.last_move.followed_by(sources),
            ..self
        }
    }
}

/// A uniform move within each row, which only this party and `peer` know.
fn draw(branch: &Branch, peer: usize, step: Step, rows: Rows) -> Move {
    let seed: Vec<Z64> = branch.pad(peer, step, SEED_WORDS, <Z64 as Word>::BITS);
    Move::random(&seed, rows)
}

/// The evaluators, in the order in which a relay passes them.
fn route(protocol: Protocol, way: Way) -> Vec<usize> {
    let evaluators = 0..protocol.evaluators();
    match way {
        Way::Forward => evaluators.collect(),
        Way::Back => evaluators.rev().collect(),
    }
}

impl Evaluator {
    pub fn shuffle(&self, rows: Rows) -> EvaluatorPermutation {
        assert_eq!(self.protocol(), Protocol::Aby3, "only two evaluators share one key");
        let step = self.0.step();
        EvaluatorPermutation {
            part: draw(&self.0, self.helper(), step, rows),
            last_move: draw(&self.0, 1 - self.index(), step, rows),
        }
    }

    pub async fn permutation_to<R: Ring>(&self, destinations: &EvaluatorShares<R>, rows: Rows) -> EvaluatorPermutation {
        let part = draw(&self.0, self.helper(), self.0.step(), rows);
        let shuffled = self.relay(&destinations.masked, &part, Way::Forward).await;
        let shuffled = self.tell_evaluators(shuffled).await;
        EvaluatorPermutation {
            part,
            last_move: Move::to(&shuffled, rows),
        }
    }

    pub async fn permute<R: Ring>(&self, by: &EvaluatorPermutation, x: &EvaluatorShares<R>) -> EvaluatorShares<R> {
        let shuffled = self.relay(&x.masked, &by.part, Way::Forward).await;
        let moved = by.last_move.apply(&shuffled, Way::Forward);
        drop(shuffled);
        self.open(moved).await
    }

    pub async fn unpermute<R: Ring>(&self, by: &EvaluatorPermutation, x: &EvaluatorShares<R>) -> EvaluatorShares<R> {
        let moved_back = by.last_move.apply(&self.additive(x), Way::Back);
        let masked = self.open(moved_back).await.masked;
        let unshuffled = self.relay(&masked, &by.part, Way::Back).await;
        drop(masked);
        self.open(unshuffled).await
    }

    /// An additive share of x = m − λ, moved by every evaluator's part.
    async fn relay<R: Ring>(&self, masked: &[R], part: &Move, way: Way) -> Vec<R> {
        let count = masked.len();
        let route = route(self.protocol(), way);
        // Only the evaluator whose turn it is holds anything.
        let mut held = (self.index() == route[0]).then(|| part.apply(masked, way));
        for &[from, to] in route.array_windows() {
            let label = Label::new(self.0.step(), R::BITS);
            if let Some(mut moved) = held.take() {
                let pad = self.0.pad(self.helper(), label.step, count, R::BITS);
                simd::update(&mut moved, &pad, R::add);
                send(&self.0, to, label, &moved);
            }
            next_round().await;
            if self.index() == to {
                let mut received = vec![R::ZERO; count];
                receive(&self.0, from, label, &mut received);
                held = Some(part.apply(&received, way));
            }
        }
        let mut share = held.unwrap_or_else(|| vec![R::ZERO; count]);
        simd::update(&mut share, &self.ask(Correlation::RelayedMask, count), R::sub);
        share
    }
}

impl Helper {
    pub fn shuffle(&self, rows: Rows) -> HelperPermutation {
        let step = self.0.step();
        let part = |evaluator| draw(&self.0, evaluator, step, rows);
        HelperPermutation {
            parts: (0..self.protocol().evaluators()).map(part).collect(),
        }
    }

    pub async fn permutation_to<R: Ring>(&self, destinations: &HelperShares<R>, rows: Rows) -> HelperPermutation {
        let permutation = self.shuffle(rows);
        self.relay(&destinations.mask, &permutation, Way::Forward).await;
        self.tell_evaluators().await;
        permutation
    }

    pub async fn permute<R: Ring>(&self, by: &HelperPermutation, x: &HelperShares<R>) -> HelperShares<R> {
        self.relay(&x.mask, by, Way::Forward).await;
        self.open(x.count()).await
    }

    pub async fn unpermute<R: Ring>(&self, by: &HelperPermutation, x: &HelperShares<R>) -> HelperShares<R> {
        let mask: Vec<R> = self.open(x.count()).await.mask;
        self.relay(&mask, by, Way::Back).await;
        drop(mask);
        self.open(x.count()).await
    }

    async fn relay<R: Ring>(&self, mask: &[R], by: &HelperPermutation, way: Way) {
        let route = route(self.protocol(), way);
        let mut moved = by.parts[route[0]].apply(mask, way);
        for &[from, to] in route.array_windows() {
            let pad = self.0.pad(from, self.0.step(), mask.len(), R::BITS);
            simd::update(&mut moved, &pad, R::add);
            drop(pad);
            moved = by.parts[to].apply(&moved, way);
            next_round().await;
        }
        self.deal(Correlation::RelayedMask, &moved);
    }
}

impl Costs {
    pub fn permutation_to(self) -> Cost {
        self.relay().then(self.tell_evaluators())
    }

    pub fn permute(self) -> Cost {
        self.relay().then(self.open())
    }

    pub fn unpermute(self) -> Cost {
        self.open().then(self.relay()).then(self.open())
    }

    fn relay(self) -> Cost {
        let hops = (1..self.protocol.evaluators()).map(|_| Cost::exchange(packed_size(self.count, self.ring_bits)));
        hops.fold(Cost::default(), Cost::then).then(self.deal())
    }
}
