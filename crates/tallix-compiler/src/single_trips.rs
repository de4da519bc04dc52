//! Finds loops that run exactly once, so that their bodies can take their place and idioms can match through them.
//!
//! An unrolled `scan` leaves such a loop, as `jnp.polyval` does.

use tallix_ir::{Binary, Direction, Instruction, Op, Region, Value};
use tallix_tensor::Cells;

fn definition(region: &Region, value: Value) -> Option<&Instruction> {
    region
        .body
        .iter()
        .map(AsRef::as_ref)
        .find(|instruction| instruction.results.contains(&value))
}

fn is_one(region: &Region, value: Value) -> bool {
    let op = definition(region, value).map(|instruction| &instruction.op);
    matches!(op, Some(Op::Constant(literal)) if literal.element.is_integer() && literal.uniform() == Some(1.0))
}

/// Where among the carried values the counter is, if the condition is `counter < 1`.
fn counter(condition: &Region) -> Option<usize> {
    let Instruction { op, operands, .. } = definition(condition, condition.results[0])?;
    let is_less = matches!(
        op,
        Op::Compare {
            direction: Direction::Less,
            ..
        }
    );
    if !is_less || !is_one(condition, operands[1]) {
        return None;
    }
    condition
        .parameters
        .iter()
        .position(|&parameter| parameter == operands[0])
}

/// The body of a `while` that counts from 0 to 1 in steps of 1. `is_zero` says whether the operand at a position is 0.
pub(crate) fn body(instruction: &Instruction, is_zero: impl Fn(usize) -> bool) -> Option<&Region> {
    let (Op::While, [condition, body]) = (&instruction.op, &instruction.regions[..]) else {
        return None;
    };
    let counter = counter(condition)?;
    let Instruction { op, operands, .. } = definition(body, body.results[counter])?;
    let steps_by_one =
        *op == Op::Binary(Binary::Add) && operands[0] == body.parameters[counter] && is_one(body, operands[1]);
    (steps_by_one && is_zero(counter)).then_some(body)
}
