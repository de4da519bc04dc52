//! What the functions share: their working precision, and the way from a float to a fixed-point table.
//!
//! A table's error is absolute. So each function is written as a simple float, such as x or a power of two, times a
//! curve that stays well away from zero. That makes the error relative.

use tallix_engine::{BitVector, Choice, Engine, join};

use super::float::Float;
use crate::arithmetic::booleans::both;
use crate::arithmetic::compare::{Extreme, below, extreme, place};
use crate::arithmetic::fit::{Curve, Interval};
use crate::arithmetic::products::Products;
use crate::arithmetic::select::negate_if;
use crate::arithmetic::tables::{curve_at, entries};
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::{Boxed, only};

/// A function works with this many more bits than its type has, so that its few roundings do not show in the result.
const WORKING_EXTRA_BITS: usize = 8;

/// Two mantissas of this many bits, each of several binades, can still be multiplied in the wide ring.
const MOST_WORKING_BITS: usize = 56;

/// Tables are fitted in `f64`, and are no better with more fraction bits than these.
const MOST_TABLE_SCALE: usize = 48;

/// In fixed point, a size saturates at 2^this. Its exponential is then past every type's range, even after a product
/// with any float.
const WHOLE_BITS: usize = 11;

/// Of a function whose argument has `precision`.
pub fn working_precision(precision: usize) -> usize {
    (precision + WORKING_EXTRA_BITS).min(MOST_WORKING_BITS)
}

/// `function` at x, with `scale` fraction bits. For each scale, the name must stand for one function and domain.
pub fn curve<'a, E: Engine>(
    cx: &'a Context<E>,
    x: Number<E>,
    name: &'static str,
    domain: Interval,
    scale: usize,
    function: impl Fn(f64) -> f64 + 'a,
) -> Boxed<'a, Number<E>> {
    Box::pin(async move {
        let curve = Curve {
            name,
            parameter: 0.0,
            domain,
            is_periodic: false,
            function: &function,
        };
        curve_at(cx, x, curve, scale).await
    })
}

/// f(x) / x, for a function that is 0 at 0 and has this `slope` there.
pub fn over_x(function: impl Fn(f64) -> f64, slope: f64) -> impl Fn(f64) -> f64 {
    move |x| if x == 0.0 { slope } else { function(x) / x }
}

pub async fn at_most<E: Engine>(cx: &Context<E>, x: Number<E>, limit: f64) -> Number<E> {
    let limit = x.constant(cx, x.units(limit));
    extreme(cx, Extreme::Smaller, x, limit).await
}

pub async fn is_below<E: Engine>(cx: &Context<E>, x: &Number<E>, limit: f64) -> E::Bits {
    only(below(cx, x, &[x.units(limit)]).await)
}

impl<E: Engine> Float<E> {
    /// The fraction bits of fixed-point numbers that are computed for this float.
    pub(super) fn table_scale(&self) -> usize {
        self.precision.min(MOST_TABLE_SCALE)
    }

    /// |x| in fixed point, within a unit. It saturates, and is 0 for NaN.
    pub(super) fn fixed_size<'a>(&'a self, cx: &'a Context<E>) -> Boxed<'a, Number<E>> {
        Box::pin(async move {
            let x = self.rounded(cx).await;
            let scale = x.table_scale();
            // Below this exponent, a size is less than a unit.
            let least_exponent = -(scale as i128);
            let index = x.exponent.clone().plus_units(-least_exponent);
            let length = scale + WHOLE_BITS;

            let inside = async {
                let powers = (0..length).map(|index| 1 << index).collect();
                let [power] = entries(cx, &index.secret, [powers]).await;
                Products::of(cx, &x.mantissa, &power.read_at(scale))
                    .settle(cx, scale)
                    .await
            };
            let tests = async {
                let place = place(cx, &index, 0, length as i128).await;
                let is_regular = x.class.is_regular();
                join(
                    both(cx, &is_regular, &place.is_inside),
                    both(cx, &is_regular, &place.is_above),
                )
                .await
            };
            let (inside, (is_inside, is_above)) = join(inside, tests).await;
            let saturates = is_above.xor(&x.class.is_infinite);
            let choices = [
                (&is_inside, Choice::Secret(&inside.secret)),
                (&saturates, Choice::Constant(1 << length)),
            ];
            Number {
                secret: cx.engine.sum_of_choices(&choices).await,
                bounds: Bounds::new(0, 1 << length),
                scale,
            }
        })
    }

    /// [`Self::fixed_size`] with the sign.
    pub(super) async fn fixed(&self, cx: &Context<E>) -> Number<E> {
        negate_if(cx, &self.class.is_negative, self.fixed_size(cx).await).await
    }

    /// This float times a positive `function` at `at`.
    pub(super) async fn times_curve(
        &self,
        cx: &Context<E>,
        at: Number<E>,
        name: &'static str,
        domain: Interval,
        function: impl Fn(f64) -> f64,
    ) -> Self {
        let factor = curve(cx, at, name, domain, self.table_scale(), function).await;
        self.times(cx, &Self::of_positive(cx, factor, self.precision)).await
    }
}
