//! e^x, with the same relative error across the whole range.

use std::f64::consts::LN_2;

use tallix_mpc::{Choice, Exponential, join};
use tallix_tensor::Ring;

use super::{Number, power_of_two, unpack};
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    /// It is 0 far below zero, and saturates at the top of the range.
    pub(super) async fn exp(&self, x: Number<R>) -> Number<R> {
        let (scale, real) = (self.fraction_bits(), |units: i128| {
            units as f64 * power_of_two(-(x.scale as i32))
        });
        let (low, limit) = (-LN_2 * (scale + 2) as f64, LN_2 * self.range_bits() as f64);
        let high = real(x.bounds.high).clamp(0.0, limit);
        let fits = |exponent: &i32| {
            let entries = (high - low) / power_of_two(*exponent) + 3.0;
            entries <= self.party.table_size::<R>() as f64 || (*exponent >= 0 && entries <= R::BITS as f64)
        };
        let cell_exponent = (-2..).find(fits).unwrap_or(0);
        let cell = power_of_two(cell_exponent);
        let (first, last) = ((low / cell).floor() as i32, (high / cell).ceil() as i32);
        let (magnitude, entry_bits) = ((high / LN_2).ceil() as usize, scale + 2);
        let entry = |i: i32| R::from_float(libm::exp(f64::from(i - 1) * cell) * power_of_two(entry_bits as i32));
        let spare = R::BITS - 3 - magnitude.min(self.range_bits()) - entry_bits;
        let truncate_between = spare / 2 < scale;
        let precision = if truncate_between { spare } else { spare / 2 }.min(52);
        let shift = (x.scale as i32 + cell_exponent) as usize;
        let how = Exponential {
            table: &(first..=last).map(entry).collect::<Vec<_>>(),
            shift,
            cell,
            precision,
            truncate_between,
        };
        let power = async {
            let terms = self
                .party
                .exponential(
                    &x.secret
                        .clone()
                        .plus(self.party, R::from_signed((-first).into()) << shift),
                    &how,
                )
                .await;
            self.settle(
                terms,
                Bounds::ZERO,
                entry_bits + precision * if truncate_between { 1 } else { 2 },
                scale,
            )
            .await
        };
        let (power, tests) = join(power, self.below(&x, &[x.units(low), x.units(limit)])).await;
        let ([too_low, low_enough], top) = (unpack(tests), self.stated_range(scale).high);
        let (inside, too_high) = (too_low.xor(&low_enough), low_enough.not(self.party));
        let choices = [
            (&inside, Choice::Secret(&power.secret)),
            (&too_high, Choice::Constant(R::from_signed(top))),
        ];
        let secret = self
            .party
            .sum_of_choices(&choices[..if high < limit { 1 } else { 2 }])
            .await;
        Number {
            secret,
            bounds: Bounds::new(0, (power.units(1.01 * libm::exp(high)) + 4).min(top)),
            scale,
        }
    }
}
