//! The element-wise ops that are right on stand-ins as they are, and so cost no more than on numbers.

use tallix_engine::{Engine, join};
use tallix_ir::{Binary, Op, Unary};
use tallix_tensor::{CellType, Cells, ElementType, FixedPoint, Literal};

use super::clear::without_drift;
use super::stand_ins;
use crate::arithmetic::Context;
use crate::bounds::Bounds;
use crate::stand_ins::{Drift, MOST_HALVINGS, StandIns};
use crate::support::exponent_of;
use crate::tensors::elementwise::{binary, ordinary, select};
use crate::tensors::value::Value;

/// A sum of stand-ins must stay this many bits below the ring's size, so that it can be compared and truncated.
const HEADROOM: usize = 3;

pub(super) fn has_room<E: Engine>(cx: &Context<E>, bounds: Bounds) -> bool {
    bounds.magnitude_bits() <= cx.ring_bits() - HEADROOM
}

fn bounds<E: Engine>(cx: &Context<E>, x: &Value<E>) -> Bounds {
    match x {
        Value::Public(literal) => cx.encode(literal).1,
        _ => x.numbers().expect("a float is a number").bounds,
    }
}

pub(super) fn drifted<E: Engine>(mut x: Value<E>, stand_ins: StandIns, drift: Drift) -> Value<E> {
    if let Some(x) = x.numbers_mut() {
        x.bounds.stand_ins = Some(StandIns {
            drift: stand_ins.drift.max(drift),
            ..stand_ins
        });
    }
    x
}

/// Nothing if the op needs more. No operand may be NaN, and some may be infinite.
pub(super) async fn elementwise<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> Option<Value<E>> {
    use {Binary::*, Unary::*};
    let as_it_is = || ordinary(cx, op, operands.to_vec());
    let has_positive = |x| stand_ins(cx, x).is_some_and(|stand_ins| stand_ins.has_positive);
    match (op, operands) {
        (Op::Select | Op::Binary(Maximum | Minimum), _) => Some(as_it_is().await),
        (Op::Unary(Negate | Abs | Sign | IsFinite | ExpNonPositive | Logistic | Tanh | Erf | Erfc), _) => {
            Some(as_it_is().await)
        }
        (Op::Unary(Exp), [x]) if !has_positive(x) => Some(as_it_is().await),
        (Op::Convert(to), _) if to.is_float() => Some(as_it_is().await),
        (Op::Compare { .. }, [x, y]) if stand_ins(cx, x).is_none() || stand_ins(cx, y).is_none() => {
            Some(as_it_is().await)
        }
        (Op::Compare { .. }, [x, y]) => {
            let (x, y) = join(without_drift(cx, x.clone()), without_drift(cx, y.clone())).await;
            Some(ordinary(cx, op, vec![x, y]).await)
        }
        (Op::Binary(SubtractMaximum), [x, maximum]) if !has_positive(x) => less_maximum(cx, x, maximum).await,
        (&Op::Binary(op @ (Add | Subtract)), [x, y]) => sum(cx, op, x, y).await,
        (Op::Binary(Multiply), [x, Value::Public(factor)] | [Value::Public(factor), x]) => {
            let scaled = scaled(cx, x, factor.uniform()?)?;
            Some(drifted(as_it_is().await, scaled, Drift::Scaled))
        }
        (Op::Binary(Divide), [x, Value::Public(divisor)]) => {
            let factor = divisor.uniform()?.recip();
            let scaled = scaled(cx, x, factor)?;
            let factor = Value::float(x.element(), factor);
            Some(drifted(
                ordinary(cx, &Op::Binary(Multiply), vec![x.clone(), factor]).await,
                scaled,
                Drift::Scaled,
            ))
        }
        _ => None,
    }
}

/// As long as no two stand-ins can cancel, and their sum fits.
async fn sum<E: Engine>(cx: &Context<E>, op: Binary, x: &Value<E>, y: &Value<E>) -> Option<Value<E>> {
    let of_x = bounds(cx, x);
    let of_y = bounds(cx, y).scaled(if op == Binary::Add { 1 } else { -1 });
    let [left, right] = [of_x, of_y].map(|bounds| bounds.stand_ins.unwrap_or_default());
    let may_cancel = (left.has_positive && right.has_negative) || (left.has_negative && right.has_positive);
    let total = of_x.plus(of_y);
    if may_cancel || !has_room(cx, total) {
        return None;
    }
    let sum = ordinary(cx, &Op::Binary(op), vec![x.clone(), y.clone()]).await;

    // A public mask is put back over the sum for free, and then nothing has drifted.
    if let (Binary::Add, (mask @ Value::Public(literal), other) | (other, mask @ Value::Public(literal))) = (op, (x, y))
        && stand_ins(cx, other).is_none()
    {
        let is_huge = |cell| (literal.element.float(cell).abs() >= cx.stand_in()).into();
        let is_masked = Value::Public(Literal::from_cells(ElementType::Bool, literal.cells().map(is_huge)));
        return Some(select(cx, &is_masked, mask, &sum).await);
    }
    Some(drifted(sum, total.stand_ins?, Drift::AddedTo))
}

/// The stand-ins of x times a public factor, if they are still clear of the numbers and of the ring's end.
fn scaled<E: Engine>(cx: &Context<E>, x: &Value<E>, factor: f64) -> Option<StandIns> {
    let bounds = x.numbers()?.bounds;
    let own = bounds.stand_ins.filter(|_| factor.is_normal())?;
    let doublings = exponent_of(factor);
    let halvings = own.halvings + (1 - doublings).max(0) as u32;
    let fits = bounds.magnitude_bits() as i32 + doublings <= (cx.ring_bits() - HEADROOM) as i32;
    let signed = if factor < 0.0 { own.negated() } else { own };
    (fits && halvings <= MOST_HALVINGS).then_some(StandIns { halvings, ..signed })
}

/// A row less its maximum, where −∞ masks some of it. If it masks all, JAX gives NaN. Marking that would cost every later
/// op, so the row's weights come out equal, or as 0 where equal weights would take a test of every element.
async fn less_maximum<E: Engine>(cx: &Context<E>, x: &Value<E>, maximum: &Value<E>) -> Option<Value<E>> {
    let own = stand_ins(cx, x)?;
    let mut maximum = maximum.clone();
    if own.drift == Drift::AddedTo && own.is_infinite {
        // Two stand-ins would cancel, and leave the numbers that they have absorbed.
        let below_every_number = cx.format.decode(-cx.format.infinity_threshold() / 2, false);
        maximum = binary(
            cx,
            Binary::Maximum,
            &Value::float(ElementType::F64, below_every_number),
            &maximum,
        )
        .await;
    }
    let difference = ordinary(cx, &Op::Binary(Binary::Subtract), vec![x.clone(), maximum]).await;
    Some(drifted(difference, own, Drift::AddedTo))
}
