//! Quotients and square roots, correctly rounded.
//!
//! **Algebra.** A table gives a reciprocal to half the precision, and one step of Newton's method gives an estimate that
//! is within one and a half units. The exact remainder then says what the true value rounds down to. With one bit more
//! than the precision, that tells which half of a last place the value is in. It is never exactly in the middle: such a
//! number has too many bits to give a float when it is squared, or multiplied by the divisor.

use tallix_engine::{Engine, join, join_all};

use super::curves::curve;
use super::float::Float;
use crate::arithmetic::booleans::unless;
use crate::arithmetic::compare::is_negative;
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::{exact_product, multiply, rescale};
use crate::arithmetic::rounding::low_bits;
use crate::arithmetic::select::weigh;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::Boxed;

/// A table is within four units, and the first estimate within sixteen. Newton's step squares that error, so with this
/// many bits more than half of the result's, it leaves less than half a unit.
const TABLE_EXTRA_BITS: usize = 6;

/// The first remainder is the first estimate's error, times a slope of at most 4.
const REMAINDER_BITS: usize = 6;

/// An estimate within one and a half units, and what it leaves of the dividend or the square.
pub(super) struct Estimate<E: Engine> {
    pub value: Number<E>,
    pub remainder: Number<E>,
    /// What one unit more would take from the remainder, and what one unit less would give back.
    pub step_up: Number<E>,
    pub step_down: Number<E>,
}

impl<E: Engine> Estimate<E> {
    /// The largest number of units that leaves no negative remainder.
    pub async fn floor(self, cx: &Context<E>) -> Number<E> {
        /// Every remainder here is within four steps.
        const STEPS: i128 = 4;
        let remainder = self.remainder.read_at(0);
        let step_up = self.step_up.read_at(0);
        let largest = STEPS * step_up.bounds.high;
        let remainders = [
            remainder.clone() - &step_up,
            remainder.clone(),
            remainder + &self.step_down.read_at(0),
        ];
        let remainders = remainders.map(|remainder| remainder.known_within(Bounds::new(-largest, largest)));
        let are_too_large = join_all(remainders.iter().map(|remainder| is_negative(cx, remainder))).await;
        weigh(cx, &are_too_large, &[-1; 3], self.value.scale)
            .await
            .plus_units(1)
            + &self.value
    }
}

/// The middle of the unit that starts at `floor`, which rounds as everything in that unit does.
fn in_the_middle<E: Engine>(floor: Number<E>) -> Number<E> {
    let scale = floor.scale + 1;
    floor.refined(scale).plus_units(1)
}

fn first_remainder<E: Engine>(remainder: Number<E>, table_scale: usize) -> Number<E> {
    let bits = remainder.scale + REMAINDER_BITS - table_scale;
    remainder.known_within(Bounds::within(bits))
}

/// x / y rounded down to `scale` fraction bits, for x and y from 1 to 2.
pub(super) async fn floor_quotient<E: Engine>(
    cx: &Context<E>,
    x: &Number<E>,
    y: &Number<E>,
    scale: usize,
) -> Number<E> {
    let table_scale = scale / 2 + TABLE_EXTRA_BITS;
    // A table's cells are narrower than the last place of the narrowest types.
    let fine = y.clone().refined(table_scale);
    let reciprocal = curve(cx, fine, "reciprocal", Interval::new(1.0, 2.0), table_scale, f64::recip).await;

    let first = multiply(cx, x.clone(), reciprocal.clone(), scale).await;
    let remainder = first_remainder(x.clone() - &exact_product(cx, &first, y).await, table_scale);
    let correction = multiply(cx, remainder.clone(), reciprocal, scale).await;
    let estimate = Estimate {
        remainder: remainder - &exact_product(cx, &correction, y).await,
        value: first + &correction,
        step_up: y.clone(),
        step_down: y.clone(),
    };
    let one = 1 << scale;
    estimate.floor(cx).await.known_within(Bounds::new(one / 2, 2 * one))
}

/// |x| = `mantissa`·4^`exponent`, with a mantissa from 1 to 4.
struct Squared<E: Engine> {
    mantissa: Number<E>,
    exponent: Number<E>,
}

impl<E: Engine> Squared<E> {
    async fn of(cx: &Context<E>, x: &Float<E>) -> Self {
        let x = x.rounded(cx).await;
        let odd = low_bits(cx, &x.exponent, 1).await;
        let even = x.exponent - &odd;
        let doubling = odd.plus_units(1);
        let mantissa = x.mantissa.refined(x.precision - 1);
        let (mantissa, exponent) = join(exact_product(cx, &mantissa, &doubling), rescale(cx, even.read_at(1), 0)).await;
        Self { mantissa, exponent }
    }

    /// Of the mantissa.
    async fn reciprocal_root(&self, cx: &Context<E>, scale: usize) -> Number<E> {
        let domain = Interval::new(1.0, 4.0);
        curve(cx, self.mantissa.clone(), "rsqrt", domain, scale, |m| m.sqrt().recip()).await
    }

    /// Of the mantissa, rounded down to `scale` fraction bits.
    async fn floor_root(&self, cx: &Context<E>, scale: usize) -> Number<E> {
        let table_scale = scale / 2 + TABLE_EXTRA_BITS;
        let reciprocal = self.reciprocal_root(cx, table_scale).await;
        let remainder_of = async |root: &Number<E>| self.mantissa.clone() - &exact_product(cx, root, root).await;

        let first = multiply(cx, self.mantissa.clone(), reciprocal.clone(), scale).await;
        let remainder = first_remainder(remainder_of(&first).await, table_scale);
        let half_reciprocal = reciprocal.read_at(table_scale + 1);
        let value = multiply(cx, remainder, half_reciprocal, scale).await + &first;
        let estimate = Estimate {
            remainder: remainder_of(&value).await,
            step_up: value.times(2).plus_units(1),
            step_down: value.times(2).plus_units(-1),
            value,
        };
        let one = 1 << scale;
        estimate.floor(cx).await.known_within(Bounds::new(one, 2 * one))
    }
}

impl<E: Engine> Float<E> {
    pub fn over<'a>(&'a self, cx: &'a Context<E>, y: &'a Self) -> Boxed<'a, Self> {
        Box::pin(async move {
            let (x, y) = join(self.rounded(cx), y.rounded(cx)).await;
            // A quotient can be as small as a half, and then this is one bit more than its precision.
            let floor = floor_quotient(cx, &x.mantissa, &y.mantissa, x.precision + 1);
            let (floor, class) = join(floor, x.class.times(cx, &y.class.inverted())).await;
            Self {
                class,
                mantissa: in_the_middle(floor),
                exponent: x.exponent - &y.exponent,
                precision: x.precision,
            }
        })
    }

    pub async fn reciprocal(&self, cx: &Context<E>) -> Self {
        self.constant(cx, 1.0).over(cx, self).await
    }

    /// NaN where x is below zero. The root of −0 is −0.
    async fn nan_below_zero(self, cx: &Context<E>) -> Self {
        let is_below_zero = unless(cx, &self.class.is_negative, &self.class.is_zero).await;
        self.nan_if(cx, &is_below_zero).await
    }

    pub fn root<'a>(&'a self, cx: &'a Context<E>) -> Boxed<'a, Self> {
        Box::pin(async move {
            let (squared, x) = join(Squared::of(cx, self), self.clone().nan_below_zero(cx)).await;
            Self {
                mantissa: in_the_middle(squared.floor_root(cx, x.precision).await),
                exponent: squared.exponent,
                ..x
            }
        })
    }

    /// 1 / √x. It comes straight from a table, as a function does.
    pub(super) async fn reciprocal_root(&self, cx: &Context<E>) -> Self {
        let (squared, x) = join(Squared::of(cx, self), self.clone().nan_below_zero(cx)).await;
        Self {
            class: x.class.inverted(),
            mantissa: squared.reciprocal_root(cx, x.table_scale()).await,
            exponent: -&squared.exponent,
            precision: x.precision,
        }
    }
}
