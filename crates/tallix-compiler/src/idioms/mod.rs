//! Patterns of dataflow that have a cheaper or more accurate form on secrets.

mod activations;
mod expansions;
mod gates;
mod known;
mod moments;
mod orders;
mod permutations;
mod products;
mod reductions;
mod scales;
mod searches;

use tallix_ir::Op;

pub(crate) use self::expansions::Expansions;
use crate::rewrite::{Candidate, Replacement, Rewriter};

/// The first pass, which puts functions together from their pieces.
pub(crate) fn gather_up(expansions: &Expansions, rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    match expansions.rewrite(rewriter, candidate)? {
        None => recognise(rewriter, candidate),
        function => Ok(function),
    }
}

/// The second pass. Idioms nest, as a sigmoid does in SiLU, and only what none of them took is worth fusing.
pub(crate) fn cheapen(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    // No later pass takes a sort apart, which would void this proof.
    if let Op::Sort { axis, keys: Some(keys) } = candidate.op {
        return permutations::place(rewriter, candidate, *axis, keys);
    }
    match recognise(rewriter, candidate)? {
        None => products::rewrite(rewriter, candidate),
        idiom => Ok(idiom),
    }
}

fn recognise(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    match candidate.op {
        Op::ReduceWindow(window) => match reductions::scan(rewriter, candidate, window)? {
            None => reductions::ramp_after_pooling(rewriter, candidate, window),
            scan => Ok(scan),
        },
        // A loop may be secret only in what it captures.
        Op::While => searches::rewrite(rewriter, candidate),
        _ if !candidate.operands.iter().any(|&operand| rewriter.is_secret(operand)) => Ok(None),
        Op::Unary(_) | Op::Binary(_) => arithmetic(rewriter, candidate),
        Op::Reduce { axes, .. } if candidate.operands.len() == 2 => {
            reductions::sum_of_products(rewriter, candidate, axes)
        }
        Op::Reduce {
            axes,
            neutral_start: false,
        } => orders::argmax(rewriter, candidate, axes),
        Op::Sort { axis, keys: None } => orders::sort(rewriter, candidate, *axis),
        Op::Gather { indexing, sizes } => permutations::reorder(rewriter, candidate, indexing, sizes),
        Op::Scatter(_) => reductions::scattered_differences(rewriter, candidate),
        _ => Ok(None),
    }
}

fn arithmetic(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    for idioms in [activations::rewrite, scales::rewrite, moments::rewrite] {
        if let Some(results) = idioms(rewriter, candidate)? {
            return Ok(Some(results));
        }
    }
    Ok(None)
}
