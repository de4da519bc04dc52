//! What JAX's loops for the incomplete gamma and beta functions converge to, as integrals over t from 0 to infinity.
//!
//! A series or a continued fraction takes more terms the larger its parameters are. An integral takes the same nodes for
//! all, side by side. Each integrand is 1 at t = 0 and falls from there, over a *width* that the parameters give.
//!
//! **Source.** The rule is the trapezoid in u, for t = width·exp(u − exp(−u)): Takahasi and Mori, "Double Exponential
//! Formulas for Numerical Integration" (Publications of the RIMS, 1974).

use tallix_eval::functions::real;
use tallix_ir::Binary::{Add, Minimum};
use tallix_ir::{Builder, Fault, Unary, Value};
use tallix_tensor::{ElementType, Literal};

type Built = Result<Value, Fault>;

/// The nodes, in u. Beyond them lies less than the type's precision.
struct Rule {
    first: f64,
    step: f64,
    nodes: u32,
}

const FOR_F32: Rule = Rule {
    first: -2.75,
    step: 1.0 / 6.0,
    nodes: 39,
};
const FOR_F64: Rule = Rule {
    first: -3.3,
    step: 1.0 / 12.0,
    nodes: 90,
};

/// From this t on, the integrand of the upper gamma function is below e^−84. Its parts could overflow.
const END_OF_UPPER_GAMMA: f64 = 4.5;

/// The same numbers for each node, along a new last axis.
fn at_each(builder: &mut Builder, x: Value, nodes: Value) -> Built {
    let axes: Vec<_> = (0..builder.type_of(x).rank()).collect();
    builder.broadcast(x, &builder.shape(nodes), &axes)
}

/// ∫ exp(exponent(t)) dt, where the integrand's width is 1 / `rate`.
fn integral(builder: &mut Builder, rate: Value, exponent: impl FnOnce(&mut Builder, Value) -> Built) -> Built {
    let element = builder.element(rate);
    let rule = if element == ElementType::F64 { FOR_F64 } else { FOR_F32 };
    let mut shape = builder.shape(rate);
    let node_axis = shape.len();
    shape.push(rule.nodes as usize);
    let mut for_each_node = |of_u: &dyn Fn(f64) -> f64| {
        let values = (0..rule.nodes).map(|node| of_u(rule.first + rule.step * f64::from(node)));
        let values = builder.constant(Literal::from_floats(element, &shape[node_axis..], values))?;
        builder.broadcast(values, &shape, &[node_axis])
    };
    let log_of_place = |u: f64| u - real(Unary::Exp, -u);
    let places = for_each_node(&|u| real(Unary::Exp, log_of_place(u)))?;
    // The weights go into the exponent. As factors, the large ones would magnify fixed point's rounding.
    let log_weights = for_each_node(&|u| log_of_place(u) + real(Unary::Log, rule.step * (1.0 + real(Unary::Exp, -u))))?;

    let one = builder.full(rate, 1.0)?;
    let width = builder.divide(one, rate)?;
    let widths = at_each(builder, width, places)?;
    let t = builder.multiply(widths, places)?;
    let exponents = exponent(builder, t)?;
    let exponents = builder.add(exponents, log_weights)?;
    let terms = builder.unary(Unary::Exp, exponents)?;
    let sum = builder.sum(terms, &[node_axis])?;
    builder.multiply(sum, width)
}

fn times(builder: &mut Builder, parameter: Value, at_nodes: Value) -> Built {
    let parameter = at_each(builder, parameter, at_nodes)?;
    builder.multiply(parameter, at_nodes)
}

/// ∫ exp(a·s − x·(e^s − 1)) dt, where `to_s` takes t to ±t. The exponent starts with the slope −`slope`, and bends by x.
fn gamma_integral(
    builder: &mut Builder,
    [a, x]: [Value; 2],
    slope: Value,
    to_s: impl FnOnce(&mut Builder, Value) -> Built,
) -> Built {
    let bend = builder.unary(Unary::Sqrt, x)?;
    let rate = builder.add(slope, bend)?;
    integral(builder, rate, |builder, t| {
        let s = to_s(builder, t)?;
        let growth = builder.unary(Unary::Expm1, s)?;
        let from_a = times(builder, a, s)?;
        let from_x = times(builder, x, growth)?;
        builder.subtract(from_a, from_x)
    })
}

/// Σ xⁿ / ((a + 1)…(a + n)), for x ≤ max(a, 1). Its first term is taken apart, so that a tiny a leaves no long tail.
pub(super) fn lower_gamma(builder: &mut Builder, a: Value, x: Value) -> Built {
    let next_a = builder.binary_constant(Add, a, 1.0)?;
    let slope = builder.subtract(next_a, x)?;
    let rest = gamma_integral(builder, [next_a, x], slope, |builder, t| {
        builder.unary(Unary::Negate, t)
    })?;
    let rest = builder.multiply(x, rest)?;
    builder.binary_constant(Add, rest, 1.0)
}

/// Γ(a, x)·eˣ / xᵃ, for x ≥ max(a, 1).
pub(super) fn upper_gamma(builder: &mut Builder, a: Value, x: Value) -> Built {
    let slope = builder.subtract(x, a)?;
    gamma_integral(builder, [a, x], slope, |builder, t| {
        builder.binary_constant(Minimum, t, END_OF_UPPER_GAMMA)
    })
}

/// B(x; a, b)·a / (xᵃ·(1 − x)ᵇ), for x ≤ (a + 1) / (a + b + 2). With the odds r = x / (1 − x), it is
///
/// ```text
/// 1 + (a + b)·r·∫ exp(−(a + 1)·t)·(1 + r·(1 − exp(−t)))^(b − 1) dt
/// ```
pub(super) fn beta(builder: &mut Builder, a: Value, b: Value, x: Value) -> Built {
    let one = builder.full(x, 1.0)?;
    let complement = builder.subtract(one, x)?;
    let odds = builder.divide(x, complement)?;
    let next_a = builder.add(a, one)?;
    let power = builder.subtract(b, one)?;

    // The exponent starts with the slope (b − 1)·r − (a + 1), and bends by about b·r / (1 − x).
    let rise = builder.multiply(power, odds)?;
    let slope = builder.subtract(next_a, rise)?;
    let b_times_x = builder.multiply(b, x)?;
    let root = builder.unary(Unary::Sqrt, b_times_x)?;
    let bend = builder.divide(root, complement)?;
    let rate = builder.add(slope, bend)?;
    let rest = integral(builder, rate, |builder, t| {
        let negative_t = builder.unary(Unary::Negate, t)?;
        let decay = builder.unary(Unary::Expm1, negative_t)?;
        let loss = times(builder, odds, decay)?;
        let gain = builder.unary(Unary::Negate, loss)?;
        let log_base = builder.unary(Unary::Log1p, gain)?;
        let from_b = times(builder, power, log_base)?;
        let from_a = times(builder, next_a, negative_t)?;
        builder.add(from_a, from_b)
    })?;
    let total = builder.add(a, b)?;
    let factor = builder.multiply(total, odds)?;
    let rest = builder.multiply(factor, rest)?;
    builder.add(one, rest)
}
