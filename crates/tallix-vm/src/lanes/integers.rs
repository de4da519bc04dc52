//! Exact arithmetic: wrapping, rounding, and division with remainder.

use tallix_ir::Unary;
use tallix_mpc::join;
use tallix_tensor::{ElementType, Ring};

use super::Number;
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    /// x modulo 2^`bits` units, whatever x holds.
    pub(crate) async fn low_bits(&self, x: &Number<R>, bits: usize) -> Number<R> {
        let secret = match bits {
            0 => x.secret.times(R::ZERO),
            _ if bits >= R::BITS => x.secret.clone(),
            _ => self.party.low_bits(&x.secret, bits).await,
        };
        Number {
            secret,
            bounds: Bounds::new(0, i128::MAX >> (127 - bits)),
            scale: x.scale,
        }
    }

    /// An integer wrapped to its type. Sums and products put that off until something reads their high bits.
    pub(crate) async fn exact(&self, x: Number<R>, element: ElementType) -> Number<R> {
        if element.is_float() || Bounds::of_type(element).contains(x.bounds) {
            return x;
        }
        let lowest = element.limits().0;
        self.plus_units(
            Box::pin(self.low_bits(&self.plus_units(x, -lowest), element.bits() as usize)).await,
            lowest,
        )
    }

    /// x rounded down to a multiple of 2^`bits` units.
    pub(super) async fn round_down(&self, x: Number<R>, bits: usize) -> Number<R> {
        let (bounds, low) = (x.bounds, self.low_bits(&x, bits).await);
        (x - &low).known_within(Bounds {
            low: (bounds.low >> bits << bits).max(-i128::MAX),
            high: bounds.high >> bits << bits,
            ..bounds
        })
    }

    /// ⌊x / 2^`bits`⌋, for |x| < 2^(k−2).
    pub(super) async fn floor_shift(&self, x: Number<R>, bits: usize) -> Number<R> {
        let scale = x.scale;
        self.rescale(self.round_down(x, bits).await.read_at(bits), 0)
            .await
            .read_at(scale)
    }

    pub(super) async fn toward_zero(&self, x: Number<R>) -> Number<R> {
        let (scale, is_negative) = (x.scale, self.is_negative(&x).await);
        self.round_down(self.weigh(&[is_negative], &[(1 << scale) - 1], scale).await + &x, scale)
            .await
    }

    /// x rounded to the nearest multiple of 2^`bits` units, with ties to even.
    pub(super) async fn round_even(&self, x: Number<R>, bits: usize) -> Number<R> {
        // After adding a half, a tie that would round up to an odd multiple is exactly 2^bits modulo twice that.
        let raised = self.plus_units(x, 1 << (bits - 1));
        let offset = self.plus_units(raised.clone(), 1 << bits).secret;
        let (rounded, is_odd_tie) = join(self.round_down(raised, bits), self.party.is_zero(&offset, bits + 1)).await;
        self.weigh(&[is_odd_tie], &[-1 << bits], rounded.scale).await + &rounded
    }

    pub(super) async fn round(&self, op: Unary, x: Number<R>) -> Number<R> {
        let (scale, one) = (x.scale, x.units(1.0));
        let raised = match op {
            Unary::RoundEven => return self.round_even(x, scale).await,
            Unary::RoundAway => self.plus_units(
                self.weigh(&[self.is_negative(&x).await], &[-1], scale).await + &x,
                one / 2,
            ),
            Unary::Ceil => self.plus_units(x, one - 1),
            _ => x,
        };
        self.round_down(raised, scale).await
    }

    /// The quotient toward zero, or the remainder. As on XLA's CPU back end, x / 0 is −1 and leaves x.
    pub(super) async fn divide_whole(&self, x: Number<R>, y: Number<R>, wants_remainder: bool) -> Number<R> {
        let (scale, by_zero) = (x.scale, self.is_zero(&y).await);
        let may_be_zero = y.bounds.contains(Bounds::ZERO);
        let ((x, x_negative), (y, y_negative)) = join(self.magnitude(x.read_at(0)), self.magnitude(y.read_at(0))).await;
        let (quotient, remainder) = match y.bounds {
            Bounds { low, high, .. } if low == high && low > 0 && 2 * x.bounds.magnitude_bits() <= R::BITS => {
                self.divide_by_constant(x, low).await
            }
            _ => self.long_division(x, &y).await,
        };
        if wants_remainder {
            return self.negate_if(&x_negative, remainder).await.read_at(scale);
        }
        let quotient = self.negate_if(&x_negative.xor(&y_negative), quotient).await;
        if may_be_zero {
            self.choose(&by_zero, self.constant(&quotient, -1), quotient).await
        } else {
            quotient
        }
    }

    /// Estimates the quotient with a reciprocal, and corrects it by comparing what remains.
    async fn divide_by_constant(&self, x: Number<R>, divisor: i128) -> (Number<R>, Number<R>) {
        let (bits, bounds) = (x.bounds.magnitude_bits(), Bounds::new(0, x.bounds.high / divisor));
        let shift = (R::BITS - 4 - bits + divisor.ilog2() as usize)
            .min(R::BITS - 4)
            .min(bits + 1);
        let estimate = self.rescale(x.times((1 << shift) / divisor).read_at(shift), 0).await;
        let error = (x.bounds.high >> shift) + 2;
        let rest = (x.clone() - &estimate.times(divisor)).known_within(Bounds::new(-divisor, error * divisor));
        let short = self
            .below(
                &rest,
                &(0..=error).map(|multiple| multiple * divisor).collect::<Vec<_>>(),
            )
            .await;
        let quotient = self
            .plus_units(self.weigh(&short, &vec![-1; short.len()], 0).await + &estimate, error)
            .known_within(bounds);
        let remainder = (x - &quotient.times(divisor)).known_within(Bounds::new(0, divisor - 1));
        (quotient, remainder)
    }

    async fn long_division(&self, x: Number<R>, y: &Number<R>) -> (Number<R>, Number<R>) {
        let bits = self
            .party
            .to_bits(&x.secret, (x.bounds.width() - 1).clamp(1, R::BITS))
            .await;
        let digits = tallix_mpc::join_all(bits.chunks(1).map(|bit| self.weigh(bit, &[1], 0))).await;
        let (mut remainder, mut quotient) = (self.constant(&x, 0), Vec::new());
        for digit in digits.iter().rev() {
            remainder = remainder.times(2) + digit;
            let bounds = Bounds::new(0, remainder.bounds.high.min(x.bounds.high));
            remainder.bounds = bounds;
            let fits = self.less(&remainder, y).await.not(self.party);
            remainder = (remainder - &self.only_if(&fits, y).await).known_within(bounds);
            quotient.insert(0, fits);
        }
        let weights: Vec<_> = (0..quotient.len()).map(|bit| 1 << bit.min(126)).collect();
        (self.weigh(&quotient, &weights, 0).await, remainder)
    }

    pub(super) async fn integer_power(&self, element: ElementType, x: Number<R>, y: Number<R>) -> Number<R> {
        let (x, y) = join(self.exact(x, element), self.exact(y, element)).await;
        let (mut power, mut square) = (self.constant(&x, 1), x.clone());
        for bit in self
            .party
            .to_bits(&y.secret, y.bounds.width().min(element.bits() as usize))
            .await
        {
            let factor = self.choose(&bit, square.clone(), self.constant(&x, 1)).await;
            (power, square) = join(
                self.exact_product(&power, &factor),
                self.exact_product(&square, &square),
            )
            .await;
        }
        // A negative power of anything but ±1 is 0.
        let (is_negative, (size, _)) = join(self.is_negative(&y), self.magnitude(x)).await;
        let is_fraction = self
            .party
            .and(
                &is_negative,
                &self.is_zero(&self.plus_units(size, -1)).await.not(self.party),
            )
            .await;
        self.only_if(&is_fraction.not(self.party), &power).await
    }
}
