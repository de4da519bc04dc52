//! Constants, and ops that do nothing. A secret is never NaN and has no negative zero, so checks for those fold too.

use tallix_ir::{Binary, Direction, Op, Value};
use tallix_tensor::{Cells, ElementType, Literal, Movement, shape};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// Larger results are left to run time, unless they are views.
const MOST_FOLDED_ELEMENTS: usize = 1 << 12;

pub(crate) fn fold(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let operands = &candidate.operands[..];
    if let Some(literal) = constant(rewriter, candidate) {
        return replaced_by(rewriter.builder.constant(literal)?);
    }
    if let (&Op::Compare { direction, .. }, &[x, y]) = (candidate.op, operands)
        && x == y
        && rewriter.is_secret(x)
    {
        let holds = direction.holds(Some(std::cmp::Ordering::Equal));
        let literal = Literal::splat(ElementType::Bool, &rewriter.builder.shape(x), u8::from(holds).into());
        return replaced_by(rewriter.builder.constant(literal)?);
    }
    Ok(unchanged(rewriter, candidate.op, operands).map(|value| vec![value]))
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
            None if when_true == when_false => Some(when_false),
            None => clears_sign_of_zero(rewriter, condition, when_true, when_false).then_some(when_false),
        },
        _ => None,
    }
}

/// Whether `op` with `constant` leaves `other` as it is. Adding zero changes a public −0, so floats must be secret.
fn is_neutral(rewriter: &Rewriter, op: Binary, constant: Value, other: Value) -> bool {
    let element = rewriter.builder.element(other);
    let cell = rewriter.literal(constant).and_then(Literal::uniform_cell);
    cell.is_some() && cell == op.neutral(element) && (rewriter.is_secret(other) || !element.is_float())
}

/// Whether a select is `x == 0 ? 0 : x`, for a secret x.
fn clears_sign_of_zero(rewriter: &Rewriter, condition: Value, when_true: Value, x: Value) -> bool {
    let equal = Op::Compare {
        direction: Direction::Equal,
        total_order: false,
    };
    let Some([tested, other]) = rewriter.operands(condition, &equal) else {
        return false;
    };
    let is_zero = |value| rewriter.uniform(value) == Some(0.0);
    tested == x && rewriter.is_secret(x) && is_zero(other) && is_zero(when_true)
}
