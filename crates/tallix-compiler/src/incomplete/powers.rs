//! The factor xᵃ before a loop's result, which JAX spells exp(a·log x + …).
//!
//! Fixed point has no log 0, and takes that of a fraction of a unit. For a small a, the power is then far from 0.

use tallix_ir::Binary::{Add, And, Multiply, Subtract};
use tallix_ir::{Direction, Op, Unary, Value};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// JAX's exponents have three terms.
const MOST_DEPTH: usize = 2;

struct Power {
    base: Value,
    exponent: Value,
}

/// Multiplies by 0 where the power is 0. That changes no float, not even a NaN.
pub(crate) fn vanish_at_zero(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    if *candidate.op != Op::Unary(Unary::Exp) {
        return Ok(None);
    }
    let Some(power) = among_terms(rewriter, candidate.operands[0], MOST_DEPTH) else {
        return Ok(None);
    };
    let builder = &mut rewriter.builder;
    let is_zero = builder.compare_constant(Direction::Equal, power.base, 0.0)?;
    let is_positive = builder.compare_constant(Direction::Greater, power.exponent, 0.0)?;
    let vanishes = builder.binary(And, is_zero, is_positive)?;
    let stays = builder.unary(Unary::Not, vanishes)?;
    let mask = builder.convert(stays, builder.element(power.base))?;
    let result = builder.unary(Unary::Exp, candidate.operands[0])?;
    replaced_by(builder.multiply(result, mask)?)
}

/// A power of a secret whose logarithm is added to `sum`.
fn among_terms(rewriter: &Rewriter, sum: Value, depth: usize) -> Option<Power> {
    let found = rewriter.definition(sum)?;
    let power = |log, exponent| {
        let base = rewriter.argument(log, Unary::Log)?;
        rewriter.is_secret(base).then_some(Power { base, exponent })
    };
    let inner = |term| among_terms(rewriter, term, depth.checked_sub(1)?);
    match (&found.op, &found.operands[..]) {
        (Op::Binary(Multiply), &[x, y]) => power(x, y).or(power(y, x)),
        (Op::Binary(Add), &[x, y]) => inner(x).or(inner(y)),
        (Op::Binary(Subtract), &[x, _]) => inner(x),
        _ => None,
    }
}
