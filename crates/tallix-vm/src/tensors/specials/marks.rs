//! Carries the secret bits that say which numbers are NaN. They cost an AND for each element of an op that has two marked
//! operands, and less where they are broadcast.

use tallix_engine::{Engine, join};
use tallix_ir::{Binary, Direction, Op, Unary};
use tallix_tensor::{CellType, Cells, ElementType, Literal};

use super::clear::cleared;
use crate::arithmetic::Context;
use crate::tensors::elementwise::{self as plain, binary, select, unary};
use crate::tensors::value::{Marked, Value};

pub fn may_be_nan<E: Engine>(cx: &Context<E>, x: &Value<E>) -> bool {
    match x {
        Value::Marked(_) => true,
        Value::Public(literal) => cx.stand_ins_of(literal).is_some_and(|stand_ins| stand_ins.has_nan),
        _ => false,
    }
}

pub fn is_never<E: Engine>(bits: &Value<E>) -> bool {
    bits.public().and_then(Literal::uniform) == Some(0.0)
}

/// The numbers, and whether each is NaN.
pub fn unmarked<E: Engine>(cx: &Context<E>, x: Value<E>) -> (Value<E>, Value<E>) {
    match x {
        Value::Marked(Marked { numbers, nans }) => (Value::Secret(numbers), Value::SecretBits(nans)),
        Value::Public(ref literal) if may_be_nan(cx, &x) => {
            let is_nan = |cell| literal.element.float(cell).is_nan();
            let numbers = literal.cells().map(|cell| if is_nan(cell) { 0 } else { cell });
            let nans = literal.cells().map(|cell| is_nan(cell).into());
            (
                Value::Public(Literal::from_cells(literal.element, numbers)),
                Value::Public(Literal::from_cells(ElementType::Bool, nans)),
            )
        }
        _ => {
            let nans = Value::Public(Literal::splat(ElementType::Bool, x.shape(), 0.0));
            (x, nans)
        }
    }
}

/// The opposite of [`unmarked`], for numbers that have no marks.
pub fn marked<E: Engine>(cx: &Context<E>, numbers: Value<E>, nans: Value<E>) -> Value<E> {
    if is_never(&nans) {
        return numbers;
    }
    Value::Marked(Marked {
        nans: nans.stretch(numbers.shape()).into_bits(cx),
        numbers: numbers.into_secret(cx),
    })
}

/// The OR of some booleans.
pub async fn any<E: Engine>(cx: &Context<E>, all: impl IntoIterator<Item = Value<E>>) -> Value<E> {
    let mut possible = all.into_iter().filter(|bits| !is_never(bits));
    let mut any = possible.next().unwrap_or(Value::scalar(ElementType::Bool, 0));
    for bits in possible {
        any = binary(cx, Binary::Or, &any, &bits).await;
    }
    any
}

/// x, and NaN too where `nans` says so.
pub async fn with_more_marks<E: Engine>(cx: &Context<E>, x: Value<E>, nans: Value<E>) -> Value<E> {
    let (numbers, own) = unmarked(cx, x);
    marked(cx, numbers, any(cx, [own, nans]).await)
}

/// For an op of which some operand may be NaN.
pub(super) async fn elementwise<E: Engine>(cx: &Context<E>, op: &Op, operands: Vec<Value<E>>) -> Value<E> {
    if let Op::Compare { total_order: true, .. } = op {
        // A cleared NaN has its place in the order.
        let as_secret = |x: &Value<E>| {
            if x.public().is_some() {
                Value::Secret(x.clone().into_secret(cx))
            } else {
                x.clone()
            }
        };
        let (x, y) = join(
            cleared(cx, as_secret(&operands[0])),
            cleared(cx, as_secret(&operands[1])),
        )
        .await;
        return plain::ordinary(cx, op, vec![x, y]).await;
    }

    let (numbers, nans): (Vec<_>, Vec<_>) = operands.into_iter().map(|x| unmarked(cx, x)).unzip();
    let condition = (*op == Op::Select).then(|| numbers[0].clone());
    let nans = async {
        match &condition {
            Some(condition) => select(cx, condition, &nans[1], &nans[2]).await,
            None => any(cx, nans).await,
        }
    };
    let (result, nans) = join(plain::elementwise(cx, op, numbers), nans).await;
    let holds_for_nan = matches!(
        op,
        Op::Convert(ElementType::Bool)
            | Op::Compare {
                direction: Direction::NotEqual,
                ..
            }
    );
    match result.element() {
        ElementType::Float(_) => with_more_marks(cx, result, nans).await,
        ElementType::Bool if holds_for_nan => binary(cx, Binary::Or, &result, &nans).await,
        ElementType::Bool => binary(cx, Binary::And, &result, &unary(cx, Unary::Not, &nans).await).await,
        integer => select(cx, &nans, &Value::scalar(integer, 0), &result).await,
    }
}
