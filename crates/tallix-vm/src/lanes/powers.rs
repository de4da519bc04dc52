//! Division, roots, logarithms and powers. Each finds the leading digit, scales into (1, 4), applies a table there,
//! and scales back. Zero is treated as one unit, so none of them is unbounded.

use std::f64::consts::LN_2;

use tallix_mpc::{Secret, join};
use tallix_tensor::Ring;

use super::table::Curve;
use super::{Lane, Number, power_of_two, unpack};
use crate::bounds::Bounds;
use crate::weight::Weight;
use crate::{Machine, Value};

/// 1 / y = `inverse`·(`near` + `far` / 2^`far.scale`) / 2^[`Machine::quotient_bits`]. Exactly one of the two is nonzero.
type Divisor<R> = [Number<R>; 3];

impl<R: Ring> Machine<'_, R> {
    /// The scale of intermediate results that are of order one.
    pub(super) fn fine_scale(&self) -> usize {
        self.fraction_bits() + 3
    }

    async fn position(&self, x: &Number<R>) -> (Secret<R>, usize) {
        let bits = x.bounds.magnitude_bits().clamp(8, R::BITS - 3);
        (Box::pin(self.party.leading_position(&x.secret, bits)).await, bits)
    }

    /// A table's index wraps, so that a zero mantissa reads the entry for 4.
    async fn on_mantissa(
        &self,
        mantissa: Number<R>,
        name: (&'static str, f64),
        function: &dyn Fn(f64) -> f64,
        scale: usize,
    ) -> Number<R> {
        self.curve(
            mantissa,
            Curve {
                name,
                domain: (1.0, 4.0),
                is_periodic: false,
                function,
            },
            scale,
        )
        .await
    }

    /// For x = m·2^e ≥ 0 with m in (1, 4): m, and `of_exponent(e)` at `scale`. For x = 0, e is that of a quarter unit.
    async fn normalise(&self, x: Number<R>, of_exponent: &dyn Fn(i32) -> f64, scale: usize) -> (Number<R>, Number<R>) {
        let (position, bits) = self.position(&x).await;
        let factors = (0..=bits + 1).map(|n| 1 << (bits + 1 - n)).collect();
        let results = (0..=bits as i32 + 1)
            .map(|n| (of_exponent(n - 2 - x.scale as i32) * power_of_two(scale as i32)).round() as i128)
            .collect();
        let [factor, result] = unpack(self.entries(&position, &[factors, results], scale).await);
        (self.exact_product(&x, &factor).await.read_at(bits - 1), result)
    }

    /// x^`exponent` for x ≥ 0, at `scale`.
    pub(super) async fn power_law(&self, x: Number<R>, exponent: f64, scale: usize) -> Number<R> {
        let (zero, fine) = (-2 - x.scale as i32, self.fine_scale());
        let extreme = if exponent > 0.0 {
            x.bounds.magnitude_bits() as i32 - x.scale as i32
        } else {
            -(x.scale as i32)
        };
        let magnitude = ((f64::from(extreme) * exponent).ceil().max(0.0) as usize).min(self.range_bits());
        let factor_bits = (R::BITS - 3 - magnitude - fine).min(100);
        let of_exponent = |e: i32| {
            if e == zero && exponent > 0.0 {
                0.0
            } else {
                libm::exp2((f64::from(e) * exponent).min(magnitude as f64 + 2.0))
            }
        };
        let (mantissa, factor) = self.normalise(x, &of_exponent, factor_bits).await;
        let root = self
            .on_mantissa(mantissa, ("power", exponent), &|m| libm::pow(m, exponent), fine)
            .await;
        self.multiply(root, factor, scale)
            .await
            .known_within(Bounds::new(0, (1 << (magnitude + scale)) / 64 * 65))
    }

    pub(super) async fn log(&self, x: Number<R>, scale: usize) -> Number<R> {
        let (mantissa, whole) = self.normalise(x, &|e| f64::from(e) * LN_2, scale).await;
        self.on_mantissa(mantissa, ("log", 0.0), &libm::log, scale).await + &whole
    }

    pub(super) async fn log2(&self, x: Number<R>, scale: usize) -> Number<R> {
        let (mantissa, whole) = self.normalise(x, &f64::from, scale).await;
        self.on_mantissa(mantissa, ("log2", 0.0), &libm::log2, scale).await + &whole
    }

    /// The fraction bits that a quotient times a mantissa has room for.
    fn quotient_bits(&self) -> usize {
        R::BITS - 5 - self.range_bits()
    }

    async fn divisor(&self, y: Number<R>) -> Divisor<R> {
        let (((position, bits), (size, is_negative)), room) = (
            join(self.position(&y), self.magnitude(y.clone())).await,
            self.quotient_bits() + 2,
        );
        let excess = (bits + 1).saturating_sub(room);
        let near = (0..=bits + 1)
            .map(|n| if n <= room { 1 << (room - n) } else { 0 })
            .collect();
        let far = (0..=bits + 1)
            .map(|n| if n > room { 1 << (bits + 1 - n) } else { 0 })
            .collect();
        let [near, far] = unpack(self.entries(&position, &[near, far], 0).await);
        let mantissa = self
            .exact_product(&size, &(near.times(1 << excess) + &far))
            .await
            .read_at(room - 2 + excess);
        let inverse = self
            .on_mantissa(mantissa, ("power", -1.0), &|m| 1.0 / m, self.fraction_bits() + 1)
            .await;
        [
            near,
            far.read_at(excess),
            if y.bounds.low >= 0 {
                inverse
            } else {
                self.negate_if(&is_negative, inverse).await
            },
        ]
    }

    /// x has the scale that the divisor had. It is scaled first, so the inverse's precision is relative.
    async fn quotient(&self, x: Number<R>, [near, far, inverse]: Divisor<R>) -> Number<R> {
        let (scale, party) = (self.fraction_bits(), self.party);
        let high = party.shift_down(x.secret.clone(), far.scale).await;
        let terms = party.product(&x.secret, &near.secret) + &party.product(&high, &far.secret);
        drop((x, high, near, far));
        let scaled = self.settle(terms, Bounds::ZERO, self.quotient_bits(), scale).await;
        self.multiply(scaled, inverse, scale)
            .await
            .known_within(self.stated_range(scale))
    }

    pub(super) async fn divide(&self, x: Number<R>, y: Number<R>) -> Number<R> {
        let (x, y) = (x.refined(y.scale), y);
        self.quotient(x.clone(), Box::pin(self.divisor(y.refined(x.scale))).await)
            .await
    }

    /// The work on the divisor is done before it is broadcast.
    pub(super) async fn divide_tensors(&self, x: &Value<R>, y: &Value<R>) -> Value<R> {
        let (element, scale, numerators) = (y.element(), self.fraction_bits(), self.numbers(x.clone()).bounds);
        let extra = self.range_bits().saturating_sub(scale).min(24);
        if extra > 0 && numerators.magnitude_bits() <= scale + 1 && y.distinct_shape() != y.shape() {
            // Small numerators, as in a softmax, need only one product each with a precise reciprocal.
            let reciprocal = async |lanes| {
                let [y] = unpack(lanes).map(|lane| self.number(lane));
                vec![Lane::Number(
                    self.divide(self.constant(&y, 1 << (scale + extra)), y)
                        .await
                        .read_at(scale + extra),
                )]
            };
            let mut operands = vec![x.clone()];
            operands.extend(
                self.tiled([y.clone()], element, Weight::TWO_FUNCTIONS, reciprocal)
                    .await,
            );
            let product = async |lanes| {
                let [x, reciprocal] = unpack(lanes).map(|lane| self.number(lane));
                vec![Lane::Number(self.multiply(x, reciprocal, scale).await)]
            };
            return self
                .tiled(operands, element, Weight::PRODUCT, product)
                .await
                .swap_remove(0);
        }
        let divisor = async |mut lanes: Vec<Lane<R>>| {
            self.divisor(self.number(lanes.swap_remove(0)))
                .await
                .map(Lane::Number)
                .into()
        };
        let mut operands = vec![x.clone()];
        operands.extend(self.tiled([y.clone()], element, Weight::TWO_FUNCTIONS, divisor).await);
        let quotient = async |lanes| {
            let [x, near, far, inverse] = unpack(lanes).map(|lane| self.number(lane));
            vec![Lane::Number(self.quotient(x, [near, far, inverse]).await)]
        };
        self.tiled(operands, element, Weight::COMPARISON, quotient)
            .await
            .swap_remove(0)
    }

    pub(super) async fn power(&self, x: Number<R>, y: Lane<R>) -> Number<R> {
        let (scale, one) = (x.scale, self.constant(&x, x.units(1.0)));
        match if let Lane::Public(y) = &y { y.uniform() } else { None } {
            Some(whole) if whole.fract() == 0.0 && whole.abs() <= 64.0 => {
                let mut square = if whole < 0.0 {
                    self.divide(one.clone(), x).await
                } else {
                    x
                };
                let (mut power, mut rest) = (None, whole.abs() as u32);
                while rest > 0 {
                    if rest & 1 == 1 {
                        power = Some(if let Some(power) = power {
                            self.multiply(power, square.clone(), scale).await
                        } else {
                            square.clone()
                        });
                    }
                    rest >>= 1;
                    square = if rest > 0 {
                        self.multiply(square.clone(), square, scale).await
                    } else {
                        square
                    };
                }
                power.unwrap_or(one)
            }
            Some(exponent) if exponent.abs() < 1.0 => Box::pin(self.power_law(x, exponent, scale)).await,
            _ => {
                let y = self.number(y);
                let ((size, is_negative), (x_zero, y_zero)) =
                    join(self.magnitude(x.clone()), join(self.is_zero(&x), self.is_zero(&y))).await;
                let logarithm = Box::pin(self.log(size, self.fine_scale())).await;
                let size = Box::pin(self.exp(self.multiply(logarithm, y.clone(), scale).await)).await;
                let is_odd = self.party.is_zero(&self.plus(y, 1.0).secret, scale + 1).await;
                let (flips, vanishes) = join(
                    self.party.and(&is_negative, &is_odd),
                    self.party.and(&x_zero, &y_zero.not(self.party)),
                )
                .await;
                self.only_if(&vanishes.not(self.party), &self.negate_if(&flips, size).await)
                    .await
            }
        }
    }
}
