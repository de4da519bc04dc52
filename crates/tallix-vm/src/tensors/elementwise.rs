//! Element-wise ops on whole tensors, which the other ops are built from too.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, join_all};
use tallix_ir::{Binary, Direction, Op, Unary};
use tallix_tensor::{Cells, ElementType, Literal};

use super::divide::divide_by_secret;
use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::elementwise::apply;
use crate::arithmetic::{Context, Tile};
use crate::support::{Boxed, only};
use crate::weight::Weight;

/// Any operand may be public, or a scalar that is broadcast.
pub fn elementwise<'a, E: Engine>(cx: &'a Context<E>, op: &'a Op, operands: Vec<Value<E>>) -> Boxed<'a, Value<E>> {
    Box::pin(async move {
        if let Some(result) = without_computing(op, &operands) {
            return result;
        }
        let element = operands[operands.len() - 1].element();
        if let (Op::Binary(Binary::Divide), [x, y @ Value::Secret(_)]) = (op, &operands[..])
            && element.is_float()
        {
            return divide_by_secret(cx, x, y).await;
        }
        let result_element = match *op {
            Op::Convert(to) | Op::WholeFactor(to) => to,
            _ => element,
        };
        let weight = Weight::of(op, element, operands.len());
        let kernel = async |cx: &Context<E>, tiles: Vec<Tile<E>>| vec![apply(cx, op, element, tiles).await];
        only(tiled(cx, operands, result_element, weight, kernel).await)
    })
}

/// The result, if public values and bounds alone decide it.
fn without_computing<E: Engine>(op: &Op, operands: &[Value<E>]) -> Option<Value<E>> {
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
        (Op::Unary(Unary::Canonical), [x]) => Some(x.clone()),
        (Op::Unary(Unary::IsNan), [x]) => Some(Value::Public(Literal::splat(ElementType::Bool, x.shape(), 0.0))),
        (Op::Unary(Unary::IsFinite), [Value::Secret(x)]) if !x.bounds.infinite => {
            Some(Value::Public(Literal::splat(ElementType::Bool, x.shares.shape(), 1.0)))
        }
        _ => None,
    }
}

pub async fn binary<E: Engine>(cx: &Context<E>, op: Binary, x: &Value<E>, y: &Value<E>) -> Value<E> {
    elementwise(cx, &Op::Binary(op), vec![x.clone(), y.clone()]).await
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
