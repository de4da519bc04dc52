//! Patterns of dataflow that have a cheaper or more accurate form on secrets.

mod activations;
mod orders;
mod reductions;

use tallix_ir::Op;

use crate::rewrite::{Candidate, Replacement, Rewriter};

pub(crate) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    match candidate.op {
        Op::ReduceWindow(window) => reductions::scan(rewriter, candidate, window),
        _ if !candidate.operands.iter().any(|&operand| rewriter.is_secret(operand)) => Ok(None),
        Op::Unary(_) | Op::Binary(_) => activations::rewrite(rewriter, candidate),
        Op::Reduce { axes, .. } if candidate.operands.len() == 2 => {
            reductions::sum_of_products(rewriter, candidate, axes)
        }
        Op::Reduce { axes, neutral_start: false } => orders::argmax(rewriter, candidate, axes),
        Op::Sort { axis, keys: None } => orders::sort(rewriter, candidate, *axis),
        _ => Ok(None),
    }
}
