//! Sums of secret bits times numbers.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** A secret bit is b = β ⊕ ρ, where the evaluators know β and the helper knows the mask ρ. The helper
//! deals ρ again, as a number. Then b is ρ where β is 0, and 1 − ρ where β is 1, and the evaluators have shares of
//! both.
//!
//! For a secret x = m − λ the helper deals ρ·λ too, which gives shares of ρ·x = ρ·m − ρ·λ. Then b·x is ρ·x where β is
//! 0, and x − ρ·x where β is 1. The evaluators add up all such products, and open the sum.
//!
//! `weigh_bits` is the case of constants, when only the low w bits of the sum are wanted. Only those are opened, and
//! the rest of the result means nothing. ρ is dealt with only as many bits as reach them.
//!
//! **Views.** Dealt values and one opening, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** One dealt word for each bit, one more if it multiplies a secret, and one opening for the whole sum.
//!
//! **Source.** The bit conversion and bit injection of ABY2.0 (Patra, Schneider, Suresh and Yalame, USENIX Security
//! 2021).

use tallix_engine::{Choice, Cost};
use tallix_tensor::{Ring, Xor, planes, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShares, HelperShares};

/// `when_clear` if `bit` is 0 and `when_set` if it is 1, without a branch.
#[inline(always)]
fn pick<R: Ring>(bit: R, when_clear: R, when_set: R) -> R {
    when_clear ^ (-bit & (when_clear ^ when_set))
}

/// How many bits of ρ matter to its product with `weight`, modulo 2^`width`. Each trailing zero of the weight saves
/// one. A message has at least one bit for each element.
fn bits_that_matter(weight: i128, width: usize) -> usize {
    width.saturating_sub(weight.trailing_zeros() as usize).max(1)
}

fn sum<R: Ring>(products: impl Iterator<Item = Vec<R>>) -> Vec<R> {
    let add = |mut sum: Vec<R>, product: Vec<R>| {
        simd::update(&mut sum, &product, R::add);
        sum
    };
    products.reduce(add).expect("a sum has at least one bit")
}

impl Helper {
    /// Σ bit·choice, for one or more planes of `count` bits. A choice is a constant or a secret.
    pub async fn sum_of_choices<R: Ring>(
        &self,
        choices: &[(&HelperShares<Xor>, Choice<'_, HelperShares<R>>)],
        count: usize,
    ) -> HelperShares<R> {
        for (bit, choice) in choices {
            let rho: Vec<R> = planes::unpack(&bit.mask, count);
            self.deal(Correlation::BitAsNumber, &rho);
            if let Choice::Secret(x) = choice {
                // −ρ is all ones or all zeros, so the AND is a product.
                let rho_times_mask = simd::zip([&rho, &x.mask], |[rho, mask]| -rho & mask);
                self.deal(Correlation::BitTimesMask, &rho_times_mask);
            }
        }
        self.open(count).await
    }

    /// Σ bit·weight modulo 2^`width`, for one or more planes of `count` bits.
    pub async fn weigh_bits<R: Ring>(
        &self,
        bits: &[&HelperShares<Xor>],
        weights: &[i128],
        count: usize,
        width: usize,
    ) -> HelperShares<R> {
        assert_eq!(bits.len(), weights.len(), "each bit has a weight");
        for (bit, &weight) in bits.iter().zip(weights) {
            let rho: Vec<R> = planes::unpack(&bit.mask, count);
            self.deal_low(Correlation::BitAsNumber, &rho, bits_that_matter(weight, width));
        }
        self.open_low(count, width).await
    }
}

impl Evaluator {
    pub async fn sum_of_choices<R: Ring>(
        &self,
        choices: &[(&EvaluatorShares<Xor>, Choice<'_, EvaluatorShares<R>>)],
        count: usize,
    ) -> EvaluatorShares<R> {
        let products = choices.iter().map(|(bit, choice)| {
            let rho = self.ask(Correlation::BitAsNumber, count);
            match *choice {
                Choice::Constant(constant) => self.bit_times_constant(bit, &rho, constant),
                Choice::Secret(x) => self.bit_times_secret(bit, &rho, x),
            }
        });
        self.open(sum(products)).await
    }

    pub async fn weigh_bits<R: Ring>(
        &self,
        bits: &[&EvaluatorShares<Xor>],
        weights: &[i128],
        count: usize,
        width: usize,
    ) -> EvaluatorShares<R> {
        assert_eq!(bits.len(), weights.len(), "each bit has a weight");
        let products = bits.iter().zip(weights).map(|(bit, &weight)| {
            let rho = self.ask_low(Correlation::BitAsNumber, count, bits_that_matter(weight, width));
            self.bit_times_constant(bit, &rho, weight)
        });
        self.open_low(sum(products), width).await
    }

    /// An additive share, from a share of ρ.
    fn bit_times_constant<R: Ring>(&self, bit: &EvaluatorShares<Xor>, rho: &[R], constant: i128) -> Vec<R> {
        let beta = planes::unpack(&bit.masked, rho.len());
        let one = self.share_of_one::<R>();
        let constant = R::from_signed(constant);
        simd::zip([&beta, rho], move |[beta, rho]| pick(beta, rho, one - rho) * constant)
    }

    fn bit_times_secret<R: Ring>(&self, bit: &EvaluatorShares<Xor>, rho: &[R], x: &EvaluatorShares<R>) -> Vec<R> {
        let beta = planes::unpack(&bit.masked, rho.len());
        let rho_times_mask = self.ask(Correlation::BitTimesMask, rho.len());
        let one = self.share_of_one::<R>();
        let parts = [&beta, rho, &rho_times_mask, &x.masked, &x.mask_share];
        simd::zip(parts, move |[beta, rho, rho_times_mask, masked, mask_share]| {
            let x = masked * one - mask_share;
            let rho_times_x = rho * masked - rho_times_mask;
            pick(beta, rho_times_x, x - rho_times_x)
        })
    }
}

impl Costs {
    pub fn sum_of_choices(self, bits: usize, secrets: usize) -> Cost {
        self.deal().side_by_side(bits + secrets).then(self.open())
    }

    pub fn weigh_bits(self, weights: &[i128], width: usize) -> Cost {
        let dealt = weights
            .iter()
            .map(|&weight| self.deal_low(bits_that_matter(weight, width)));
        // Dealing takes no round, so these only add their bytes.
        dealt.fold(Cost::default(), Cost::then).then(self.open_low(width))
    }
}
