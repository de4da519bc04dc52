//! SiLU and GELU, which are x times a gate of x, however a library spreads their constants among the factors.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tallix_eval::functions::GELU_CUBIC;
use tallix_ir::{Binary, Op, Unary, Value};
use tallix_tensor::{ElementType, FloatFields};

use crate::rewrite::Rewriter;

/// A factor is read as it stands, and with one and two constants taken out.
const READINGS: usize = 3;
/// How many ops deep a gate's polynomial may be spelt.
const MOST_DEPTH: usize = 8;
/// A coefficient is a product of rounded constants, so it may be off by a few units in the last place.
const SLACK_UNITS: f64 = 4.0;
/// Libraries write their constants to float32's precision, even in a wider program.
const MOST_MANTISSA_BITS: u32 = 22;

/// The coefficients of 1, x, x² and x³.
type Cubic = [f64; 4];

/// A constant times a value.
#[derive(Clone, Copy)]
struct Scaled {
    scale: f64,
    value: Value,
}

/// The function that a product of these factors is, and its argument.
pub(super) fn recognise(rewriter: &Rewriter, mut factors: [Value; 2]) -> Option<(Unary, Value)> {
    let mut outer_scale = 1.0;
    if let Some(outer) = as_scaled(rewriter, factors) {
        outer_scale = outer.scale;
        factors = rewriter.operands(outer.value, &Op::Binary(Binary::Multiply))?;
    }
    for left in readings(rewriter, factors[0]) {
        for right in readings(rewriter, factors[1]) {
            let scale = outer_scale * left.scale * right.scale;
            for [x, gate] in [[left.value, right.value], [right.value, left.value]] {
                if let Some(function) = gated(rewriter, scale, x, gate) {
                    return Some((function, x));
                }
            }
        }
    }
    None
}

fn as_scaled(rewriter: &Rewriter, [x, y]: [Value; 2]) -> Option<Scaled> {
    match (rewriter.uniform(x), rewriter.uniform(y)) {
        (Some(scale), _) => Some(Scaled { scale, value: y }),
        (_, Some(scale)) => Some(Scaled { scale, value: x }),
        _ => None,
    }
}

/// Ways to read `value` as a constant times another value. The function's own argument may be such a product too.
fn readings(rewriter: &Rewriter, value: Value) -> impl Iterator<Item = Scaled> {
    let peel = |outer: &Scaled| {
        let factors = rewriter.operands(outer.value, &Op::Binary(Binary::Multiply))?;
        let inner = as_scaled(rewriter, factors)?;
        Some(Scaled {
            scale: outer.scale * inner.scale,
            value: inner.value,
        })
    };
    std::iter::successors(Some(Scaled { scale: 1.0, value }), peel).take(READINGS)
}

/// The function that scale·x·gate is.
fn gated(rewriter: &Rewriter, scale: f64, x: Value, gate: Value) -> Option<Unary> {
    let ElementType::Float(float) = rewriter.builder.element(x) else {
        return None;
    };
    let (_, mantissa_bits) = float.fields();
    let slack = SLACK_UNITS / f64::from(1 << mantissa_bits.min(MOST_MANTISSA_BITS));
    let is_close = |(got, wanted): (f64, f64)| (got - wanted).abs() <= slack * wanted.abs();
    // Whether `value` is `function` of this polynomial in x.
    let is = |value, function, wanted: Cubic| {
        let argument = rewriter.argument(value, function);
        let polynomial = argument.and_then(|argument| cubic(rewriter, argument, x, MOST_DEPTH));
        polynomial.is_some_and(|got| got.into_iter().zip(wanted).all(is_close))
    };
    let above_one = rewriter.beside(gate, Binary::Add, 1.0);
    let root = FRAC_2_PI.sqrt();
    match scale {
        1.0 if rewriter.argument(gate, Unary::Logistic) == Some(x) => Some(Unary::Silu),
        0.5 if is(gate, Unary::Erfc, [0.0, -FRAC_1_SQRT_2, 0.0, 0.0]) => Some(Unary::GeluErf),
        0.5 if is(above_one?, Unary::Erf, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]) => Some(Unary::GeluErf),
        0.5 if is(above_one?, Unary::Tanh, [0.0, root, 0.0, root * GELU_CUBIC]) => Some(Unary::GeluTanh),
        _ => None,
    }
}

/// `value` as a polynomial in x, however it is spelt.
fn cubic(rewriter: &Rewriter, value: Value, x: Value, depth: usize) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(constant) = rewriter.uniform(value) {
        return Some([constant, 0.0, 0.0, 0.0]);
    }
    let definition = rewriter.definition(value).filter(|_| depth > 0)?;
    let operands = &definition.operands;
    let operand = |i: usize| cubic(rewriter, operands[i], x, depth - 1);
    match definition.op {
        Op::Unary(Unary::Negate) => Some(operand(0)?.map(|c| -c)),
        Op::Binary(Binary::Add) => {
            let a = operand(0)?;
            let b = operand(1)?;
            Some(std::array::from_fn(|k| a[k] + b[k]))
        }
        Op::Binary(Binary::Multiply) => product(operand(0)?, operand(1)?),
        Op::Binary(Binary::Divide) => {
            let divisor = rewriter.uniform(operands[1])?;
            Some(operand(0)?.map(|c| c / divisor))
        }
        Op::Binary(Binary::Power) if operands[0] == x && rewriter.uniform(operands[1]) == Some(3.0) => {
            Some([0.0, 0.0, 0.0, 1.0])
        }
        _ => None,
    }
}

/// None if its degree is past 3.
fn product(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut terms = [0.0; 7];
    for i in 0..a.len() {
        for j in 0..b.len() {
            terms[i + j] += a[i] * b[j];
        }
    }
    let (cubic, higher) = terms.split_first_chunk()?;
    higher.iter().all(|&term| term == 0.0).then_some(*cubic)
}
