//! A program's plain answer, if it takes no more than a stated amount of work.

use tallix_eval::Reference;
use tallix_ir::{Instruction, Op, Program, Region, Value};
use tallix_tensor::shape::{count, pick};
use tallix_tensor::{Cells, Literal, Movement};

/// The elements that all ops together may read or write, as a power of two. That takes a few seconds.
pub const MOST_ELEMENT_BITS: u32 = 25;

/// So many terms of a matrix product count as one element.
const TERMS_FOR_AN_ELEMENT: usize = 64;

/// An op on scalars takes as long as so many elements.
const ELEMENTS_FOR_AN_OP: usize = 8;

/// Without the ops in a loop or a branch, which count as they run.
fn elements(program: &Program, instruction: &Instruction) -> usize {
    let Instruction {
        op, operands, results, ..
    } = instruction;
    let largest = |values: &[Value]| {
        values
            .iter()
            .map(|&value| program.type_of(value).count())
            .max()
            .unwrap_or(0)
    };
    let own = match op {
        Op::Dot(axes) => {
            let depth = count(&pick(&program.type_of(operands[0]).shape, &axes.summed[0]));
            largest(results).saturating_mul(depth.div_ceil(TERMS_FOR_AN_ELEMENT))
        }
        Op::ReduceWindow(window) => {
            let sizes: Vec<_> = window.slides.iter().map(|slide| slide.size).collect();
            largest(results)
                .saturating_mul(count(&sizes).div_ceil(TERMS_FOR_AN_ELEMENT))
                .max(largest(operands))
        }
        Op::While | Op::Case | Op::Constant(_) | Op::DynamicSlice(_) => 0,
        Op::Move(Movement::Windows(_) | Movement::Broadcast { .. } | Movement::Transpose(_) | Movement::Slice(_)) => 0,
        _ => largest(operands).max(largest(results)),
    };
    own.saturating_add(ELEMENTS_FOR_AN_OP)
}

/// Whether the program is past the limit even if no loop runs.
pub fn is_too_large(program: &Program) -> bool {
    let each = program
        .main
        .body
        .iter()
        .map(|instruction| elements(program, instruction));
    each.fold(0, usize::saturating_add) > 1 << MOST_ELEMENT_BITS
}

struct Run<'a> {
    program: &'a Program,
    reference: Reference,
    elements_left: usize,
}

impl Run<'_> {
    fn values(&self, names: &[Value]) -> Vec<Literal> {
        names.iter().map(|&name| self.reference.value(name).clone()).collect()
    }

    fn bind(&mut self, names: &[Value], values: Vec<Literal>) {
        for (&name, value) in names.iter().zip(values) {
            self.reference.bind(name, value);
        }
    }

    fn region(&mut self, region: &Region, arguments: Vec<Literal>) -> Option<Vec<Literal>> {
        self.bind(&region.parameters, arguments);
        for instruction in &region.body {
            self.elements_left = self.elements_left.checked_sub(elements(self.program, instruction))?;
            let results = self.instruction(instruction)?;
            self.bind(&instruction.results, results);
        }
        Some(self.values(&region.results))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<Vec<Literal>> {
        let regions = &instruction.regions;
        let mut operands = self.values(&instruction.operands);
        match instruction.op {
            Op::While => {
                while self.region(&regions[0], operands.clone())?[0].uniform() == Some(1.0) {
                    operands = self.region(&regions[1], operands)?;
                }
                Some(operands)
            }
            Op::Case => self.region(&regions[tallix_eval::branch(&operands[0], regions.len())], Vec::new()),
            _ => Some(self.reference.instruction(instruction, operands)),
        }
    }
}

/// Nothing if it is past the limit.
pub fn results(program: &Program, arguments: Vec<Literal>) -> Option<Vec<Literal>> {
    let mut run = Run {
        program,
        reference: Reference::new([0; 32]),
        elements_left: 1 << MOST_ELEMENT_BITS,
    };
    run.region(&program.main, arguments)
}
