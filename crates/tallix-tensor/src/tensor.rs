//! Strided views of a shared buffer.

use std::borrow::Cow;
use std::ops::{Add, Range};
use std::sync::Arc;

use crate::shape;

/// An inner loop of fewer steps does not repay its start.
const SHORT_LOOP: usize = 16;

/// What a tensor can hold.
pub trait Element: Copy + Default + Send + Sync + 'static {}
impl<T: Copy + Default + Send + Sync + 'static> Element for T {}

/// A view of a buffer. Clones, slices, transposes and broadcasts copy no elements.
///
/// It has no `Debug`, because it may hold shares.
#[derive(Clone)]
pub struct Tensor<T> {
    data: Arc<Vec<T>>,
    shape: Vec<usize>,
    strides: Vec<isize>,
    origin: isize,
}

impl<T: Element> Tensor<T> {
    /// Whether elements have no size. Such a tensor is only a shape, and nothing needs to visit its elements.
    pub const IS_HOLLOW: bool = size_of::<T>() == 0;

    /// A row-major tensor of default elements. If they have no size, that takes no time.
    pub fn blank(shape: &[usize]) -> Self {
        Self::new(shape, vec![T::default(); shape::count(shape)])
    }

    /// A tensor of `data` in row-major order.
    pub fn new(shape: &[usize], data: Vec<T>) -> Self {
        assert_eq!(shape::count(shape), data.len(), "the data must fill the shape");
        Self {
            data: Arc::new(data),
            shape: shape.to_vec(),
            strides: shape::strides(shape),
            origin: 0,
        }
    }

    pub fn splat(shape: &[usize], value: T) -> Self {
        Self {
            data: Arc::new(vec![value]),
            shape: shape.to_vec(),
            strides: vec![0; shape.len()],
            origin: 0,
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub fn count(&self) -> usize {
        shape::count(&self.shape)
    }

    /// The buffer, and the position in it of the first element.
    pub fn storage(&self) -> (&[T], isize) {
        (&self.data, self.origin)
    }

    /// Another view of the same buffer, whose first element is `shift` positions on.
    pub fn view(&self, shape: Vec<usize>, strides: Vec<isize>, shift: isize) -> Self {
        Self {
            data: Arc::clone(&self.data),
            shape,
            strides,
            origin: self.origin + shift,
        }
    }

    /// The shape with 1 for every axis along which the view only repeats itself.
    pub fn distinct_shape(&self) -> Vec<usize> {
        self.shape
            .iter()
            .zip(&self.strides)
            .map(|(&size, &stride)| if stride == 0 { size.min(1) } else { size })
            .collect()
    }

    /// The view without its repetitions.
    pub fn distinct(&self) -> Self {
        self.view(self.distinct_shape(), self.strides.clone(), 0)
    }

    /// Repeats axes of size 1, or a scalar, to fill `shape`. Shrinks axes that are larger.
    pub fn stretch(&self, shape: &[usize]) -> Self {
        let stride = |axis: usize| {
            if self.shape.get(axis).is_none_or(|&size| size == 1) {
                0
            } else {
                self.strides[axis]
            }
        };
        self.view(shape.to_vec(), (0..shape.len()).map(stride).collect(), 0)
    }

    pub fn transpose(&self, permutation: &[usize]) -> Self {
        self.view(
            shape::pick(&self.shape, permutation),
            shape::pick(&self.strides, permutation),
            0,
        )
    }

    /// A view where the strides allow it, and a copy otherwise.
    pub fn reshape(&self, shape: &[usize]) -> Self {
        let mut runs = self.merged_axes();
        let mut strides = vec![0; shape.len()];
        for (stride, &size) in strides.iter_mut().zip(shape).rev().filter(|(_, size)| **size != 1) {
            match runs.pop() {
                Some((length, step)) if size != 0 && length % size == 0 => {
                    *stride = step;
                    runs.extend((length != size).then_some((length / size, step * size as isize)));
                }
                _ => return Self::new(shape, self.to_vec()),
            }
        }
        self.view(shape.to_vec(), strides, 0)
    }

    /// The stretch of the buffer that a view reads, as a vector, if the view has at least twice its elements.
    pub fn overlapped(&self) -> Option<Self> {
        let mut length = 1;
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            length += size.checked_sub(1)? * usize::try_from(stride).ok()?;
        }
        (2 * length <= self.count()).then(|| self.view(vec![length], vec![1], 0))
    }

    /// The sizes and strides of the fewest axes that visit the same elements.
    fn merged_axes(&self) -> Vec<(usize, isize)> {
        let mut axes: Vec<(usize, isize)> = Vec::new();
        for (&size, &stride) in self.shape.iter().zip(&self.strides).filter(|(size, _)| **size != 1) {
            match axes.last_mut() {
                Some((outer_size, outer_stride)) if *outer_stride == stride * size as isize => {
                    *outer_size *= size;
                    *outer_stride = stride;
                }
                _ => axes.push((size, stride)),
            }
        }
        axes
    }

    /// The elements at the row-major positions `range`, borrowed if they lie side by side.
    pub fn read(&self, range: Range<usize>) -> Cow<'_, [T]> {
        if range.is_empty() {
            return Cow::Borrowed(&[]);
        }
        if Self::IS_HOLLOW {
            return Cow::Owned(vec![T::default(); range.len()]);
        }
        let mut outer = self.merged_axes();
        let (length, step) = outer.pop().unwrap_or((1, 1));
        if outer.is_empty() && step == 1 {
            return Cow::Borrowed(&self.data[self.origin as usize..][range]);
        }
        let mut elements = Vec::with_capacity(range.len());
        let mut row = range.start / length;
        let mut column = range.start % length;
        while elements.len() < range.len() {
            let mut start = self.origin + column as isize * step;
            let mut rest = row;
            for &(size, stride) in outer.iter().rev() {
                start += (rest % size) as isize * stride;
                rest /= size;
            }
            let run = (length - column).min(range.len() - elements.len());
            match step {
                0 => elements.resize(elements.len() + run, self.data[start as usize]),
                1 => elements.extend_from_slice(&self.data[start as usize..][..run]),
                _ => elements.extend((0..run as isize).map(|i| self.data[(start + i * step) as usize])),
            }
            row += 1;
            column = 0;
        }
        Cow::Owned(elements)
    }

    /// All elements in row-major order.
    pub fn elements(&self) -> Cow<'_, [T]> {
        self.read(0..self.count())
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.elements().into_owned()
    }

    /// All elements, in the view's own buffer if nothing else uses it.
    pub fn into_vec(self) -> Vec<T> {
        if self.origin == 0 && self.count() == self.data.len() && matches!(self.merged_axes()[..], [] | [(_, 1)]) {
            Arc::unwrap_or_clone(self.data)
        } else {
            self.to_vec()
        }
    }

    /// The same elements, copied if the view would keep a larger buffer alive.
    pub fn compacted(self) -> Self {
        if self.data.len() > self.count() {
            Self::new(&self.shape, self.to_vec())
        } else {
            self
        }
    }

    /// Applies `f` once to each distinct element.
    pub fn map<U: Element>(&self, f: impl Fn(T) -> U) -> Tensor<U> {
        let distinct = self.distinct();
        Tensor::new(&distinct.shape, distinct.elements().iter().map(|&x| f(x)).collect()).stretch(&self.shape)
    }

    /// Sums over `axes`, which the result drops.
    pub fn sum(&self, axes: &[usize]) -> Self
    where
        T: Add<Output = T>,
    {
        let kept = shape::other_axes(self.shape.len(), axes);
        let shape = shape::pick(&self.shape, &kept);
        if Self::IS_HOLLOW {
            return Self::blank(&shape);
        }
        let count = shape::count(&shape);
        let terms = shape::count(&shape::pick(&self.shape, axes));
        let mut sums = vec![T::default(); count];
        // Walk in the order that keeps the inner loop long.
        if axes.contains(&self.shape.len().saturating_sub(1)) || count < SHORT_LOOP {
            let rows = self.transpose(&[&kept, axes].concat());
            for (sum, row) in sums.iter_mut().zip(rows.elements().chunks(terms.max(1))) {
                *sum = row.iter().fold(*sum, |sum, &x| sum + x);
            }
        } else {
            for layer in self.transpose(&[axes, &kept].concat()).elements().chunks(count) {
                sums.iter_mut().zip(layer).for_each(|(sum, &x)| *sum = *sum + x);
            }
        }
        Self::new(&shape, sums)
    }

    /// Element i along `axis` is the sum of elements 0 to i.
    pub fn running_sums(self, axis: usize) -> Self
    where
        T: Add<Output = T>,
    {
        let shape = self.shape.to_vec();
        if Self::IS_HOLLOW {
            return Self::blank(&shape);
        }
        let stride = shape::count(&shape[axis + 1..]);
        let mut sums = self.into_vec();
        for block in sums.chunks_mut((shape[axis] * stride).max(1)) {
            for position in stride..block.len() {
                block[position] = block[position] + block[position - stride];
            }
        }
        Self::new(&shape, sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(shape: &[usize]) -> Tensor<usize> {
        Tensor::new(shape, (0..shape::count(shape)).collect())
    }

    #[test]
    fn any_range_of_a_view_reads_in_row_major_order() {
        let view = counting(&[2, 3, 2]).transpose(&[2, 0, 1]);
        let all = [0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11];
        for start in 0..12 {
            for end in start..=12 {
                assert_eq!(*view.read(start..end), all[start..end]);
            }
        }
    }

    #[test]
    fn reshaping_keeps_the_order_and_a_broadcast() {
        let view = counting(&[4, 1]).stretch(&[4, 6]);
        assert_eq!(view.reshape(&[2, 2, 1, 3, 2]).distinct_shape(), [2, 2, 1, 1, 1]);
        for shape in [&[2, 2, 1, 3, 2][..], &[24], &[3, 8], &[8, 3]] {
            assert_eq!(view.reshape(shape).to_vec(), view.to_vec());
        }
    }

    #[test]
    fn sums_along_any_axes() {
        assert_eq!(counting(&[2, 3]).sum(&[1]).to_vec(), [3, 12]);
        assert_eq!(
            counting(&[2, 20]).sum(&[0]).to_vec(),
            (0..20).map(|i| 2 * i + 20).collect::<Vec<_>>()
        );
        assert_eq!(counting(&[0, 2]).sum(&[0]).to_vec(), [0, 0]);
    }
}
