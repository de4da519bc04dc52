//! Each op on secret floats, over all exponents and the special values, in units in the last place. `docs/numbers.md`
//! has the table.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tallix_ir::{Binary, Direction, Domain, Op, Unary};
use tallix_mpc::Protocol;
use tallix_mpc::local::Simulation;
use tallix_tensor::{CellType, Cells, ElementType, FloatFields, FloatType, Literal, NumberFormat};

use crate::draw::single;
use crate::harness::{assert_documented, in_the_clear, run_in};

const TYPES: [FloatType; 4] = [FloatType::F32, FloatType::F64, FloatType::BF16, FloatType::F16];

/// Of each kind of value. `DRAWS=100 cargo test float_accuracy` takes that many times more.
const VALUES: usize = 150;

/// The bound on a function, in units in the last place of a type up to `f32`, and of `f64`.
const FUNCTION_BOUND: f64 = 1.0;
const F64_FUNCTION_BOUND: f64 = 32768.0;

/// The least size that does not count as zero.
fn least(float: FloatType) -> f64 {
    match float {
        FloatType::F16 => libm::scalbn(1.0, -24),
        FloatType::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

fn largest(float: FloatType) -> f64 {
    let element = ElementType::Float(float);
    element.float(element.cell(f64::INFINITY) - 1)
}

fn special_values(float: FloatType) -> Vec<f64> {
    let sizes = [
        0.0,
        least(float),
        0.5,
        1.0,
        1.5,
        2.0,
        2.5,
        3.0,
        largest(float),
        f64::INFINITY,
    ];
    let signed = sizes.into_iter().flat_map(|size| [size, -size]);
    signed.chain([f64::NAN]).collect()
}

struct Values {
    rng: ChaCha8Rng,
    float: FloatType,
}

impl Values {
    /// Of any pattern, but with no subnormal number that counts as zero.
    fn any(&mut self) -> f64 {
        let element = ElementType::Float(self.float);
        let x = element.float(element.wrap(self.rng.random()));
        if x.abs() < least(self.float) { 0.0 } else { x }
    }

    fn sign(&mut self) -> f64 {
        if self.rng.random() { 1.0 } else { -1.0 }
    }

    /// Where functions are neither straight nor flat.
    fn moderate(&mut self) -> f64 {
        self.sign() * libm::exp2(self.rng.random_range(-6.0..10.0))
    }

    /// Where sums cancel, and logarithms vanish.
    fn near(&mut self, x: f64) -> f64 {
        let digits = f64::from(self.float.fields().1);
        let gap = self.sign() * libm::exp2(-self.rng.random_range(1.0..digits + 2.0));
        self.sign() * (x * (1.0 + gap)).abs().max(least(self.float))
    }

    /// With few bits, so that results are exact or ties.
    fn short(&mut self) -> f64 {
        let bits = self.float.fields().1.min(26) / 2 + 2;
        self.sign()
            * libm::scalbn(
                self.rng.random_range(1..1 << bits).into(),
                self.rng.random_range(-14..2),
            )
    }

    fn pairs(&mut self) -> Vec<[f64; 2]> {
        let specials = special_values(self.float);
        let mut pairs: Vec<_> = specials
            .iter()
            .flat_map(|&x| specials.iter().map(move |&y| [x, y]))
            .collect();
        let draws = std::env::var("DRAWS").map_or(1, |draws| draws.parse().unwrap());
        for _ in 0..VALUES * draws {
            let x = self.any();
            pairs.push([self.any(), self.any()]);
            pairs.push([self.moderate(), self.moderate()]);
            pairs.push([x, self.near(x)]);
            pairs.push([self.near(1.0), self.moderate()]);
            pairs.push([self.short(), self.short()]);
        }
        pairs
    }
}

/// How far `got` is from `expected`, in units in the last place of a number of at least the size `floor`. A zero, an
/// infinity or a NaN must match exactly.
fn error(float: FloatType, got: f64, expected: f64, floor: f64) -> f64 {
    let expected = if expected.abs() < least(float) {
        0f64.copysign(expected)
    } else {
        expected
    };
    // What would round up to the least normal number is flushed too.
    let is_flushed = got == 0.0 && expected.abs() == least(float) && float != FloatType::F16;
    if got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan()) || is_flushed {
        return 0.0;
    }
    // A function's error can take the very largest number past the range.
    if got.is_infinite() && expected == largest(float).copysign(got) {
        return 1.0;
    }
    let size = expected.abs().max(floor);
    if !got.is_finite() || !expected.is_finite() || size == 0.0 {
        return f64::INFINITY;
    }
    let mut unit = libm::scalbn(1.0, libm::ilogb(size) - float.fields().1 as i32);
    if float == FloatType::F16 {
        unit = unit.max(least(float));
    }
    (got - expected).abs() / unit
}

/// The worst error of an op, and the operands that gave it.
fn worst_error(op: &Op, float: FloatType, protocol: Protocol, secret: &[bool]) -> (f64, String) {
    let element = ElementType::Float(float);
    let rng = ChaCha8Rng::seed_from_u64(u64::from(element.bits()));
    let mut pairs = Values { rng, float }.pairs();
    if matches!(op, Op::ReducePrecision { .. }) && float == FloatType::F16 {
        // XLA rounds a subnormal number's pattern, as secrets do. The reference rounds its significant bits.
        pairs.retain(|[x, _]| !(..libm::scalbn(1.0, -14)).contains(&x.abs()));
    }
    let operand = |side: usize| Literal::from_floats(element, &[pairs.len()], pairs.iter().map(|pair| pair[side]));
    let (program, inputs) = single(op.clone(), (0..secret.len()).map(operand).collect());
    let arguments = inputs.into_iter().zip(secret.iter().copied()).collect();
    let got = run_in(&program, &arguments, protocol, NumberFormat::FLOAT, false)
        .0
        .remove(0);
    let expected = in_the_clear(&program, &arguments).remove(0);

    // These end in a difference, so their error is absolute near a zero.
    let floor = match op {
        Op::Unary(Unary::Lgamma | Unary::Digamma) => 1.0,
        _ => 0.0,
    };
    let result = expected.element;
    let [got, expected] = [&got, &expected].map(|literal| literal.cells().to_vec());
    let mut worst = (0.0, String::new());
    for (i, (&got, &expected)) in got.iter().zip(&expected).enumerate() {
        let [got_value, expected_value] = [got, expected].map(|cell| result.float(cell));
        let error = match result {
            _ if got == expected => 0.0,
            ElementType::Float(float) => error(float, got_value, expected_value, floor),
            _ => f64::INFINITY,
        };
        if error > worst.0 {
            let operands: Vec<_> = arguments.iter().map(|(x, _)| x.floats()[i]).collect();
            worst = (
                error,
                format!("{op:?} of {float:?} {operands:?} is {got_value:e}, not {expected_value:e}"),
            );
        }
    }
    worst
}

fn is_exact(op: &Op) -> bool {
    use {Binary::*, Unary::*};
    match op {
        Op::Unary(op) => [
            Abs, Negate, Sign, Floor, Ceil, RoundAway, RoundEven, IsFinite, IsNan, Canonical, Sqrt,
        ]
        .contains(op),
        Op::Binary(op) => ![Power, Atan2].contains(op),
        _ => true,
    }
}

fn unary_ops() -> Vec<Op> {
    let on_floats = Unary::ALL.iter().filter(|op| op.domain().contains(ElementType::F32));
    let targets = [
        "i1", "i8", "ui8", "i32", "ui32", "i64", "ui64", "bf16", "f16", "f32", "f64",
    ];
    let conversions = targets.into_iter().filter_map(ElementType::from_name).map(Op::Convert);
    let reductions = [(5, 10), (8, 7), (4, 3), (11, 2)].map(|(exponent_bits, mantissa_bits)| Op::ReducePrecision {
        exponent_bits,
        mantissa_bits,
    });
    on_floats
        .copied()
        .map(Op::Unary)
        .chain(conversions)
        .chain(reductions)
        .collect()
}

fn binary_ops() -> Vec<Op> {
    let on_floats = Binary::ALL
        .iter()
        .filter(|op| !matches!(op.domain(), Domain::Bits | Domain::Integers));
    let compare = |&direction| [false, true].map(|total_order| Op::Compare { direction, total_order });
    on_floats
        .copied()
        .map(Op::Binary)
        .chain(Direction::ALL.iter().flat_map(compare))
        .collect()
}

/// Every op, with a flag for each operand, all of them secret.
fn ops() -> impl Iterator<Item = (Op, &'static [bool])> {
    let unary = unary_ops().into_iter().map(|op| (op, &[true][..]));
    unary.chain(binary_ops().into_iter().map(|op| (op, &[true, true][..])))
}

fn bound(op: &Op, float: FloatType) -> f64 {
    match float {
        _ if is_exact(op) => 0.0,
        FloatType::F64 => F64_FUNCTION_BOUND,
        _ => FUNCTION_BOUND,
    }
}

#[test]
fn float_ops_are_within_their_bounds_and_documented() {
    let mut table = "| Function | f32 | f64 |\n| --- | --- | --- |\n".to_owned();
    let mut failures = Vec::new();
    for (op, secret) in ops() {
        let errors = TYPES.map(|float| {
            let (error, case) = worst_error(&op, float, Protocol::Aby3, secret);
            failures.extend((error > bound(&op, float)).then(|| format!("{error:.1} units: {case}")));
            error
        });
        if !is_exact(&op) {
            let name = crate::catalogue::name_of(&op);
            writeln!(table, "| {name} | {:.0} | {:.0e} |", errors[0].ceil(), errors[1]).unwrap();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_documented("floats.md", &table);
}

#[test]
fn float_ops_are_within_their_bounds_under_every_protocol() {
    for ((op, secret), protocol) in ops().zip(Simulation::PROTOCOLS.into_iter().cycle()) {
        let (error, case) = worst_error(&op, FloatType::F32, protocol, secret);
        assert!(
            error <= bound(&op, FloatType::F32),
            "{error} units under {protocol}: {case}"
        );
    }
}

#[test]
fn public_operands_give_the_same_bounds() {
    // A public NaN loses its sign, which only the total order sees.
    let ops = binary_ops()
        .into_iter()
        .filter(|op| !matches!(op, Op::Compare { total_order: true, .. }));
    for (op, float) in ops.flat_map(|op| TYPES.map(|float| (op.clone(), float))) {
        for secret in [[true, false], [false, true]] {
            let (error, case) = worst_error(&op, float, Protocol::Plain, &secret);
            assert!(error <= bound(&op, float), "{error} units with {secret:?}: {case}");
        }
    }
}

#[test]
fn integers_convert_to_the_nearest_float() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for from in ["i1", "i8", "ui16", "i32", "ui32", "i64", "ui64"]
        .into_iter()
        .filter_map(ElementType::from_name)
    {
        let (low, high) = from.limits();
        let drawn = (0..500).map(|_| rng.random_range(low..=high) >> rng.random_range(0..from.bits()));
        let values: Vec<_> = drawn.chain([low, 0, high]).collect();
        for to in TYPES.map(ElementType::Float) {
            let (program, inputs) = single(
                Op::Convert(to),
                vec![Literal::from_integers(from, &[values.len()], values.clone())],
            );
            let arguments = vec![(inputs[0].clone(), true)];
            let (got, _) = run_in(&program, &arguments, Protocol::Aby3, NumberFormat::FLOAT, false);
            assert_eq!(
                got[0].floats(),
                in_the_clear(&program, &arguments)[0].floats(),
                "{from} to {to}"
            );
        }
    }
}
