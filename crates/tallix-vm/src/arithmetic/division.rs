//! Division of floats by a secret.
//!
//! Write the divisor as ±m·2^e, with a mantissa m between 1 and 4. Then x / y = (x·2^−e)·(±1 / m). The dividend is
//! scaled first, so the reciprocal's error is relative. The exponent and the sign stay secret. Dividing by zero divides
//! by one unit.
//!
//! **Source.** The normalisation is that of Catrina and Saxena, "Secure Computation with Fixed-Point Numbers" (FC
//! 2010).

use tallix_engine::{Engine, join};

use super::TRUNCATION_HEADROOM;
use super::compare::magnitude;
use super::context::Context;
use super::number::Number;
use super::products::{exact_product, multiply, rescale};
use super::roots::{Leading, MANTISSA_WHOLE_BITS, mantissa_curve};
use super::select::negate_if;
use super::tables::{curve_at, entries};
use crate::bounds::Bounds;
use crate::support::Boxed;

/// For a quotient at the very edge of the range, and for rounding.
const SPARE_BITS: usize = 1;
/// The reciprocal's fraction bits beyond the job's. The stated range leaves two bits of a product unused, one of them
/// spare.
const RECIPROCAL_EXTRA_BITS: usize = 1;

/// The fraction bits that x·2^−e has room for. It is the quotient, which is in the stated range, times the mantissa.
fn scaled_bits<E: Engine>(cx: &Context<E>) -> usize {
    cx.ring_bits() - TRUNCATION_HEADROOM - SPARE_BITS - MANTISSA_WHOLE_BITS - cx.range_bits()
}

/// All the work of a division that needs only the divisor.
///
/// 2^−e is `near` + `far`, in units of [`scaled_bits`]. Exactly one of the two is not zero.
pub struct Divisor<E: Engine> {
    /// 2^−e if that is a whole number of units.
    pub near: Number<E>,
    /// 2^−e for a larger divisor. It has fraction bits of its own, which are dropped from the dividend instead.
    pub far: Number<E>,
    /// ±1 / m.
    pub reciprocal: Number<E>,
}

impl<E: Engine> Divisor<E> {
    pub async fn new(cx: &Context<E>, y: Number<E>) -> Self {
        let (leading, magnitude) = join(Leading::of(cx, &y), magnitude(cx, y.clone())).await;

        // A leading position of n has e = n − 2, so 2^−e is 2^(`last_near` − n) units.
        let last_near = scaled_bits(cx) + MANTISSA_WHOLE_BITS;
        let far_bits = leading.highest.saturating_sub(last_near);
        let near = leading
            .positions()
            .map(|n| if n <= last_near { 1 << (last_near - n) } else { 0 });
        let far = leading.positions().map(|n| {
            if n > last_near {
                1 << (last_near + far_bits - n)
            } else {
                0
            }
        });
        let [near, far] = entries(cx, &leading.position, [near.collect(), far.collect()]).await;
        let far = far.read_at(far_bits);

        let mantissa = exact_product(cx, &magnitude.size, &(near.clone() + &far))
            .await
            .read_at(scaled_bits(cx) + far_bits);
        let curve = mantissa_curve("power", -1.0, &|mantissa| 1.0 / mantissa);
        let mut reciprocal = curve_at(cx, mantissa, curve, cx.fraction_bits() + RECIPROCAL_EXTRA_BITS).await;
        if y.bounds.low < 0 {
            reciprocal = negate_if(cx, &magnitude.is_negative, reciprocal).await;
        }
        Self { near, far, reciprocal }
    }

    /// x must have the scale that the divisor had.
    pub async fn divide(self, cx: &Context<E>, x: Number<E>) -> Number<E> {
        let Self { near, far, reciprocal } = self;
        let scale = cx.fraction_bits();
        let coarse = rescale(cx, x.clone().read_at(far.scale), 0).await;
        let terms = cx.engine.product(&x.secret, &near.secret) + &cx.engine.product(&coarse.secret, &far.secret);
        drop((x, coarse, near, far));

        let secret = cx.engine.truncate(terms, scaled_bits(cx) - scale).await;
        let scaled = Number {
            secret,
            bounds: Bounds::within(cx.range_bits() + MANTISSA_WHOLE_BITS + scale),
            scale,
        };
        multiply(cx, scaled, reciprocal, scale)
            .await
            .known_within(cx.stated_range(scale))
    }
}

/// With the job's fraction bits.
pub fn divide<E: Engine>(cx: &Context<E>, x: Number<E>, y: Number<E>) -> Boxed<'_, Number<E>> {
    Box::pin(async move {
        let x = x.refined(y.scale);
        let divisor = Box::pin(Divisor::new(cx, y.refined(x.scale))).await;
        divisor.divide(cx, x).await
    })
}
