//! Functions that arrive in pieces. Piece by piece they would overflow, and cost several times as much.

use tallix_ir::{Binary, Fault, Op, Unary, Value};

use super::gates;
use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    if !rewriter.builder.element(candidate.operands[0]).is_float() {
        return Ok(None);
    }
    if let (Op::Binary(Binary::Divide), &[x, y]) = (candidate.op, &candidate.operands[..])
        && let Some(exponent) = one_plus_exp(rewriter, y)
    {
        return replaced_by(over_one_plus_exp(rewriter, x, exponent)?);
    }
    if *candidate.op == Op::Unary(Unary::Exp)
        && let Some([x, maximum]) = rewriter.operands(candidate.operands[0], &Op::Binary(Binary::Subtract))
        && is_maximum_of(rewriter, maximum, x)
    {
        let shifted = rewriter.builder.binary(Binary::SubtractMaximum, x, maximum)?;
        return replaced_by(rewriter.builder.unary(Unary::ExpNonPositive, shifted)?);
    }
    // A sigmoid far below one unit would lose its logarithm. PyTorch's `LogSigmoid` arrives so.
    if *candidate.op == Op::Unary(Unary::Log)
        && let Some(x) = rewriter.argument(candidate.operands[0], Unary::Logistic)
    {
        let negated = rewriter.builder.unary(Unary::Negate, x)?;
        let size = rewriter.builder.unary(Unary::Softplus, negated)?;
        return replaced_by(rewriter.builder.unary(Unary::Negate, size)?);
    }
    match whole_function(rewriter, candidate) {
        Some((function, x)) => replaced_by(rewriter.builder.unary(function, x)?),
        None => Ok(None),
    }
}

/// x / (1 + e^exponent), as a sigmoid.
fn over_one_plus_exp(rewriter: &mut Rewriter, x: Value, exponent: Value) -> Result<Value, Fault> {
    if rewriter.argument(x, Unary::Exp) == Some(exponent) {
        return rewriter.builder.unary(Unary::Logistic, exponent);
    }
    let negated = match rewriter.argument(exponent, Unary::Negate) {
        Some(negated) => negated,
        None => rewriter.builder.unary(Unary::Negate, exponent)?,
    };
    let sigmoid = rewriter.builder.unary(Unary::Logistic, negated)?;
    if rewriter.uniform(x) == Some(1.0) {
        Ok(sigmoid)
    } else {
        rewriter.builder.binary(Binary::Multiply, x, sigmoid)
    }
}

/// The secret x, if `value` is 1 + e^x.
fn one_plus_exp(rewriter: &Rewriter, value: Value) -> Option<Value> {
    let power = rewriter.beside(value, Binary::Add, 1.0)?;
    let exponent = rewriter.argument(power, Unary::Exp)?;
    rewriter.is_secret(exponent).then_some(exponent)
}

/// The function that the candidate ends, and its argument.
fn whole_function(rewriter: &Rewriter, candidate: &Candidate) -> Option<(Unary, Value)> {
    match (candidate.op, &candidate.operands[..]) {
        (Op::Unary(Unary::Log1p), &[x]) => Some((Unary::Softplus, rewriter.argument(x, Unary::Exp)?)),
        (Op::Unary(Unary::Log), &[x]) => Some((Unary::Softplus, one_plus_exp(rewriter, x)?)),

        (Op::Binary(Binary::Add), &[x, y]) => {
            let argument = stable_softplus(rewriter, x, y).or_else(|| stable_softplus(rewriter, y, x))?;
            Some((Unary::Softplus, argument))
        }
        (Op::Binary(Binary::Multiply), &[x, y]) => gates::recognise(rewriter, [x, y]),
        _ => None,
    }
}

/// The x for which `ramp` is max(x, 0) and `rest` is softplus(−|x|).
fn stable_softplus(rewriter: &Rewriter, ramp: Value, rest: Value) -> Option<Value> {
    let x = rewriter.beside(ramp, Binary::Maximum, 0.0)?;
    let negated = rewriter.argument(rest, Unary::Softplus)?;
    let size = rewriter.argument(negated, Unary::Negate)?;
    (rewriter.argument(size, Unary::Abs)? == x).then_some(x)
}

/// Whether `spread` is max(x), with each maximum broadcast back along the axes that it was taken over.
fn is_maximum_of(rewriter: &Rewriter, spread: Value, x: Value) -> bool {
    let (maximum, varies_along) = rewriter.before_broadcast(spread);
    let Some(reduce) = rewriter.definition(maximum) else {
        return false;
    };
    let Op::Reduce { axes, .. } = &reduce.op else {
        return false;
    };
    let is_maximum_of_x = reduce.operands[0] == x && reduce.regions[0].as_reorderable() == Some(Binary::Maximum);
    let shape = rewriter.builder.shape(x);
    let kept = (0..shape.len()).filter(|axis| !axes.contains(axis) && shape[*axis] > 1);
    is_maximum_of_x && kept.eq(varies_along)
}
