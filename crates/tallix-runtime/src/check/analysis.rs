//! Follows the error of every secret, and remembers which op it comes from.
//!
//! Some elements are near zero in any tensor, and a small term may be added to a large one. So a loss counts only once
//! it spoils a whole result, or the result of an op that magnifies small operands.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tallix_ir::{Binary, Instruction, Op, Program, Region, Site, Unary, Value};
use tallix_tensor::{Cells, Literal, NumberFormat};

use super::findings::{Findings, Place, Problem, ResultError};

/// An op is the source of an error that is this many times its operands'.
const JUMP: f64 = 4.0;

#[derive(Clone)]
struct Drift {
    /// The mean of the elements' relative errors, each taken as at most 1.
    error: f64,
    source: Place,
    /// The typical size of the elements that lost most at the source.
    size: f64,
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
}

/// The pairs of float and fixed-point values, where the float is finite.
fn pairs(float: &Literal, fixed: &Literal) -> Vec<(f64, f64)> {
    float
        .floats()
        .into_iter()
        .zip(fixed.floats())
        .filter(|(float, _)| float.is_finite())
        .collect()
}

/// The length of the error over that of the tensor. For integers, the share that differs.
fn relative_error(float: &Literal, fixed: &Literal, limit: f64) -> f64 {
    if !float.element.is_float() {
        return ResultError::differing(float, fixed) as f64 / float.cells().count().max(1) as f64;
    }
    let pairs = pairs(float, fixed)
        .into_iter()
        .filter(|(float, fixed)| float.abs() <= limit || float.signum() * fixed < limit * 16.0);
    let (error, length) = pairs.fold((0.0, 0.0), |(error, length), (x, y)| {
        (error + (x - y) * (x - y), length + x * x)
    });
    if length == 0.0 {
        f64::sqrt(error)
    } else {
        f64::sqrt(error / length)
    }
}

fn mark_exposed(region: &Region, exposed: &mut HashSet<Value>) {
    exposed.extend(&region.results);
    for Instruction {
        op,
        operands,
        regions,
        results,
        ..
    } in region.body.iter().rev().map(Arc::as_ref)
    {
        regions.iter().for_each(|region| mark_exposed(region, exposed));
        match op {
            Op::Select => exposed.extend(&operands[..1]),
            _ if op.is_elementwise() && !exposed.contains(&results[0]) => {}
            _ => exposed.extend(operands),
        }
    }
}

/// Whether the op's results must lie in the range. Sums, selections and products with whole numbers have more room.
fn is_range_bound(op: &Op) -> bool {
    match op {
        Op::Unary(op) => !matches!(op, Unary::Abs | Unary::Negate),
        Op::Binary(op) => !matches!(op, Binary::Add | Binary::Subtract | Binary::Maximum | Binary::Minimum),
        Op::Dot(_) | Op::SumOfProducts => true,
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
        }
    }

    fn drift(pairs: &[(f64, f64)], source: Place) -> Drift {
        let losses: Vec<_> = pairs
            .iter()
            .filter(|(x, _)| *x != 0.0)
            .map(|(x, y)| (((x - y) / x).abs().min(1.0), x.abs().log2()))
            .collect();
        let total: f64 = losses.iter().map(|(loss, _)| loss).sum();
        let size = (losses.iter().map(|(loss, bits)| loss * bits).sum::<f64>() / total).exp2();
        Drift {
            error: total / losses.len().max(1) as f64,
            source,
            size,
        }
    }

    fn note_size(&mut self, size: f64, place: &Place) {
        if self.largest.as_ref().is_none_or(|(largest, _)| size > *largest) {
            self.largest = Some((size, place.clone()));
        }
    }

    pub fn argument(&mut self, position: usize, float: &Literal, fixed: &Literal) {
        if float.element.is_float() {
            let (pairs, place) = (
                pairs(float, fixed),
                Place::Argument(self.program.describe_argument(position)),
            );
            self.note_size(pairs.iter().fold(0.0, |size, (x, _)| x.abs().max(size)), &place);
            self.drifts
                .insert(self.program.main.parameters[position], Self::drift(&pairs, place));
        }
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

    fn check_range(&mut self, instruction: &Instruction, value: Value, pairs: &[(f64, f64)], site: &Arc<Site>) {
        let (limit, is_bound) = (self.format.limit(), is_range_bound(&instruction.op));
        // Masks such as (1 − keep)·−1e9 pass the range on purpose, and are exact or stand for infinity.
        let is_kept = |&&(x, y): &&(f64, f64)| {
            (x - y).abs() <= 1e-3 * x.abs()
                || (x.abs() >= limit * 1024.0 && x.signum() * y >= limit * 1024.0 && !is_bound)
                || x.signum() * y == f64::INFINITY
        };
        let has_public_factor = instruction.op == Op::Binary(Binary::Multiply)
            && instruction
                .operands
                .iter()
                .any(|operand| !self.drifts.contains_key(operand));
        let counted = pairs
            .iter()
            .filter(|pair| pair.0.abs() <= limit || (is_bound && !has_public_factor) || !is_kept(pair));
        let size = counted.fold(0.0, |size, (x, _)| x.abs().max(size));
        if is_bound || size > limit {
            self.note_size(size, &Place::Op(site.clone()));
        }
        if size > limit {
            let slot = if self.exposed.contains(&value) {
                &mut self.problem
            } else {
                &mut self.suspect
            };
            slot.get_or_insert(Problem::Overflow {
                place: Place::Op(site.clone()),
                size,
            });
        }
    }

    pub fn result(&mut self, instruction: &Instruction, value: Value, float: &Literal, fixed: &Literal) {
        let pairs = pairs(float, fixed);
        if float.element.is_float() {
            self.check_range(instruction, value, &pairs, &instruction.site);
        }
        let own = Self::drift(&pairs, Place::Op(instruction.site.clone()));
        let inputs = instruction.operands.iter().copied().chain(instruction.captures());
        let worst = inputs
            .filter_map(|input| self.drifts.get(&input))
            .max_by(|a, b| a.error.total_cmp(&b.error));
        let drift = match worst {
            Some(worst) if worst.error * JUMP >= own.error || !float.element.is_float() => Drift {
                error: own.error,
                ..worst.clone()
            },
            _ => own,
        };
        let magnifies = matches!(
            instruction.op,
            Op::Unary(Unary::Sqrt | Unary::Rsqrt | Unary::Log) | Op::Binary(Binary::Divide)
        );
        if magnifies && self.exposed.contains(&value) && self.problem.is_none() {
            let operand = self.drifts.get(&instruction.operands[instruction.operands.len() - 1]);
            let error = relative_error(float, fixed, self.format.limit());
            self.problem = operand.filter(|_| error > self.tolerance).map(|_| Problem::Precision {
                place: drift.source.clone(),
                size: drift.size,
                error,
            });
        }
        self.drifts.insert(value, drift);
    }

    /// Takes each result in fixed point and in floats.
    pub fn finish(mut self, results: &[(Literal, Literal)]) -> Findings {
        let mut errors = Vec::new();
        for ((fixed, float), value) in results.iter().zip(&self.program.main.results) {
            let relative = relative_error(float, fixed, self.format.limit());
            if let Some(Drift { source, size, .. }) = self.drifts.get(value).filter(|_| relative > self.tolerance) {
                let loss = Problem::Precision {
                    place: source.clone(),
                    size: *size,
                    error: relative,
                };
                self.problem.get_or_insert(self.suspect.take().unwrap_or(loss));
            }
            let worst = pairs(float, fixed)
                .iter()
                .filter(|(_, y)| y.is_finite())
                .fold(0.0, |worst, (x, y)| (x - y).abs().max(worst));
            errors.push(ResultError {
                declared: float.tensor_type(),
                worst,
                relative,
                differing: ResultError::differing(float, fixed),
            });
        }
        let largest = self.largest.as_ref().map_or(1.0, |(size, _)| *size);
        let cure = self
            .problem
            .as_ref()
            .and_then(|problem| problem.cure(self.format, self.tolerance, largest));
        Findings {
            format: self.format,
            cure,
            is_cure_partial: false,
            results: errors,
            largest: self.largest,
            problem: self.problem,
        }
    }
}
