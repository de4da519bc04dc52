//! Hurwitz's ζ(s, q) = Σ (q + k)^−s, and the derivatives of digamma, which are multiples of it.
//!
//! The first terms are summed, and the Euler–Maclaurin formula gives the rest from the next one.

use crate::Binary::{Add, Multiply, Power, Remainder};
use crate::{Builder, Direction, Fault, Unary, Value};

type Built = Result<Value, Fault>;

/// With so many terms before it, the formula's own fall by a factor of about 30 each.
const SUMMED_TERMS: usize = 10;
/// The Bernoulli numbers B₂, B₄ and so on.
const BERNOULLI: [f64; 7] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
];

pub(crate) fn zeta(builder: &mut Builder, s: Value, q: Value) -> Built {
    let mut shape = builder.shape(s);
    let own_axes: Vec<_> = (0..shape.len()).collect();
    let term_axis = shape.len();
    shape.push(SUMMED_TERMS + 1);
    let counts = builder.iota(&shape, term_axis)?;
    let counts = builder.convert(counts, builder.element(s))?;
    let starts = builder.broadcast(q, &shape, &own_axes)?;
    let bases = builder.add(starts, counts)?;
    let negative_s = builder.unary(Unary::Negate, s)?;
    let exponents = builder.broadcast(negative_s, &shape, &own_axes)?;
    let terms = builder.binary(Power, bases, exponents)?;
    let summed = builder.slice(terms, term_axis, 0, SUMMED_TERMS)?;
    let head = builder.sum(summed, &[term_axis])?;

    // With w = q + the number of terms, the rest is w^(1−s)·(1 / (s − 1) + (1/2 + the corrections) / w).
    let w = builder.binary_constant(Add, q, SUMMED_TERMS as f64)?;
    let one_less_s = builder.binary_constant(Add, negative_s, 1.0)?;
    let s_less_one = builder.unary(Unary::Negate, one_less_s)?;
    let power = builder.binary(Power, w, one_less_s)?;
    let integral = builder.divide(power, s_less_one)?;
    let next_term = builder.slice(terms, term_axis, SUMMED_TERMS, SUMMED_TERMS + 1)?;
    let next_term = builder.reshape(next_term, &shape[..term_axis])?;
    let factor = corrections(builder, s, w)?;
    let corrected = builder.multiply(next_term, factor)?;
    let rest = builder.add(integral, corrected)?;
    let total = builder.add(head, rest)?;

    // The sum diverges at s = 1, and has no value below.
    let is_pole = builder.compare_constant(Direction::Equal, s, 1.0)?;
    let total = builder.constant_if(is_pole, f64::INFINITY, total)?;
    let is_below = builder.compare_constant(Direction::Less, s, 1.0)?;
    builder.constant_if(is_below, f64::NAN, total)
}

/// 1/2 + Σ B₂ⱼ / (2j)! · s·(s + 1)…(s + 2j − 2) / w^(2j−1). Each step of the product is divided down at once.
fn corrections(builder: &mut Builder, s: Value, w: Value) -> Built {
    let mut sum = builder.full(s, 0.5)?;
    let mut product = builder.full(s, 1.0)?;
    for step in 0..2 * BERNOULLI.len() - 1 {
        let rising = builder.binary_constant(Add, s, step as f64)?;
        let falling = builder.binary_constant(Multiply, w, (step + 2) as f64)?;
        let ratio = builder.divide(rising, falling)?;
        product = builder.multiply(product, ratio)?;
        if step % 2 == 0 {
            let term = builder.binary_constant(Multiply, product, BERNOULLI[step / 2])?;
            sum = builder.add(sum, term)?;
        }
    }
    Ok(sum)
}

/// Digamma for n = 0, and otherwise (−1)^(n+1)·n!·ζ(n + 1, x).
pub(crate) fn polygamma(builder: &mut Builder, n: Value, x: Value) -> Built {
    let order = builder.binary_constant(Add, n, 1.0)?;
    let sum = zeta(builder, order, x)?;
    let factorial = builder.unary(Unary::Gamma, order)?;
    let size = builder.multiply(factorial, sum)?;
    let parity = builder.binary_constant(Remainder, n, 2.0)?;
    let is_even = builder.compare_constant(Direction::Equal, parity, 0.0)?;
    let derivative = builder.negate_if(is_even, size)?;
    let digamma = builder.unary(Unary::Digamma, x)?;
    let is_zeroth = builder.compare_constant(Direction::Equal, n, 0.0)?;
    builder.select(is_zeroth, digamma, derivative)
}
