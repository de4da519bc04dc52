//! Comparison keys. The helper knows a number α. It gives each of two evaluators a *key*, from which they get additive
//! shares of [y < α] for any y that both know. That takes no round.
//!
//! **Algebra.** Each evaluator has a binary `tree` of seeds, whose root it draws with the helper. It walks down along the
//! bits of y, the highest first, and sums the values that it meets. The second evaluator negates its sum.
//!
//! The helper walks both trees along α, which is *the path*, and sends both evaluators two corrections for each level.
//! An evaluator applies them where its flag is set. On the path exactly one flag is set. The first correction makes the
//! two nodes equal once y leaves the path, so that all later values cancel. The second sets the difference of the sums at
//! that point: to 1 if y leaves to the left, where y < α, and otherwise to 0. A last one makes it 0 for y = α.
//!
//! **Views.** Each correction is offset by hashes of both evaluators' seeds on the path. An evaluator lacks the other's
//! root, so to it the corrections look uniform. The helper receives nothing. Unlike other kernels, this takes AES for a
//! random permutation, and not only for a cipher.
//!
//! **Cost.** For each bit of α, 16 bytes and a word to each evaluator. Each y takes two AES blocks for each bit.
//!
//! **Source.** The distributed comparison function in figure 1 of Boyle, Chandran, Gilboa, Gupta, Ishai, Kumar and
//! Rathee, "Function Secret Sharing for Mixed-Mode and Fixed-Point Secure Computation" (Eurocrypt 2021).

mod tree;

use std::num::Wrapping;

use tallix_engine::Cost;
use tallix_tensor::packing::packed_size;
use tallix_tensor::{Ring, Word, Z128, simd};

use self::tree::{Hash, corrected, correction, flag, only_if, other, root};
use super::{Correlation, Evaluator, Helper, Label, receive, send};
use crate::costs::Costs;
use crate::masks::Step;

const EVALUATORS: [usize; 2] = [0, 1];
const NODE_BITS: usize = u128::BITS as usize;
/// This is less than a tile, whose rounds are shared with all other tiles of its op, and so are worth far less.
const MOST_KEYS: usize = 2048;

/// What is public about some keys.
#[derive(Clone, Copy)]
pub(crate) struct KeySize {
    /// The low bits of y and α that are compared.
    pub width: usize,
    /// The shares are right modulo 2^this.
    pub share_bits: usize,
    /// How many y are compared with each α.
    pub points: usize,
}

/// The bit of each word at this place, as a side.
fn sides<R: Ring>(words: &[R], place: usize) -> Vec<Z128> {
    simd::map(words, move |word| Wrapping((word >> place).bits() & 1))
}

fn label(step: Step, width: usize) -> Label {
    Label {
        step,
        correlation: Some(Correlation::ComparisonKey),
        width,
    }
}

/// Where the helper stands on the path, for each α.
struct Walk<R> {
    hash: Hash,
    /// By evaluator.
    nodes: [Vec<Z128>; 2],
    /// The first evaluator's sum so far, less the second's.
    lead: Vec<R>,
}

impl<R: Ring> Walk<R> {
    /// The lead once both have added the values on these sides, with no correction.
    fn lead_after(&self, sides: &[Z128]) -> Vec<R> {
        let [first, second] = self.nodes.each_ref().map(|nodes| self.hash.values(nodes, sides));
        simd::zip([&self.lead, &first, &second], |[lead, first, second]| {
            lead + first - second
        })
    }

    /// The corrections that add `changes` to the lead. Where the second evaluator is the one that applies it, it is negated.
    fn corrections_for(&self, changes: &[R]) -> Vec<R> {
        let mut corrections = changes.to_vec();
        simd::update(&mut corrections, &self.nodes[1], |change, second| {
            change - only_if(flag(second), change << 1)
        });
        corrections
    }

    /// Moves the lead one level along the path, and returns that level's corrections of values.
    fn add_values(&mut self, path: &[Z128]) -> Vec<R> {
        // A y that leaves to the left, where the path goes right, is less.
        let mut changes = self.lead_after(&simd::map(path, other));
        simd::update(&mut changes, path, |lead, side| only_if(side, R::ONE) - lead);
        self.lead = self.lead_after(path);
        simd::update(&mut self.lead, &changes, R::add);
        self.corrections_for(&changes)
    }

    /// Moves the nodes one level along the path, and returns that level's corrections of nodes.
    fn descend(&mut self, path: &[Z128]) -> Vec<Z128> {
        let away = simd::map(path, other);
        let on = self.nodes.each_ref().map(|nodes| self.hash.children(nodes, path));
        let off = self.nodes.each_ref().map(|nodes| self.hash.children(nodes, &away));
        let corrections = simd::zip(
            [&on[0], &on[1], &off[0], &off[1], path],
            |[on0, on1, off0, off1, side]| correction(on0 ^ on1, off0 ^ off1, side),
        );
        for (nodes, children) in self.nodes.iter_mut().zip(on) {
            *nodes = simd::zip([&children, nodes, &corrections, path], |[child, parent, word, side]| {
                corrected(child, parent, word, side)
            });
        }
        corrections
    }

    /// For y = α. A leaf's value is that of its left child.
    fn last_corrections(&self) -> Vec<R> {
        let lead = self.lead_after(&vec![Z128::ZERO; self.lead.len()]);
        self.corrections_for(&simd::map(&lead, R::neg))
    }
}

impl Helper {
    /// One key for each α.
    pub fn deal_keys<R: Ring>(&self, alphas: &[R], size: KeySize) {
        assert_eq!(self.protocol().evaluators(), EVALUATORS.len(), "keys are for two");
        let step = self.0.step();
        let count = alphas.len();
        // The last word of each pad is a part of the hash's key.
        let pads = EVALUATORS.map(|evaluator| self.0.pad::<Z128>(evaluator, step, count + 1, NODE_BITS));
        let hash_key = pads[0][count] + pads[1][count];
        self.send_to_both(label(step, NODE_BITS), &[hash_key]);

        let mut walk = Walk {
            hash: Hash::new(hash_key),
            nodes: EVALUATORS.map(|evaluator| simd::map(&pads[evaluator][..count], |pad| root(pad, evaluator))),
            lead: vec![R::ZERO; count],
        };
        for place in (0..size.width).rev() {
            let path = sides(alphas, place);
            self.send_to_both(label(step, size.share_bits), &walk.add_values(&path));
            self.send_to_both(label(step, NODE_BITS), &walk.descend(&path));
        }
        self.send_to_both(label(step, size.share_bits), &walk.last_corrections());
    }

    fn send_to_both<W: Word>(&self, label: Label, words: &[W]) {
        for evaluator in EVALUATORS {
            send(&self.0, evaluator, label, words);
        }
    }
}

impl Evaluator {
    /// Additive shares of [y < α]. `points` has a y for each α, and then another for each, and so on.
    pub fn below_keys<R: Ring>(&self, points: &[R], size: KeySize) -> Vec<R> {
        let step = self.0.step();
        let count = points.len() / size.points;
        let pad = self.0.pad::<Z128>(self.helper(), step, count + 1, NODE_BITS);
        let hash = Hash::new(self.of_key(label(step, NODE_BITS), 1)[0]);

        let mut nodes = simd::map(&pad[..count], |pad| root(pad, self.index())).repeat(size.points);
        let mut sums = vec![R::ZERO; points.len()];
        let mut add_values = |nodes: &[Z128], sides: &[Z128]| {
            let mut corrections = self.of_key(label(step, size.share_bits), count).repeat(size.points);
            simd::update(&mut corrections, nodes, |word, node| only_if(flag(node), word));
            simd::update(&mut sums, &corrections, R::add);
            simd::update(&mut sums, &hash.values(nodes, sides), R::add);
        };
        for place in (0..size.width).rev() {
            let sides = sides(points, place);
            add_values(&nodes, &sides);
            let corrections = self.of_key(label(step, NODE_BITS), count).repeat(size.points);
            let children = hash.children(&nodes, &sides);
            nodes = simd::zip(
                [&children, &nodes, &corrections, &sides],
                |[child, parent, word, side]| corrected(child, parent, word, side),
            );
        }
        add_values(&nodes, &vec![Z128::ZERO; points.len()]);

        let sign = if self.index() == 0 { R::ONE } else { -R::ONE };
        simd::map(&sums, move |sum| sign * sum)
    }

    /// The next words of the keys.
    fn of_key<W: Word>(&self, label: Label, count: usize) -> Vec<W> {
        let mut words = vec![W::ZERO; count];
        receive(&self.0, self.helper(), label, &mut words);
        words
    }
}

impl Costs {
    pub fn keys(self, size: KeySize) -> Cost {
        let hash_key = size_of::<Z128>();
        let of_nodes = size.width * self.count * size_of::<Z128>();
        let of_values = (size.width + 1) * packed_size(self.count, size.share_bits);
        Cost::ahead(EVALUATORS.len() * (hash_key + of_nodes + of_values))
    }

    /// Whether these keys cost less than so many rounds. One step down a tree takes about as long as a byte to send.
    pub fn are_keys_worth(self, rounds: usize, size: KeySize) -> bool {
        if self.protocol.evaluators() != EVALUATORS.len() || !(1..=MOST_KEYS).contains(&self.count) || size.points == 0
        {
            return false;
        }
        let steps = self.count * size.points * size.width;
        self.keys(size).bytes() + steps as u64 <= rounds as u64 * self.round_price.bytes()
    }
}
