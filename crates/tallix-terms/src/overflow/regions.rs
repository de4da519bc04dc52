//! Loops, branches, and the ops that apply a region over and over.

use tallix_ir::{Binary, Instruction, Op, Region};
use tallix_tensor::shape::{count, pick};
use tallix_tensor::{Cells, ElementType};

use super::interval::Interval;
use super::{Hazard, MOST_STEPS, Walk};

/// What still grows after so many trips is taken to grow without end.
const TRIPS_BEFORE_WIDENING: usize = 3;
/// Past this many times the usual steps, the walk gives up.
const PATIENCE: usize = 2;

fn unions(left: &[Interval], right: &[Interval]) -> Vec<Interval> {
    left.iter().zip(right).map(|(x, &y)| x.union(y)).collect()
}

impl Walk<'_> {
    pub(super) fn with_regions(&mut self, instruction: &Instruction, operands: &[Interval]) -> Vec<Interval> {
        if self.steps > PATIENCE * MOST_STEPS {
            return self.give_up(instruction);
        }
        let regions = &instruction.regions;
        let width = instruction.results.len();
        let shape = |position: usize| &self.program.type_of(instruction.operands[position]).shape;
        match &instruction.op {
            Op::While => self.repeat(instruction, operands.to_vec()),
            Op::Case => {
                let branches = regions.iter().map(|branch| self.region(branch, &[]));
                branches
                    .reduce(|left, right| unions(&left, &right))
                    .expect("it has a branch")
            }
            Op::Map => self.region(&regions[0], operands),
            Op::Sort { .. } => {
                let pairs: Vec<_> = operands.iter().flat_map(|&operand| [operand; 2]).collect();
                self.region(&regions[0], &pairs);
                operands.to_vec()
            }
            Op::Reduce { axes, neutral_start } => {
                let (terms, starts) = operands.split_at(width);
                let length = count(&pick(shape(0), axes));
                let starts = Some(starts).filter(|_| !neutral_start || length == 0);
                self.combined(instruction, &regions[0], starts, terms, length)
            }
            Op::ReduceWindow(window) => {
                let (terms, starts) = operands.split_at(width);
                let sizes: Vec<_> = window.slides.iter().map(|slide| slide.size).collect();
                let starts =
                    Some(starts).filter(|_| !(window.always_meets_input() && self.starts_neutral(instruction)));
                self.combined(instruction, &regions[0], starts, terms, count(&sizes))
            }
            &Op::Scan { axis } => self.combined(instruction, &regions[0], None, operands, shape(0)[axis]),
            Op::Scatter(_) => {
                let updates = count(shape(width + 1));
                self.combined(
                    instruction,
                    &regions[0],
                    Some(&operands[..width]),
                    &operands[width + 1..],
                    updates,
                )
            }
            Op::SelectAndScatter(_) => {
                let windows = count(shape(1));
                self.region(&regions[0], &[operands[0]; 2]);
                self.combined(instruction, &regions[1], Some(&operands[2..]), &operands[1..2], windows)
            }
            op => unreachable!("{op:?} has no regions"),
        }
    }

    fn give_up(&mut self, instruction: &Instruction) -> Vec<Interval> {
        self.note(instruction, Hazard::TooLong);
        self.proof.has_known_length = false;
        self.anything(&instruction.results)
    }

    /// Whether a window's initial value is a constant that changes nothing, as −∞ does in a maximum.
    fn starts_neutral(&self, instruction: &Instruction) -> bool {
        let (Some(op), &[_, start]) = (instruction.regions[0].as_reorderable(), &instruction.operands[..]) else {
            return false;
        };
        let definition = self.definitions.get(&start).map(|definition| &definition.op);
        matches!(definition, Some(Op::Constant(start)) if start.uniform_cell() == op.neutral(start.element))
    }

    /// What a region makes of its start and up to `length` terms, in any order.
    fn combined(
        &mut self,
        instruction: &Instruction,
        region: &Region,
        starts: Option<&[Interval]>,
        terms: &[Interval],
        length: usize,
    ) -> Vec<Interval> {
        let is_boolean = self.element(instruction.results[0]) == ElementType::Bool;
        if region.as_reorderable() == Some(Binary::Add) && !is_boolean {
            let start = starts.map_or(Interval::ZERO, |starts| starts[0]);
            return vec![terms[0].summed(length).plus(start)];
        }
        let all = starts.map_or(terms.to_vec(), |starts| unions(starts, terms));
        self.fixed_point(instruction, all, |walk, all| walk.region(region, &[all, all].concat()))
    }

    /// Intervals that hold `carried`, and all that any number of steps make of it.
    fn fixed_point(
        &mut self,
        instruction: &Instruction,
        mut carried: Vec<Interval>,
        step: impl Fn(&mut Self, &[Interval]) -> Vec<Interval>,
    ) -> Vec<Interval> {
        let anything = self.anything(&instruction.results);
        let mut trips = 0;
        while self.steps <= PATIENCE * MOST_STEPS {
            let next = unions(&carried, &step(self, &carried));
            if next == carried {
                return carried;
            }
            for ((old, new), &any) in carried.iter_mut().zip(next).zip(&anything) {
                *old = if *old == new || trips < TRIPS_BEFORE_WIDENING {
                    new
                } else {
                    any
                };
            }
            trips += 1;
        }
        self.give_up(instruction)
    }

    /// Trip by trip while the condition is certain, as it is for a counter.
    fn repeat(&mut self, instruction: &Instruction, mut carried: Vec<Interval>) -> Vec<Interval> {
        let [condition, body] = [0, 1].map(|index| &instruction.regions[index]);
        while self.steps <= MOST_STEPS {
            match self.region(condition, &carried)[0].only() {
                Some(0.0) => return carried,
                Some(_) => carried = self.region(body, &carried),
                None => break,
            }
        }
        self.proof.has_known_length = false;
        self.fixed_point(instruction, carried, |walk, carried| {
            walk.region(condition, carried);
            walk.region(body, carried)
        })
    }
}
