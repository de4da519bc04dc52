//! The reference, with a limit on its work. A program may loop for ever.

use tallix_ir::{Instruction, Op, Region, Value};
use tallix_tensor::shape::{count, pick};
use tallix_tensor::{Cells, Literal, Movement, TensorType};

use crate::Reference;

/// So many terms of a matrix product count as one element.
const TERMS_FOR_AN_ELEMENT: usize = 64;

/// An op on scalars takes as long as so many elements.
const ELEMENTS_FOR_AN_OP: usize = 8;

/// So many ops of a combiner or a comparator take as long as one more element.
const INNER_OPS_FOR_AN_ELEMENT: usize = 16;

type TypeOf<'a, 't> = &'a dyn Fn(Value) -> &'t TensorType;

/// Without the ops in a loop or a branch, which count as they run.
pub fn elements(type_of: TypeOf, instruction: &Instruction) -> usize {
    let Instruction {
        op, operands, results, ..
    } = instruction;
    let largest = |values: &[Value]| values.iter().map(|&value| type_of(value).count()).max().unwrap_or(0);
    let own = match op {
        Op::Dot(axes) => {
            let depth = count(&pick(&type_of(operands[0]).shape, &axes.summed[0]));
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
    let mut inner_ops = 0;
    let mut has_loop = false;
    for region in instruction.regions.iter().filter(|_| own > 0) {
        region.walk(&mut |inner| {
            inner_ops += 1;
            has_loop |= inner.op == Op::While;
        });
    }
    // Nothing would stop a loop inside a combiner.
    let each = if has_loop {
        usize::MAX
    } else {
        1 + inner_ops / INNER_OPS_FOR_AN_ELEMENT
    };
    own.saturating_mul(each).saturating_add(ELEMENTS_FOR_AN_OP)
}

/// The elements that all ops together may still read or write.
pub struct Budget(usize);

impl Budget {
    pub fn new(elements: usize) -> Self {
        Self(elements)
    }

    /// Nothing if the budget runs out. The region must capture nothing.
    pub fn run(&mut self, type_of: TypeOf, region: &Region, arguments: Vec<Literal>) -> Option<Vec<Literal>> {
        let mut run = Run {
            type_of,
            reference: Reference::new([0; 32]),
            budget: self,
        };
        run.region(region, arguments)
    }

    fn spend(&mut self, elements: usize) -> Option<()> {
        self.0 = self.0.checked_sub(elements)?;
        Some(())
    }
}

struct Run<'a, 't> {
    type_of: TypeOf<'a, 't>,
    reference: Reference,
    budget: &'a mut Budget,
}

impl Run<'_, '_> {
    fn values(&self, names: &[Value]) -> Vec<Literal> {
        names.iter().map(|&name| self.reference.value(name).clone()).collect()
    }

    fn bind(&mut self, names: &[Value], values: Vec<Literal>) {
        for (&name, value) in names.iter().zip(values) {
            self.reference.bind(name, value);
        }
    }

    fn region(&mut self, region: &Region, arguments: Vec<Literal>) -> Option<Vec<Literal>> {
        self.budget.spend(1)?;
        self.bind(&region.parameters, arguments);
        for instruction in &region.body {
            self.budget.spend(elements(self.type_of, instruction))?;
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
            Op::Case => self.region(&regions[crate::branch(&operands[0], regions.len())], Vec::new()),
            _ => Some(self.reference.instruction(instruction, operands)),
        }
    }
}
