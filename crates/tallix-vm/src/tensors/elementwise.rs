//! Element-wise ops on whole tensors, which the other ops are built from too.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, join_all};
use tallix_ir::{Binary, Direction, Op, Unary};
use tallix_tensor::{Cells, ElementType, Literal};

use super::divide::divide_by_secret;
use super::floats::with_broadcast;
use super::specials;
use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::elementwise::apply;
use crate::arithmetic::{Context, Tile};
use crate::floats::{self, elementwise::is_float_op};
use crate::support::{Boxed, only};
use crate::weight::Weight;

/// Any operand may be public, or a scalar that is broadcast.
pub fn elementwise<'a, E: Engine>(cx: &'a Context<E>, op: &'a Op, operands: Vec<Value<E>>) -> Boxed<'a, Value<E>> {
    Box::pin(async move {
        if let Some(result) = without_computing(cx, op, &operands) {
            return result;
        }
        if specials::is_involved(cx, op, &operands) {
            return Box::pin(specials::elementwise(cx, op, operands)).await;
        }
        ordinary(cx, op, operands).await
    })
}

/// [`elementwise`] with no regard for what is special in fixed point. At least one operand is secret.
pub fn ordinary<'a, E: Engine>(cx: &'a Context<E>, op: &'a Op, operands: Vec<Value<E>>) -> Boxed<'a, Value<E>> {
    Box::pin(async move {
        let element = operands[operands.len() - 1].element();
        if let (Op::Binary(Binary::Divide), [x, y @ Value::Secret(_)]) = (op, &operands[..])
            && cx.is_fixed(element)
        {
            return divide_by_secret(cx, x, y).await;
        }
        if *op == Op::SumOfProducts && cx.is_pattern(element) {
            return product_by_product(cx, &operands).await;
        }
        if cx.is_pattern(element)
            && let Some(result) = Box::pin(with_broadcast(cx, op, &operands)).await
        {
            return result;
        }
        let result_element = match *op {
            Op::Convert(to) | Op::WholeFactor(to) => to,
            _ => element,
        };
        let weight = Weight::of(op, element, operands.len(), cx.format);
        let is_on_patterns = cx.format.is_float() && is_float_op(op, element);
        let op = op.clone();
        let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
            if is_on_patterns {
                vec![Box::pin(floats::elementwise::apply(cx, &op, element, tiles)).await]
            } else {
                vec![apply(cx, &op, element, tiles).await]
            }
        };
        only(tiled(cx, operands, result_element, weight, kernel).await)
    })
}

/// A sum of products, with each step rounded as the program has it.
pub async fn product_by_product<E: Engine>(cx: &Context<E>, factors: &[Value<E>]) -> Value<E> {
    let mut sum = binary(cx, Binary::Multiply, &factors[0], &factors[1]).await;
    for [x, y] in factors[2..].as_chunks().0 {
        let product = binary(cx, Binary::Multiply, x, y).await;
        sum = binary(cx, Binary::Add, &sum, &product).await;
    }
    sum
}

/// The result, if public values and bounds alone decide it.
fn without_computing<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> Option<Value<E>> {
    if let Some(literals) = Value::all_public(operands) {
        return tallix_eval::evaluate(op, literals).map(Value::Public);
    }
    match (op, operands) {
        (&Op::Convert(to), [x]) if to == x.element() => Some(x.clone()),
        (Op::Select, [Value::Public(condition), x, y]) => {
            let chosen = if condition.uniform()? != 0.0 { x } else { y };
            let (_, shape) = tallix_eval::common_shapes(operands.iter().map(|x| (x.distinct_shape(), x.shape())));
            Some(chosen.stretch(&shape))
        }
        (_, [x]) if cx.is_pattern(x.element()) => None,
        (Op::Unary(Unary::Canonical), [x]) => Some(x.clone()),
        (Op::Unary(Unary::IsNan), [x]) => Some(specials::marks::unmarked(cx, x.clone()).1),
        (Op::Unary(Unary::IsFinite), [Value::Secret(x)]) if x.bounds.stand_ins.is_none() => {
            Some(Value::Public(Literal::splat(ElementType::Bool, x.shares.shape(), 1.0)))
        }
        _ => None,
    }
}

pub async fn binary<E: Engine>(cx: &Context<E>, op: Binary, x: &Value<E>, y: &Value<E>) -> Value<E> {
    elementwise(cx, &Op::Binary(op), vec![x.clone(), y.clone()]).await
}

pub async fn unary<E: Engine>(cx: &Context<E>, op: Unary, x: &Value<E>) -> Value<E> {
    elementwise(cx, &Op::Unary(op), vec![x.clone()]).await
}

pub async fn compare<E: Engine>(cx: &Context<E>, direction: Direction, x: &Value<E>, y: &Value<E>) -> Value<E> {
    let op = Op::Compare {
        direction,
        total_order: false,
    };
    elementwise(cx, &op, vec![x.clone(), y.clone()]).await
}

pub async fn convert<E: Engine>(cx: &Context<E>, x: &Value<E>, to: ElementType) -> Value<E> {
    elementwise(cx, &Op::Convert(to), vec![x.clone()]).await
}

pub async fn select<E: Engine>(cx: &Context<E>, condition: &Value<E>, x: &Value<E>, y: &Value<E>) -> Value<E> {
    elementwise(cx, &Op::Select, vec![condition.clone(), x.clone(), y.clone()]).await
}

pub async fn select_each<E: Engine>(
    cx: &Context<E>,
    condition: &Value<E>,
    xs: &[Value<E>],
    ys: &[Value<E>],
) -> Vec<Value<E>> {
    join_all(xs.iter().zip(ys).map(|(x, y)| select(cx, condition, x, y))).await
}
