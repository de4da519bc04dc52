//! Follows the error of every secret, and remembers which op it comes from.
//!
//! Some elements are near zero in any tensor, and a small term may be added to a large one. So a loss counts only once
//! it spoils a whole result, or the result of an op that magnifies small operands.

use std::collections::{HashMap, HashSet};

use tallix_ir::{Binary, Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::{CellType, Cells, FixedPoint, Literal, NumberFormat};

use super::findings::{Findings, Place, Problem, ResultError, gap, is_same};
use super::ties::Both;

/// An op is the source of an error that is this many times its operands'.
const JUMP: f64 = 4.0;
/// A float past the range is no error if fixed point has it at least this many times the range, with the same sign:
/// both then stand for infinity.
const AS_GOOD_AS_INFINITE: f64 = 16.0;
/// A value this many times the range is taken for a mask, whose size does not matter.
const MASK: f64 = 1024.0;
/// The relative error up to which a value past the range has come through whole.
const INTACT: f64 = 1e-3;

/// One element, computed both ways.
#[derive(Clone, Copy)]
struct Pair {
    float: f64,
    fixed: f64,
}

impl Pair {
    fn error(self) -> f64 {
        (self.float - self.fixed).abs()
    }

    /// The fixed-point value's size, which counts as negative if its sign is wrong.
    fn reach(self) -> f64 {
        self.float.signum() * self.fixed
    }
}

#[derive(Clone)]
struct Drift {
    /// The mean of the elements' relative errors, each taken as at most 1.
    error: f64,
    source: Place,
    /// The typical size of the elements that lost most at the source.
    size: f64,
    /// Where the runs first differed in a NaN or an infinity, if that still shows.
    special: Option<Problem>,
}

pub(super) struct Analysis<'a> {
    program: &'a Program,
    format: NumberFormat,
    tolerance: f64,
    drifts: HashMap<Value, Drift>,
    /// Values that reach something other than an operand of a select.
    exposed: HashSet<Value>,
    largest: Option<(f64, Place)>,
    problem: Option<Problem>,
    /// An overflow that a select may discard. It counts if a result is wrong.
    suspect: Option<Problem>,
    /// Whether some op has decided on secret floats. See `ties`.
    pub has_decisions: bool,
}

/// A weight can have tens of millions, so they are never collected.
fn all_pairs<'a>(float: &'a Literal, fixed: &'a Literal) -> impl Iterator<Item = Pair> + 'a {
    let float_cells = float.cells().elements();
    let fixed_cells = fixed.cells().elements();
    (0..float_cells.len()).map(move |place| Pair {
        float: float.element.float(float_cells[place]),
        fixed: fixed.element.float(fixed_cells[place]),
    })
}

/// The elements whose float is finite.
fn pairs<'a>(float: &'a Literal, fixed: &'a Literal) -> impl Iterator<Item = Pair> + 'a {
    all_pairs(float, fixed).filter(|pair| pair.float.is_finite())
}

/// The first element that is NaN or infinite in one run, and something else in the other.
fn special_mismatch(float: &Literal, fixed: &Literal) -> Option<Pair> {
    let has_special = |pair: &Pair| !pair.float.is_finite() || !pair.fixed.is_finite();
    all_pairs(float, fixed).find(|pair| has_special(pair) && !is_same(pair.float, pair.fixed))
}

fn largest(pairs: impl Iterator<Item = Pair>) -> f64 {
    pairs.map(|pair| pair.float.abs()).fold(0.0, f64::max)
}

/// The length of the error over that of the tensor. For integers, the share that differs.
fn relative_error(float: &Literal, fixed: &Literal, limit: f64) -> f64 {
    if !float.element.is_float() {
        return ResultError::differing(float, fixed) as f64 / float.cells().count().max(1) as f64;
    }
    let mut squared_error = 0.0;
    let mut squared_length = 0.0;
    for pair in pairs(float, fixed) {
        if pair.float.abs() <= limit || pair.reach() < limit * AS_GOOD_AS_INFINITE {
            squared_error += pair.error() * pair.error();
            squared_length += pair.float * pair.float;
        }
    }
    if squared_length == 0.0 {
        f64::sqrt(squared_error)
    } else {
        f64::sqrt(squared_error / squared_length)
    }
}

fn mark_exposed(region: &Region, exposed: &mut HashSet<Value>) {
    exposed.extend(&region.results);
    for instruction in region.body.iter().rev() {
        for inner in &instruction.regions {
            mark_exposed(inner, exposed);
        }
        match &instruction.op {
            Op::Select => exposed.extend(&instruction.operands[..1]),
            op if op.is_elementwise() && !exposed.contains(&instruction.results[0]) => {}
            _ => exposed.extend(&instruction.operands),
        }
    }
}

impl Drift {
    fn new(pairs: impl Iterator<Item = Pair>, source: Place) -> Self {
        let mut count = 0_usize;
        let mut total_loss = 0.0;
        let mut weighted_bits = 0.0;
        for pair in pairs.filter(|pair| pair.float != 0.0) {
            let loss = (pair.error() / pair.float.abs()).min(1.0);
            count += 1;
            total_loss += loss;
            weighted_bits += loss * pair.float.abs().log2();
        }
        Self {
            error: total_loss / count.max(1) as f64,
            source,
            size: (weighted_bits / total_loss).exp2(),
            special: None,
        }
    }

    fn as_problem(&self, error: f64) -> Problem {
        let precision = Problem::Precision {
            place: self.source.clone(),
            size: self.size,
            error,
        };
        self.special.clone().unwrap_or(precision)
    }
}

/// Whether the op's results must lie in the range. Sums, selections and products with whole numbers have more room.
fn is_range_bound(op: &Op) -> bool {
    match op {
        Op::Unary(op) => !matches!(op, Unary::Abs | Unary::Negate),
        Op::Binary(op) => !matches!(
            op,
            Binary::Add | Binary::Subtract | Binary::SubtractMaximum | Binary::Maximum | Binary::Minimum
        ),
        Op::Dot(_) | Op::SumOfProducts | Op::Moment { .. } | Op::Normalise { .. } => true,
        _ => false,
    }
}

impl<'a> Analysis<'a> {
    pub fn new(program: &'a Program, format: NumberFormat, tolerance: f64) -> Self {
        let mut exposed = HashSet::new();
        mark_exposed(&program.main, &mut exposed);
        Self {
            program,
            format,
            tolerance,
            drifts: HashMap::new(),
            exposed,
            largest: None,
            problem: None,
            suspect: None,
            has_decisions: false,
        }
    }

    fn note_size(&mut self, size: f64, place: &Place) {
        if self.largest.as_ref().is_none_or(|(largest, _)| size > *largest) {
            self.largest = Some((size, place.clone()));
        }
    }

    /// For a secret one, whose only error is that of its rounding.
    pub fn argument(&mut self, position: usize, given: &Literal) {
        if !given.element.is_float() {
            return;
        }
        let format = self.format;
        let rounded = move |pair: Pair| Pair {
            fixed: format.decode(format.encode(pair.float), false),
            ..pair
        };
        let is_fixed = format.is_fixed(given.element);
        let both_ways = || pairs(given, given).map(|pair| if is_fixed { rounded(pair) } else { pair });
        let place = Place::Argument(self.program.describe_argument(position));
        self.note_size(largest(both_ways()), &place);
        let parameter = self.program.main.parameters[position];
        self.drifts.insert(parameter, Drift::new(both_ways(), place));
    }

    pub fn pass(&mut self, from: &[Value], to: &[Value]) {
        let drifts: Vec<_> = from.iter().map(|value| self.drifts.get(value).cloned()).collect();
        for (&to, drift) in to.iter().zip(drifts) {
            match drift {
                Some(drift) => self.drifts.insert(to, drift),
                None => self.drifts.remove(&to),
            };
        }
    }

    fn check_range(&mut self, instruction: &Instruction, value: Value, pairs: impl Iterator<Item = Pair>) {
        let limit = self.format.limit();
        let is_bound = is_range_bound(&instruction.op);
        let is_public = |operand| !self.drifts.contains_key(operand);
        let has_public_factor =
            instruction.op == Op::Binary(Binary::Multiply) && instruction.operands.iter().any(is_public);
        let may_pass = !is_bound || has_public_factor;
        // Masks such as (1 − keep)·−1e9 pass the range on purpose, and are exact or stand for infinity.
        let passes_on_purpose = |pair: &Pair| {
            let size = pair.float.abs();
            let is_intact = pair.error() <= INTACT * size;
            let is_mask = !is_bound && size >= limit * MASK && pair.reach() >= limit * MASK;
            may_pass && size > limit && (is_intact || is_mask || pair.reach() == f64::INFINITY)
        };
        let size = largest(pairs.filter(|pair| !passes_on_purpose(pair)));
        let place = Place::Op(instruction.site.clone());
        if is_bound || size > limit {
            self.note_size(size, &place);
        }
        if size > limit {
            let slot = if self.exposed.contains(&value) {
                &mut self.problem
            } else {
                &mut self.suspect
            };
            slot.get_or_insert(Problem::Overflow { place, size });
        }
    }

    pub fn result(&mut self, instruction: &Instruction, value: Value, float: &Literal, fixed: &Literal) {
        if float.element.is_float() {
            self.check_range(instruction, value, pairs(float, fixed));
        }
        let own = Drift::new(pairs(float, fixed), Place::Op(instruction.site.clone()));
        let inputs = instruction.inputs().into_iter();
        let drifts = inputs.filter_map(|input| self.drifts.get(&input));
        let mismatch = special_mismatch(float, fixed);
        let still_shows = mismatch.is_some() || gap(float, fixed) > self.tolerance;
        let inherited = drifts
            .clone()
            .find_map(|drift| drift.special.clone())
            .filter(|_| still_shows);
        let special = inherited.or(mismatch.map(|Pair { float, fixed }| Problem::Special {
            place: own.source.clone(),
            float,
            fixed,
        }));
        let mut drift = match drifts.max_by(|a, b| a.error.total_cmp(&b.error)) {
            Some(worst) if worst.error * JUMP >= own.error || !float.element.is_float() => Drift {
                error: own.error,
                ..worst.clone()
            },
            _ => own,
        };
        drift.special = special;

        let magnifies = matches!(
            instruction.op,
            Op::Unary(Unary::Sqrt | Unary::Rsqrt | Unary::Log) | Op::Binary(Binary::Divide)
        );
        if magnifies && self.exposed.contains(&value) && self.problem.is_none() {
            let magnified = instruction.operands[instruction.operands.len() - 1];
            let error = relative_error(float, fixed, self.format.limit());
            if self.drifts.contains_key(&magnified) && error > self.tolerance {
                self.problem = Some(drift.as_problem(error));
            }
        }
        self.drifts.insert(value, drift);
    }

    /// Takes each result in fixed point and in floats.
    pub fn finish(mut self, results: &[Both]) -> Findings {
        let mut errors = Vec::new();
        for (Both { float, fixed }, value) in results.iter().zip(&self.program.main.results) {
            let relative = relative_error(float, fixed, self.format.limit());
            let finite = pairs(float, fixed).filter(|pair| pair.fixed.is_finite());
            let own_cause = self.drifts.get(value).map(|drift| drift.as_problem(relative));
            let error = ResultError {
                declared: float.tensor_type(),
                worst: finite.map(Pair::error).fold(0.0, f64::max),
                relative,
                differing: ResultError::differing(float, fixed),
                gap: gap(float, fixed),
                lost_specials: std::iter::zip(float.floats(), fixed.floats())
                    .filter(|&(float, fixed)| !float.is_finite() && !is_same(float, fixed))
                    .count(),
                cause: self.suspect.clone().or(own_cause),
            };
            if error.is_wrong(self.tolerance) && self.problem.is_none() {
                self.problem = error.cause.clone();
            }
            errors.push(error);
        }
        let largest = self.largest.as_ref().map_or(1.0, |(size, _)| *size);
        let cure_for = |problem: &Problem| problem.cure(self.format, self.tolerance, largest);
        Findings {
            format: self.format,
            cure: self.problem.as_ref().and_then(cure_for),
            is_cure_partial: false,
            has_decisions: self.has_decisions,
            results: errors,
            largest: self.largest,
            problem: self.problem,
        }
    }
}
