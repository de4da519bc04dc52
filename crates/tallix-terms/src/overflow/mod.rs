//! Proves that no secret leaves the range of fixed point, whatever the arguments are within their intervals.
//!
//! It runs the compiled program on intervals. So it may find a risk where there is none, but misses none. Integers wrap
//! and floats overflow as they do in JAX, which is no risk in this sense.

mod interval;
mod regions;
mod rules;
mod softmax;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use tallix_compiler::{Visibility, largest_float};
use tallix_ir::{Binary, Distribution, DotAxes, Instruction, Op, Program, Region, Site, Value};
use tallix_tensor::shape::{count, pick};
use tallix_tensor::{ElementType, NumberFormat};

pub use self::interval::Interval;
use self::rules::Limits;

/// After so many ops, which take about a second, loops are no longer followed trip by trip.
const MOST_STEPS: usize = 1 << 21;
/// An inexact op is off by less than this part of its result, and so many units.
const RELATIVE_ERROR: f64 = 1e-3;
const ERROR_UNITS: f64 = 16.0;
/// The same for a public float of 16 bits.
const NARROW_RELATIVE_ERROR: f64 = 1e-2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    /// An operand or the result could be this large.
    Overflow(f64),
    /// An operand could be outside the op's domain.
    Domain,
    /// An operand could be NaN, infinite or a huge constant.
    Special,
    /// The program's loops are too long or too deep to follow.
    TooLong,
}

#[derive(Clone, Debug)]
pub struct Risk {
    pub site: Arc<Site>,
    pub hazard: Hazard,
}

#[derive(Clone, Debug)]
pub struct Proof {
    /// The first op that could go wrong. If there is none, nothing overflows.
    pub risk: Option<Risk>,
    /// Whether every loop makes a known number of trips, and not too many to follow.
    pub has_known_length: bool,
}

/// `program` must have been compiled for `secret`, and `arguments` has an interval for each argument.
pub fn prove(program: &Program, secret: &[bool], arguments: &[Interval], format: NumberFormat) -> Proof {
    let mut definitions = HashMap::new();
    program.main.walk(&mut |instruction| {
        definitions.extend(instruction.results.iter().map(|&result| (result, instruction)));
    });
    let mut walk = Walk {
        program,
        definitions,
        visibility: Visibility::infer(program, secret),
        // With floats only the loops are of interest, and any fixed point will do for them.
        limits: Limits::of(if format.is_float() {
            NumberFormat::default()
        } else {
            format
        }),
        intervals: vec![Interval::ZERO; program.value_count()],
        steps: 0,
        proof: Proof {
            risk: None,
            has_known_length: true,
        },
    };
    walk.region(&program.main, arguments);
    Proof {
        risk: walk.proof.risk.filter(|_| !format.is_float()),
        ..walk.proof
    }
}

struct Walk<'a> {
    program: &'a Program,
    definitions: HashMap<Value, &'a Instruction>,
    visibility: Visibility,
    limits: Limits,
    intervals: Vec<Interval>,
    steps: usize,
    proof: Proof,
}

impl Walk<'_> {
    fn intervals(&self, values: &[Value]) -> Vec<Interval> {
        values.iter().map(|value| self.intervals[value.index()]).collect()
    }

    fn element(&self, value: Value) -> ElementType {
        self.program.type_of(value).element
    }

    fn anything(&self, values: &[Value]) -> Vec<Interval> {
        values
            .iter()
            .map(|&value| Interval::of_type(self.element(value)))
            .collect()
    }

    fn note(&mut self, instruction: &Instruction, hazard: Hazard) {
        self.proof.risk.get_or_insert_with(|| Risk {
            site: instruction.site.clone(),
            hazard,
        });
    }

    fn region(&mut self, region: &Region, arguments: &[Interval]) -> Vec<Interval> {
        for (parameter, &interval) in region.parameters.iter().zip(arguments) {
            self.intervals[parameter.index()] = interval;
        }
        self.steps += 1 + region.body.len();
        for instruction in &region.body {
            let operands = self.intervals(&instruction.operands);
            let outcomes = if instruction.regions.is_empty() {
                instruction
                    .results
                    .iter()
                    .map(|&result| self.plain(instruction, &operands, result))
                    .collect()
            } else {
                Vec::from_iter(self.with_regions(instruction, &operands).into_iter().map(Ok))
            };
            for (&result, outcome) in instruction.results.iter().zip(outcomes) {
                self.intervals[result.index()] = self.settled(instruction, result, outcome);
            }
        }
        self.intervals(&region.results)
    }

    /// What a result can be once it is held in its type, or in fixed point. It notes a secret that does not fit.
    fn settled(&mut self, instruction: &Instruction, result: Value, outcome: Result<Interval, Hazard>) -> Interval {
        let element = self.element(result);
        if !element.is_float() {
            return outcome.map_or(Interval::of_type(element), |interval| interval.wrapped(element));
        }
        let Limits {
            room,
            room_beside_specials,
            huge,
            unit,
            ..
        } = self.limits;
        let is_exact = is_exact(&instruction.op);
        if !self.visibility.is_secret(result) {
            let error = if element.bits() < ElementType::F32.bits() {
                NARROW_RELATIVE_ERROR
            } else {
                RELATIVE_ERROR
            };
            let only_moves = only_moves(&instruction.op);
            let interval = outcome.map(|interval| {
                if only_moves {
                    interval
                } else {
                    interval.loosened(error, unit)
                }
            });
            // Public arithmetic can make any number of a huge one.
            let is_known = |interval: &Interval| {
                interval.size() < huge.min(largest_float(element)) && (only_moves || !interval.has_specials)
            };
            return interval.ok().filter(is_known).unwrap_or(Interval::ANY_FLOAT);
        }
        let checked = outcome.and_then(|interval| match interval.size() {
            size if size
                > if interval.has_specials {
                    room_beside_specials
                } else {
                    room
                } =>
            {
                Err(Hazard::Overflow(size))
            }
            _ if is_exact => Ok(interval),
            _ => Ok(interval.loosened(RELATIVE_ERROR, ERROR_UNITS * unit)),
        });
        checked.unwrap_or_else(|hazard| {
            self.note(instruction, hazard);
            Interval::ANY_FLOAT
        })
    }

    /// The terms of each sum of a product of the instruction's first and last operands, and how many there are.
    fn terms(&self, instruction: &Instruction, operands: &[Interval], axes: &DotAxes) -> (Interval, usize) {
        let shape = &self.program.type_of(instruction.operands[0]).shape;
        let is_square = instruction.operands.first() == instruction.operands.last()
            && *axes == DotAxes::elementwise(shape.len(), &axes.summed[0]);
        let products = if is_square {
            operands[0].squared()
        } else {
            operands[0].times(operands[operands.len() - 1])
        };
        (products, count(&pick(shape, &axes.summed[0])))
    }

    fn product(&self, factors: &[Value]) -> Interval {
        let intervals = self.intervals(factors);
        if factors[0] == factors[1] {
            intervals[0].squared()
        } else {
            intervals[0].times(intervals[1])
        }
    }

    /// One result of an op that has no region.
    fn plain(&self, instruction: &Instruction, operands: &[Interval], result: Value) -> Result<Interval, Hazard> {
        let element = self.element(result);
        let limits = self.limits;
        let names = &instruction.operands;
        let is_secret = |position: usize| self.visibility.is_secret(names[position]);
        let any = |operands: &[Interval]| {
            operands
                .iter()
                .copied()
                .reduce(Interval::union)
                .expect("it has an operand")
        };
        let in_range = |interval| {
            if element.is_float() {
                limits.in_range(interval)
            } else {
                Ok(interval)
            }
        };
        match (&instruction.op, operands) {
            (Op::Constant(literal), _) => Ok(Interval::of_literal(literal, limits.huge)),
            (Op::Iota { result, axis }, _) => Ok(Interval::new(0.0, result.shape[*axis].saturating_sub(1) as f64)),
            (Op::Move(_), _) => Ok(any(operands)),
            (Op::DynamicUpdateSlice, _) => Ok(any(&operands[..2])),
            (Op::DynamicSlice(_) | Op::Gather { .. } | Op::Reorder { .. } | Op::Reveal, _) => Ok(operands[0]),
            (Op::Bisect(_), _) => Ok(Interval::new(0.0, self.program.type_of(names[0]).shape[1] as f64)),
            (Op::Select, &[condition, x, y]) => Ok(match condition.only() {
                Some(0.0) => y,
                Some(_) => x,
                None => x.union(y),
            }),
            (&Op::Compare { direction, .. }, &[x, y]) if !self.element(names[0]).is_float() => {
                Ok(Limits::comparison(direction, x, y))
            }
            (
                Op::Random {
                    distribution: Distribution::Uniform,
                    ..
                },
                _,
            ) => Ok(any(operands)),
            (Op::Bitcast(_), _) if element.is_float() => Err(Hazard::Overflow(f64::INFINITY)),
            (Op::Random { .. } | Op::RandomBits { .. } | Op::SecretRandom(_) | Op::Bitcast(_), _) => {
                Ok(Interval::of_type(element))
            }
            (Op::Dot(axes), _) => {
                let (products, terms) = self.terms(instruction, operands, axes);
                in_range(products.summed(terms))
            }
            (Op::SumOfProducts, _) => {
                let products = names.chunks(2).map(|factors| self.product(factors));
                in_range(products.fold(Interval::ZERO, Interval::plus))
            }
            (op, _) if !element.is_float() => Ok(Limits::of_integers(op, operands, element)),

            (Op::Convert(_) | Op::WholeFactor(_), &[x]) => Ok(x),
            // It rounds to a power of two at worst, and may overflow to an infinity.
            (&Op::ReducePrecision { .. }, &[x]) => Ok(limits.in_range(x.summed(2))?.with_specials(true)),
            (Op::MultiplyAdd, &[x, y, addend]) => Ok(x.times(y).plus(addend)),
            (&Op::Unary(op), &[x]) if is_secret(0) => limits.unary(op, x),
            (&Op::Unary(op), &[x]) => self.public_limits(operands)?.unary(op, x),
            (&Op::Binary(op), &[x, y]) if !is_secret(0) && !is_secret(1) => {
                self.public_limits(operands)?.binary(op, x, y)
            }
            (&Op::Binary(op @ (Binary::Multiply | Binary::Divide)), &[x, y]) if !is_secret(1) => {
                Limits::by_public(op, x, y)
            }
            (Op::Binary(Binary::Multiply), &[x, y]) if !is_secret(0) => Limits::by_public(Binary::Multiply, y, x),
            (Op::Binary(Binary::Multiply), _) => in_range(self.product(names)),
            (Op::Binary(Binary::Divide), &[x, y]) if x.low >= 0.0 && self.is_share_of_its_sum(names[0], names[1]) => {
                limits.in_range(y).map(|_| Interval::UNIT)
            }
            (&Op::Binary(op), &[x, y]) => limits.binary(op, x, y),
            (
                &Op::Moment {
                    ref axes,
                    affine,
                    is_rooted,
                },
                _,
            ) => {
                limits.in_range(any(operands))?;
                let (products, terms) = self.terms(instruction, operands, axes);
                limits.moment(products, terms, affine, is_rooted)
            }
            (&Op::Normalise { affine, .. }, _) => limits.normalised(operands, affine),
            (op, _) => unreachable!("{op:?} has regions, or gives no float"),
        }
    }

    /// Public floats have no units, so a zero is no small number to them.
    fn public_limits(&self, operands: &[Interval]) -> Result<Limits, Hazard> {
        if operands.iter().any(|operand| operand.has_specials) {
            return Err(Hazard::Special);
        }
        Ok(Limits {
            range: self.limits.huge,
            unit: 0.0,
            ..self.limits
        })
    }
}

/// Whether each element of a result is one of an operand or a constant.
fn only_moves(op: &Op) -> bool {
    matches!(
        op,
        Op::Constant(_)
            | Op::Move(_)
            | Op::DynamicSlice(_)
            | Op::DynamicUpdateSlice
            | Op::Gather { .. }
            | Op::Reorder { .. }
            | Op::Reveal
            | Op::Select
            | Op::Sort { .. }
            | Op::While
            | Op::Case
    )
}

/// Whether fixed point rounds nothing in the op itself.
fn is_exact(op: &Op) -> bool {
    use Binary::*;
    let is_linear = matches!(
        op,
        Op::Binary(Add | Subtract | SubtractMaximum | Maximum | Minimum) | Op::Convert(_) | Op::WholeFactor(_)
    );
    let has_regions = matches!(
        op,
        Op::Reduce { .. } | Op::ReduceWindow(_) | Op::Scan { .. } | Op::Scatter(_) | Op::SelectAndScatter(_) | Op::Map
    );
    is_linear || has_regions || only_moves(op)
}
