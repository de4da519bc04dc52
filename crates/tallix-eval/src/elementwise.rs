//! Element-wise ops on whole tensors.

use tallix_ir::{Binary, Op};
use tallix_tensor::{Cells, ElementType, Literal, Tensor, shape};

use crate::scalar;

/// A strided operand is copied out in pieces of this size, and never whole.
const CELLS_AT_ONCE: usize = 8192;

/// The shape that covers the distinct elements of views, and the full one. Each view gives its own two. A scalar fits
/// any shape.
pub fn common_shapes<'a>(views: impl IntoIterator<Item = (Vec<usize>, &'a [usize])>) -> (Vec<usize>, Vec<usize>) {
    let mut distinct = Vec::new();
    let mut full = Vec::new();
    for (own_distinct, own_full) in views {
        if full.is_empty() {
            distinct = own_distinct;
            full = own_full.to_vec();
        } else {
            for (size, own) in distinct.iter_mut().zip(own_distinct) {
                *size = own.max(*size);
            }
        }
    }
    (distinct, full)
}

/// Applies `f` element-wise, and only once along axes where all operands are broadcast.
fn zip<const N: usize>(operands: &[Literal], element: ElementType, f: impl Fn([u64; N]) -> u64) -> Literal {
    let (distinct, full) = common_shapes(operands.iter().map(|x| (x.cells().distinct_shape(), x.shape())));
    let views: [_; N] = std::array::from_fn(|i| operands[i].cells().stretch(&distinct));
    let count = shape::count(&distinct);
    let mut results = Vec::with_capacity(count);
    for start in (0..count).step_by(CELLS_AT_ONCE) {
        let range = start..count.min(start + CELLS_AT_ONCE);
        let pieces = views.each_ref().map(|view| view.read(range.clone()));
        results.extend((0..range.len()).map(|at| f(std::array::from_fn(|i| pieces[i][at]))));
    }
    Literal::from_cells(element, Tensor::new(&distinct, results).stretch(&full))
}

fn binary(op: Binary, operands: &[Literal]) -> Literal {
    let element = operands[0].element;
    zip(operands, element, |[x, y]| scalar::binary(op, element, x, y))
}

/// None for any other op.
pub(crate) fn evaluate(op: &Op, operands: &[Literal]) -> Option<Literal> {
    // A select's first operand is its condition.
    let element = operands.last()?.element;
    Some(match *op {
        Op::Unary(op) => {
            let result = if op.is_test() { ElementType::Bool } else { element };
            zip(operands, result, |[x]| scalar::unary(op, element, x))
        }
        Op::Binary(op) => binary(op, operands),
        Op::Compare { direction, total_order } => {
            let holds = |[x, y]: [u64; 2]| direction.holds(scalar::order(element, x, y, total_order)).into();
            zip(operands, ElementType::Bool, holds)
        }
        Op::Select => {
            let choose = |[condition, x, y]: [u64; 3]| if condition == 1 { x } else { y };
            zip(operands, element, choose)
        }
        Op::MultiplyAdd => zip(operands, element, |cells| scalar::multiply_add(element, cells)),
        Op::Convert(to) | Op::WholeFactor(to) => operands[0].convert(to),
        Op::SumOfProducts => {
            let products = operands.chunks(2).map(|pair| binary(Binary::Multiply, pair));
            products.reduce(|sum, product| binary(Binary::Add, &[sum, product]))?
        }
        Op::ReducePrecision {
            exponent_bits,
            mantissa_bits,
        } => {
            let reduce = |[x]: [u64; 1]| scalar::reduce_precision(element, x, exponent_bits, mantissa_bits);
            zip(operands, element, reduce)
        }
        _ => return None,
    })
}
