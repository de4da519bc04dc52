//! Between fixed point and IEEE bit patterns: `bitcast_convert` and `reduce_precision`.

use tallix_mpc::{Bits, join, join_all};
use tallix_tensor::{ElementType, Movement, Ring};

use super::{Lane, Number, unpack};
use crate::bounds::Bounds;
use crate::weight::Weight;
use crate::{Machine, Value};

/// The widths of the exponent and the mantissa.
type Fields = (usize, usize);

fn bias((exponent_bits, _): Fields) -> i128 {
    (1 << (exponent_bits - 1)) - 1
}

fn fields_of(element: ElementType) -> Option<Fields> {
    if let ElementType::Float(float) = element {
        Some((float.fields().0 as usize, float.fields().1 as usize))
    } else {
        None
    }
}

impl<R: Ring> Machine<'_, R> {
    /// The exponent and mantissa fields as one integer, and the sign.
    async fn to_ieee(&self, x: Number<R>, fields: Fields) -> (Number<R>, Bits) {
        let (scale, (size, is_negative)) = (x.scale as i128, self.magnitude(x).await);
        let length = (size.bounds.width() - 1).clamp(2, R::BITS - 3);
        let clear: Vec<_> = self
            .split_bits(&size, length)
            .await
            .into_iter()
            .rev()
            .map(|bit| bit.not(self.party))
            .collect();
        let leading_zeros = self.party.all_so_far(&clear).await;
        // The bit length of x. At a subnormal's length the mantissa stops moving.
        let actual = self.plus_units(self.weigh(&leading_zeros, &vec![-1; length], 0).await, length as i128);
        let effective = |bits: i128| bits.max(2 - bias(fields) + scale).min(length as i128);
        let column = |entry: &dyn Fn(i128) -> i128| {
            (0..=length as i128)
                .map(|bits| if bits == 0 { 0 } else { entry(effective(bits)) })
                .collect()
        };
        let columns = [
            column(&|bits| 1 << (length as i128 - bits)),
            column(&|bits| (bits - 2 - scale + bias(fields)) << fields.1),
        ];
        let [factor, exponent] = unpack(self.entries(&actual.secret, &columns, 0).await);
        let aligned = self
            .exact_product(&size.read_at(0), &factor)
            .await
            .known_within(Bounds::new(0, 1 << length));
        let mantissa = match (length - 1).checked_sub(fields.1).filter(|&dropped| dropped > 0) {
            Some(dropped) => {
                self.rescale(self.round_even(aligned, dropped).await.read_at(dropped), 0)
                    .await
            }
            None => aligned.times(1 << (fields.1 + 1 - length)),
        };
        // The hidden bit adds the one that the exponent lacks.
        (exponent + &mantissa, is_negative)
    }

    /// The inverse of [`Self::to_ieee`], from bits. Magnitudes past the stand-in for infinity saturate to it.
    async fn decode_ieee(&self, bits: &[Bits], is_negative: &Bits, fields: Fields) -> Number<R> {
        let (scale, (mantissa, exponent)) = (self.fraction_bits(), bits.split_at(fields.1));
        let exponent = self
            .weigh(exponent, &(0..fields.0).map(|bit| 1 << bit).collect::<Vec<_>>(), 0)
            .await;
        // The hidden bit goes at the top of a field that has one guard bit, and then moves down.
        let top = self.format.infinity().ilog2() as usize;
        let exponent_at_top = top as i128 - 1 - scale as i128 + bias(fields);
        let [is_subnormal, is_finite] = unpack(
            self.below(&exponent, &[1, exponent_at_top.min(2 * bias(fields)) + 1])
                .await,
        );
        let zero = self.constant_bits(exponent.count(), false);
        let mut field: Vec<_> = [is_subnormal.clone().not(self.party)]
            .into_iter()
            .chain(mantissa.iter().rev().cloned())
            .collect();
        field.resize(top + 1, zero.clone());
        field.reverse();
        let distance = self.plus_units(self.weigh(&[is_subnormal], &[-1], 0).await - &exponent, exponent_at_top);
        let distance = self.clamp(distance, Bounds::new(0, R::BITS as i128 - 1)).await;
        let distance: Vec<_> = self
            .split_bits(&distance, R::BITS.ilog2() as usize)
            .await
            .into_iter()
            .map(Lane::Bits)
            .collect();
        let weights: Vec<_> = (0..=top).map(|bit| 1 << bit.saturating_sub(1)).collect();
        let size = self
            .weigh(&self.barrel(field, &distance, &zero).await, &weights, scale)
            .await;
        let size = self
            .choose(&is_finite, size.clone(), self.constant(&size, self.format.infinity()))
            .await;
        let result = self.negate_if(is_negative, size).await;
        Number {
            bounds: Bounds {
                infinite: true,
                ..result.bounds
            },
            ..result
        }
    }

    pub(super) async fn reduce_precision(&self, x: Number<R>, exponent_bits: u32, mantissa_bits: u32) -> Number<R> {
        let (bounds, wide) = (x.bounds, (9, (mantissa_bits as usize).min(52)));
        let (pattern, is_negative) = self.to_ieee(x, wide).await;
        let (narrow, mantissa) = (bias((exponent_bits.min(9) as usize, 0)), 1 << wide.1);
        let limits = [
            (bias(wide) - narrow + 1) * mantissa,
            (bias(wide) + narrow + 1) * mantissa,
        ];
        let (bits, tests) = join(
            self.split_bits(&pattern, wide.0 + wide.1),
            self.below(&pattern, &limits),
        )
        .await;
        let [underflows, fits] = unpack(tests);
        let is_normal = underflows.xor(&fits);
        let overflows = fits.not(self.party);
        let bits = join_all(bits.iter().map(|bit| self.choose_bits(&is_normal, bit, &overflows))).await;
        let result = self.decode_ieee(&bits, &is_negative, wide).await;
        let may_overflow = pattern.bounds.high >= limits[1];
        if may_overflow {
            result
        } else {
            result.known_within(bounds.scaled(2).union(Bounds::ZERO))
        }
    }

    /// An element's bit pattern, as an integer that is right modulo its width.
    async fn pattern(&self, x: Number<R>, element: ElementType) -> Number<R> {
        let Some(fields) = fields_of(element) else { return x };
        let (size, is_negative) = self.to_ieee(x, fields).await;
        let infinity = ((1 << fields.0) - 1) << fields.1;
        let size = self.extreme(self.constant(&size, infinity), size, false).await;
        self.weigh(&[is_negative], &[1 << (fields.0 + fields.1)], 0).await + &size
    }

    async fn with_pattern(&self, pattern: Number<R>, element: ElementType) -> Lane<R> {
        let Some(fields) = fields_of(element) else {
            return Lane::Number(pattern);
        };
        let bits = self.split_bits(&pattern, element.bits() as usize).await;
        Lane::Number(
            self.decode_ieee(&bits[..bits.len() - 1], &bits[bits.len() - 1], fields)
                .await,
        )
    }

    pub(crate) async fn bitcast(&self, x: Value<R>, to: ElementType) -> Value<R> {
        let (from, rank) = (x.element(), x.shape().len());
        if from == to {
            return x;
        }
        let joined = (to.bits() / from.bits()).max(1) as usize;
        let part = |i| x.slice(rank - 1, i, i + 1, 1).reshape(&x.shape()[..rank - 1]);
        let inputs = if joined > 1 {
            (0..joined).map(part).collect()
        } else {
            vec![x.clone()]
        };
        let recast = async |lanes: Vec<Lane<R>>| {
            let mut patterns = join_all(lanes.into_iter().map(|lane| self.pattern(self.number(lane), from))).await;
            if joined > 1 {
                let parts = join_all(
                    patterns
                        .into_iter()
                        .map(|part| self.exact(part, ElementType::Unsigned(from.bits()))),
                )
                .await;
                patterns = Vec::from_iter(
                    parts
                        .into_iter()
                        .rev()
                        .reduce(|whole, part| whole.times(1 << from.bits()) + &part),
                );
            } else if to.bits() < from.bits() {
                patterns = self
                    .fields(&patterns[0], from.bits() as usize, (from.bits() / to.bits()) as usize)
                    .await;
            }
            join_all(patterns.into_iter().map(|pattern| self.with_pattern(pattern, to))).await
        };
        let weight = Weight::of(&tallix_ir::Op::Bitcast(to), from, 1);
        let mut parts = self.tiled(inputs, to, weight, recast).await;
        if parts.len() == 1 {
            return parts.swap_remove(0);
        }
        self.rearrange(
            &Movement::Concatenate(rank),
            parts
                .iter()
                .map(|part| part.reshape(&[x.shape(), &[1]].concat()))
                .collect(),
        )
    }
}
