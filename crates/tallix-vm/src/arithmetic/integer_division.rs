//! Exact division with remainder.
//!
//! The number of steps follows from the public bounds of the dividend. Every digit of the quotient is a secret bit.

use tallix_engine::{BitVector, Engine, join, join_all};

use super::TRUNCATION_HEADROOM;
use super::compare::{below, is_zero, less, magnitude};
use super::context::Context;
use super::number::Number;
use super::products::rescale;
use super::select::{choose, from_bits, negate_if, only_if, weigh};
use crate::bounds::Bounds;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Quotient,
    Remainder,
}

struct Division<E: Engine> {
    quotient: Number<E>,
    remainder: Number<E>,
}

/// The quotient is rounded toward zero. As on XLA's CPU back end, x / 0 is −1 and leaves x.
pub async fn divide_whole<E: Engine>(cx: &Context<E>, x: Number<E>, y: Number<E>, wanted: Part) -> Number<E> {
    let scale = x.scale;
    let may_be_by_zero = y.bounds.contains(Bounds::ZERO);
    let is_by_zero = is_zero(cx, &y).await;
    let (x, y) = join(magnitude(cx, x.read_at(0)), magnitude(cx, y.read_at(0))).await;

    let is_constant = y.size.bounds.low == y.size.bounds.high && y.size.bounds.low > 0;
    let has_room_for_a_reciprocal = 2 * x.size.bounds.magnitude_bits() <= cx.ring_bits();
    let Division { quotient, remainder } = if is_constant && has_room_for_a_reciprocal {
        divide_by_constant(cx, x.size, y.size.bounds.low).await
    } else {
        long_division(cx, x.size, &y.size).await
    };

    if wanted == Part::Remainder {
        return negate_if(cx, &x.is_negative, remainder).await.read_at(scale);
    }
    let quotient = negate_if(cx, &x.is_negative.xor(&y.is_negative), quotient).await;
    if may_be_by_zero {
        choose(cx, &is_by_zero, quotient.constant(cx, -1), quotient).await
    } else {
        quotient
    }
}

/// Estimates the quotient with a reciprocal, and corrects it by comparing what remains. x is not negative.
async fn divide_by_constant<E: Engine>(cx: &Context<E>, x: Number<E>, divisor: i128) -> Division<E> {
    /// x times the reciprocal stays this many bits below what a truncation takes.
    const SPARE_BITS: usize = 2;
    let product_bits = cx.ring_bits() - TRUNCATION_HEADROOM - SPARE_BITS;
    let bits = x.bounds.magnitude_bits();
    // The reciprocal's fraction bits. With one more than x has, its rounding costs the quotient less than a half.
    let shift = (product_bits - bits + divisor.ilog2() as usize)
        .min(product_bits)
        .min(bits + 1);
    let reciprocal = (1 << shift) / divisor;
    let estimate = rescale(cx, x.times(reciprocal).read_at(shift), 0).await;

    // The reciprocal is short by less than a unit. Its product is rounded up or down, by less than one.
    let most_short = (x.bounds.high >> shift) + 2;
    let rest = (x.clone() - &estimate.times(divisor)).known_within(Bounds::new(-divisor, most_short * divisor));
    let multiples: Vec<_> = (0..=most_short).map(|multiple| multiple * divisor).collect();
    let too_large = below(cx, &rest, &multiples).await;
    let correction = weigh(cx, &too_large, &vec![-1; multiples.len()], 0)
        .await
        .plus_units(most_short);

    let quotient = (correction + &estimate).known_within(Bounds::new(0, x.bounds.high / divisor));
    let remainder = (x - &quotient.times(divisor)).known_within(Bounds::new(0, divisor - 1));
    Division { quotient, remainder }
}

/// One comparison for each bit of x, from the top. Neither operand is negative.
async fn long_division<E: Engine>(cx: &Context<E>, x: Number<E>, y: &Number<E>) -> Division<E> {
    let width = (x.bounds.width() - 1).clamp(1, cx.ring_bits());
    let bits = cx.engine.to_bits(&x.secret, width).await;
    let digits = join_all(bits.chunks(1).map(|bit| from_bits(cx, bit))).await;

    let mut remainder = x.constant(cx, 0);
    let mut quotient_bits = Vec::new();
    for digit in digits.iter().rev() {
        remainder = remainder.times(2) + digit;
        let bounds = Bounds::new(0, remainder.bounds.high.min(x.bounds.high));
        remainder = remainder.known_within(bounds);
        let fits = less(cx, &remainder, y).await.not();
        remainder = (remainder - &only_if(cx, &fits, y).await).known_within(bounds);
        quotient_bits.push(fits);
    }
    quotient_bits.reverse();
    Division {
        quotient: from_bits(cx, &quotient_bits).await,
        remainder,
    }
}
