//! A tile of floats in parts.

use tallix_engine::{BitVector, Engine, join};

use crate::arithmetic::class::Class;
use crate::arithmetic::products::exact_product;
use crate::arithmetic::select::choose;
use crate::arithmetic::{Context, Number};
use crate::support::{exponent_of, power_of_two};

/// A regular element is ±`mantissa`·2^`exponent`. For any other, the two mean nothing.
///
/// The exponent has no limits, so nothing overflows before it is packed. The mantissa is positive. It is *rounded* if it
/// is from 1 to 2, both included, and has at most `precision` significant bits. Ops round their operands where they need
/// to, which is free if the bounds show that it has been done. They leave their results unrounded.
pub struct Float<E: Engine> {
    pub class: Class<E>,
    pub mantissa: Number<E>,
    pub exponent: Number<E>,
    pub precision: usize,
}

impl<E: Engine> Clone for Float<E> {
    fn clone(&self) -> Self {
        Self {
            class: self.class.clone(),
            mantissa: self.mantissa.clone(),
            exponent: self.exponent.clone(),
            precision: self.precision,
        }
    }
}

impl<E: Engine> Float<E> {
    /// A fixed-point number whose bounds are positive.
    pub fn of_positive(cx: &Context<E>, x: Number<E>, precision: usize) -> Self {
        Self {
            class: Class::of_constant(cx, x.count(), 1.0),
            exponent: x.constant(cx, 0).read_at(0),
            mantissa: x,
            precision,
        }
    }

    /// A finite constant, with this float's count and precision.
    pub fn constant(&self, cx: &Context<E>, value: f64) -> Self {
        let size = if value == 0.0 { 1.0 } else { value.abs() };
        let exponent = exponent_of(size) - 1;
        let scale = self.precision - 1;
        let units = (size * power_of_two(scale as i32 - exponent)).round() as i128;
        Self {
            class: Class::of_constant(cx, self.mantissa.count(), value),
            mantissa: self.mantissa.constant(cx, units).read_at(scale),
            exponent: self.exponent.constant(cx, exponent.into()),
            precision: self.precision,
        }
    }

    pub fn with_class(self, class: Class<E>) -> Self {
        Self { class, ..self }
    }

    pub fn with_precision(self, precision: usize) -> Self {
        Self { precision, ..self }
    }

    pub fn with_sign(mut self, is_negative: &E::Bits) -> Self {
        self.class.is_negative = is_negative.clone();
        self
    }

    pub fn negated(&self) -> Self {
        self.clone().with_sign(&self.class.is_negative.clone().not())
    }

    pub fn size(&self, cx: &Context<E>) -> Self {
        self.clone().with_sign(&cx.constant_bits(self.mantissa.count(), false))
    }

    /// Times 2^`power`, for a secret whole number.
    pub fn raised(self, power: &Number<E>) -> Self {
        Self {
            exponent: self.exponent + power,
            ..self
        }
    }

    /// Times 2^`power`.
    pub fn raised_by(self, power: i128) -> Self {
        Self {
            exponent: self.exponent.plus_units(power),
            ..self
        }
    }

    /// The same number, with the mantissa's units read at `scale`.
    pub(super) fn read_at(mut self, scale: usize) -> Self {
        let shift = scale as i128 - self.mantissa.scale as i128;
        self.mantissa.scale = scale;
        self.raised_by(shift)
    }

    /// NaN where the bit is set.
    pub async fn nan_if(self, cx: &Context<E>, bit: &E::Bits) -> Self {
        let class = self.class.replaced(cx, bit, f64::NAN).await;
        self.with_class(class)
    }

    /// x where the bit is set, and y elsewhere.
    pub async fn chosen(cx: &Context<E>, bit: &E::Bits, x: &Self, y: &Self) -> Self {
        let (x, y) = join(x.shortened(cx), y.shortened(cx)).await;
        let numbers = join(
            choose(cx, bit, x.mantissa, y.mantissa),
            choose(cx, bit, x.exponent, y.exponent),
        );
        let ((mantissa, exponent), class) = join(numbers, Class::chosen(cx, bit, &x.class, &y.class)).await;
        Self {
            class,
            mantissa,
            exponent,
            precision: x.precision,
        }
    }

    /// The exact product of the two, once they are shortened.
    pub async fn times(&self, cx: &Context<E>, y: &Self) -> Self {
        let (x, y) = join(self.shortened(cx), y.shortened(cx)).await;
        let (mantissa, class) = join(exact_product(cx, &x.mantissa, &y.mantissa), x.class.times(cx, &y.class)).await;
        Self {
            class,
            mantissa,
            exponent: x.exponent + &y.exponent,
            precision: x.precision,
        }
    }
}
