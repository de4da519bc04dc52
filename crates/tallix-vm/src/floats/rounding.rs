//! Brings a mantissa between 1 and 2, and rounds it to the nearest, with ties to even.
//!
//! A *binade* runs from one power of two to the next. If the mantissa's bounds allow only a few, each is tested for.
//! Otherwise the engine first finds the leading digit, which leaves two.

use std::ops::RangeInclusive;

use tallix_engine::{BitVector, Choice, Engine, join};

use super::float::Float;
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::below;
use crate::arithmetic::products::{exact_product, rescale};
use crate::arithmetic::roots::{Leading, MANTISSA_WHOLE_BITS};
use crate::arithmetic::rounding::round_even;
use crate::arithmetic::select::{negate_if, weigh};
use crate::arithmetic::tables::by_magnitude;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::{Boxed, unpack};

/// Testing for more binades costs more than finding the leading digit.
const MOST_TESTED_BINADES: usize = 5;

/// A number that is rounded must be this many bits below the ring's size: two for a truncation, one because its leading
/// digit is found only to within one place, and one for rounding up.
pub const ROUNDING_HEADROOM: usize = 4;

/// What takes a number to a mantissa between 1 and 4.
struct Shift<E: Engine> {
    factor: Number<E>,
    /// Of the mantissa that the factor gives.
    scale: usize,
    exponent: Number<E>,
}

impl<E: Engine> Shift<E> {
    async fn of(cx: &Context<E>, x: &Number<E>) -> Self {
        let leading = Leading::of(cx, x);
        let factors = leading.positions().map(|n| 1 << (leading.highest - n));
        let exponents = leading
            .positions()
            .map(|n| n as i128 - (MANTISSA_WHOLE_BITS + x.scale) as i128);
        let [factor, exponent] = by_magnitude(cx, x, [factors.collect(), exponents.collect()]).await;
        Self {
            factor,
            scale: leading.highest - MANTISSA_WHOLE_BITS,
            exponent,
        }
    }

    async fn mantissa(&self, cx: &Context<E>, size: &Number<E>) -> Number<E> {
        let one = 1 << self.scale;
        let product = exact_product(cx, size, &self.factor).await;
        product
            .read_at(self.scale)
            .known_within(Bounds::new(one, one << MANTISSA_WHOLE_BITS))
    }
}

impl<E: Engine> Float<E> {
    /// Exactly the fixed-point number x, which must leave [`ROUNDING_HEADROOM`].
    pub fn of_fixed(cx: &Context<E>, x: Number<E>, precision: usize) -> Boxed<'_, Self> {
        Box::pin(async move {
            let without_sign = async {
                let [is_negative, is_not_positive] = unpack(below(cx, &x, &[0, 1]).await);
                let size = negate_if(cx, &is_negative, x.clone()).await;
                let class = Class {
                    is_zero: is_not_positive.xor(&is_negative),
                    is_negative,
                    ..Class::of_constant(cx, x.count(), 1.0)
                };
                (size, class)
            };
            let ((size, class), shift) = join(without_sign, Shift::of(cx, &x)).await;
            Self {
                class,
                mantissa: shift.mantissa(cx, &size).await,
                exponent: shift.exponent,
                precision,
            }
        })
    }

    /// The powers of two, in units, at which the mantissa's possible binades start. A mantissa that will be rounded
    /// down to the end of a binade counts as inside it.
    fn binades(&self) -> RangeInclusive<u32> {
        let Bounds { low, high, .. } = self.mantissa.bounds;
        let rounded_away = high >> (self.precision + 2);
        low.ilog2()..=(high - rounded_away - 1).max(low).ilog2()
    }

    pub fn rounded<'a>(&self, cx: &'a Context<E>) -> Boxed<'a, Self> {
        let mut x = self.clone();
        Box::pin(async move {
            if x.binades().count() > MOST_TESTED_BINADES {
                let shift = Shift::of(cx, &x.mantissa).await;
                x.mantissa = shift.mantissa(cx, &x.mantissa).await;
                x = x.raised(&shift.exponent);
            }
            let mut x = x.in_one_binade(cx).await;
            let scale = x.mantissa.scale.min(x.precision - 1);
            if x.mantissa.scale > scale {
                let dropped = x.mantissa.scale - scale;
                let nearest = round_even(cx, x.mantissa, dropped).await;
                x.mantissa = rescale(cx, nearest, scale).await;
            }
            let from_one_to_two = Bounds::new(1 << scale, 2 << scale);
            x.mantissa.bounds = x.mantissa.bounds.clamped(from_one_to_two);
            x
        })
    }

    /// Doubles the mantissa once for each binade that starts above it.
    async fn in_one_binade(self, cx: &Context<E>) -> Self {
        let binades = self.binades();
        let top = *binades.end();
        let mut x = self.read_at(top as usize);
        let starts: Vec<i128> = binades.skip(1).map(|binade| 1 << binade).collect();
        if starts.is_empty() {
            return x;
        }
        let are_above = below(cx, &x.mantissa, &starts).await;
        // The k-th doubling adds 2^(k−1) times the mantissa.
        let additions: Vec<_> = starts
            .iter()
            .map(|start| x.mantissa.times((1 << top) / start))
            .collect();
        let choices: Vec<_> = are_above
            .iter()
            .zip(additions.iter().map(|addition| Choice::Secret(&addition.secret)))
            .collect();
        let halvings = vec![-1; starts.len()];
        let (added, lowered) = join(cx.engine.sum_of_choices(&choices), weigh(cx, &are_above, &halvings, 0)).await;
        x.mantissa = Number {
            secret: added + &x.mantissa.secret,
            bounds: Bounds::new(1 << top, x.mantissa.bounds.high.max(2 << top)),
            scale: x.mantissa.scale,
        };
        x.raised(&lowered)
    }

    /// With a mantissa that is at least 1, and short enough to multiply. That is far cheaper than rounding it, and errs
    /// by less than a unit in the last place.
    pub(super) async fn shortened(&self, cx: &Context<E>) -> Self {
        let binades = self.binades();
        let lowest = *binades.start() as usize;
        if binades.count() > MOST_TESTED_BINADES {
            return self.rounded(cx).await;
        }
        let mut x = self.clone().read_at(lowest);
        x.mantissa = rescale(cx, x.mantissa, lowest.min(x.precision - 1)).await;
        x
    }
}
