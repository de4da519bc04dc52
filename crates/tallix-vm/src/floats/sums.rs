//! Sums of floats.
//!
//! **Algebra.** Each term is *aligned*: written in fixed point, as a multiple of the power of two of the largest. That is
//! exact for a term whose exponent is within a *reach* of the largest, and any other counts as zero. Aligned terms add
//! with no messages, and their sum is rounded once.

use tallix_engine::{BitVector, Choice, Engine, join};

use super::float::Float;
use super::rounding::ROUNDING_HEADROOM;
use crate::arithmetic::booleans::{both, either, pick};
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::{below, less};
use crate::arithmetic::products::Products;
use crate::arithmetic::select::choose;
use crate::arithmetic::tables::entries;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::{Boxed, only};

/// A term whose exponent is lower by more than the precision and this is under a quarter of the other's last place. So
/// it does not change their rounded sum, even if that falls into the binade below.
const GUARD_BITS: usize = 2;

/// A rounded float, as far as aligning needs it. Neither bit is set for one that is not regular.
pub struct Term<E: Engine> {
    pub is_positive: E::Bits,
    pub is_negative: E::Bits,
    pub mantissa: Number<E>,
}

impl<E: Engine> Term<E> {
    pub async fn of(cx: &Context<E>, x: &Float<E>) -> Self {
        let is_regular = x.class.is_regular();
        let is_negative = both(cx, &is_regular, &x.class.is_negative).await;
        Self {
            is_positive: is_regular.xor(&is_negative),
            is_negative,
            mantissa: x.mantissa.clone(),
        }
    }

    /// The longest reach that the ring has room for.
    pub fn longest_reach(&self, cx: &Context<E>) -> usize {
        cx.ring_bits() - ROUNDING_HEADROOM - self.mantissa.bounds.magnitude_bits()
    }

    /// ±mantissa·2^−`gap`. The gap of a regular term must not be negative.
    pub async fn aligned(&self, cx: &Context<E>, gap: &Number<E>, reach: usize) -> Products<E> {
        let signed = async {
            let is_near = only(below(cx, gap, &[reach as i128 + 1]).await);
            let (adds, subtracts) = join(
                both(cx, &is_near, &self.is_positive),
                both(cx, &is_near, &self.is_negative),
            )
            .await;
            let negated = -&self.mantissa;
            let choices = [
                (&adds, Choice::Secret(&self.mantissa.secret)),
                (&subtracts, Choice::Secret(&negated.secret)),
            ];
            Number {
                secret: cx.engine.sum_of_choices(&choices).await,
                bounds: negated.bounds.union(self.mantissa.bounds),
                scale: negated.scale,
            }
        };
        // A gap outside the table reads some other entry, which then meets a zero.
        let powers = (0..=reach).map(|gap| 1 << (reach - gap)).collect();
        let (signed, [power]) = join(signed, entries(cx, &gap.secret, [powers])).await;
        let power = power.read_at(reach).known_within(Bounds::new(0, 1 << reach));
        Products::of(cx, &signed, &power)
    }
}

impl<E: Engine> Float<E> {
    /// It rounds as the exact sum does.
    pub fn plus<'a>(&'a self, cx: &'a Context<E>, y: &'a Self) -> Boxed<'a, Self> {
        Box::pin(async move {
            let (mut x, mut y) = join(self.rounded(cx), y.rounded(cx)).await;
            x.mantissa = x.mantissa.refined(y.mantissa.scale);
            y.mantissa = y.mantissa.refined(x.mantissa.scale);

            let infinities = async {
                let (of_x, of_y) = join(x.class.infinities(cx), y.class.infinities(cx)).await;
                of_x.plus(cx, &of_y).await
            };
            let (sum, infinities) = join(finite_sum(cx, &x, &y), infinities).await;
            let class = sum.class.with(cx, &infinities).await;
            sum.with_class(class)
        })
    }

    pub async fn plus_constant(&self, cx: &Context<E>, value: f64) -> Self {
        self.plus(cx, &self.constant(cx, value)).await
    }
}

/// Infinities and NaN count as zeros here.
async fn finite_sum<E: Engine>(cx: &Context<E>, x: &Float<E>, y: &Float<E>) -> Float<E> {
    let top = async {
        let one_is_zero = x.class.is_zero.clone().xor(&y.class.is_zero);
        let is_lower = less(cx, &x.exponent, &y.exponent).await;
        let y_leads = pick(cx, &one_is_zero, &x.class.is_zero, &is_lower).await;
        choose(cx, &y_leads, y.exponent.clone(), x.exponent.clone()).await
    };
    let terms = join(Term::of(cx, x), Term::of(cx, y));
    let are_negative = both(cx, &x.class.is_negative, &y.class.is_negative);
    let ((top, (x_term, y_term)), are_negative) = join(join(top, terms), are_negative).await;

    let reach = x.precision + GUARD_BITS;
    let (x_aligned, y_aligned) = join(
        x_term.aligned(cx, &(top.clone() - &x.exponent), reach),
        y_term.aligned(cx, &(top.clone() - &y.exponent), reach),
    )
    .await;
    drop((x_term, y_term));
    let sum = x_aligned.plus(&y_aligned).finish(cx).await;
    let sum = Float::of_fixed(cx, sum, x.precision).await.raised(&top);

    // A sum of zeros is −0 only if both are.
    let class = Class {
        is_negative: either(cx, &sum.class.is_negative, &are_negative).await,
        ..sum.class.clone()
    };
    sum.with_class(class)
}
