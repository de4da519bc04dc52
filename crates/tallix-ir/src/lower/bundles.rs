//! What a name of the text stands for. The IR has only the real tensors in it.

use std::sync::Arc;

use super::complex::Number;
use crate::Value;
use crate::expand::Complex;
use crate::syntax::Type;

#[derive(Clone)]
pub(super) enum Bundle {
    Tensor(Number),
    Tuple(Arc<[Bundle]>),
}

impl Bundle {
    /// Returns how many bundles that took.
    pub fn add_leaves(&self, numbers: &mut Vec<Number>) -> usize {
        match self {
            Self::Tensor(number) => {
                numbers.push(*number);
                1
            }
            Self::Tuple(elements) => {
                1 + elements
                    .iter()
                    .map(|element| element.add_leaves(numbers))
                    .sum::<usize>()
            }
        }
    }

    /// Arranges the next `values` as `shape` is arranged. There must be enough of them.
    fn arrange(shape: &Type, values: &mut impl Iterator<Item = Value>) -> Self {
        let mut next = || values.next().expect("the values were counted");
        match shape {
            Type::Tensor(_) => Self::Tensor(Number::Real(next())),
            Type::Complex(_) => Self::Tensor(Number::Complex(Complex { re: next(), im: next() })),
            Type::Tuple(elements) => {
                Self::Tuple(elements.iter().map(|element| Self::arrange(element, values)).collect())
            }
        }
    }
}

pub(super) fn arrange(types: &[Type], values: Vec<Value>) -> Vec<Bundle> {
    let mut values = values.into_iter();
    types.iter().map(|shape| Bundle::arrange(shape, &mut values)).collect()
}

/// A complex number gives its two parts.
pub(super) fn values(numbers: &[Number]) -> Vec<Value> {
    let mut values = Vec::new();
    for number in numbers {
        match *number {
            Number::Real(x) => values.push(x),
            Number::Complex(z) => values.extend(z.parts()),
        }
    }
    values
}
