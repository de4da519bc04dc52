//! Lists of public positions, which are worked out only if some element really has to move.
//!
//! The tensors of an engine that only counts have no elements. So it can go through a sorting network's stages without
//! listing their pairs.

use std::cell::LazyCell;

use tallix_tensor::{Element, Movement, Tensor};

type Listing<'a> = Box<dyn FnOnce() -> Vec<usize> + 'a>;

/// Row-major positions in a tensor.
pub(crate) struct Positions<'a> {
    count: usize,
    list: LazyCell<Vec<usize>, Listing<'a>>,
}

impl<'a> Positions<'a> {
    pub fn lazy(count: usize, listing: impl FnOnce() -> Vec<usize> + 'a) -> Self {
        Self {
            count,
            list: LazyCell::new(Box::new(listing)),
        }
    }
}

impl From<Vec<usize>> for Positions<'_> {
    fn from(list: Vec<usize>) -> Self {
        Self::lazy(list.len(), || list)
    }
}

/// Moves elements without looking at them, so it serves public values and shares alike.
pub(crate) trait Rearrangement {
    fn apply<T: Element>(&self, inputs: Vec<Tensor<T>>) -> Tensor<T>;
}

impl Rearrangement for Movement {
    fn apply<T: Element>(&self, inputs: Vec<Tensor<T>>) -> Tensor<T> {
        Movement::apply(self, inputs)
    }
}

/// The elements at the positions, as a vector.
pub(super) struct Take<'a, 'p>(pub &'a Positions<'p>);

impl Rearrangement for Take<'_, '_> {
    fn apply<T: Element>(&self, inputs: Vec<Tensor<T>>) -> Tensor<T> {
        let Positions { count, list } = self.0;
        if Tensor::<T>::IS_HOLLOW {
            return Tensor::blank(&[*count]);
        }
        let elements = inputs[0].elements();
        Tensor::new(&[*count], list.iter().map(|&position| elements[position]).collect())
    }
}

/// The first input, with the elements of the second written to the positions.
pub(super) struct Put<'a, 'p>(pub &'a Positions<'p>);

impl Rearrangement for Put<'_, '_> {
    fn apply<T: Element>(&self, mut inputs: Vec<Tensor<T>>) -> Tensor<T> {
        let target = inputs.remove(0);
        let shape = target.shape().to_vec();
        if Tensor::<T>::IS_HOLLOW {
            return Tensor::blank(&shape);
        }
        let mut elements = target.into_vec();
        for (&position, &new) in self.0.list.iter().zip(inputs[0].elements().iter()) {
            elements[position] = new;
        }
        Tensor::new(&shape, elements)
    }
}

/// Reads a row-major vector as a view with these strides does. See [`Tensor::overlapped`].
pub(super) struct Strided {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Rearrangement for Strided {
    fn apply<T: Element>(&self, inputs: Vec<Tensor<T>>) -> Tensor<T> {
        inputs[0].view(self.shape.clone(), self.strides.clone(), 0)
    }
}
