//! Rearrangements of elements. They do no arithmetic, so they serve public values and shares alike.

use crate::shape::{self, are_axes};
use crate::{Element, Tensor};

/// The indices `start, start + step, …` below `limit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub limit: usize,
    pub step: usize,
}

impl Span {
    pub fn new(start: usize, limit: usize) -> Self {
        Self { start, limit, step: 1 }
    }

    pub fn count(self) -> usize {
        (self.limit - self.start).div_ceil(self.step)
    }
}

/// What to add before, after and between the elements of an axis. Negative edges crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: usize,
}

impl Padding {
    /// The padded size, which is negative if the edges crop too much.
    pub fn padded(self, size: usize) -> i128 {
        size as i128 + size.saturating_sub(1) as i128 * self.interior as i128 + self.low as i128 + self.high as i128
    }
}

/// A window that slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Slide {
    /// The window that leaves an axis as it is.
    pub const NONE: Self = Self {
        size: 1,
        stride: 1,
        dilation: 1,
    };

    /// In how many places the window fits an axis of this length.
    pub fn places(self, length: usize) -> usize {
        let reach = match self.size {
            0 => 0,
            size => (size - 1).saturating_mul(self.dilation).saturating_add(1),
        };
        if length == 0 || length < reach {
            0
        } else {
            (length - reach) / self.stride + 1
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Movement {
    /// A view of twice the rank: first the axes that place the window, then the axes within it.
    Windows(Vec<Slide>),
    Reshape(Vec<usize>),
    /// Axis `i` of the input becomes axis `axes[i]` of `shape`.
    Broadcast {
        shape: Vec<usize>,
        axes: Vec<usize>,
    },
    Transpose(Vec<usize>),
    Slice(Vec<Span>),
    Reverse(Vec<usize>),
    Concatenate(usize),
    /// Takes the tensor and a scalar to fill with.
    Pad(Vec<Padding>),
    /// Takes the tensor and a block to write into it at this index.
    Update(Vec<usize>),
    /// The elements at these row-major positions.
    Take {
        positions: Vec<usize>,
        shape: Vec<usize>,
    },
    /// Takes the tensor and one value for each of these row-major positions.
    Put(Vec<usize>),
}

impl Movement {
    /// Keeps `span` of one axis.
    pub fn slice_axis(shape: &[usize], axis: usize, span: Span) -> Self {
        let span_of = |i| if i == axis { span } else { Span::new(0, shape[i]) };
        Self::Slice((0..shape.len()).map(span_of).collect())
    }

    /// Pads one axis.
    pub fn pad_axis(rank: usize, axis: usize, padding: Padding) -> Self {
        let padding_of = |i| if i == axis { padding } else { Padding::default() };
        Self::Pad((0..rank).map(padding_of).collect())
    }

    /// The result's shape, or what is wrong with inputs of these shapes.
    pub fn shape(&self, inputs: &[&[usize]]) -> Result<Vec<usize>, &'static str> {
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let wanted = match self {
            Self::Concatenate(_) => inputs.len().max(1),
            Self::Pad(_) | Self::Update(_) | Self::Put(_) => 2,
            _ => 1,
        };
        require(inputs.len() == wanted, "the number of operands is wrong")?;
        let input = inputs[0];
        let rank = input.len();
        match self {
            Self::Reshape(shape) => {
                require(
                    shape::count(shape) == shape::count(input),
                    "the number of elements changes",
                )?;
                Ok(shape.clone())
            }
            Self::Broadcast { shape, axes } => {
                require(
                    axes.len() == rank && are_axes(axes, shape.len()),
                    "each axis needs its own result axis",
                )?;
                let fits = input
                    .iter()
                    .zip(axes)
                    .all(|(&size, &axis)| size == 1 || size == shape[axis]);
                require(fits, "only an axis of size 1 can grow")?;
                Ok(shape.clone())
            }
            Self::Transpose(permutation) => {
                require(
                    permutation.len() == rank && are_axes(permutation, rank),
                    "the axes are not a permutation",
                )?;
                Ok(shape::pick(input, permutation))
            }
            Self::Slice(spans) => {
                let fits = |(span, &size): (&Span, _)| span.start <= span.limit && span.limit <= size && span.step > 0;
                require(
                    spans.len() == rank && spans.iter().zip(input).all(fits),
                    "the slice leaves the operand",
                )?;
                Ok(spans.iter().map(|span| span.count()).collect())
            }
            Self::Reverse(axes) => require(are_axes(axes, rank), "an axis is out of range").map(|()| input.to_vec()),
            &Self::Concatenate(axis) => {
                require(axis < rank, "the axis is out of range")?;
                let fits = |other: &&[usize]| other.len() == rank && shape::resized(other, axis, input[axis]) == input;
                require(inputs.iter().all(fits), "the operands differ along another axis")?;
                Ok(shape::resized(
                    input,
                    axis,
                    inputs.iter().map(|shape| shape[axis]).sum(),
                ))
            }
            Self::Pad(padding) => {
                require(
                    padding.len() == rank && inputs[1].is_empty(),
                    "it needs a scalar, and amounts for each axis",
                )?;
                let sizes = padding
                    .iter()
                    .zip(input)
                    .map(|(padding, &size)| usize::try_from(padding.padded(size)));
                sizes
                    .collect::<Result<_, _>>()
                    .map_err(|_| "the padded size is out of range")
            }
            Self::Update(start) => {
                let fits = start.len() == rank && inputs[1].len() == rank;
                require(
                    fits && (0..rank).all(|i| start[i] + inputs[1][i] <= input[i]),
                    "the update does not fit",
                )?;
                Ok(input.to_vec())
            }
            Self::Windows(slides) => {
                let slides_on = slides.iter().all(|slide| slide.stride > 0 && slide.dilation > 0);
                require(
                    slides.len() == rank && slides_on,
                    "each axis needs a positive stride and dilation",
                )?;
                let places = slides.iter().zip(input).map(|(slide, &length)| slide.places(length));
                Ok(places.chain(slides.iter().map(|slide| slide.size)).collect())
            }
            Self::Take { shape, .. } => Ok(shape.clone()),
            Self::Put(_) => Ok(input.to_vec()),
        }
    }

    /// Rearranges `inputs`, whose shapes [`Self::shape`] must accept.
    pub fn apply<T: Element>(&self, mut inputs: Vec<Tensor<T>>) -> Tensor<T> {
        let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
        let shape = self.shape(&shapes).expect("movements are verified before they run");
        if shape.contains(&0) {
            return Tensor::new(&shape, Vec::new());
        }
        let input = inputs.remove(0);
        match self {
            Self::Reshape(_) => input.reshape(&shape),
            Self::Broadcast { axes, .. } => {
                let mut strides = vec![0; shape.len()];
                for (from, &to) in axes.iter().enumerate().filter(|&(from, _)| input.shape()[from] != 1) {
                    strides[to] = input.strides()[from];
                }
                input.view(shape, strides, 0)
            }
            Self::Windows(slides) => windows(&input, slides, shape),
            Self::Transpose(permutation) => input.transpose(permutation),
            Self::Slice(spans) => slice(&input, spans),
            Self::Reverse(axes) => axes.iter().fold(input, reverse),
            Self::Concatenate(_) if inputs.is_empty() => input,
            Self::Concatenate(_) | Self::Update(_) | Self::Take { .. } | Self::Put(_) if Tensor::<T>::IS_HOLLOW => {
                Tensor::blank(&shape)
            }
            &Self::Concatenate(axis) => {
                inputs.insert(0, input);
                concatenate(&inputs, axis, &shape)
            }
            Self::Pad(padding) if padding.iter().all(|&padding| padding == Padding::default()) => input,
            Self::Pad(padding) => pad(&input, inputs[0].elements()[0], padding, &shape),
            Self::Update(start) => write(input.into_vec(), &shape, &inputs[0], start, &vec![1; shape.len()]),
            Self::Take { positions, .. } => {
                let elements = input.elements();
                Tensor::new(&shape, positions.iter().map(|&position| elements[position]).collect())
            }
            Self::Put(positions) => {
                let mut data = input.into_vec();
                for (&position, &x) in positions.iter().zip(inputs[0].elements().iter()) {
                    data[position] = x;
                }
                Tensor::new(&shape, data)
            }
        }
    }
}

fn windows<T: Element>(input: &Tensor<T>, slides: &[Slide], shape: Vec<usize>) -> Tensor<T> {
    let mut between = Vec::new();
    let mut within = Vec::new();
    for (slide, stride) in slides.iter().zip(input.strides()) {
        // A stride that wraps belongs to an axis of size 1, and is never used.
        between.push(stride.wrapping_mul(slide.stride as isize));
        within.push(stride.wrapping_mul(slide.dilation as isize));
    }
    input.view(shape, [between, within].concat(), 0)
}

fn reverse<T: Element>(input: Tensor<T>, &axis: &usize) -> Tensor<T> {
    let mut strides = input.strides().to_vec();
    let last = (input.shape()[axis] as isize - 1) * strides[axis];
    strides[axis] *= -1;
    input.view(input.shape().to_vec(), strides, last)
}

fn concatenate<T: Element>(inputs: &[Tensor<T>], axis: usize, shape: &[usize]) -> Tensor<T> {
    let blocks = shape::count(&shape[..axis]);
    let parts: Vec<_> = inputs.iter().map(Tensor::elements).collect();
    let mut data = Vec::with_capacity(shape::count(shape));
    for block in 0..blocks {
        for part in &parts {
            let length = part.len() / blocks;
            data.extend_from_slice(&part[block * length..][..length]);
        }
    }
    Tensor::new(shape, data)
}

fn slice<T: Element>(input: &Tensor<T>, spans: &[Span]) -> Tensor<T> {
    let mut strides = Vec::new();
    let mut first = 0;
    for (span, stride) in spans.iter().zip(input.strides()) {
        // A step past the limit is never taken, and could overflow.
        strides.push(stride * span.step.min(span.limit) as isize);
        first += stride * span.start as isize;
    }
    input.view(spans.iter().map(|span| span.count()).collect(), strides, first)
}

fn pad<T: Element>(input: &Tensor<T>, fill: T, padding: &[Padding], shape: &[usize]) -> Tensor<T> {
    // Along each axis: the elements that are not cropped, where the first lands, and how far apart they land.
    let mut kept = Vec::new();
    let mut start = Vec::new();
    let mut steps = Vec::new();
    for ((padding, &size), &padded) in padding.iter().zip(input.shape()).zip(shape) {
        let low = i128::from(padding.low);
        let step = padding.interior as i128 + 1;
        let first_at_or_after = |place: i128| (place - low + step - 1).div_euclid(step).clamp(0, size as i128);
        let first = first_at_or_after(0);
        let end = first_at_or_after(padded as i128);
        if first >= end {
            return Tensor::splat(shape, fill);
        }
        kept.push(Span::new(first as usize, end as usize));
        start.push((low + first * step) as usize);
        steps.push(step.min(padded as i128) as usize);
    }
    if Tensor::<T>::IS_HOLLOW {
        return Tensor::blank(shape);
    }
    let background = vec![fill; shape::count(shape)];
    write(background, shape, &slice(input, &kept), &start, &steps)
}

/// Writes `block` into row-major `data`, from index `start` and with `steps` between its elements.
fn write<T: Element>(
    mut data: Vec<T>,
    shape: &[usize],
    block: &Tensor<T>,
    start: &[usize],
    steps: &[usize],
) -> Tensor<T> {
    let dense = shape::strides(shape);
    let origin = shape::offset(start, &dense);
    let strides: Vec<_> = steps
        .iter()
        .zip(&dense)
        .map(|(&step, stride)| step as isize * stride)
        .collect();
    let (&length, outer) = block.shape().split_last().unwrap_or((&1, &[]));
    let step = steps.last().copied().unwrap_or(1);
    let offsets = shape::offsets(outer, &strides);
    for (offset, row) in offsets.iter().zip(block.elements().chunks(length.max(1))) {
        let target = &mut data[(origin + offset) as usize..];
        match step {
            1 => target[..length].copy_from_slice(row),
            _ => target
                .iter_mut()
                .step_by(step)
                .zip(row)
                .for_each(|(target, &x)| *target = x),
        }
    }
    Tensor::new(shape, data)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(values: &[i32]) -> Tensor<i32> {
        Tensor::new(&[values.len()], values.to_vec())
    }

    #[test]
    fn padding_crops_and_interleaves() {
        let padded = |low, high, interior| {
            Movement::Pad(vec![Padding { low, high, interior }])
                .apply(vec![row(&[1, 2, 3]), Tensor::splat(&[], 9)])
                .to_vec()
        };
        assert_eq!(padded(1, 1, 1), [9, 1, 9, 2, 9, 3, 9]);
        assert_eq!(padded(-1, -2, 2), [9, 9, 2, 9]);
        assert_eq!(padded(-4, 3, 0), [9, 9]);
    }

    #[test]
    fn views_compose() {
        let reversed = Movement::Reverse(vec![0]).apply(vec![row(&[1, 2, 3, 4, 5])]);
        let odd = Movement::Slice(vec![Span {
            start: 1,
            limit: 5,
            step: 2,
        }])
        .apply(vec![reversed]);
        assert_eq!(
            Movement::Concatenate(0).apply(vec![odd, row(&[]), row(&[7])]).to_vec(),
            [4, 2, 7]
        );
    }

    #[test]
    fn an_update_reuses_an_unshared_buffer_and_spares_a_shared_one() {
        let original = row(&[1, 2, 3]);
        let updated = Movement::Update(vec![1]).apply(vec![original.clone(), row(&[8])]);
        assert_eq!((original.to_vec(), updated.to_vec()), (vec![1, 2, 3], vec![1, 8, 3]));
        let buffer = updated.storage().0.as_ptr();
        assert_eq!(
            Movement::Update(vec![0])
                .apply(vec![updated, row(&[5])])
                .storage()
                .0
                .as_ptr(),
            buffer
        );
    }
}
