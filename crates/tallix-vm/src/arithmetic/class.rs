//! What kind of number each element is, in secret bits, and IEEE 754's rules for zeros, infinities and NaN.
//!
//! Every rule is the same few ANDs whatever the bits are, so it reveals nothing.

use tallix_engine::{BitVector, Engine, join, join_all};

use super::booleans::{both, either, in_any_case, not, pick};
use super::context::Context;
use crate::support::unpack;

/// At most one of the last three bits is set. A number with none of them is *regular*. A NaN's sign means nothing.
pub struct Class<E: Engine> {
    pub is_negative: E::Bits,
    pub is_zero: E::Bits,
    pub is_infinite: E::Bits,
    pub is_nan: E::Bits,
}

impl<E: Engine> Clone for Class<E> {
    fn clone(&self) -> Self {
        Self {
            is_negative: self.is_negative.clone(),
            is_zero: self.is_zero.clone(),
            is_infinite: self.is_infinite.clone(),
            is_nan: self.is_nan.clone(),
        }
    }
}

/// Which infinities a sum has met. NaN counts as both, since their sum is NaN.
pub struct Infinities<E: Engine> {
    pub has_positive: E::Bits,
    pub has_negative: E::Bits,
}

impl<E: Engine> Infinities<E> {
    pub async fn plus(&self, cx: &Context<E>, other: &Self) -> Self {
        let (has_positive, has_negative) = join(
            either(cx, &self.has_positive, &other.has_positive),
            either(cx, &self.has_negative, &other.has_negative),
        )
        .await;
        Self {
            has_positive,
            has_negative,
        }
    }
}

impl<E: Engine> Class<E> {
    /// Bits are the same in either ring.
    pub fn in_ring<F: Engine<Bits = E::Bits>>(self) -> Class<F> {
        Class {
            is_negative: self.is_negative,
            is_zero: self.is_zero,
            is_infinite: self.is_infinite,
            is_nan: self.is_nan,
        }
    }

    pub fn of_constant(cx: &Context<E>, count: usize, value: f64) -> Self {
        Self {
            is_negative: cx.constant_bits(count, value.is_sign_negative()),
            is_zero: cx.constant_bits(count, value == 0.0),
            is_infinite: cx.constant_bits(count, value.is_infinite()),
            is_nan: cx.constant_bits(count, value.is_nan()),
        }
    }

    pub fn is_finite(&self) -> E::Bits {
        not(&self.is_infinite).xor(&self.is_nan)
    }

    pub fn is_regular(&self) -> E::Bits {
        self.is_finite().xor(&self.is_zero)
    }

    /// Of 1 / x.
    pub fn inverted(&self) -> Self {
        Self {
            is_zero: self.is_infinite.clone(),
            is_infinite: self.is_zero.clone(),
            ..self.clone()
        }
    }

    /// Of the product, in one round.
    pub async fn times(&self, cx: &Context<E>, y: &Self) -> Self {
        let x = self;
        let x_is_regular = x.is_regular();
        let y_is_finite = y.is_finite();
        let y_has_size = y.is_regular().xor(&y.is_infinite);
        let x_is_number = not(&x.is_nan);
        let zero = [(&x.is_zero, &y_is_finite), (&x_is_regular, &y.is_zero)];
        let infinite = [(&x.is_infinite, &y_has_size), (&x_is_regular, &y.is_infinite)];
        let nan = [
            (&x_is_number, &y.is_nan),
            (&x.is_zero, &y.is_infinite),
            (&x.is_infinite, &y.is_zero),
        ];
        let cases = [&zero[..], &infinite, &nan].map(|cases| in_any_case(cx, cases));
        let [is_zero, is_infinite, becomes_nan] = unpack(join_all(cases).await);
        Self {
            is_negative: x.is_negative.clone().xor(&y.is_negative),
            is_zero,
            is_infinite,
            is_nan: becomes_nan.xor(&x.is_nan),
        }
    }

    pub async fn infinities(&self, cx: &Context<E>) -> Infinities<E> {
        let is_negative_infinity = both(cx, &self.is_infinite, &self.is_negative).await;
        let has_negative = is_negative_infinity.xor(&self.is_nan);
        Infinities {
            has_positive: has_negative.clone().xor(&self.is_infinite),
            has_negative,
        }
    }

    /// Of a sum whose finite terms give this class, and which has also met `infinities`.
    pub async fn with(&self, cx: &Context<E>, infinities: &Infinities<E>) -> Self {
        let is_nan = both(cx, &infinities.has_positive, &infinities.has_negative).await;
        let is_infinite = infinities.has_positive.clone().xor(&infinities.has_negative);
        let is_finite = not(&is_infinite).xor(&is_nan);
        let (is_zero, is_negative) = join(
            both(cx, &is_finite, &self.is_zero),
            pick(cx, &is_finite, &self.is_negative, &infinities.has_negative),
        )
        .await;
        Self {
            is_negative,
            is_zero,
            is_infinite,
            is_nan,
        }
    }

    /// x where the bit is set, and y elsewhere.
    pub async fn chosen(cx: &Context<E>, bit: &E::Bits, x: &Self, y: &Self) -> Self {
        let picks = [
            pick(cx, bit, &x.is_negative, &y.is_negative),
            pick(cx, bit, &x.is_zero, &y.is_zero),
            pick(cx, bit, &x.is_infinite, &y.is_infinite),
            pick(cx, bit, &x.is_nan, &y.is_nan),
        ];
        let [is_negative, is_zero, is_infinite, is_nan] = unpack(join_all(picks).await);
        Self {
            is_negative,
            is_zero,
            is_infinite,
            is_nan,
        }
    }

    /// The class of `value` where the bit is set, and this one elsewhere.
    pub async fn replaced(&self, cx: &Context<E>, bit: &E::Bits, value: f64) -> Self {
        Self::chosen(cx, bit, &Self::of_constant(cx, bit.count(), value), self).await
    }
}
