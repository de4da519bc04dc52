//! Arithmetic on shapes and axes.

/// The most elements that one tensor may have.
pub const MAX_ELEMENTS: usize = 1 << 28;

/// The number of elements, saturating.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// Whether a tensor of this shape is within [`MAX_ELEMENTS`], even if its empty axes were not empty.
pub fn is_within_limit(shape: &[usize]) -> bool {
    let filled: Vec<_> = shape.iter().map(|&size| size.max(1)).collect();
    count(&filled) <= MAX_ELEMENTS
}

/// Row-major strides.
pub fn strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

/// The entries of `values` at `axes`.
pub fn pick<T: Copy>(values: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| values[axis]).collect()
}

/// The axes below `rank` that `axes` leaves out, in order.
pub fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// Whether `axes` are distinct and below `rank`.
pub fn are_axes(axes: &[usize], rank: usize) -> bool {
    axes.iter()
        .enumerate()
        .all(|(i, axis)| *axis < rank && !axes[..i].contains(axis))
}

/// The permutation that undoes `permutation`.
pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (to, &from) in permutation.iter().enumerate() {
        inverse[from] = to;
    }
    inverse
}

/// `shape` with one axis resized.
pub fn resized(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = size;
    shape
}

/// `shape` with size 1 along `axes`.
pub fn collapsed(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    let size = |(axis, &size)| if axes.contains(&axis) { 1 } else { size };
    shape.iter().enumerate().map(size).collect()
}

/// The offset of one index under `strides`.
pub fn offset(index: &[usize], strides: &[isize]) -> isize {
    index
        .iter()
        .zip(strides)
        .map(|(&at, stride)| at as isize * stride)
        .sum()
}

/// The offset of every index of `shape` under `strides`, in row-major order.
pub fn offsets(shape: &[usize], strides: &[isize]) -> Vec<isize> {
    shape.iter().zip(strides).fold(vec![0], |outer, (&size, &stride)| {
        outer
            .iter()
            .flat_map(|base| (0..size as isize).map(move |i| base + i * stride))
            .collect()
    })
}

/// The index of the element at row-major `position`.
pub fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, &size) in index.iter_mut().zip(shape).rev() {
        *coordinate = position % size;
        position /= size;
    }
    index
}
