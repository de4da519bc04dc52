//! Functions that arrive in pieces. Piece by piece they would overflow, and cost several times as much.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tallix_eval::functions::GELU_CUBIC;
use tallix_ir::{Binary, Fault, Op, Unary, Value};
use tallix_tensor::{ElementType, FloatFields};

use crate::rewrite::{Candidate, Replacement, Rewriter};

/// The coefficients of 1, x, x² and x³.
type Cubic = [f64; 4];

pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    if !rewriter.builder.element(candidate.operands[0]).is_float() {
        return Ok(None);
    }
    let result = match (candidate.op, &candidate.operands[..]) {
        (Op::Binary(Binary::Divide), &[x, y]) if let Some(exponent) = rewriter.one_plus_exp(y) => {
            Some(over_one_plus_exp(rewriter, x, exponent)?)
        }
        (op, operands) => rewriter
            .whole_function(op, operands)
            .map(|(op, x)| rewriter.builder.unary(op, x))
            .transpose()?,
    };
    Ok(result.map(|result| vec![result]))
}

/// x / (1 + e^exponent), as a sigmoid.
fn over_one_plus_exp(rewriter: &mut Rewriter, x: Value, exponent: Value) -> Result<Value, Fault> {
    if rewriter.unary(x, Unary::Exp) == Some(exponent) {
        return rewriter.builder.unary(Unary::Logistic, exponent);
    }
    let argument = rewriter
        .unary(exponent, Unary::Negate)
        .map_or_else(|| rewriter.builder.unary(Unary::Negate, exponent), Ok)?;
    let sigmoid = rewriter.builder.unary(Unary::Logistic, argument)?;
    if rewriter.uniform(x) == Some(1.0) {
        Ok(sigmoid)
    } else {
        rewriter.builder.binary(Binary::Multiply, x, sigmoid)
    }
}

impl Rewriter {
    fn unary(&self, value: Value, op: Unary) -> Option<Value> {
        self.operands(value, &Op::Unary(op)).map(|[x]| x)
    }

    /// The operand beside the constant, if `value` is a commutative `op` of the two.
    fn beside(&self, value: Value, op: Binary, constant: f64) -> Option<Value> {
        let [x, y] = self.operands(value, &Op::Binary(op))?;
        (self.uniform(x) == Some(constant))
            .then_some(y)
            .or((self.uniform(y) == Some(constant)).then_some(x))
    }

    fn one_plus_exp(&self, value: Value) -> Option<Value> {
        self.unary(self.beside(value, Binary::Add, 1.0)?, Unary::Exp)
            .filter(|&exponent| self.is_secret(exponent))
    }

    fn whole_function(&self, op: &Op, operands: &[Value]) -> Option<(Unary, Value)> {
        match (op, operands) {
            (Op::Unary(Unary::Log1p), &[x]) => Some((Unary::Softplus, self.unary(x, Unary::Exp)?)),
            (Op::Unary(Unary::Log), &[x]) => Some((Unary::Softplus, self.one_plus_exp(x)?)),
            (Op::Unary(Unary::Exp), &[x]) => self.is_less_its_maximum(x).then_some((Unary::ExpNonPositive, x)),
            (Op::Binary(Binary::Add), &[x, y]) => self.stable_softplus(x, y).or_else(|| self.stable_softplus(y, x)),
            (Op::Binary(Binary::Multiply), &[x, y]) => {
                let outer = self
                    .scaling([x, y])
                    .map(|(scale, inner)| (scale, self.operands(inner, &Op::Binary(Binary::Multiply))));
                let (scale, [x, y]) = outer.map_or(Some((1.0, [x, y])), |(scale, factors)| Some((scale, factors?)))?;
                let mut readings = self.readings(x).flat_map(|x| self.readings(y).map(move |y| (x, y)));
                readings.find_map(|((a, x), (b, y))| {
                    self.gated(scale * a * b, x, y)
                        .or_else(|| self.gated(scale * a * b, y, x))
                })
            }
            _ => None,
        }
    }

    /// max(x, 0) + softplus(−|x|).
    fn stable_softplus(&self, ramp: Value, rest: Value) -> Option<(Unary, Value)> {
        let x = self.beside(ramp, Binary::Maximum, 0.0)?;
        let inner = [Unary::Softplus, Unary::Negate, Unary::Abs]
            .into_iter()
            .try_fold(rest, |value, op| self.unary(value, op))?;
        (inner == x).then_some((Unary::Softplus, x))
    }

    /// Whether `value` is x − max(x), with each maximum broadcast back along the axes that it was taken over.
    fn is_less_its_maximum(&self, value: Value) -> bool {
        let Some([x, spread]) = self.operands(value, &Op::Binary(Binary::Subtract)) else {
            return false;
        };
        let ((maximum, spread_axes), shape) = (self.before_broadcast(spread), self.builder.shape(x));
        self.definition(maximum).is_some_and(|reduce| {
            let Op::Reduce { axes, .. } = &reduce.op else {
                return false;
            };
            let kept = (0..shape.len()).filter(|axis| !axes.contains(axis) && shape[*axis] > 1);
            reduce.operands[0] == x
                && reduce.regions[0].as_reorderable() == Some(Binary::Maximum)
                && kept.eq(spread_axes)
        })
    }

    /// The constant among two factors, and the other.
    fn scaling(&self, [x, y]: [Value; 2]) -> Option<(f64, Value)> {
        self.uniform(x)
            .map(|scale| (scale, y))
            .or(self.uniform(y).map(|scale| (scale, x)))
    }

    /// Ways to read `value` as a constant times another value. The function's own argument may be such a product too.
    fn readings(&self, value: Value) -> impl Iterator<Item = (f64, Value)> {
        let peel = |&(outer, value): &(f64, Value)| {
            self.scaling(self.operands(value, &Op::Binary(Binary::Multiply))?)
                .map(|(inner, rest)| (outer * inner, rest))
        };
        std::iter::successors(Some((1.0, value)), peel).take(3)
    }

    /// The function that scale·x·gate is.
    fn gated(&self, scale: f64, x: Value, gate: Value) -> Option<(Unary, Value)> {
        // Constants are rounded to the program's float type.
        let ElementType::Float(float) = self.builder.element(x) else {
            return None;
        };
        let slack = 4.0 / f64::from(1 << float.fields().1.min(22));
        let is = |outer, value, wanted: Cubic| {
            let inner = self.unary(value, outer).and_then(|inner| self.cubic(inner, x, 8));
            inner.is_some_and(|inner| {
                inner
                    .iter()
                    .zip(wanted)
                    .all(|(got, wanted)| (got - wanted).abs() <= slack * wanted.abs())
            })
        };
        let (above_one, root) = (self.beside(gate, Binary::Add, 1.0), FRAC_2_PI.sqrt());
        let op = match scale {
            1.0 if self.unary(gate, Unary::Logistic) == Some(x) => Unary::Silu,
            0.5 if is(Unary::Erfc, gate, [0.0, -FRAC_1_SQRT_2, 0.0, 0.0]) => Unary::GeluErf,
            0.5 if is(Unary::Erf, above_one?, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]) => Unary::GeluErf,
            0.5 if is(Unary::Tanh, above_one?, [0.0, root, 0.0, root * GELU_CUBIC]) => Unary::GeluTanh,
            _ => return None,
        };
        Some((op, x))
    }

    /// `value` as a polynomial in x, however it is spelt.
    fn cubic(&self, value: Value, x: Value, depth: usize) -> Option<Cubic> {
        if value == x {
            return Some([0.0, 1.0, 0.0, 0.0]);
        }
        if let Some(constant) = self.uniform(value) {
            return Some([constant, 0.0, 0.0, 0.0]);
        }
        let definition = self.definition(value).filter(|_| depth > 0)?;
        let operand = |i: usize| self.cubic(definition.operands[i], x, depth - 1);
        match definition.op {
            Op::Unary(Unary::Negate) => Some(operand(0)?.map(|c| -c)),
            Op::Binary(Binary::Add) => operand(0)
                .zip(operand(1))
                .map(|(a, b)| std::array::from_fn(|k| a[k] + b[k])),
            Op::Binary(Binary::Divide) => operand(0)
                .zip(self.uniform(definition.operands[1]))
                .map(|(a, divisor)| a.map(|c| c / divisor)),
            Op::Binary(Binary::Power)
                if definition.operands[0] == x && self.uniform(definition.operands[1]) == Some(3.0) =>
            {
                Some([0.0, 0.0, 0.0, 1.0])
            }
            Op::Binary(Binary::Multiply) => {
                let (a, b, mut product) = (operand(0)?, operand(1)?, [0.0; 7]);
                (0..16).for_each(|i| product[i / 4 + i % 4] += a[i / 4] * b[i % 4]);
                (product[4..] == [0.0; 3]).then(|| std::array::from_fn(|k| product[k]))
            }
            _ => None,
        }
    }
}
