//! Bounds that hold for any input, for jobs that mix owners.
//!
//! Comparisons read only as many bits as the bounds call for. A client who sent an oversized share, or made a product
//! overflow, could otherwise push anything through a `clip` that another owner had approved.

use tallix_ir::{Binary, Op, Unary};
use tallix_tensor::Ring;

use crate::bounds::Bounds;
use crate::lanes::Lane;
use crate::value::Numbers;
use crate::weight::Weight;
use crate::{Machine, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operands {
    Secret,
    PublicFactor,
    Wrapped,
}

impl<R: Ring> Machine<'_, R> {
    /// Keeps as many low bits of a value as its bounds need. One that is within them stays as it is.
    pub(crate) async fn confine(&self, value: Value<R>) -> Value<R> {
        let Value::Numbers(Numbers { element, bounds, .. }) = value else {
            return value;
        };
        let bits = bounds
            .high
            .checked_sub(bounds.low)
            .map_or(R::BITS, |span| Bounds::new(0, span).width() - 1);
        if bits >= R::BITS || bounds.width() > R::BITS {
            return value;
        }
        let confine = async |mut lanes: Vec<Lane<R>>| {
            let offset = self.plus_units(self.number(lanes.swap_remove(0)), -bounds.low);
            let mut x = self.plus_units(self.low_bits(&offset, bits).await, bounds.low);
            x.bounds.infinite = bounds.infinite;
            vec![Lane::Number(x)]
        };
        self.tiled([value], element, Weight::COMPARISON, confine)
            .await
            .swap_remove(0)
    }

    /// Floats whose bounds come near the ring's size may have wrapped, so that not even their sign is known.
    pub(crate) fn guard_operands(&self, op: &Op, operands: &mut [Value<R>]) -> Operands {
        let mut kind = Operands::Secret;
        for (position, operand) in operands.iter_mut().enumerate().filter(|_| self.is_guarded) {
            match operand {
                Value::Numbers(x) if x.element.is_float() && x.bounds.magnitude_bits() >= R::BITS - 2 => {
                    let top = i128::MAX >> (128 - R::BITS);
                    (x.bounds.low, x.bounds.high, kind) = ((!top).max(-i128::MAX), top, Operands::Wrapped);
                }
                Value::Public(_)
                    if kind == Operands::Secret && (position == 1 || *op != Op::Binary(Binary::Divide)) =>
                {
                    kind = Operands::PublicFactor
                }
                _ => {}
            }
        }
        kind
    }

    /// An op's result, with bounds that hold even if its operands are outside its domain or it overflows.
    pub(crate) async fn guard(&self, op: &Op, operands: Operands, result: Value<R>) -> Value<R> {
        use Unary::*;
        match (op, result) {
            (_, result) if operands == Operands::Wrapped => Box::pin(self.confine(result)).await,
            (_, result) if !self.is_guarded || !result.element().is_float() => result,
            (Op::Binary(Binary::Multiply | Binary::Divide), result) if operands == Operands::PublicFactor => result,
            // Whatever a truncation is given, it leaves no more than the ring's bits less those that it drops.
            (Op::Binary(Binary::Multiply) | Op::SumOfProducts | Op::Dot(_), Value::Numbers(x))
                if x.bounds.absolute().high >= self.stated_range(x.scale).high =>
            {
                Value::Numbers(Numbers {
                    bounds: x.bounds.union(Bounds::within(R::BITS + 1 - x.scale)),
                    ..x
                })
            }
            (Op::Unary(Negate | Abs | Sign | Floor | Ceil | RoundAway | RoundEven), result) => result,
            // These test their operand, and use their table only inside its domain.
            (Op::Unary(Logistic | Tanh | Erf | Erfc | Silu | Softplus | GeluTanh | GeluErf), result) => result,
            (
                Op::Unary(_)
                | Op::Binary(Binary::Divide | Binary::Remainder | Binary::Power | Binary::Atan2)
                | Op::ReducePrecision { .. },
                result,
            ) => Box::pin(self.confine(result)).await,
            (_, result) => result,
        }
    }
}
