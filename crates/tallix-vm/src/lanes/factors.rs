//! Products with public numbers, each of which keeps its own exponent.

use tallix_tensor::{Literal, Ring};

use super::{Number, power_of_two};
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    pub(super) async fn times_real(&self, x: Number<R>, factor: f64) -> Number<R> {
        let factors = Literal::splat(tallix_tensor::ElementType::F64, &[x.count()], factor);
        self.times_public(x, &factors).await
    }

    pub(super) async fn times_public(&self, x: Number<R>, factors: &Literal) -> Number<R> {
        let (count, element) = (x.count(), factors.element);
        if !element.is_float() {
            let (units, bounds) = self.encode(factors);
            return Number {
                secret: x.secret.times_each(&units.elements()),
                bounds: x.bounds.times(bounds),
                scale: 0,
            };
        }
        // There is one distinct factor, or one for each element.
        let infinity = self.format.decode(self.format.infinity(), false);
        let saturated = |factor: f64| {
            if factor.is_nan() {
                0.0
            } else {
                factor.clamp(-infinity, infinity)
            }
        };
        let factors: Vec<_> = factors
            .cells
            .distinct()
            .elements()
            .iter()
            .map(|&cell| saturated(element.float(cell)))
            .collect();
        let spare = (R::BITS as i32 - 2 - x.bounds.magnitude_bits() as i32).min(53);
        let (is_whole, is_split) = (
            factors.iter().all(|factor| factor.fract() == 0.0),
            spare < self.fraction_bits() as i32,
        );
        let shift = |&factor: &f64| {
            let exponent = libm::frexp(factor).1;
            let shift = if is_split {
                (R::BITS as i32 - 3 - exponent) / 2
            } else {
                spare - exponent
            };
            if is_whole {
                0
            } else {
                shift.clamp(1, R::BITS as i32 - 2) as usize
            }
        };
        let shifts: Vec<_> = factors.iter().map(shift).collect();
        let mantissas: Vec<_> = factors
            .iter()
            .zip(&shifts)
            .map(|(factor, &shift)| (factor * power_of_two(shift as i32)).round_ties_even())
            .collect();
        // The bounds are those of the factors as they are rounded.
        let rounded = mantissas
            .iter()
            .zip(&shifts)
            .map(|(mantissa, &shift)| mantissa / power_of_two(shift as i32));
        let (least, most) = rounded.fold((f64::MAX, f64::MIN), |(least, most), factor| {
            (least.min(factor), most.max(factor))
        });
        let corners = [least, most]
            .map(|factor| [x.bounds.low, x.bounds.high].map(|bound| (bound as f64 * factor * (1.0 + 1e-5)) as i128));
        let bounds = Bounds::of_values(corners.as_flattened())
            .clamped(Bounds::within(126))
            .union(Bounds::ZERO)
            .plus(Bounds::within(0));
        let bounds = Bounds {
            infinite: x.bounds.infinite || factors.iter().any(|factor| factor.abs() == infinity),
            ..bounds
        };
        let spread = |values: Vec<R>| {
            if values.len() == count {
                values
            } else {
                vec![values[0]; count]
            }
        };
        let mantissas = spread(mantissas.into_iter().map(R::from_float).collect());
        let times = |x: &Number<R>| x.secret.times_each(&mantissas);
        let shift_down = async |x| match shifts[..] {
            [shift] => self.party.shift_down(x, shift).await,
            _ => self.party.shift_down_each(x, &shifts).await,
        };
        let secret = if is_whole {
            times(&x)
        } else if !is_split {
            shift_down(times(&x)).await
        } else {
            // With c = C / 2^s and x = 2^s·high + low, the product is C·high + C·low / 2^s, and only the second part is truncated.
            let high = Number {
                secret: shift_down(x.secret.clone()).await,
                ..x
            };
            let low = Number {
                secret: x.secret
                    - &high
                        .secret
                        .times_each(&spread(shifts.iter().map(|&shift| R::ONE << shift).collect())),
                ..x
            };
            let whole = times(&high);
            shift_down(times(&low)).await + &whole
        };
        Number {
            secret,
            bounds,
            scale: x.scale,
        }
    }
}
