//! Bits times numbers.
//!
//! **Algebra.** For a bit b = β ⊕ ρ with mask ρ, b = β + (1 − 2β)ρ as an integer. So
//! b·x = β(m − λ) + (1 − 2β)(ρ·m − ρλ), which is linear in what the evaluators hold once the helper has dealt ρ and ρλ.
//!
//! **Views.** Those two are dealt, and a whole sum of such products is opened once.

use tallix_tensor::{Ring, planes, simd};

use crate::share::Additive;
use crate::{Bits, Party, Secret, join_all};

/// What a bit multiplies.
pub enum Choice<'a, R> {
    Secret(&'a Secret<R>),
    Public(&'a [R]),
    Constant(R),
}

/// A bit with its mask dealt as an integer.
struct Lifted<R> {
    masked: Vec<R>,
    mask: Vec<R>,
}

/// `when_clear` or `when_set`, without a branch.
#[inline(always)]
fn pick<R: Ring>(bit: R, when_clear: R, when_set: R) -> R {
    when_clear ^ (-bit & (when_clear ^ when_set))
}

impl Party {
    fn lift<R: Ring>(&self, bit: &Bits, width: usize) -> Lifted<R> {
        let mask = self
            .deal(bit.count, width, || planes::unpack(&bit.words.mask, bit.count))
            .own;
        Lifted {
            masked: if self.is_helper() {
                Vec::new()
            } else {
                planes::unpack(&bit.words.masked, bit.count)
            },
            mask,
        }
    }

    fn times<R: Ring>(&self, bit: &Lifted<R>, choice: &Choice<R>) -> Additive<R> {
        let (count, one) = (bit.mask.len(), self.share_of_one::<R>());
        let as_number = move |beta: R, rho: R| pick(beta, rho, one - rho);
        match *choice {
            Choice::Constant(c) => self.evaluate(count, || {
                simd::zip([&bit.masked, &bit.mask], move |[b, r]| as_number(b, r) * c)
            }),
            Choice::Public(c) => self.evaluate(count, || {
                simd::zip([&bit.masked, &bit.mask, c], move |[b, r, c]| as_number(b, r) * c)
            }),
            Choice::Secret(x) => {
                let masks = self
                    .deal(count, R::BITS, || {
                        simd::zip([&bit.mask, &x.mask], |[rho, mask]| -rho & mask)
                    })
                    .own;
                self.evaluate(count, || {
                    simd::zip(
                        [&bit.masked, &bit.mask, &masks, &x.masked, &x.mask],
                        move |[beta, rho, masks, m, mask]| {
                            let rho_x = rho * m - masks;
                            pick(beta, rho_x, m * one - mask - rho_x)
                        },
                    )
                })
            }
        }
    }

    /// Σ bit·choice over at least one pair.
    pub async fn sum_of_choices<R: Ring>(&self, choices: &[(&Bits, Choice<'_, R>)]) -> Secret<R> {
        let products = choices
            .iter()
            .map(|(bit, choice)| self.times(&self.lift(bit, R::BITS), choice));
        self.open(
            products
                .reduce(|sum, product| sum + &product)
                .expect("there is a choice"),
            R::BITS,
        )
        .await
    }

    /// One bit times each of several values.
    pub async fn bit_times_each<R: Ring>(&self, bit: &Bits, choices: &[Choice<'_, R>]) -> Vec<Secret<R>> {
        let products: Vec<_> = {
            let bit = self.lift(bit, R::BITS);
            choices.iter().map(|choice| self.times(&bit, choice)).collect()
        };
        join_all(products.into_iter().map(|product| self.open(product, R::BITS))).await
    }

    /// Σ bit·weight over at least one bit.
    pub async fn weigh_bits<R: Ring>(&self, bits: &[Bits], weights: &[R]) -> Secret<R> {
        self.weigh_bits_modulo(bits, weights, R::BITS).await
    }

    /// [`Self::weigh_bits`] modulo 2^`width`. A weight's trailing zeros narrow what is dealt for its bit.
    pub async fn weigh_bits_modulo<R: Ring>(&self, bits: &[Bits], weights: &[R], width: usize) -> Secret<R> {
        let product = |(bit, &weight): (&Bits, &R)| {
            let needed = width.saturating_sub(weight.bits().trailing_zeros() as usize).max(1);
            self.times(&self.lift(bit, needed), &Choice::Constant(weight))
        };
        let sum = bits
            .iter()
            .zip(weights)
            .map(product)
            .reduce(|sum, product| sum + &product);
        self.open(sum.expect("there is a bit"), width).await
    }
}
