//! A tile of secret numbers, and the arithmetic that needs no other party.

use std::ops::{Add, Neg, Sub};

use tallix_engine::{Engine, SecretVector};
use tallix_tensor::Ring;

use super::context::Context;
use crate::bounds::Bounds;
use crate::support::power_of_two;

/// Numbers in units of 2^−`scale`. The bounds are in units too.
pub struct Number<E: Engine> {
    pub secret: E::Secret,
    pub bounds: Bounds,
    pub scale: usize,
}

impl<E: Engine> Clone for Number<E> {
    fn clone(&self) -> Self {
        Self {
            secret: self.secret.clone(),
            ..*self
        }
    }
}

impl<E: Engine> Number<E> {
    pub fn count(&self) -> usize {
        self.secret.count()
    }

    /// The nearest number of units to `value`.
    pub fn units(&self, value: f64) -> i128 {
        (value * power_of_two(self.scale as i32)).round() as i128
    }

    /// A constant of so many units, with this number's count and scale.
    pub fn constant(&self, cx: &Context<E>, units: i128) -> Self {
        let values = vec![E::Ring::from_signed(units); self.count()];
        Self {
            secret: cx.engine.constants(values),
            bounds: Bounds::exactly(units),
            scale: self.scale,
        }
    }

    pub fn plus_units(self, units: i128) -> Self {
        Self {
            secret: self.secret.plus(units),
            bounds: self.bounds.plus(Bounds::exactly(units)),
            scale: self.scale,
        }
    }

    pub fn plus(self, value: f64) -> Self {
        let units = self.units(value);
        self.plus_units(units)
    }

    /// `value` less this number.
    pub fn taken_from(&self, value: f64) -> Self {
        self.times(-1).plus(value)
    }

    pub fn times(&self, factor: i128) -> Self {
        Self {
            secret: self.secret.times(factor),
            bounds: self.bounds.scaled(factor),
            scale: self.scale,
        }
    }

    /// The same units, read at another scale. That multiplies by a power of two, for free.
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

    /// Records bounds that the mathematics gives.
    pub fn known_within(self, bounds: Bounds) -> Self {
        Self { bounds, ..self }
    }
}

impl<E: Engine> Add<&Self> for Number<E> {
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

impl<E: Engine> Sub<&Self> for Number<E> {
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

impl<E: Engine> Neg for &Number<E> {
    type Output = Number<E>;

    fn neg(self) -> Number<E> {
        self.times(-1)
    }
}
