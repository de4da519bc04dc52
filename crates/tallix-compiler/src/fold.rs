//! Constants, and ops that do nothing. Checks of a secret for NaN or a negative zero become single ops, which are free
//! wherever the interpreter knows that there can be none.

use std::cmp::Ordering;

use tallix_ir::{Binary, Direction, Fault, Op, Unary, Value};
use tallix_tensor::{Cells, ElementType, Literal, Movement, shape};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// Larger results are left to run time, unless they are views.
const MOST_FOLDED_ELEMENTS: usize = 1 << 12;

pub(crate) fn fold(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let operands = &candidate.operands[..];
    if let Some(literal) = constant(rewriter, candidate) {
        return replaced_by(rewriter.builder.constant(literal)?);
    }
    if let (&Op::Compare { direction, total_order }, &[x, y]) = (candidate.op, operands)
        && x == y
        && rewriter.is_secret(x)
    {
        return replaced_by(compared_with_itself(rewriter, direction, total_order, x)?);
    }
    if let (Op::Select, &[condition, when_true, when_false]) = (candidate.op, operands)
        && let Some(x) = made_canonical(rewriter, condition, when_true, when_false)
    {
        return replaced_by(rewriter.builder.unary(Unary::Canonical, x)?);
    }
    Ok(unchanged(rewriter, candidate.op, operands).map(|value| vec![value]))
}

fn compared_with_itself(
    rewriter: &mut Rewriter,
    direction: Direction,
    total_order: bool,
    x: Value,
) -> Result<Value, Fault> {
    let builder = &mut rewriter.builder;
    let holds = direction.holds(Some(Ordering::Equal));
    let may_be_unordered = builder.element(x).is_float() && !total_order;
    if !may_be_unordered || holds == direction.holds(None) {
        return builder.constant(Literal::splat(
            ElementType::Bool,
            &builder.shape(x),
            u8::from(holds).into(),
        ));
    }
    let is_nan = builder.unary(Unary::IsNan, x)?;
    if holds {
        builder.unary(Unary::Not, is_nan)
    } else {
        Ok(is_nan)
    }
}

/// The x of `isnan(x)` or `x != x`.
fn tested_for_nan(rewriter: &Rewriter, condition: Value) -> Option<Value> {
    match rewriter.compared(condition, Direction::NotEqual) {
        Some([x, y]) => (x == y).then_some(x),
        None => rewriter.argument(condition, Unary::IsNan),
    }
}

/// x, if a select is `isnan(x) ? NaN : x == 0 ? 0 : x`. JAX sorts and searches by that.
fn made_canonical(rewriter: &Rewriter, condition: Value, when_nan: Value, otherwise: Value) -> Option<Value> {
    let x = tested_for_nan(rewriter, condition)?;
    let [is_zero, when_zero, kept] = rewriter.operands(otherwise, &Op::Select)?;
    let equal = Op::Compare {
        direction: Direction::Equal,
        total_order: false,
    };
    let [tested, zero] = rewriter.operands(is_zero, &equal)?;
    let is_positive = |value, holds: fn(f64) -> bool| {
        rewriter
            .uniform(value)
            .is_some_and(|c| holds(c) && c.is_sign_positive())
    };
    let has_constants = is_positive(when_nan, f64::is_nan)
        && is_positive(when_zero, |c| c == 0.0)
        && rewriter.uniform(zero) == Some(0.0);
    (has_constants && tested == x && kept == x).then_some(x)
}

fn constant(rewriter: &Rewriter, Candidate { op, operands, .. }: &Candidate) -> Option<Literal> {
    let literal = |&operand: &Value| rewriter.literal(operand).cloned();
    let literals: Vec<_> = operands.iter().map(literal).collect::<Option<_>>()?;
    if elements_to_compute(op, &literals)? > MOST_FOLDED_ELEMENTS {
        return None;
    }
    tallix_eval::evaluate(op, literals)
}

/// None for an op that is never folded.
fn elements_to_compute(op: &Op, operands: &[Literal]) -> Option<usize> {
    match op {
        Op::Move(Movement::Broadcast { .. } | Movement::Transpose(_) | Movement::Slice(_) | Movement::Reshape(_))
        | Op::DynamicSlice(_) => Some(0),
        Op::Move(movement) => {
            let shapes: Vec<_> = operands.iter().map(Literal::shape).collect();
            Some(shape::count(&movement.shape(&shapes).ok()?))
        }
        _ if op.is_elementwise() => {
            let views = operands.iter().map(|x| (x.cells().distinct_shape(), x.shape()));
            let (distinct, _) = tallix_eval::common_shapes(views);
            Some(shape::count(&distinct))
        }
        _ => None,
    }
}

/// The operand that is also the result, if there is one.
fn unchanged(rewriter: &Rewriter, op: &Op, operands: &[Value]) -> Option<Value> {
    let builder = &rewriter.builder;
    match (op, operands) {
        (&Op::Convert(to), &[x]) => (builder.element(x) == to).then_some(x),
        (Op::Move(Movement::Reshape(shape)), &[x]) => (builder.shape(x) == *shape).then_some(x),
        (Op::Move(Movement::Broadcast { shape, axes }), &[x]) => {
            (builder.shape(x) == *shape && axes.is_sorted()).then_some(x)
        }
        (Op::Move(Movement::Transpose(permutation)), &[x]) => permutation.is_sorted().then_some(x),
        (&Op::Binary(op), &[x, y]) => {
            let on_the_right = match op {
                Binary::Subtract => Binary::Add,
                Binary::Divide => Binary::Multiply,
                op => op,
            };
            if is_neutral(rewriter, on_the_right, y, x) {
                Some(x)
            } else {
                is_neutral(rewriter, op, x, y).then_some(y)
            }
        }
        (Op::Select, &[condition, when_true, when_false]) => match rewriter.uniform(condition) {
            Some(truth) => Some(if truth != 0.0 { when_true } else { when_false }),
            None => (when_true == when_false).then_some(when_false),
        },
        _ => None,
    }
}

/// Whether `op` with `constant` leaves `other` as it is. Adding zero changes a −0, which XLA ignores too. Public
/// values keep their exact meaning, so floats must be secret.
fn is_neutral(rewriter: &Rewriter, op: Binary, constant: Value, other: Value) -> bool {
    let element = rewriter.builder.element(other);
    let cell = rewriter.literal(constant).and_then(Literal::uniform_cell);
    cell.is_some() && cell == op.neutral(element) && (rewriter.is_secret(other) || !element.is_float())
}
