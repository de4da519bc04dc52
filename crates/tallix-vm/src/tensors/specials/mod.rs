//! NaN and infinities in fixed point. They follow JAX, and **nothing is left of a number that one has absorbed**.
//!
//! Only constants bring them in, so it is public which secrets may have any. All others pay nothing.
//!
//! - NaN is a secret bit beside each number: its *mark*. Marks pass from op to op by ORs, beside the numbers (`marks`).
//! - An infinity is a *stand-in*: a number far above the range. Sums, selections and `exp` work on it as it is, which is
//!   what keeps an attention mask cheap. It *drifts* as numbers are added to it (`cheap`). Every other op tests for it,
//!   and replaces the results that it decides (`cases`, `sums`).
//! - A value is *cleared* before it leaves the job: each infinity becomes the exact stand-in, and each NaN a number of its
//!   own (`clear`).

mod cases;
mod cheap;
mod clear;
pub mod marks;
mod sums;

use tallix_engine::Engine;
use tallix_ir::{Binary, Op};
use tallix_tensor::{CellType, Cells, FixedPoint, Literal};

pub use self::clear::{bitcast, cleared, is_cleared, with_marks};
use self::marks::may_be_nan;
pub use self::sums::{dot, nans_of_product, sum, with_infinities};
use super::elementwise::{binary, product_by_product};
use super::value::Value;
use crate::arithmetic::Context;
use crate::bounds::Bounds;
use crate::stand_ins::StandIns;

fn stand_ins<E: Engine>(cx: &Context<E>, x: &Value<E>) -> Option<StandIns> {
    match x {
        Value::Public(literal) => cx.stand_ins_of(literal),
        _ => x.numbers()?.bounds.stand_ins,
    }
}

pub fn may_be_special<E: Engine>(cx: &Context<E>, x: &Value<E>) -> bool {
    matches!(x, Value::Marked(_)) || stand_ins(cx, x).is_some()
}

/// x with the bounds of its finite numbers, for an op whose results will be replaced wherever x is infinite.
pub fn taken_as_finite<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    match x {
        _ if stand_ins(cx, &x).is_none() => x,
        Value::Public(literal) => {
            let element = literal.element;
            let finite = |cell| {
                if element.float(cell).abs() < cx.stand_in() {
                    cell
                } else {
                    element.cell(1.0)
                }
            };
            Value::Public(Literal::from_cells(element, literal.cells().map(finite)))
        }
        _ => {
            let threshold = cx.format.infinity_threshold();
            let bounds = x.numbers().expect("it has stand-ins").bounds;
            x.within(bounds.clamped(Bounds::new(-threshold, threshold)))
        }
    }
}

/// 1 / y, if an op divides by public numbers of which some are so small that this is huge.
fn huge_reciprocal<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> Option<Value<E>> {
    let (Op::Binary(Binary::Divide), [_, Value::Public(y)]) = (op, operands) else {
        return None;
    };
    let element = Some(y.element).filter(|&element| cx.is_fixed(element))?;
    let reciprocals = Literal::from_cells(element, y.cells().map(|cell| element.cell(element.float(cell).recip())));
    cx.stand_ins_of(&reciprocals).map(|_| Value::Public(reciprocals))
}

/// Whether an element-wise op needs [`elementwise`].
pub fn is_involved<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> bool {
    operands.iter().any(|x| may_be_special(cx, x)) || huge_reciprocal(cx, op, operands).is_some()
}

pub async fn elementwise<E: Engine>(cx: &Context<E>, op: &Op, operands: Vec<Value<E>>) -> Value<E> {
    if operands.iter().any(|x| may_be_nan(cx, x)) {
        return marks::elementwise(cx, op, operands).await;
    }
    if let Some(reciprocal) = huge_reciprocal(cx, op, &operands) {
        return binary(cx, Binary::Multiply, &operands[0], &reciprocal).await;
    }
    if *op == Op::SumOfProducts {
        return product_by_product(cx, &operands).await;
    }
    match cheap::elementwise(cx, op, &operands).await {
        Some(result) => result,
        None => cases::elementwise(cx, op, operands).await,
    }
}
