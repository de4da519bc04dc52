//! One comparison for a maximum and for the `compare` of the same operands, as a ReLU and its gradient have.

use std::cmp::Ordering;
use std::collections::HashMap;

use tallix_ir::{Binary, Diagnostic, Direction, Op, Program, Unary, Value};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by, rewrite};

/// A comparison by order that the program makes of two values.
#[derive(Clone, Copy)]
struct Comparison {
    direction: Direction,
    total_order: bool,
    /// Whether it has the values the other way round.
    is_swapped: bool,
}

type Comparisons = HashMap<[Value; 2], Comparison>;

pub(crate) fn share(program: Program, secret: &[bool]) -> Result<Program, Diagnostic> {
    let mut comparisons = Comparisons::new();
    let mut extremes = Vec::new();
    program.main.walk(&mut |instruction| {
        let &[x, y] = &instruction.operands[..] else { return };
        match instruction.op {
            Op::Compare { direction, total_order } if !matches!(direction, Direction::Equal | Direction::NotEqual) => {
                let comparison = |is_swapped| Comparison {
                    direction,
                    total_order,
                    is_swapped,
                };
                comparisons.insert([x, y], comparison(false));
                comparisons.insert([y, x], comparison(true));
            }
            Op::Binary(Binary::Maximum | Binary::Minimum) => extremes.push([x, y]),
            _ => {}
        }
    });
    if !extremes.iter().any(|pair| comparisons.contains_key(pair)) {
        return Ok(program);
    }
    let program = rewrite(&program, secret, &|rewriter, candidate| {
        as_select(&comparisons, rewriter, candidate)
    })?;
    // A pass that replaces nothing still merges the copies of each comparison.
    rewrite(&program, secret, &|_, _| Ok(None))
}

/// Spells a maximum or a minimum with a copy of the program's own comparison.
fn as_select(comparisons: &Comparisons, rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let Op::Binary(op @ (Binary::Maximum | Binary::Minimum)) = *candidate.op else {
        return Ok(None);
    };
    let Some(&Comparison {
        direction,
        total_order,
        is_swapped,
    }) = comparisons.get(candidate.old_operands)
    else {
        return Ok(None);
    };
    let mut pair = candidate.operands.clone();
    if !pair.iter().any(|&operand| rewriter.is_secret(operand)) {
        return Ok(None);
    }
    if is_swapped {
        pair.reverse();
    }
    let holds = rewriter.builder.op(Op::Compare { direction, total_order }, &pair)?;
    let holds_if_first_is_greater = direction.holds(Some(Ordering::Greater));
    if holds_if_first_is_greater != (op == Binary::Maximum) {
        pair.reverse();
    }
    let mut extreme = rewriter.builder.select(holds, pair[0], pair[1])?;

    // A NaN on either side wins, whatever the comparison says.
    for side in pair {
        let is_number = rewriter.uniform(side).is_some_and(|constant| !constant.is_nan());
        if rewriter.builder.element(side).is_float() && !is_number {
            let is_nan = rewriter.builder.unary(Unary::IsNan, side)?;
            extreme = rewriter.builder.select(is_nan, side, extreme)?;
        }
    }
    replaced_by(extreme)
}
