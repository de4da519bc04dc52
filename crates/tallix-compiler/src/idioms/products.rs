//! Products that need fewer truncations: one for a sum of them, and none with an integer or a bit.

use tallix_ir::{Binary, Op, Unary, Value};
use tallix_tensor::ElementType;

use crate::rewrite::{Candidate, Replacement, Rewriter};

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
            let (Some(left), Some(mut right)) = (rewriter.factors(x), rewriter.factors(y)) else {
                return Ok(None);
            };
            for factor in right.iter_mut().step_by(2).filter(|_| *op == Binary::Subtract) {
                *factor = rewriter.builder.unary(Unary::Negate, *factor)?;
            }
            Ok(Some(vec![
                rewriter.builder.op(Op::SumOfProducts, &[left, right].concat())?,
            ]))
        }
        _ => Ok(None),
    }
}

fn with_whole_factor(rewriter: &mut Rewriter, op: &Op, mut factors: [Value; 2]) -> Replacement {
    let element = rewriter.builder.element(factors[0]);
    let whole = |side: usize| {
        let [source] = rewriter.operands(factors[side], &Op::Convert(element))?;
        (!rewriter.builder.element(source).is_float() && rewriter.has_one_use(factors[side])).then_some((side, source))
    };
    let Some((side, source)) = whole(0).or(whole(1)) else {
        return Ok(None);
    };
    let builder = &mut rewriter.builder;
    if builder.element(source) == ElementType::Bool && op.is_elementwise() {
        let zero = builder.full(factors[0], 0.0)?;
        return Ok(Some(vec![builder.select(source, factors[1 - side], zero)?]));
    }
    factors[side] = builder.op(Op::WholeFactor(element), &[source])?;
    Ok(Some(vec![builder.op(op.clone(), &factors)?]))
}

impl Rewriter {
    /// The factors of a product of secrets, or of a sum of such products, that nothing else uses.
    fn factors(&self, value: Value) -> Option<Vec<Value>> {
        let definition = self
            .definition(value)
            .filter(|definition| self.has_one_use(value) && definition.operands.len() < MOST_FACTORS)?;
        let is_product = definition.op == Op::Binary(Binary::Multiply)
            && definition.operands.iter().all(|&factor| self.is_secret(factor));
        (is_product || definition.op == Op::SumOfProducts).then(|| definition.operands.clone())
    }
}
