//! Products that need fewer truncations: one for a sum of them, and none with an integer or a bit.

use tallix_ir::{Binary, Op, Unary, Value};
use tallix_tensor::ElementType;

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// Each step of a longer sum would copy all the factors before it.
const MOST_FACTORS: usize = 32;

pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let &[x, y] = &candidate.operands[..] else {
        return Ok(None);
    };
    if !(rewriter.is_secret(x) && rewriter.is_secret(y) && rewriter.builder.element(x).is_float()) {
        return Ok(None);
    }
    match candidate.op {
        Op::Binary(Binary::Multiply) | Op::Dot(_) => with_whole_factor(rewriter, candidate.op, [x, y]),
        Op::Binary(op @ (Binary::Add | Binary::Subtract)) => {
            let (Some(left), Some(mut right)) = (factors(rewriter, x), factors(rewriter, y)) else {
                return Ok(None);
            };
            if *op == Binary::Subtract {
                // One factor of each product.
                for factor in right.iter_mut().step_by(2) {
                    *factor = rewriter.builder.unary(Unary::Negate, *factor)?;
                }
            }
            replaced_by(rewriter.builder.op(Op::SumOfProducts, &[left, right].concat())?)
        }
        _ => Ok(None),
    }
}

/// A product in which one factor is an integer or a boolean that was converted for it alone.
fn with_whole_factor(rewriter: &mut Rewriter, op: &Op, mut factors: [Value; 2]) -> Replacement {
    let element = rewriter.builder.element(factors[0]);
    let whole = |side: usize| {
        let [source] = rewriter.operands(factors[side], &Op::Convert(element))?;
        let is_whole = !rewriter.builder.element(source).is_float();
        (is_whole && rewriter.has_one_use(factors[side])).then_some((side, source))
    };
    let Some((side, source)) = whole(0).or(whole(1)) else {
        return Ok(None);
    };
    let builder = &mut rewriter.builder;
    if builder.element(source) == ElementType::Bool && op.is_elementwise() {
        let zero = builder.full(factors[0], 0.0)?;
        return replaced_by(builder.select(source, factors[1 - side], zero)?);
    }
    factors[side] = builder.op(Op::WholeFactor(element), &[source])?;
    replaced_by(builder.op(op.clone(), &factors)?)
}

/// The factors of a product of secrets, or of a sum of such products, that nothing else uses.
fn factors(rewriter: &Rewriter, value: Value) -> Option<Vec<Value>> {
    let definition = rewriter.definition(value)?;
    let factors = &definition.operands;
    if !rewriter.has_one_use(value) || factors.len() >= MOST_FACTORS {
        return None;
    }
    let are_secret = factors.iter().all(|&factor| rewriter.is_secret(factor));
    match definition.op {
        Op::Binary(Binary::Multiply) if are_secret => Some(factors.clone()),
        Op::SumOfProducts => Some(factors.clone()),
        _ => None,
    }
}
