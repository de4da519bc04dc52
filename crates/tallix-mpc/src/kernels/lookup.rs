//! Reads a public table T at a secret index, with no round. The look-ups of `entries`, `polynomial` and `exponential`
//! all start here.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** Cut m and λ at bit s, and let the index be the difference of their high parts, i = mₕ − λₕ. No borrow
//! is taken from the low parts, so i is ⌊x / 2^s⌋ or one more. The helper deals a vector that is 1 at −λₕ and 0
//! elsewhere, and the evaluators rotate it by mₕ. Its inner product with T is T[i]. The caller keeps i inside T:
//! otherwise it wraps at the vector's length, and the result means nothing.
//!
//! - In general the vector is dealt as a row of numbers (see `one_hot`), and the evaluators get additive shares of
//!   T[i].
//! - Two evaluators get it far more cheaply, as XOR shares of one word. Their shares differ in just one bit. So if the
//!   first adds the entries at its set bits and the second subtracts them, all cancel but ±T[i]. Only the helper knows
//!   that sign σ: it is + if the first evaluator is the one with the bit set.
//!
//! Either way the evaluators have shares of σ·T[i], with σ = 1 in general. A caller multiplies them by any function of
//! m, and opens them. It then deals σ·f for a factor f of the helper's, and `times_dealt` gives (σ·T[i])·(σ·f) =
//! T[i]·f.
//!
//! **Views.** Only dealt values are sent here, and those are uniform to whoever receives them (see `exchange`). σ must
//! not be forced to +1, since the first evaluator's share would then show where the bit cannot be. Every entry of T is
//! read, and no address depends on a share.
//!
//! **Cost.** One dealt word with two evaluators, and otherwise one for each entry, rounded up to a power of two.
//!
//! **Source.** The look-up with a sign of Wagh, "Pika: Secure Computation using Function Secret Sharing over Rings"
//! (PETS 2022), with the vector dealt whole.

use tallix_engine::Cost;
use tallix_tensor::{Ring, Word, Xor, Z64, simd};

use super::one_hot::high_part;
use crate::Protocol;
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShares, HelperShares, Terms};

/// Whether the vector is dealt as one word, so that σ may be −1.
pub(crate) fn is_signed(protocol: Protocol) -> bool {
    protocol.evaluators() == 2
}

impl Helper {
    /// Deals for a table of so many `entries`, and returns σ.
    pub(super) fn look_up<R: Ring>(&self, x: &HelperShares<R>, shift: usize, entries: usize) -> Vec<R> {
        if !is_signed(self.protocol()) {
            self.deal_rows(x, shift, entries.next_power_of_two());
            return vec![R::ONE; x.count()];
        }
        // The vector has `R::BITS` places, so the high part is taken modulo that.
        let hot = simd::map(&x.mask, move |mask| {
            R::ONE << ((R::BITS - high_part(mask, shift, R::BITS)) % R::BITS)
        });
        let first_share = self.deal::<Xor>(Correlation::OneHotWord, &bytemuck::pod_collect_to_vec(&hot));
        let first_share: Vec<R> = bytemuck::pod_collect_to_vec(&first_share);
        simd::zip([&hot, &first_share], |[hot, first_share]| {
            let first_has_the_bit = R::from_bits((hot & first_share != R::ZERO).into());
            (first_has_the_bit << 1) - R::ONE
        })
    }

    /// The helper's term of x·`factor` = m·`factor` − λ·`factor`, for a factor that it has dealt.
    pub(super) fn times_dealt<R: Ring>(&self, x: &HelperShares<R>, factor: &[R]) -> Terms<R> {
        Terms(simd::zip([&x.mask, factor], |[mask, factor]| -(mask * factor)))
    }
}

impl Evaluator {
    /// For each column, additive shares of σ times its entry at i. The columns have one length, of at most
    /// `R::BITS`.
    pub(super) fn look_up<R: Ring>(
        &self,
        x: &EvaluatorShares<R>,
        shift: usize,
        columns: &[impl AsRef<[R]>],
    ) -> Vec<Vec<R>> {
        if !is_signed(self.protocol()) {
            let length = columns[0].as_ref().len().next_power_of_two();
            let rows = self.rotated_rows(x, shift, length);
            return columns
                .iter()
                .map(|column| inner_products(&rows, length, column.as_ref()))
                .collect();
        }
        const { assert!(R::BITS.is_multiple_of(Xor::BITS)) };
        assert!(columns[0].as_ref().len() <= R::BITS, "a word has a bit for each entry");
        let dealt = self.ask::<Xor>(Correlation::OneHotWord, x.count() * R::BITS / Xor::BITS);
        let dealt: Vec<R> = bytemuck::pod_collect_to_vec(&dealt);
        let rotated = simd::zip([&dealt, &x.masked], move |[word, masked]| {
            let turn = high_part(masked, shift, R::BITS);
            word << turn | word >> ((R::BITS - turn) % R::BITS)
        });
        let side = if self.index() == 0 { R::ONE } else { -R::ONE };
        columns
            .iter()
            .map(|column| sum_at_set_bits(&rotated, column.as_ref(), side))
            .collect()
    }

    /// This evaluator's term of x·factor, from its share of a dealt factor.
    pub(super) fn times_dealt<R: Ring>(&self, x: &EvaluatorShares<R>, factor_share: &[R]) -> Terms<R> {
        Terms(simd::zip([&x.masked, factor_share], |[masked, factor]| masked * factor))
    }
}

/// Of each row of `length` with `column`, which may be shorter.
fn inner_products<R: Ring>(rows: &[R], length: usize, column: &[R]) -> Vec<R> {
    let inner_product = |row: &[R]| {
        row.iter()
            .zip(column)
            .fold(R::ZERO, |sum, (&hot, &entry)| sum + hot * entry)
    };
    simd::vectorized(|| rows.chunks(length).map(inner_product).collect())
}

/// For each word, `side` times the sum of the entries at its set bits.
///
/// Vector registers have no 128-bit lanes. So a wide word is read in halves, and an entry in signed limbs whose sums fit
/// 64 bits. Most tables need only one limb.
fn sum_at_set_bits<R: Ring>(words: &[R], column: &[R], side: R) -> Vec<R> {
    const LANE_BITS: usize = u64::BITS as usize;
    /// Sixty-four of these add up to less than 2^63.
    const LIMB_BITS: usize = 57;
    if R::BITS == LANE_BITS {
        return sum_in_lanes(words, column, side);
    }
    let mut sums = vec![R::ZERO; words.len()];
    for (half, entries) in column.chunks(LANE_BITS).enumerate() {
        let lanes = simd::map(words, move |word| Z64::from_bits((word >> (half * LANE_BITS)).bits()));
        let mut rests: Vec<_> = entries.iter().map(|&entry| entry * side).collect();
        for shift in (0..R::BITS).step_by(LIMB_BITS) {
            let limb_of = |&rest: &R| ((rest >> shift) << (R::BITS - LIMB_BITS)).signed() >> (R::BITS - LIMB_BITS);
            let limbs: Vec<_> = rests.iter().map(limb_of).collect();
            if limbs.iter().all(|&limb| limb == 0) {
                continue;
            }
            for (rest, &limb) in rests.iter_mut().zip(&limbs) {
                *rest = *rest - (R::from_signed(limb) << shift);
            }
            let limbs: Vec<_> = limbs.into_iter().map(Z64::from_signed).collect();
            let parts = sum_in_lanes(&lanes, &limbs, Z64::ONE);
            simd::update(&mut sums, &parts, move |sum, part| {
                sum + (R::from_signed(part.signed()) << shift)
            });
        }
    }
    sums
}

fn sum_in_lanes<R: Ring>(words: &[R], column: &[R], side: R) -> Vec<R> {
    /// So many words and their sums stay in vector registers while the column goes by.
    const BLOCK: usize = 64;
    let mut sums = Vec::with_capacity(words.len());
    simd::vectorized(
        #[inline(always)]
        || {
            for chunk in words.chunks(BLOCK) {
                let mut block = [R::ZERO; BLOCK];
                block[..chunk.len()].copy_from_slice(chunk);
                let mut block_sums = [R::ZERO; BLOCK];
                for (position, &entry) in column.iter().enumerate() {
                    let bit = R::ONE << position;
                    let entry = entry * side;
                    for i in 0..BLOCK {
                        let all_ones_if_set = -R::from_bits((block[i] & bit != R::ZERO).into());
                        block_sums[i] = block_sums[i] + (entry & all_ones_if_set);
                    }
                }
                sums.extend_from_slice(&block_sums[..chunk.len()]);
            }
        },
    );
    sums
}

impl Costs {
    pub(super) fn look_up(self, entries: usize) -> Cost {
        let words = if is_signed(self.protocol) {
            1
        } else {
            entries.next_power_of_two()
        };
        self.deal().side_by_side(words)
    }
}
