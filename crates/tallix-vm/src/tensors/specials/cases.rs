//! Any element-wise op on operands that may be infinite.
//!
//! Secret bits sort each operand into a few *cases*: either infinity, and finite numbers by their sign. For each
//! combination with an infinity, the reference is asked what the op gives, and that constant replaces the result. So the
//! rules are JAX's, and are written nowhere here.

use tallix_engine::{BitVector, Engine, join_all};
use tallix_ir::{Binary, Op};
use tallix_tensor::{Cells, ElementType, FixedPoint, Literal};

use super::clear::without_drift;
use super::{stand_ins, taken_as_finite};
use crate::arithmetic::compare::below;
use crate::arithmetic::{Context, Tile};
use crate::stand_ins::StandIns;
use crate::support::only;
use crate::tensors::elementwise::{binary, ordinary, select};
use crate::tensors::tiles::tiled;
use crate::tensors::value::Value;
use crate::weight::Weight;

/// Two numbers on either side of 1, of which one is odd. An op that gives both the same result gives it to all of their
/// sign.
const SIZES: [f64; 2] = [0.5, 3.0];

/// Some of the numbers that an operand, or all operands together, can hold.
pub(super) struct Case<E: Engine> {
    pub holds: Value<E>,
    /// Each has a number for each operand.
    pub samples: Vec<Vec<f64>>,
    pub has_infinity: bool,
}

/// The numbers from one threshold up to the next.
struct Stretch {
    /// In units. The first stretch has no start.
    start: i128,
    samples: Vec<f64>,
}

fn stretches<E: Engine>(cx: &Context<E>, stand_ins: StandIns, by_sign: bool) -> Vec<Stretch> {
    let threshold = cx.format.infinity_threshold();
    let huge = if stand_ins.is_infinite {
        f64::INFINITY
    } else {
        f32::MAX.into()
    };
    let stretch = |start, samples: &[f64]| Stretch {
        start,
        samples: samples.to_vec(),
    };
    let negative = SIZES.map(|size| -size);
    let mut stretches = Vec::from_iter(stand_ins.has_negative.then(|| stretch(i128::MIN, &[-huge])));
    if by_sign {
        stretches.extend([
            stretch(1 - threshold, &negative),
            stretch(0, &[0.0]),
            stretch(1, &SIZES),
        ]);
    } else {
        stretches.push(stretch(1 - threshold, &[negative, SIZES].concat()));
    }
    stretches.extend(stand_ins.has_positive.then(|| stretch(threshold, &[huge])));
    stretches
}

/// In ascending order. They exclude each other.
pub(super) async fn cases_of<E: Engine>(cx: &Context<E>, x: &Value<E>, by_sign: bool) -> Vec<Case<E>> {
    let stand_ins = stand_ins(cx, x).unwrap_or_default();
    let case = |holds, samples: &[f64]| Case {
        holds,
        has_infinity: samples[0].abs() >= cx.stand_in(),
        samples: samples.iter().map(|&sample| vec![sample]).collect(),
    };
    if let Some(constant) = x.public().and_then(Literal::uniform) {
        return vec![case(Value::scalar(ElementType::Bool, 1), &[constant])];
    }
    let stretches = stretches(cx, stand_ins, by_sign);
    let starts: Vec<_> = stretches[1..].iter().map(|stretch| stretch.start).collect();
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let x = only(tiles).into_number(cx);
        let mut are_below = vec![cx.constant_bits(x.count(), false)];
        are_below.extend(below(cx, &x, &starts).await);
        are_below.push(cx.constant_bits(x.count(), true));
        let is_between = |[start, end]: &[E::Bits; 2]| Tile::Bits(start.clone().xor(end));
        are_below.array_windows().map(is_between).collect()
    };
    let tests = tiled(cx, vec![x.clone()], ElementType::Bool, Weight::FUNCTION, kernel).await;
    tests
        .into_iter()
        .zip(&stretches)
        .map(|(holds, stretch)| case(holds, &stretch.samples))
        .collect()
}

/// The combinations of the operands' cases that have an infinity.
async fn cases_with_infinity<E: Engine>(cx: &Context<E>, op: &Op, operands: &[Value<E>]) -> Vec<Case<E>> {
    let [x, y] = operands else {
        let cases = cases_of(cx, &operands[0], false).await;
        return cases.into_iter().filter(|case| case.has_infinity).collect();
    };
    let is_sum = matches!(op, Op::Binary(Binary::Add | Binary::Subtract | Binary::SubtractMaximum));
    let by_sign = |other| !is_sum && stand_ins(cx, other).is_some();
    let sides = join_all([cases_of(cx, x, by_sign(y)), cases_of(cx, y, by_sign(x))]).await;
    let pairs = sides[0].iter().flat_map(|x| sides[1].iter().map(move |y| (x, y)));
    let combined = async |(x, y): (&Case<E>, &Case<E>)| Case {
        holds: binary(cx, Binary::And, &x.holds, &y.holds).await,
        samples: x
            .samples
            .iter()
            .flat_map(|x| y.samples.iter().map(move |y| vec![x[0], y[0]]))
            .collect(),
        has_infinity: true,
    };
    join_all(pairs.filter(|(x, y)| x.has_infinity || y.has_infinity).map(combined)).await
}

/// What the op gives in a case, if fixed point cannot tell the samples' results apart.
fn outcome<E: Engine>(cx: &Context<E>, op: &Op, element: ElementType, case: &Case<E>) -> Option<Literal> {
    let result = |sample: &Vec<f64>| {
        let operands = sample.iter().map(|&x| Literal::splat(element, &[], x)).collect();
        let result = tallix_eval::evaluate(op, operands).expect("the op is element-wise");
        match result.uniform().filter(|_| result.element.is_float()) {
            Some(x) if x.is_nan() => Literal::splat(result.element, &[], f64::NAN),
            Some(x) if x.abs() < cx.format.unit() => Literal::splat(result.element, &[], 0.0),
            // A huge constant stays one, even where its product would overflow.
            Some(x) if x.abs() >= cx.stand_in() && sample.iter().all(|x| x.is_finite()) => {
                Literal::splat(result.element, &[], f64::from(f32::MAX).copysign(x))
            }
            _ => result,
        }
    };
    let first = result(&case.samples[0]);
    case.samples
        .iter()
        .all(|sample| result(sample) == first)
        .then_some(first)
}

/// What `result` gives, with constants wherever an operand is infinite. It is told whether every such case has one.
pub(super) async fn replaced<E: Engine>(
    cx: &Context<E>,
    op: &Op,
    operands: &[Value<E>],
    result: impl AsyncFnOnce(bool) -> Value<E>,
) -> Value<E> {
    let element = operands[0].element();
    let mut replacements: Vec<(Literal, Value<E>)> = Vec::new();
    let mut are_all_replaced = true;
    for case in cases_with_infinity(cx, op, operands).await {
        let Some(outcome) = outcome(cx, op, element, &case) else {
            are_all_replaced = false;
            continue;
        };
        match replacements.iter_mut().find(|(constant, _)| *constant == outcome) {
            Some((_, holds)) => *holds = binary(cx, Binary::Xor, holds, &case.holds).await,
            None => replacements.push((outcome, case.holds)),
        }
    }
    let mut result = result(are_all_replaced).await;
    for (constant, holds) in replacements {
        result = select(cx, &holds, &Value::Public(constant), &result)
            .await
            .stretch(result.shape());
    }
    result
}

/// No operand may be NaN.
pub(super) async fn elementwise<E: Engine>(cx: &Context<E>, op: &Op, operands: Vec<Value<E>>) -> Value<E> {
    let on_numbers = async |are_all_replaced: bool| {
        // A result such as the remainder of x by infinity needs the stand-in itself.
        let prepared = async |x: &Value<E>| {
            if are_all_replaced {
                taken_as_finite(cx, x.clone())
            } else {
                without_drift(cx, x.clone()).await
            }
        };
        ordinary(cx, op, join_all(operands.iter().map(prepared)).await).await
    };
    replaced(cx, op, &operands, on_numbers).await
}
