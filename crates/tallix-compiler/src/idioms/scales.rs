//! Factors that fixed point cannot hold, in spellings whose results it can.

use tallix_ir::Binary::{Add, Divide, Multiply};
use tallix_ir::{Fault, Op, Unary, Value};
use tallix_tensor::shape::pick;

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// JAX's `hypot` chooses among three scales.
const MOST_SELECTS: usize = 2;

pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    match (candidate.op, &candidate.operands[..]) {
        (Op::Unary(Unary::Sqrt), &[sum]) => scaled_hypot(rewriter, sum),
        (Op::Binary(Divide), &[x, y]) => match with_one_scale(rewriter, x, y) {
            Some([x, y, _]) => replaced_by(rewriter.builder.divide(x, y)?),
            None => Ok(None),
        },
        (Op::Binary(Multiply), &[x, y]) => match unscaled(rewriter, x, y) {
            Some(value) => replaced_by(value),
            None => Ok(masked_quotient(rewriter, x, y)?.map(|quotient| vec![quotient])),
        },
        _ => Ok(None),
    }
}

/// Whether `value` is chosen among positive constants.
fn is_scale(rewriter: &Rewriter, value: Value, selects: usize) -> bool {
    match rewriter.operands(value, &Op::Select) {
        Some([_, x, y]) => selects > 0 && is_scale(rewriter, x, selects - 1) && is_scale(rewriter, y, selects - 1),
        None => rewriter
            .uniform(value)
            .is_some_and(|scale| scale.is_normal() && scale > 0.0),
    }
}

/// x, y and s, for x·s and y·s with a secret scale s.
fn with_one_scale(rewriter: &Rewriter, one: Value, other: Value) -> Option<[Value; 3]> {
    let [x, scale] = rewriter.operands(one, &Op::Binary(Multiply))?;
    let [y, same] = rewriter.operands(other, &Op::Binary(Multiply))?;
    let is_shared = scale == same && rewriter.is_secret(scale) && is_scale(rewriter, scale, MOST_SELECTS);
    is_shared.then_some([x, y, scale])
}

/// √((x·s)² + (y·s)²) is hypot(x, y)·s. JAX takes 2^±75 for s, which the op after this one cancels.
fn scaled_hypot(rewriter: &mut Rewriter, sum: Value) -> Replacement {
    let root = |square| {
        let [x, same] = rewriter.operands(square, &Op::Binary(Multiply))?;
        (x == same).then_some(x)
    };
    let squares = rewriter.operands(sum, &Op::Binary(Add));
    let Some([x, y, scale]) = squares.and_then(|[x, y]| with_one_scale(rewriter, root(x)?, root(y)?)) else {
        return Ok(None);
    };
    let length = rewriter.builder.hypot(x, y)?;
    replaced_by(rewriter.builder.multiply(length, scale)?)
}

/// x, for (x·s)·(1 / s) with a secret scale s.
fn unscaled(rewriter: &Rewriter, scaled: Value, inverse: Value) -> Option<Value> {
    let [x, scale] = rewriter.operands(scaled, &Op::Binary(Multiply))?;
    let is_secret_scale = rewriter.is_secret(scale) && is_scale(rewriter, scale, MOST_SELECTS);
    (is_secret_scale && are_reciprocal(rewriter, scale, inverse)).then_some(x)
}

fn are_reciprocal(rewriter: &Rewriter, scale: Value, inverse: Value) -> bool {
    let choices = |value| rewriter.operands::<3>(value, &Op::Select);
    if let Some(([when, a, b], [same, c, d])) = choices(scale).zip(choices(inverse)) {
        return when == same && are_reciprocal(rewriter, a, c) && are_reciprocal(rewriter, b, d);
    }
    let constants = rewriter.uniform(scale).zip(rewriter.uniform(inverse));
    constants.is_some_and(|(scale, inverse)| scale * inverse == 1.0)
}

/// where(kept, 1 / s, 0)·y is (kept·y) / where(kept, s, 1). `lstsq` has this, where 1 / s is often below a unit.
fn masked_quotient(rewriter: &mut Rewriter, factor: Value, y: Value) -> Result<Option<Value>, Fault> {
    let (source, varies_along) = rewriter.before_broadcast(factor);
    let parts = || {
        let [is_kept, reciprocal, zero] = rewriter.operands(source, &Op::Select)?;
        let [one, divisor] = rewriter.operands(reciprocal, &Op::Binary(Divide))?;
        let has_constants = rewriter.uniform(one) == Some(1.0) && rewriter.uniform(zero) == Some(0.0);
        let is_secret_float = rewriter.is_secret(divisor) && rewriter.builder.element(divisor).is_float();
        (has_constants && is_secret_float).then_some([is_kept, one, divisor])
    };
    let Some([is_kept, one, divisor]) = parts() else {
        return Ok(None);
    };
    let builder = &mut rewriter.builder;
    let shape = builder.shape(y);
    let zero = builder.full(one, 0.0)?;
    let mut spread_choice = |if_kept, otherwise| {
        let choice = builder.select(is_kept, if_kept, otherwise)?;
        let choice = builder.reshape(choice, &pick(&shape, &varies_along))?;
        builder.broadcast(choice, &shape, &varies_along)
    };
    let mask = spread_choice(one, zero)?;
    let divisor = spread_choice(divisor, one)?;
    let dividend = builder.multiply(mask, y)?;
    builder.divide(dividend, divisor).map(Some)
}
