//! Runs element-wise code on one element, whatever its tensors' shapes are.

use std::collections::HashMap;

use tallix_ir::{Binary, Op, Region, Value};
use tallix_tensor::{Cells, Literal, Movement, Tensor};

use crate::rewrite::Rewriter;

/// How far back a value's definition is followed. A program may chain more than the stack holds.
const MOST_DEPTH: usize = 128;

/// The values that are known so far, as scalars.
pub(super) struct Element<'a> {
    rewriter: &'a Rewriter,
    known: HashMap<Value, Literal>,
}

impl<'a> Element<'a> {
    pub fn new(rewriter: &'a Rewriter, given: impl IntoIterator<Item = (Value, f64)>) -> Self {
        let scalar = |(value, number)| (value, Literal::splat(rewriter.builder.element(value), &[], number));
        Self {
            rewriter,
            known: given.into_iter().map(scalar).collect(),
        }
    }

    /// Nothing unless it follows from what is known and from constants, element by element.
    pub fn number(&mut self, value: Value) -> Option<f64> {
        self.scalar(value, MOST_DEPTH)?.uniform()
    }

    fn scalar(&mut self, value: Value, depth: usize) -> Option<Literal> {
        if let Some(known) = self.known.get(&value) {
            return Some(known.clone());
        }
        let definition = self.rewriter.definition(value).filter(|_| depth > 0)?;
        let operands = definition
            .operands
            .iter()
            .map(|&operand| self.scalar(operand, depth - 1));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        let scalar = match &definition.op {
            Op::Constant(literal) => Literal::from_cells(literal.element, Tensor::splat(&[], literal.uniform_cell()?)),
            Op::Move(Movement::Broadcast { axes, .. }) if axes.is_empty() => operands[0].clone(),
            // Whether any element is unfinished. Of a single one, JAX takes a reshape.
            Op::Move(Movement::Reshape(_)) if self.rewriter.builder.type_of(value).count() == 1 => operands[0].clone(),
            Op::Reduce { .. } if definition.regions[0].as_reorderable() == Some(Binary::Or) => {
                tallix_eval::evaluate(&Op::Binary(Binary::Or), operands)?
            }
            op if op.is_elementwise() => tallix_eval::evaluate(op, operands)?,
            _ => return None,
        };
        self.known.insert(value, scalar.clone());
        Some(scalar)
    }
}

/// A region's results for these arguments.
pub(super) fn call(rewriter: &Rewriter, region: &Region, arguments: &[f64]) -> Option<Vec<f64>> {
    let given = region.parameters.iter().copied().zip(arguments.iter().copied());
    let mut element = Element::new(rewriter, given);
    region.results.iter().map(|&result| element.number(result)).collect()
}
