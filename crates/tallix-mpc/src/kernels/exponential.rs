//! Evaluates e^x at a secret x. It gives the result's terms, which the caller truncates.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** Cut m and λ at bit s into high and low parts. Let w, the *cell*, be the real number that 2^s units
//! stand for. Then x = i·w + mₗ − λₗ with i = mₕ − λₕ, and for a table with T[i] = e^((i − 1)·w),
//!
//! ```text
//! e^x = T[i] · e^mₗ · e^(w − λₗ)
//! ```
//!
//! Both of the last factors are at least 1, so they lose no precision in fixed point. `lookup` gives the evaluators
//! additive shares of σ·T[i], for a sign σ that only the helper knows. They know mₗ, so they multiply by e^mₗ, and open
//! the product. The helper deals σ·e^(w − λₗ). The product of the two has no σ.
//!
//! **Views.** Dealt values and openings, each of which is uniform to whoever receives it (see `exchange`).
//!
//! **Cost.** The look-up, an opening and a dealt word. If the ring has no room for both factors, a truncation takes the
//! place of the opening.
//!
//! **Source.** Exponentiating each party's part alone is from Kelkar, Le, Raykova and Seth, "Secure Poisson Regression"
//! (USENIX Security 2022).

use tallix_engine::{Cost, Exponential};
use tallix_tensor::{Ring, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::{EvaluatorShares, HelperShares, Terms};

/// The series is taken of y / 8, and squared three times.
const HALVINGS: usize = 3;
/// For a cell of up to 2, y / 8 is at most 1/4, and the first term that is left out is below 2^−52.
const SERIES_TERMS: usize = 12;

/// e^y for y = `start` + `direction`·(each word's low part), in fixed point.
///
/// It uses only IEEE products and sums, so every evaluator gets the same bits on any platform, and it vectorises.
fn exp_of_low_part<R: Ring>(words: &[R], how: &Exponential<R>, start: f64, direction: f64) -> Vec<R> {
    let kept = (-R::ONE).low(how.shift);
    let unit = direction * how.cell / (1u64 << how.shift) as f64;
    let one = (1u64 << how.factor_bits) as f64;
    let inverse_factorials: [f64; SERIES_TERMS] = std::array::from_fn(|k| 1.0 / (1..=k as u64).product::<u64>() as f64);
    simd::map(
        words,
        #[inline(always)]
        move |word| {
            let y = start + unit * (word & kept).bits() as i64 as f64;
            let reduced = y / (1 << HALVINGS) as f64;
            let mut power = 0.0;
            for k in (0..SERIES_TERMS).rev() {
                power = power * reduced + inverse_factorials[k];
            }
            for _ in 0..HALVINGS {
                power *= power;
            }
            R::from_float(power * one)
        },
    )
}

impl Helper {
    pub async fn exponential<R: Ring>(&self, x: &HelperShares<R>, how: &Exponential<'_, R>) -> Terms<R> {
        let sign = self.look_up(x, how.shift, how.table.len());
        let partial = if how.truncates_between {
            // The evaluators' shares make up the whole product, so the helper's term is zero.
            self.truncate(Terms(vec![R::ZERO; x.count()]), how.factor_bits).await
        } else {
            self.open(x.count()).await
        };
        let mut factor = exp_of_low_part(&x.mask, how, how.cell, -1.0);
        simd::update(&mut factor, &sign, R::mul);
        self.deal(Correlation::SignedFactor, &factor);
        self.times_dealt(&partial, &factor)
    }
}

impl Evaluator {
    pub async fn exponential<R: Ring>(&self, x: &EvaluatorShares<R>, how: &Exponential<'_, R>) -> Terms<R> {
        let mut share = self.look_up(x, how.shift, &[how.table]).remove(0);
        simd::update(&mut share, &exp_of_low_part(&x.masked, how, 0.0, 1.0), R::mul);
        let partial = if how.truncates_between {
            self.truncate(Terms(share), how.factor_bits).await
        } else {
            self.open(share).await
        };
        let factor = self.ask(Correlation::SignedFactor, x.count());
        self.times_dealt(&partial, &factor)
    }
}

impl Costs {
    /// `truncation` is the shift between the two factors, if there is one.
    pub fn exponential(self, entries: usize, truncation: Option<usize>) -> Cost {
        let partial = match truncation {
            Some(shift) => self.truncate(shift),
            None => self.open(),
        };
        self.look_up(entries).then(partial).then(self.deal())
    }
}
