//! The remainder of a division of floats, which is exact however far apart their exponents are.
//!
//! **Algebra.** With whole mantissas X and Y, and exponents that differ by d, the remainder is X·2^d modulo Y, with y's
//! exponent. The power is taken modulo Y by repeated squaring, with a step for each bit that d can have.
//!
//! **Source.** The reduction by a fixed reciprocal is Barrett's, "Implementing the Rivest Shamir and Adleman Public Key
//! Encryption Algorithm on a Standard Digital Signal Processor" (CRYPTO 1986).

use tallix_engine::{BitVector, Engine, join};

use super::float::Float;
use super::quotients::{Estimate, floor_quotient};
use crate::arithmetic::bitwise::split_bits;
use crate::arithmetic::booleans::{both, not};
use crate::arithmetic::compare::is_negative;
use crate::arithmetic::products::{exact_product, rescale};
use crate::arithmetic::select::only_if;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;

/// What is reduced is below 8·Y², so its quotient has four bits more than Y has fraction bits. With three more in the
/// reciprocal, that errs by at most a quarter.
const RECIPROCAL_EXTRA_BITS: usize = 7;

/// What is reduced is first cut to a quarter of Y's leading bit, which errs by a quarter too.
const COARSE_BITS: usize = 2;

struct Modulus<E: Engine> {
    /// Y.
    whole: Number<E>,
    /// Of Y as a mantissa, which has `fraction_bits`.
    reciprocal: Number<E>,
    fraction_bits: usize,
}

impl<E: Engine> Modulus<E> {
    async fn new(cx: &Context<E>, mantissa: Number<E>) -> Self {
        let fraction_bits = mantissa.scale;
        let one = mantissa.constant(cx, 1).read_at(0);
        Self {
            reciprocal: floor_quotient(cx, &one, &mantissa, fraction_bits + RECIPROCAL_EXTRA_BITS).await,
            whole: mantissa.read_at(0),
            fraction_bits,
        }
    }

    /// x less a multiple of Y, within ±1.5·Y.
    async fn reduce(&self, cx: &Context<E>, x: Number<E>) -> Number<E> {
        let coarse = rescale(cx, x.clone().read_at(self.fraction_bits), COARSE_BITS).await;
        let quotient = rescale(cx, exact_product(cx, &coarse, &self.reciprocal).await, 0).await;
        let rest = x - &exact_product(cx, &quotient, &self.whole).await;
        rest.known_within(Bounds::within(self.fraction_bits + 2))
    }

    /// x modulo Y, for an x that has been reduced.
    async fn least(&self, cx: &Context<E>, x: Number<E>) -> Number<E> {
        let estimate = Estimate {
            value: x.constant(cx, 0),
            remainder: x.clone(),
            step_up: self.whole.clone(),
            step_down: self.whole.clone(),
        };
        let quotient = estimate.floor(cx).await;
        let rest = x - &exact_product(cx, &quotient, &self.whole).await;
        rest.known_within(Bounds::new(0, self.whole.bounds.high))
    }
}

/// Both must be as they were unpacked. It has the sign of x.
pub async fn remainder<E: Engine>(cx: &Context<E>, x: &Float<E>, y: &Float<E>) -> Float<E> {
    let fraction_bits = x.precision - 1;
    let gap = x.exponent.clone() - &y.exponent;
    let modulus = Modulus::new(cx, y.mantissa.clone().refined(fraction_bits));
    let (modulus, gap_bits) = join(modulus, split_bits(cx, &gap, gap.bounds.width())).await;

    // The last bit is the sign.
    let mut power = gap.constant(cx, 1);
    for bit in gap_bits.iter().rev().skip(1) {
        let square = exact_product(cx, &power, &power).await;
        power = modulus.reduce(cx, only_if(cx, bit, &square).await + &square).await;
    }
    let whole = x.mantissa.clone().refined(fraction_bits).read_at(0);
    let rest = modulus.reduce(cx, exact_product(cx, &whole, &power).await).await;
    let rest = modulus.least(cx, rest).await.read_at(fraction_bits);
    let rest = Float::of_fixed(cx, rest, x.precision).await.raised(&y.exponent);

    // That covers a zero x and an infinite y.
    let x_is_smaller = is_negative(cx, &gap).await;
    let rest = Float::chosen(cx, &x_is_smaller, x, &rest).await;
    let y_can_divide = not(&y.class.is_zero).xor(&y.class.is_nan);
    let is_defined = both(cx, &x.class.is_finite(), &y_can_divide).await;
    rest.with_sign(&x.class.is_negative).nan_if(cx, &is_defined.not()).await
}
