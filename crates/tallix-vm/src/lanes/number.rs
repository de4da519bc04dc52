//! Secret numbers with their scale and bounds: sums, products and selection.

use std::ops::{Add, Neg, Sub};

use tallix_mpc::{Bits, Choice, Secret, Terms};
use tallix_tensor::Ring;

use super::power_of_two;
use crate::Machine;
use crate::bounds::Bounds;

/// Numbers in units of 2^-`scale`.
#[derive(Clone)]
pub(crate) struct Number<R> {
    pub secret: Secret<R>,
    pub bounds: Bounds,
    pub scale: usize,
}

impl<R: Ring> Number<R> {
    pub fn count(&self) -> usize {
        self.secret.count()
    }

    pub fn times(&self, factor: i128) -> Self {
        Self {
            secret: self.secret.times(R::from_signed(factor)),
            bounds: self.bounds.scaled(factor),
            scale: self.scale,
        }
    }

    /// The same units, read at another scale.
    pub fn read_at(self, scale: usize) -> Self {
        Self { scale, ..self }
    }

    /// The same number with at least `scale` fraction bits.
    pub fn refined(self, scale: usize) -> Self {
        if scale > self.scale {
            self.times(1 << (scale - self.scale)).read_at(scale)
        } else {
            self
        }
    }

    pub fn units(&self, value: f64) -> i128 {
        (value * power_of_two(self.scale as i32)).round() as i128
    }

    /// Records bounds that the mathematics gives.
    pub fn known_within(self, bounds: Bounds) -> Self {
        Self { bounds, ..self }
    }
}

impl<R: Ring> Add<&Self> for Number<R> {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        if other.scale < self.scale {
            return other.clone() + &self;
        }
        let x = self.refined(other.scale);
        Self {
            secret: x.secret + &other.secret,
            bounds: x.bounds.plus(other.bounds),
            scale: x.scale,
        }
    }
}

impl<R: Ring> Sub<&Self> for Number<R> {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        if other.scale != self.scale {
            return self + &-other;
        }
        Self {
            secret: self.secret - &other.secret,
            bounds: self.bounds.minus(other.bounds),
            scale: self.scale,
        }
    }
}

impl<R: Ring> Neg for &Number<R> {
    type Output = Number<R>;

    fn neg(self) -> Number<R> {
        self.times(-1)
    }
}

impl<R: Ring> Machine<'_, R> {
    /// A constant of so many units, with the count and scale of `like`.
    pub(crate) fn constant(&self, like: &Number<R>, units: i128) -> Number<R> {
        Number {
            secret: self.party.constant(vec![R::from_signed(units); like.count()]),
            bounds: Bounds::new(units, units),
            scale: like.scale,
        }
    }

    pub(crate) fn plus_units(&self, x: Number<R>, units: i128) -> Number<R> {
        Number {
            secret: x.secret.plus(self.party, R::from_signed(units)),
            bounds: x.bounds.plus(Bounds::new(units, units)),
            scale: x.scale,
        }
    }

    pub(crate) fn plus(&self, x: Number<R>, value: f64) -> Number<R> {
        let units = x.units(value);
        self.plus_units(x, units)
    }

    /// The stated range of products and functions, at this scale.
    pub(crate) fn stated_range(&self, scale: usize) -> Bounds {
        Bounds::within(self.range_bits() + scale)
    }

    /// The same number with exactly `scale` fraction bits.
    pub(crate) async fn rescale(&self, x: Number<R>, scale: usize) -> Number<R> {
        let Some(shift) = x.scale.checked_sub(scale) else {
            return x.refined(scale);
        };
        Number {
            secret: self.party.shift_down(x.secret, shift).await,
            bounds: x.bounds.shifted(shift),
            scale,
        }
    }

    /// A number at `scale` from terms at scale `from`, whose bounds are given at that scale too.
    pub(crate) async fn settle(&self, terms: Terms<R>, bounds: Bounds, from: usize, scale: usize) -> Number<R> {
        let shift = from.saturating_sub(scale);
        let bounds = if from == 0 || (shift == 0 && self.is_guarded) {
            bounds
        } else {
            bounds.shifted(shift).clamped(self.stated_range(from - shift))
        };
        Number {
            secret: self.party.truncate(terms, shift).await,
            bounds,
            scale: from - shift,
        }
        .refined(scale)
    }

    /// The product, at `scale`. It takes its operands so that they are freed before it waits.
    pub(crate) fn multiply(&self, x: Number<R>, y: Number<R>, scale: usize) -> impl Future<Output = Number<R>> {
        self.settle(
            self.party.product(&x.secret, &y.secret),
            x.bounds.times(y.bounds),
            x.scale + y.scale,
            scale,
        )
    }

    /// The products of neighbouring `factors`, summed, at `scale`.
    pub(crate) fn sum_of_products(&self, factors: Vec<Number<R>>, scale: usize) -> impl Future<Output = Number<R>> {
        let factors: Vec<_> = factors.into_iter().map(|factor| factor.refined(scale)).collect();
        let products = factors
            .as_chunks()
            .0
            .iter()
            .map(|[x, y]| (self.party.product(&x.secret, &y.secret), x.bounds.times(y.bounds)));
        let (terms, bounds) = products
            .reduce(|sum, next| (sum.0 + &next.0, sum.1.plus(next.1)))
            .expect("there is a product");
        self.settle(terms, bounds, 2 * scale, scale)
    }

    /// The product with all its fraction bits, which must fit the ring.
    pub(crate) async fn exact_product(&self, x: &Number<R>, y: &Number<R>) -> Number<R> {
        Number {
            secret: self.party.multiply(&x.secret, &y.secret).await,
            bounds: x.bounds.times(y.bounds),
            scale: x.scale + y.scale,
        }
    }

    /// x where the bit is set, and exactly 0 elsewhere, whatever x holds there.
    pub(crate) async fn only_if(&self, bit: &Bits, x: &Number<R>) -> Number<R> {
        let choice = if x.bounds.low == x.bounds.high {
            Choice::Constant(R::from_signed(x.bounds.low))
        } else {
            Choice::Secret(&x.secret)
        };
        Number {
            secret: self.party.sum_of_choices(&[(bit, choice)]).await,
            bounds: x.bounds.union(Bounds::ZERO),
            scale: x.scale,
        }
    }

    pub(crate) async fn choose(&self, bit: &Bits, x: Number<R>, y: Number<R>) -> Number<R> {
        let (x, y) = (x.refined(y.scale), y);
        let y = y.refined(x.scale);
        let bounds = x.bounds.union(y.bounds);
        (self.only_if(bit, &(x - &y)).await + &y).known_within(bounds)
    }

    pub(crate) async fn negate_if(&self, bit: &Bits, x: Number<R>) -> Number<R> {
        self.choose(bit, -&x, x).await
    }

    /// Σ bit·weight, at `scale`.
    pub(crate) async fn weigh(&self, bits: &[Bits], weights: &[i128], scale: usize) -> Number<R> {
        let bounds = weights
            .iter()
            .fold(Bounds::ZERO, |sum, &weight| sum.plus(Bounds::of_values(&[0, weight])));
        let weights: Vec<_> = weights.iter().map(|&weight| R::from_signed(weight)).collect();
        Number {
            secret: self.party.weigh_bits(bits, &weights).await,
            bounds,
            scale,
        }
    }
}
