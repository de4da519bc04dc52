//! Opening: the evaluators turn additive shares of z into a secret. Despite the name, z is not disclosed.
//!
//! **Algebra.** Each evaluator draws a pad with the helper, and publishes its share plus that pad. What all published
//! sums to m = z + λ, where λ is the sum of the pads. So each pad is a share of the new mask, and the helper knows all
//! of it.
//!
//! **Views.** Each published share has a fresh pad that no other evaluator knows, so it is uniform, and so is their
//! sum. The helper knows the pads, and receives nothing.
//!
//! **Cost.** Among n evaluators, n(n − 1) messages in one round, or 2(n − 1) in two rounds through a leader.
//!
//! **Source.** The sharing and the online phase of ASTRA (Chaudhari, Choudhury, Patra and Suresh, CCSW 2019).

use tallix_engine::{Cost, next_round};
use tallix_tensor::packing::packed_size;
use tallix_tensor::{Word, planes, simd};

use super::{Evaluator, Helper, Label, receive, send};
use crate::Protocol;
use crate::costs::Costs;
use crate::masks::Step;
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares};

/// With three evaluators a leader saves a third of the bytes, which is worth a round from so many words on.
/// `docs/performance.md` has the measurement.
const WORDS_WORTH_A_LEADER: usize = 1024;

fn has_leader(protocol: Protocol, count: usize) -> bool {
    match protocol.evaluators() {
        ..=2 => false,
        3 => count >= WORDS_WORTH_A_LEADER,
        4.. => true,
    }
}

/// The evaluators take turns, so that all send about as much.
fn leader(protocol: Protocol, step: Step, count: usize) -> Option<usize> {
    let turn = step.branch + u64::from(step.index);
    has_leader(protocol, count).then(|| (turn % protocol.evaluators() as u64) as usize)
}

/// An evaluator's padded share, which has been sent.
pub(crate) struct Opening<'a, W> {
    evaluator: &'a Evaluator,
    label: Label,
    leader: Option<usize>,
    padded: Vec<W>,
}

impl Evaluator {
    pub async fn open<W: Word>(&self, shares: Vec<W>) -> EvaluatorShares<W> {
        self.open_low(shares, W::BITS).await
    }

    /// [`Self::open`] modulo 2^`width`.
    pub async fn open_low<W: Word>(&self, shares: Vec<W>, width: usize) -> EvaluatorShares<W> {
        let (opening, mask_share) = self.start_opening(shares, width);
        EvaluatorShare {
            masked: opening.masked().await,
            mask_share,
        }
    }

    /// The first half of [`Self::open_low`], which already gives the share of the new mask. All tiles of a tensor wait
    /// for the second half together, so a kernel saves memory by using that share up in between.
    pub fn start_opening<W: Word>(&self, shares: Vec<W>, width: usize) -> (Opening<'_, W>, Vec<W>) {
        let step = self.0.step();
        let pad = self.0.pad(self.helper(), step, shares.len(), width);
        (self.publish_padded(shares, &pad, Label::new(step, width)), pad)
    }

    /// `pad` must be fresh, and known to no other evaluator.
    pub(super) fn publish_padded<W: Word>(&self, shares: Vec<W>, pad: &[W], label: Label) -> Opening<'_, W> {
        let mut padded = shares;
        simd::update(&mut padded, pad, W::add);

        let leader = leader(self.protocol(), label.step, padded.len());
        for peer in self.other_evaluators() {
            if leader.is_none_or(|leader| leader == peer) {
                send(&self.0, peer, label, &padded);
            }
        }
        Opening {
            evaluator: self,
            label,
            leader,
            padded,
        }
    }
}

impl<W: Word> Opening<'_, W> {
    /// Waits for the other evaluators, and returns m.
    pub async fn masked(self) -> Vec<W> {
        let Self {
            evaluator,
            label,
            leader,
            padded,
        } = self;
        let mut sum = padded;
        next_round().await;
        match leader {
            None => evaluator.add_the_others(label, &mut sum),
            Some(leader) if leader == evaluator.index() => {
                evaluator.add_the_others(label, &mut sum);
                for peer in evaluator.other_evaluators() {
                    send(&evaluator.0, peer, label, &sum);
                }
                next_round().await;
            }
            Some(leader) => {
                next_round().await;
                sum.fill(W::ZERO);
                receive(&evaluator.0, leader, label, &mut sum);
            }
        }
        // Only the low bits were sent, so the evaluators would differ in the others.
        if label.width < W::BITS {
            let kept = (-W::ONE).low(label.width).bits();
            simd::replace(&mut sum, move |masked| W::from_bits(masked.bits() & kept));
        }
        sum
    }
}

impl Evaluator {
    fn add_the_others<W: Word>(&self, label: Label, sum: &mut [W]) {
        for peer in self.other_evaluators() {
            receive(&self.0, peer, label, sum);
        }
    }
}

impl Helper {
    /// The helper's side of [`Evaluator::open`] on `count` words.
    pub async fn open<W: Word>(&self, count: usize) -> HelperShares<W> {
        self.open_low(count, W::BITS).await
    }

    /// It passes as many rounds as the evaluators do, without waiting for them, so that all parties keep one order.
    pub async fn open_low<W: Word>(&self, count: usize, width: usize) -> HelperShares<W> {
        let step = self.0.step();
        next_round().await;
        if has_leader(self.protocol(), count) {
            next_round().await;
        }
        let first_share: Vec<W> = self.0.pad(0, step, count, width);
        let mut mask: Option<Vec<W>> = None;
        for evaluator in 1..self.protocol().evaluators() {
            let mut sum = self.0.pad(evaluator, step, count, width);
            simd::update(&mut sum, mask.as_ref().unwrap_or(&first_share), W::add);
            mask = Some(sum);
        }
        HelperShare {
            mask: mask.unwrap_or_else(|| first_share.clone()),
            first_share,
        }
    }
}

impl Costs {
    pub fn open(self) -> Cost {
        self.open_low(self.ring_bits)
    }

    pub fn open_low(self, width: usize) -> Cost {
        let evaluators = self.protocol.evaluators();
        let to_the_others = (evaluators - 1) * packed_size(self.count, width);
        if has_leader(self.protocol, self.count) {
            Cost::exchange(to_the_others).then(Cost::exchange(to_the_others))
        } else {
            Cost::exchange(evaluators * to_the_others)
        }
    }

    /// So many bits for each element.
    pub fn open_bits(self, bits: usize) -> Cost {
        self.of(planes::words(self.count))
            .open_low(planes::WORD_BITS)
            .side_by_side(bits)
    }
}
