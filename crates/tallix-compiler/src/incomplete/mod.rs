//! The incomplete gamma and beta functions, which give p-values.
//!
//! JAX spells them with loops that run until a series or a continued fraction has converged. That would show how large the
//! arguments are, and the terms leave the range of fixed point. So such a loop is known by what it computes: it is run on
//! sample arguments, and is replaced if it ends at the value of one of the `integrals` on all of them.

mod element;
mod integrals;
mod powers;

use std::cell::Cell;

use tallix_eval::Reference;
use tallix_ir::{Builder, Fault, Op, Value};
use tallix_tensor::{ElementType, Literal};

use self::element::{Element, call};
pub(crate) use self::powers::vanish_at_zero;
use crate::rewrite::{Candidate, Replacement, Rewriter};

/// These limit the work on a program that is made of loops which nearly match. JAX's bodies have under 200 ops, and take
/// under 100 trips on the samples.
const MOST_LOOPS: usize = 256;
const MOST_OPS: usize = 512;
const MOST_TRIPS: usize = 128;

/// Both gamma loops carry first whether each element is unfinished.
const IS_ENABLED: usize = 0;

/// Where the series carries a + n.
const SERIES_A: usize = 1;
/// Where it carries x. HLO text has moved that to the end.
const SERIES_X: [usize; 2] = [4, 6];

/// Where the continued fraction carries its parts. P and Q are the latest numerator and denominator.
mod fraction {
    pub const VALUE: usize = 1;
    pub const ONE_LESS_A: usize = 3;
    pub const DENOMINATOR: usize = 4;
    pub const P: usize = 6;
    pub const Q: usize = 7;
    pub const X: usize = 9;
    /// These do not affect the value.
    pub const DERIVATIVES: [usize; 2] = [13, 14];
}

#[derive(Clone, Copy, PartialEq)]
enum Function {
    LowerGamma { x_position: usize },
    UpperGamma,
    Beta,
}

impl Function {
    /// Those whose loop carries so many values.
    fn carrying(count: usize) -> Vec<Self> {
        match count {
            7 => SERIES_X.map(|x_position| Self::LowerGamma { x_position }).into(),
            15 => vec![Self::UpperGamma],
            8 => vec![Self::Beta],
            _ => Vec::new(),
        }
    }

    /// (a, x) or (a, b, x), each where JAX uses this loop.
    fn samples(self) -> [&'static [f64]; 3] {
        match self {
            Self::LowerGamma { .. } => [&[0.5, 0.875], &[3.25, 2.5], &[20.0, 12.0]],
            Self::UpperGamma => [&[0.5, 1.5], &[2.25, 4.0], &[12.5, 20.0]],
            Self::Beta => [&[2.5, 3.5, 0.25], &[0.5, 0.75, 0.375], &[12.0, 4.5, 0.625]],
        }
    }

    /// By position, the starts that follow from the arguments. The loop's other starts are constants.
    fn starts(self, arguments: &[f64]) -> Vec<(usize, f64)> {
        match (self, arguments) {
            (Self::LowerGamma { x_position }, &[a, x]) => vec![(IS_ENABLED, 1.0), (SERIES_A, a), (x_position, x)],
            (Self::UpperGamma, &[a, x]) => {
                let mut starts = vec![(IS_ENABLED, 1.0)];
                starts.extend(fraction_starts(a, x));
                starts.extend(fraction::DERIVATIVES.map(|position| (position, 0.0)));
                starts
            }
            _ => arguments.iter().copied().enumerate().collect(),
        }
    }

    /// From the starts of a loop.
    fn arguments(self, builder: &mut Builder, starts: &[Value]) -> Result<Vec<Value>, Fault> {
        Ok(match self {
            Self::LowerGamma { x_position } => vec![starts[SERIES_A], starts[x_position]],
            Self::UpperGamma => {
                let one = builder.full(starts[fraction::X], 1.0)?;
                vec![
                    builder.subtract(one, starts[fraction::ONE_LESS_A])?,
                    starts[fraction::X],
                ]
            }
            Self::Beta => starts[..3].to_vec(),
        })
    }

    fn build(self, builder: &mut Builder, arguments: &[Value]) -> Result<Value, Fault> {
        match self {
            Self::LowerGamma { .. } => integrals::lower_gamma(builder, arguments[0], arguments[1]),
            Self::UpperGamma => integrals::upper_gamma(builder, arguments[0], arguments[1]),
            Self::Beta => integrals::beta(builder, arguments[0], arguments[1], arguments[2]),
        }
    }

    fn value(self, arguments: &[f64]) -> Result<f64, Fault> {
        let arguments: Vec<_> = arguments
            .iter()
            .map(|&x| Literal::splat(ElementType::F64, &[], x))
            .collect();
        let mut builder = Builder::default();
        let parameters = builder.begin_region(arguments.iter().map(Literal::tensor_type));
        let value = self.build(&mut builder, &parameters)?;
        let region = builder.end_region(vec![value]);
        Ok(Reference::new([0; 32]).region(&region, arguments)[0].floats()[0])
    }
}

fn fraction_starts(a: f64, x: f64) -> [(usize, f64); 6] {
    let denominator = x + 2.0 - a;
    let p = x + 1.0;
    let q = denominator * x;
    [
        (fraction::VALUE, p / q),
        (fraction::ONE_LESS_A, 1.0 - a),
        (fraction::DENOMINATOR, denominator),
        (fraction::P, p),
        (fraction::Q, q),
        (fraction::X, x),
    ]
}

/// To the precision that a loop in `f32` reaches.
fn agree(x: f64, y: f64) -> bool {
    const TOLERANCE: f64 = 2e-5;
    (x - y).abs() <= TOLERANCE * y.abs() || x == y
}

/// Finds the loops, with a limit on its work.
#[derive(Default)]
pub(crate) struct Loops {
    tried: Cell<usize>,
    has_found: Cell<bool>,
}

impl Loops {
    pub fn has_found(&self) -> bool {
        self.has_found.get()
    }

    /// The loop stays for its other results, and so is dropped unless something uses them.
    pub fn rewrite(&self, rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
        let starts = &candidate.operands;
        let functions = Function::carrying(starts.len());
        if functions.is_empty() || self.tried.replace(self.tried.get() + 1) >= MOST_LOOPS {
            return Ok(None);
        }
        let with_answer = |function| Some((function, answer(rewriter, candidate, function)?));
        let Some((function, answer)) = functions.into_iter().find_map(with_answer) else {
            return Ok(None);
        };
        self.has_found.set(true);
        let builder = &mut rewriter.builder;
        let mut results = builder.emit(Op::While, starts, candidate.regions.clone())?;
        let arguments = function.arguments(builder, starts)?;
        results[answer] = function.build(builder, &arguments)?;
        if function != Function::Beta {
            results[answer] = builder.select(starts[IS_ENABLED], results[answer], starts[answer])?;
        }
        Ok(Some(results))
    }
}

/// Which of the loop's results is the function, if one is.
fn answer(rewriter: &Rewriter, candidate: &Candidate, function: Function) -> Option<usize> {
    let is_short = candidate.regions.iter().all(|region| region.body.len() <= MOST_OPS);
    if !is_short {
        return None;
    }
    if function == Function::UpperGamma && !starts_the_fraction(rewriter, &candidate.operands)? {
        return None;
    }
    let mut positions: Vec<_> = (0..candidate.operands.len()).collect();
    for sample in function.samples() {
        let ends = run(rewriter, candidate, &function.starts(sample))?;
        let wanted = function.value(sample).ok()?;
        positions.retain(|&position| agree(ends[position], wanted));
    }
    positions.first().copied()
}

/// Whether the program works out the fraction's starts from a and x as the samples do. Either may be a constant.
fn starts_the_fraction(rewriter: &Rewriter, starts: &[Value]) -> Option<bool> {
    let mut constants = Element::new(rewriter, []);
    let x = constants.number(starts[fraction::X]).unwrap_or(2.5);
    let one_less_a = constants.number(starts[fraction::ONE_LESS_A]).unwrap_or(0.25);
    let mut element = Element::new(
        rewriter,
        [(starts[fraction::X], x), (starts[fraction::ONE_LESS_A], one_less_a)],
    );
    for (position, wanted) in fraction_starts(1.0 - one_less_a, x) {
        if !agree(element.number(starts[position])?, wanted) {
            return Some(false);
        }
    }
    Some(true)
}

/// What the loop ends with for one element, if it ends soon.
fn run(rewriter: &Rewriter, candidate: &Candidate, given: &[(usize, f64)]) -> Option<Vec<f64>> {
    let mut constants = Element::new(rewriter, []);
    let start = |(position, &operand): (usize, &Value)| match given.iter().find(|(own, _)| *own == position) {
        Some(&(_, number)) => Some(number),
        None => constants.number(operand),
    };
    let mut state: Vec<_> = candidate
        .operands
        .iter()
        .enumerate()
        .map(start)
        .collect::<Option<_>>()?;
    for _ in 0..MOST_TRIPS {
        if call(rewriter, &candidate.regions[0], &state)?[0] == 0.0 {
            return Some(state);
        }
        state = call(rewriter, &candidate.regions[1], &state)?;
    }
    None
}
