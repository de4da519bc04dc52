//! Between fixed point and IEEE bit patterns, for `bitcast_convert` and `reduce_precision`.
//!
//! A number's exponent stays secret. On the way to a pattern it is the index of a look-up, and on the way back its
//! secret bits steer a barrel shifter.

use tallix_engine::{BitVector, Engine, join, join_all};
use tallix_tensor::{CellType, ElementType, FixedPoint};

use super::bitwise::{barrel, leading_zeros, split_bits};
use super::booleans::choose_bits;
use super::compare::{Extreme, Magnitude, below, clamp, extreme, magnitude, place};
use super::context::Context;
use super::fields::Fields;
use super::number::Number;
use super::products::{exact_product, rescale};
use super::rounding::{exact, round_even};
use super::select::{choose, from_bits, negate_if, weigh};
use super::tables::entries;
use super::tile::Tile;
use crate::bounds::Bounds;
use crate::stand_ins::StandIns;
use crate::support::unpack;

/// This many exponent bits hold every fixed-point number as a normal float, in either ring.
const WIDE_EXPONENT_BITS: usize = 9;
/// No type has more.
const MOST_MANTISSA_BITS: usize = 52;
/// A number that is rounded must stay this far below the ring's size: one bit for the rounding, and two for a
/// truncation.
const ROUNDING_HEADROOM: usize = 3;

/// The `size` is the exponent and mantissa fields, as one integer.
async fn to_ieee<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Magnitude<E> {
    let scale = x.scale as i128;
    let Magnitude { size, is_negative } = magnitude(cx, x).await;
    let width = (size.bounds.width() - 1).clamp(2, cx.ring_bits() - ROUNDING_HEADROOM);
    let length = leading_zeros(cx, &size, width).await.taken_from(width as f64);

    // Tables for each bit length. Below that of the least normal number, the mantissa stops moving.
    let least_normal_length = scale + 2 - fields.bias();
    let column = |entry: &dyn Fn(i128) -> i128| {
        let lengths = (1..=width as i128).map(|length| length.max(least_normal_length).min(width as i128));
        std::iter::once(0).chain(lengths.map(entry)).collect()
    };
    let factors = column(&|length| 1 << (width as i128 - length));
    // This is one less than the exponent field. The mantissa's hidden bit adds that one.
    let exponents = column(&|length| (length - least_normal_length) << fields.mantissa);
    let [factor, exponent] = entries(cx, &length.secret, [factors, exponents]).await;

    // Its leading bit is now bit `width` − 1.
    let aligned = exact_product(cx, &size.read_at(0), &factor)
        .await
        .known_within(Bounds::new(0, 1 << width));
    let mantissa = if width - 1 > fields.mantissa {
        let dropped = width - 1 - fields.mantissa;
        let rounded = round_even(cx, aligned, dropped).await;
        rescale(cx, rounded.read_at(dropped), 0).await
    } else {
        aligned.times(1 << (fields.mantissa + 1 - width))
    };
    Magnitude {
        size: exponent + &mantissa,
        is_negative,
    }
}

/// The inverse of [`to_ieee`], from the bits of the two fields. Sizes past the stand-in for infinity saturate to it.
async fn from_ieee<E: Engine>(cx: &Context<E>, bits: &[E::Bits], is_negative: &E::Bits, fields: Fields) -> Number<E> {
    let scale = cx.fraction_bits();
    let (mantissa, exponent) = bits.split_at(fields.mantissa);
    let exponent = from_bits(cx, exponent).await;

    // The hidden bit starts at the top of a register, whose lowest bit is half a unit. It stays there for this
    // exponent.
    let top = cx.format.infinity().ilog2() as usize;
    let exponent_at_top = top as i128 - 1 - scale as i128 + fields.bias();
    let largest_finite = exponent_at_top.min(2 * fields.bias());
    let [is_subnormal, is_finite] = unpack(below(cx, &exponent, &[1, largest_finite + 1]).await);
    let zero = cx.constant_bits(exponent.count(), false);
    let mut register = vec![is_subnormal.clone().not()];
    register.extend(mantissa.iter().rev().cloned());
    register.resize(top + 1, zero.clone());
    register.reverse();

    // A subnormal number has the exponent 1.
    let distance = (weigh(cx, &[is_subnormal], &[-1], 0).await - &exponent).plus_units(exponent_at_top);
    let distance = clamp(cx, distance, Bounds::new(0, cx.ring_bits() as i128 - 1)).await;
    let distance = split_bits(cx, &distance, cx.ring_bits().ilog2() as usize).await;
    let distance: Vec<_> = distance.into_iter().map(Tile::Bits).collect();
    let register = barrel(cx, register, &distance, &zero).await;

    // The half unit counts as a whole one, which rounds to the nearest.
    let weights: Vec<_> = (0..=top).map(|bit| 1 << bit.saturating_sub(1)).collect();
    let size = weigh(cx, &register, &weights, scale).await;
    drop(register);
    let infinity = size.constant(cx, cx.format.infinity());
    let size = choose(cx, &is_finite, size, infinity).await;
    let mut result = negate_if(cx, is_negative, size).await;
    result.bounds.stand_ins = Some(StandIns {
        has_positive: true,
        has_negative: true,
        ..StandIns::default()
    });
    result
}

/// Rounds the mantissa in a float whose exponent is wide enough for anything, and then applies the narrow exponent's
/// limits.
pub async fn reduce_precision<E: Engine>(
    cx: &Context<E>,
    x: Number<E>,
    exponent_bits: u32,
    mantissa_bits: u32,
) -> Number<E> {
    let bounds = x.bounds;
    let wide = Fields {
        exponent: WIDE_EXPONENT_BITS,
        mantissa: (mantissa_bits as usize).min(MOST_MANTISSA_BITS),
    };
    let narrow = Fields {
        exponent: (exponent_bits as usize).min(WIDE_EXPONENT_BITS),
        ..wide
    };
    let Magnitude {
        size: pattern,
        is_negative,
    } = to_ieee(cx, x, wide).await;

    let least_normal = (wide.bias() - narrow.bias() + 1) << wide.mantissa;
    let least_infinite = (wide.bias() + narrow.bias() + 1) << wide.mantissa;
    let (bits, place) = join(
        split_bits(cx, &pattern, wide.width()),
        place(cx, &pattern, least_normal, least_infinite),
    )
    .await;
    // Outside the limits, all bits are set for an overflow and cleared for an underflow.
    let limited = |bit| choose_bits(cx, Tile::Bits(place.is_inside.clone()), bit, &place.is_above);
    let bits = join_all(bits.into_iter().map(limited)).await;

    let result = from_ieee(cx, &bits, &is_negative, wide).await;
    let may_overflow = pattern.bounds.high >= least_infinite;
    // Otherwise rounding at most doubles a number.
    if may_overflow {
        result
    } else {
        result.known_within(bounds.scaled(2).union(Bounds::ZERO).with(None))
    }
}

/// An element's bit pattern, as an integer that is right modulo its width.
pub async fn pattern_of<E: Engine>(cx: &Context<E>, x: Number<E>, element: ElementType) -> Number<E> {
    let Some(fields) = Fields::of(element).filter(|_| cx.is_fixed(element)) else {
        return x;
    };
    let Magnitude { size, is_negative } = to_ieee(cx, x, fields).await;
    let infinity = size.constant(cx, fields.infinity());
    let size = extreme(cx, Extreme::Smaller, infinity, size).await;
    weigh(cx, &[is_negative], &[fields.sign()], 0).await + &size
}

/// The element that has this bit pattern.
pub async fn with_pattern<E: Engine>(cx: &Context<E>, pattern: Number<E>, element: ElementType) -> Number<E> {
    let Some(fields) = Fields::of(element) else {
        return pattern;
    };
    if !cx.is_fixed(element) {
        return exact(cx, pattern, ElementType::Unsigned(element.bits())).await;
    }
    let bits = split_bits(cx, &pattern, element.bits() as usize).await;
    let (sign, unsigned) = bits.split_last().expect("a float has a sign bit");
    let result = from_ieee(cx, unsigned, sign, fields).await;

    // Random floats are made from patterns that are known to be positive and small, and so to need no stand-in.
    let largest = Some(pattern.bounds).filter(|&bounds| Bounds::new(0, fields.infinity()).contains(bounds));
    match largest.map(|bounds| element.float(bounds.high as u64)) {
        Some(largest) if largest <= cx.format.limit() => {
            let bounds = Bounds::new(0, result.units(largest) + 1);
            result.known_within(bounds)
        }
        _ => result,
    }
}
