//! Constants, and ops that do nothing. A secret is never NaN and has no negative zero, so checks for those fold too.

use tallix_ir::{Binary, Direction, Op, Value};
use tallix_tensor::{Cells, ElementType, Literal, Movement};

use crate::rewrite::{Candidate, Replacement, Rewriter};

/// Larger results are left to run time, unless they are views.
const MOST_FOLDED_ELEMENTS: usize = 1 << 12;

pub(crate) fn fold(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let operands = &candidate.operands[..];
    if let Some(literal) = constant(rewriter, candidate) {
        return Ok(Some(vec![rewriter.builder.constant(literal)?]));
    }
    if let (&Op::Compare { direction, .. }, &[x, y]) = (candidate.op, operands)
        && x == y
        && rewriter.is_secret(x)
    {
        let holds = direction.holds(Some(std::cmp::Ordering::Equal));
        let literal = Literal::splat(ElementType::Bool, &rewriter.builder.shape(x), u8::from(holds).into());
        return Ok(Some(vec![rewriter.builder.constant(literal)?]));
    }
    Ok(unchanged(rewriter, candidate.op, operands).map(|value| vec![value]))
}

fn constant(rewriter: &Rewriter, Candidate { op, operands, .. }: &Candidate) -> Option<Literal> {
    let literals: Vec<_> = operands
        .iter()
        .map(|&operand| rewriter.literal(operand).cloned())
        .collect::<Option<_>>()?;
    let shapes: Vec<_> = literals.iter().map(Literal::shape).collect();
    let (distinct, _) = tallix_eval::common_shapes(
        literals
            .iter()
            .filter(|_| op.is_elementwise())
            .map(|x| (x.cells().distinct_shape(), x.shape())),
    );
    let computed = match op {
        Op::Move(Movement::Broadcast { .. } | Movement::Transpose(_) | Movement::Slice(_) | Movement::Reshape(_)) => {
            Vec::new()
        }
        Op::DynamicSlice(_) => Vec::new(),
        Op::Move(movement) => movement.shape(&shapes).ok()?,
        _ if op.is_elementwise() => distinct,
        _ => return None,
    };
    (tallix_tensor::shape::count(&computed) <= MOST_FOLDED_ELEMENTS).then(|| tallix_eval::evaluate(op, literals))?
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
            // Adding zero changes a public −0, so floats must be secret.
            let is_neutral = |constant, other, op: Binary| {
                let (element, cell) = (
                    builder.element(other),
                    rewriter.literal(constant).and_then(Literal::uniform_cell),
                );
                cell.is_some() && cell == op.neutral(element) && (rewriter.is_secret(other) || !element.is_float())
            };
            let on_the_right = match op {
                Binary::Subtract => Binary::Add,
                Binary::Divide => Binary::Multiply,
                op => op,
            };
            is_neutral(y, x, on_the_right)
                .then_some(x)
                .or(is_neutral(x, y, op).then_some(y))
        }
        (Op::Select, &[condition, when_true, when_false]) => match rewriter.uniform(condition) {
            Some(truth) => Some(if truth != 0.0 { when_true } else { when_false }),
            None => {
                let tested = rewriter.operands(
                    condition,
                    &Op::Compare {
                        direction: Direction::Equal,
                        total_order: false,
                    },
                );
                let clears_zeros_sign = tested.is_some_and(|[x, zero]| {
                    x == when_false
                        && rewriter.is_secret(x)
                        && rewriter.uniform(zero) == Some(0.0)
                        && rewriter.uniform(when_true) == Some(0.0)
                });
                (when_true == when_false || clears_zeros_sign).then_some(when_false)
            }
        },
        _ => None,
    }
}
