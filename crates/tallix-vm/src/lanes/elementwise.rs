//! The element-wise ops, in terms of the arithmetic in this module.

use std::pin::Pin;

use tallix_ir::{Binary, Direction, Op, Unary};
use tallix_mpc::{Bits, join};
use tallix_tensor::{ElementType, Literal, Ring};

use super::{Lane, Number, truths, unpack};
use crate::bounds::Bounds;
use crate::weight::Weight;
use crate::{Machine, Value};

/// Boxing keeps each op's future as small as that op needs, and keeps the types shallow.
pub(super) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

impl<R: Ring> Machine<'_, R> {
    /// Scalar operands are broadcast.
    pub(crate) fn elementwise<'a>(&'a self, op: &'a Op, operands: Vec<Value<R>>) -> Boxed<'a, Value<R>> {
        Box::pin(async move {
            if let Some(result) = Value::all_public(&operands).and_then(|literals| tallix_eval::evaluate(op, literals))
            {
                return Value::Public(result);
            }
            let element = operands[operands.len() - 1].element();
            match (op, &operands[..]) {
                (&Op::Convert(to), [x]) if to == element => x.clone(),
                (Op::Select, [Value::Public(condition), x, y]) if let Some(truth) = condition.uniform() => {
                    let (_, shape) =
                        tallix_eval::common_shapes(operands.iter().map(|x| (x.distinct_shape(), x.shape())));
                    if truth != 0.0 { x } else { y }.stretch(&shape)
                }
                (Op::Unary(Unary::IsFinite), [Value::Numbers(x)]) if !x.bounds.infinite => {
                    Value::Public(Literal::splat(ElementType::Bool, x.shares.shape(), 1.0))
                }
                (Op::Binary(Binary::Divide), [x, y @ Value::Numbers(_)]) if element.is_float() => {
                    self.divide_tensors(x, y).await
                }
                _ => {
                    let result = if let Op::Convert(to) | Op::WholeFactor(to) = *op {
                        to
                    } else {
                        element
                    };
                    let weight = Weight::of(op, element, operands.len());
                    self.tiled(operands, result, weight, async |lanes| {
                        vec![self.on_lanes(op, element, lanes).await]
                    })
                    .await
                    .swap_remove(0)
                }
            }
        })
    }

    pub(crate) async fn on_lanes(&self, op: &Op, element: ElementType, mut lanes: Vec<Lane<R>>) -> Lane<R> {
        let (last, is_boolean) = (lanes.remove(lanes.len() - 1), element == ElementType::Bool);
        match *op {
            Op::Unary(Unary::Not) if is_boolean => Lane::Bits(self.bits(last).not(self.party)),
            Op::Unary(Unary::IsFinite) => {
                let limit = self.format.infinity_threshold();
                let [too_low, low_enough] = unpack(self.below(&self.number(last), &[1 - limit, limit]).await);
                Lane::Bits(too_low.xor(&low_enough))
            }
            Op::Unary(op) if element.is_float() => Lane::Number(self.function(op, self.number(last)).await),
            Op::Unary(op) => Lane::Number(Box::pin(self.integer_unary(op, element, self.number(last))).await),
            Op::Binary(op) if is_boolean => Lane::Bits(self.logic(op, lanes.remove(0), last).await),
            Op::Binary(op) => Lane::Number(self.arithmetic(op, element, lanes.remove(0), last).await),
            Op::Compare { direction, .. } if is_boolean => {
                Lane::Bits(self.compare_booleans(direction, lanes.remove(0), last).await)
            }
            Op::Compare { direction, .. } => {
                Lane::Bits(Box::pin(self.compare_lanes(direction, element, lanes.remove(0), last)).await)
            }
            Op::Select => {
                let [condition, x] = unpack(lanes);
                self.select_lanes(element, condition, x, last).await
            }
            Op::Convert(to) => Box::pin(self.convert_lane(last, element, to)).await,
            Op::WholeFactor(_) if is_boolean => Lane::Number(self.weigh(&[self.bits(last)], &[1], 0).await),
            Op::WholeFactor(_) => Lane::Number(self.exact(self.number(last), element).await),
            Op::SumOfProducts => {
                let factors = lanes.into_iter().chain([last]).map(|lane| self.number(lane)).collect();
                Lane::Number(Box::pin(self.sum_of_products(factors, self.scale_of(element))).await)
            }
            Op::ReducePrecision {
                exponent_bits,
                mantissa_bits,
            } => Lane::Number(Box::pin(self.reduce_precision(self.number(last), exponent_bits, mantissa_bits)).await),
            _ => unreachable!("{op:?} is not element-wise"),
        }
    }

    pub(super) async fn both_exact(&self, element: ElementType, x: Lane<R>, y: Lane<R>) -> (Number<R>, Number<R>) {
        join(self.exact(self.number(x), element), self.exact(self.number(y), element)).await
    }

    fn arithmetic(&self, op: Binary, element: ElementType, x: Lane<R>, y: Lane<R>) -> Boxed<'_, Number<R>> {
        let (scale, is_float) = (self.scale_of(element), element.is_float());
        match (op, x, y) {
            (Binary::Add, x, y) => Box::pin(std::future::ready(self.number(x) + &self.number(y))),
            (Binary::Subtract, x, y) => Box::pin(std::future::ready(self.number(x) - &self.number(y))),
            (Binary::Multiply, Lane::Public(factors), x) | (Binary::Multiply, x, Lane::Public(factors)) => {
                Box::pin(async move { self.times_public(self.number(x).refined(scale), &factors).await })
            }
            (Binary::Multiply, x, y) => Box::pin(self.multiply(self.number(x), self.number(y), scale)),
            (Binary::Divide, x, Lane::Public(divisors)) if is_float => Box::pin(async move {
                let factors = Literal {
                    element: ElementType::F64,
                    cells: divisors.cells.map(|cell| (1.0 / element.float(cell)).to_bits()),
                };
                self.times_public(self.number(x), &factors).await
            }),
            (Binary::Maximum | Binary::Minimum, x, y) => Box::pin(async move {
                let (x, y) = self.both_exact(element, x, y).await;
                self.extreme(x, y, op == Binary::Maximum).await
            }),
            (Binary::Divide | Binary::Remainder, x, y) => Box::pin(async move {
                let (x, y) = self.both_exact(element, x, y).await;
                self.divide_whole(x, y, op == Binary::Remainder).await
            }),
            (Binary::Power, x, y) if is_float => Box::pin(self.power(self.number(x), y)),
            (Binary::Power, x, y) => Box::pin(self.integer_power(element, self.number(x), self.number(y))),
            (Binary::NextAfter, x, y) => Box::pin(async move {
                // A secret's neighbours are one unit away.
                let x = self.number(x);
                self.sign((self.number(y) - &x).read_at(0)).await.read_at(scale) + &x
            }),
            (Binary::Atan2, y, x) => Box::pin(self.atan2(self.number(y), self.number(x))),
            (Binary::And | Binary::Or | Binary::Xor, x, y) => Box::pin(self.bitwise(op, element, x, y)),
            (Binary::ShiftLeft | Binary::ShiftRightArithmetic | Binary::ShiftRightLogical, x, y) => {
                Box::pin(self.shift(op, element, self.number(x), y))
            }
        }
    }

    async fn compare_lanes(&self, direction: Direction, element: ElementType, x: Lane<R>, y: Lane<R>) -> Bits {
        let (direction, x, y) = if matches!(x, Lane::Public(_)) {
            (direction.swapped(), y, x)
        } else {
            (direction, x, y)
        };
        // The stand-in drifts as numbers are added to it, so it is recognised by a threshold.
        if let (Lane::Number(x), Lane::Public(y)) = (&x, &y)
            && let Some(infinity) = y.uniform().filter(|y| y.is_infinite() && x.bounds.infinite)
        {
            let (order, toward) = (0f64.partial_cmp(&infinity), x.times(infinity.signum() as i128));
            let is_finite = self
                .below(&toward, &[self.format.infinity_threshold()])
                .await
                .swap_remove(0);
            let [if_finite, if_not] = [order, Some(std::cmp::Ordering::Equal)].map(|order| direction.holds(order));
            return is_finite
                .and_public(&vec![if_finite != if_not; x.count()])
                .xor(&self.constant_bits(x.count(), if_not));
        }
        let (x, y) = self.both_exact(element, x, y).await;
        self.compare_numbers(direction, &x, &y).await
    }

    async fn select_lanes(&self, element: ElementType, condition: Lane<R>, x: Lane<R>, y: Lane<R>) -> Lane<R> {
        if element == ElementType::Bool {
            let y = self.bits(y);
            return Lane::Bits(self.and(condition, Lane::Bits(self.bits(x).xor(&y))).await.xor(&y));
        }
        let (x, y) = (self.number(x), self.number(y));
        let Lane::Public(condition) = condition else {
            return Lane::Number(self.choose(&self.bits(condition), x, y).await);
        };
        let (weights, bounds): (Vec<_>, _) = (
            truths(&condition)
                .into_iter()
                .map(|truth| R::from_bits(truth.into()))
                .collect(),
            x.bounds.union(y.bounds),
        );
        Lane::Number(Number {
            secret: (x.secret - &y.secret).times_each(&weights) + &y.secret,
            bounds,
            scale: y.scale,
        })
    }

    async fn convert_lane(&self, x: Lane<R>, from: ElementType, to: ElementType) -> Lane<R> {
        let scale = self.scale_of(to);
        if from == ElementType::Bool {
            return Lane::Number(self.weigh(&[self.bits(x)], &[1 << scale], scale).await);
        }
        let narrows = from.is_integer() && to.is_integer() && to.bits() <= from.bits();
        let x = if narrows {
            self.number(x)
        } else {
            self.exact(self.number(x), from).await
        };
        Lane::Number(match to {
            ElementType::Bool => return Lane::Bits(self.is_zero(&x).await.not(self.party)),
            ElementType::Float(_) => x.refined(scale),
            _ if from.is_float() => {
                let whole = self.rescale(self.toward_zero(x).await, 0).await;
                let clamped = self.clamp(whole, Bounds::of_type(to)).await;
                Number {
                    bounds: Bounds {
                        infinite: false,
                        ..clamped.bounds
                    },
                    ..clamped
                }
            }
            _ => x,
        })
    }
}
