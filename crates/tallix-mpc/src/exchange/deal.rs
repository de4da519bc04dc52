//! Dealing: the helper gives the evaluators additive shares of a value that it knows.
//!
//! **Algebra.** Every evaluator but the last draws its share from the key that it has with the helper. The helper draws
//! the same shares, and sends the last evaluator what remains of the value.
//!
//! **Views.** Only the last evaluator receives anything. A coalition with it lacks some other evaluator, whose draw is
//! a fresh pad on the message.
//!
//! **Cost.** One message, and no round, since the helper runs ahead.
//!
//! **Source.** The preprocessing of ASTRA (Chaudhari, Choudhury, Patra and Suresh, CCSW 2019).

use tallix_engine::Cost;
use tallix_tensor::packing::packed_size;
use tallix_tensor::{Word, planes, simd};

use super::{Correlation, Evaluator, Helper, Label, receive, send};
use crate::costs::Costs;

impl Helper {
    /// Returns the first evaluator's share.
    pub fn deal<W: Word>(&self, correlation: Correlation, values: &[W]) -> Vec<W> {
        self.deal_low(correlation, values, W::BITS)
    }

    /// [`Self::deal`] modulo 2^`width`.
    pub fn deal_low<W: Word>(&self, correlation: Correlation, values: &[W], width: usize) -> Vec<W> {
        let step = self.0.step();
        let label = Label {
            step,
            correlation: Some(correlation),
            width,
        };
        let last = self.protocol().evaluators() - 1;
        if last == 0 {
            // Under `plain`, the one evaluator's share is the value.
            send(&self.0, last, label, values);
            return values.to_vec();
        }
        let first_share = self.0.pad(0, step, values.len(), width);
        let mut remainder = simd::zip([values, &first_share], |[value, share]| value - share);
        for evaluator in 1..last {
            let share = self.0.pad(evaluator, step, values.len(), width);
            simd::update(&mut remainder, &share, W::sub);
        }
        send(&self.0, last, label, &remainder);
        first_share
    }
}

impl Evaluator {
    /// This evaluator's share of the next `count` words that the helper deals.
    pub fn ask<W: Word>(&self, correlation: Correlation, count: usize) -> Vec<W> {
        self.ask_low(correlation, count, W::BITS)
    }

    /// [`Self::ask`] modulo 2^`width`. The bits above that mean nothing.
    pub fn ask_low<W: Word>(&self, correlation: Correlation, count: usize, width: usize) -> Vec<W> {
        let step = self.0.step();
        let last = self.protocol().evaluators() - 1;
        if self.index() < last {
            return self.0.pad(self.helper(), step, count, width);
        }
        let label = Label {
            step,
            correlation: Some(correlation),
            width,
        };
        let mut remainder = vec![W::ZERO; count];
        receive(&self.0, self.helper(), label, &mut remainder);
        remainder
    }
}

impl Costs {
    pub fn deal(self) -> Cost {
        self.deal_low(self.ring_bits)
    }

    pub fn deal_low(self, width: usize) -> Cost {
        Cost::ahead(packed_size(self.count, width))
    }

    /// So many bits for each element.
    pub fn deal_bits(self, bits: usize) -> Cost {
        self.of(planes::words(self.count))
            .deal_low(planes::WORD_BITS)
            .side_by_side(bits)
    }
}
