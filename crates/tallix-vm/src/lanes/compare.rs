//! Comparisons, on as few bits as the bounds allow.

use tallix_ir::Direction;
use tallix_mpc::{Bits, join, join_all};
use tallix_tensor::Ring;

use super::{Number, unpack};
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    pub(crate) fn constant_bits(&self, count: usize, truth: bool) -> Bits {
        self.party.constant_bits(&vec![truth; count])
    }

    /// For each threshold, in units, whether x is below it.
    pub(crate) async fn below(&self, x: &Number<R>, thresholds: &[i128]) -> Vec<Bits> {
        let is_open = |threshold: i128| x.bounds.low < threshold && threshold <= x.bounds.high;
        let open: Vec<_> = thresholds
            .iter()
            .copied()
            .filter(|&threshold| is_open(threshold))
            .collect();
        let width = x.bounds.minus(Bounds::of_values(&open)).width().min(R::BITS);
        let open: Vec<_> = open.into_iter().map(R::from_signed).collect();
        let mut tested = if open.is_empty() {
            Vec::new()
        } else {
            self.party.below(&x.secret, width, &open).await
        }
        .into_iter();
        let answer = |&threshold: &i128| {
            if is_open(threshold) {
                tested.next()
            } else {
                Some(self.constant_bits(x.count(), x.bounds.high < threshold))
            }
        };
        thresholds.iter().filter_map(answer).collect()
    }

    pub(crate) async fn is_negative(&self, x: &Number<R>) -> Bits {
        self.below(x, &[0]).await.swap_remove(0)
    }

    pub(crate) async fn is_zero(&self, x: &Number<R>) -> Bits {
        if x.bounds.contains(Bounds::ZERO) {
            self.party.is_zero(&x.secret, x.bounds.width().min(R::BITS)).await
        } else {
            self.constant_bits(x.count(), false)
        }
    }

    pub(crate) async fn less(&self, x: &Number<R>, y: &Number<R>) -> Bits {
        let difference = x.clone() - y;
        if difference.bounds.width() <= R::BITS || (x.scale > 0 && !self.is_guarded) {
            return self.is_negative(&difference).await;
        }
        // Integers as wide as the ring: where their top bits differ, those decide.
        let [of_x, of_y, of_difference] =
            unpack(join_all([x, y, &difference].map(|x| self.party.is_negative(&x.secret, R::BITS))).await);
        let deciding = if x.bounds.union(y.bounds).low < 0 { &of_x } else { &of_y };
        let correction = self
            .party
            .and(&of_x.clone().xor(&of_y), &deciding.clone().xor(&of_difference))
            .await;
        of_difference.xor(&correction)
    }

    pub(crate) async fn compare_numbers(&self, direction: Direction, x: &Number<R>, y: &Number<R>) -> Bits {
        let (bits, inverted) = match direction {
            Direction::Equal | Direction::NotEqual => {
                (self.is_zero(&(x.clone() - y)).await, direction == Direction::NotEqual)
            }
            _ => {
                let (x, y) = if matches!(direction, Direction::Less | Direction::GreaterOrEqual) {
                    (x, y)
                } else {
                    (y, x)
                };
                (
                    self.less(x, y).await,
                    matches!(direction, Direction::GreaterOrEqual | Direction::LessOrEqual),
                )
            }
        };
        if inverted { bits.not(self.party) } else { bits }
    }

    /// The larger of the two, or the smaller.
    pub(crate) async fn extreme(&self, x: Number<R>, y: Number<R>, larger: bool) -> Number<R> {
        let pick = if larger { i128::max } else { i128::min };
        let bounds = Bounds {
            low: pick(x.bounds.low, y.bounds.low),
            high: pick(x.bounds.high, y.bounds.high),
            ..x.bounds.union(y.bounds)
        };
        if x.bounds.high <= y.bounds.low || y.bounds.high <= x.bounds.low {
            return if (x.bounds.high <= y.bounds.low) == larger {
                y
            } else {
                x
            };
        }
        let bounds = Bounds {
            infinite: bounds.infinite && bounds.absolute().high >= self.format.infinity_threshold(),
            ..bounds
        };
        let is_less = self.less(&x, &y).await;
        let (when_less, otherwise) = if larger { (y, x) } else { (x, y) };
        self.choose(&is_less, when_less, otherwise).await.known_within(bounds)
    }

    pub(crate) async fn clamp(&self, x: Number<R>, to: Bounds) -> Number<R> {
        let (low, high) = (self.constant(&x, to.low), self.constant(&x, to.high));
        self.extreme(self.extreme(x, low, true).await, high, false).await
    }

    /// |x|, and whether x is negative.
    pub(crate) async fn magnitude(&self, x: Number<R>) -> (Number<R>, Bits) {
        if x.bounds.low >= 0 {
            let never = self.constant_bits(x.count(), false);
            return (x, never);
        }
        let (bounds, is_negative) = (x.bounds.absolute(), self.is_negative(&x).await);
        (self.negate_if(&is_negative, x).await.known_within(bounds), is_negative)
    }

    pub(crate) async fn sign(&self, x: Number<R>) -> Number<R> {
        let ((is_negative, is_zero), one) = (join(self.is_negative(&x), self.is_zero(&x)).await, x.units(1.0));
        self.plus_units(
            self.weigh(&[is_negative, is_zero], &[-2 * one, -one], x.scale).await,
            one,
        )
        .known_within(Bounds::new(-one, one))
    }
}
