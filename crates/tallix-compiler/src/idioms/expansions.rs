//! Special functions that JAX or XLA has spelt out as piecewise polynomials.
//!
//! Their coefficients go far below one unit, and their spelling changes from version to version. So a spelling is known
//! by what it computes: a run of element-wise ops on one secret is evaluated on many points, among them both sides of
//! each of its constants, and is replaced if it agrees with a known function on all of them.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tallix_eval::functions::real;
use tallix_ir::{Binary, Instruction, Op, Program, Unary, Value};
use tallix_tensor::{CellType, Cells, ElementType, FloatType, Literal};

use super::known::Known;
use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// No spelling of these is shorter.
const FEWEST_OPS: usize = 12;
/// No spelling that JAX emits is longer, except those in pairs of floats, which end by building an exponent from its
/// bits.
const MOST_OPS: usize = 768;
const MOST_OPS_WITH_BITCAST: usize = 4096;
/// One `abs` and one conversion.
const MOST_OPENINGS: usize = 2;
/// Two points in every function's domain, which turn nearly all other runs away cheaply.
const FIRST_POINTS: [f64; 2] = [0.3, -0.7];
/// How many ops may be evaluated for each value of a program. A spelling is tried from a handful of its selects.
const EVALUATIONS_PER_VALUE: usize = 32;

/// Finds spellings, with work in proportion to the program.
pub(crate) struct Expansions {
    evaluations_left: Cell<usize>,
}

/// Element-wise ops that compute a value from `source` and constants alone.
struct Run {
    source: Value,
    /// In the order in which they run, without the candidate that ends them.
    steps: Vec<Arc<Instruction>>,
}

impl Expansions {
    pub fn new(program: &Program) -> Self {
        Self {
            evaluations_left: Cell::new(EVALUATIONS_PER_VALUE * program.value_count()),
        }
    }

    pub fn rewrite(&self, rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
        if !may_end_a_spelling(rewriter, candidate) {
            return Ok(None);
        }
        let runs = std::iter::successors(Run::before(rewriter, candidate), |run| run.with_opening(rewriter));
        for run in runs.take(1 + MOST_OPENINGS) {
            if let Some(function) = self.identify(rewriter, &run, candidate) {
                return replaced_by(function.build(&mut rewriter.builder, run.source)?);
            }
        }
        Ok(None)
    }

    fn identify(&self, rewriter: &Rewriter, run: &Run, last: &Candidate) -> Option<Known> {
        let element = rewriter.builder.element(run.source);
        let ElementType::Float(float) = element else {
            return None;
        };
        let evaluate = |points: &[f64]| {
            let left = self.evaluations_left.get().checked_sub(run.steps.len())?;
            self.evaluations_left.set(left);
            let points = Literal::from_floats(element, &[points.len()], points.iter().copied());
            let results = run
                .evaluate(rewriter, last, &points)
                .filter(|results| results.element == element)?;
            Some(points.floats().into_iter().zip(results.floats()).collect::<Vec<_>>())
        };
        let agrees = |function, samples: &[(f64, f64)]| samples.iter().all(|&(x, y)| is_value(function, float, x, y));
        let first_samples = evaluate(&FIRST_POINTS)?;
        let function = Known::ALL
            .into_iter()
            .find(|&function| agrees(function, &first_samples))?;
        agrees(function, &evaluate(&run.points(rewriter, last))?).then_some(function)
    }
}

/// A spelling ends by selecting among its pieces, and perhaps with a sign or a conversion after that.
fn may_end_a_spelling(rewriter: &Rewriter, candidate: &Candidate) -> bool {
    let is_select = |&value: &Value| rewriter.operands::<3>(value, &Op::Select).is_some();
    let ends_with_select = match candidate.op {
        Op::Select => true,
        Op::Binary(Binary::Multiply) | Op::Convert(_) => candidate.operands.iter().any(is_select),
        _ => false,
    };
    ends_with_select && candidate.operands.iter().any(|&operand| rewriter.is_secret(operand))
}

fn works_on_each_element(rewriter: &Rewriter, step: &Instruction) -> bool {
    match step.op {
        Op::Bitcast(to) => to.bits() == rewriter.builder.element(step.operands[0]).bits(),
        ref op => op.is_elementwise(),
    }
}

/// Whether y is the function's value at x, as nearly as a careful spelling in this type gives it.
fn is_value(function: Known, float: FloatType, x: f64, y: f64) -> bool {
    let tolerance = match float {
        // Two units in the last place.
        FloatType::BF16 => 2e-2,
        FloatType::F16 => 2e-3,
        // A few units of the default number format, which is what the functions' own tables are held to.
        FloatType::F32 => 1e-5,
        // The reference itself is good to about 1e-13.
        FloatType::F64 => 1e-11,
    };
    let element = ElementType::Float(float);
    let wanted = element.float(element.cell(function.value(x)));
    // A large value is reached through its logarithm, whose rounding it magnifies.
    let size = 1.0 + wanted.abs();
    let allowed = tolerance * size * real(Unary::Log, size).max(1.0);
    if wanted.is_finite() {
        (y - wanted).abs() <= allowed
    } else {
        !y.is_finite()
    }
}

impl Run {
    /// Walks back from the candidate, always from the latest value, until all paths have met in one.
    fn before(rewriter: &Rewriter, candidate: &Candidate) -> Option<Self> {
        let varies = |value: &Value| rewriter.literal(*value).is_none();
        let mut open: BTreeSet<_> = candidate.operands.iter().copied().filter(varies).collect();
        let mut steps = Vec::new();
        let mut most = MOST_OPS;
        // A conversion has only one path to begin with.
        while open.len() > 1 || steps.is_empty() {
            let step = rewriter.definition(open.pop_last()?)?;
            if !works_on_each_element(rewriter, &step) || steps.len() == most {
                return None;
            }
            if matches!(step.op, Op::Bitcast(_)) {
                most = MOST_OPS_WITH_BITCAST;
            }
            open.extend(step.operands.iter().copied().filter(varies));
            steps.push(step);
        }
        steps.reverse();
        (steps.len() >= FEWEST_OPS).then_some(Self {
            source: open.pop_last()?,
            steps,
        })
    }

    /// The run from one op earlier, if that is an even function's `abs` or a narrow float's conversion.
    fn with_opening(&self, rewriter: &Rewriter) -> Option<Self> {
        let is_opening = |step: &Arc<Instruction>| matches!(step.op, Op::Unary(Unary::Abs) | Op::Convert(_));
        let opening = rewriter.definition(self.source).filter(is_opening)?;
        Some(Self {
            source: opening.operands[0],
            steps: [&[opening], &self.steps[..]].concat(),
        })
    }

    fn operands<'a>(&'a self, last: &'a Candidate) -> impl Iterator<Item = Value> {
        self.steps
            .iter()
            .flat_map(|step| &step.operands)
            .chain(&last.operands)
            .copied()
    }

    /// Nothing if one of the constants is not the same for all elements.
    fn evaluate(&self, rewriter: &Rewriter, last: &Candidate, points: &Literal) -> Option<Literal> {
        let mut values = HashMap::from([(self.source, points.clone())]);
        let apply = |op: &Op, operands: &[Value], values: &HashMap<Value, Literal>| {
            let operand = |value: &Value| match rewriter.literal(*value) {
                Some(constant) => {
                    let cells = tallix_tensor::Tensor::splat(points.shape(), constant.uniform_cell()?);
                    Some(Literal::from_cells(constant.element, cells))
                }
                None => values.get(value).cloned(),
            };
            tallix_eval::evaluate(op, operands.iter().map(operand).collect::<Option<_>>()?)
        };
        for step in &self.steps {
            let result = apply(&step.op, &step.operands, &values)?;
            values.insert(step.results[0], result);
        }
        apply(last.op, &last.operands, &values)
    }

    /// Where to compare: evenly up to 1 and up to 32, by ratios from 2^-18 to 2^24 and toward 1, and at each constant
    /// of the run. All come with both signs.
    fn points(&self, rewriter: &Rewriter, last: &Candidate) -> Vec<f64> {
        const STEPS: u32 = 64;
        /// The default format's unit is 2^-18, and its range is 2^24.
        const OCTAVES_BELOW_ONE: f64 = 18.0;
        const OCTAVES_ABOVE_ONE: f64 = 24.0;
        /// Spellings change pieces at small numbers, such as 8 for the Bessel functions.
        const FAR: f64 = 32.0;
        // The offset keeps the points away from the poles of the gamma functions, where spellings lose digits.
        let parts = (0..STEPS).map(|step| (f64::from(step) + 0.37) / f64::from(STEPS));
        let sweep = parts.flat_map(|part| {
            let ratio = |octaves: f64| real(Unary::Exp2, octaves * part - OCTAVES_BELOW_ONE);
            let anywhere = ratio(OCTAVES_BELOW_ONE + OCTAVES_ABOVE_ONE);
            let near_one = 1.0 - ratio(OCTAVES_BELOW_ONE);
            [part, FAR * part, anywhere, near_one]
        });
        let constants = self.operands(last).filter_map(|operand| rewriter.uniform(operand));
        let around = |edge: f64| [0.999, 1.0, 1.001].map(|side| edge * side);
        let edges = constants.filter(|constant| constant.is_finite()).flat_map(around);
        sweep.chain(edges).flat_map(|point| [point, -point]).collect()
    }
}
