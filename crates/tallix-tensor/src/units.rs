//! Between a client's tensors and the words of the ring.

use std::ops::Range;

use thiserror::Error;

use crate::{CellType, Cells, ElementType, FixedPoint, Literal, NumberFormat, Ring, shape, simd};

/// Where a secret input leaves the range of fixed point. It is said of the input, and never holds the value.
#[derive(Debug, Error)]
pub enum RangeError {
    #[error("is NaN at {0:?}; a secret input in fixed point cannot be NaN")]
    NotANumber(Vec<usize>),
    #[error("is infinite at {0:?}; a secret input in fixed point must be finite")]
    Infinite(Vec<usize>),
    #[error("is outside ±2^{range_bits} at {index:?}; rescale it, use a larger ring or fewer fraction bits")]
    TooLarge { index: Vec<usize>, range_bits: u32 },
}

impl RangeError {
    /// Said of a whole tensor, in place of its piece that begins at the element `first`.
    pub fn within(mut self, shape: &[usize], first: usize) -> Self {
        let (Self::NotANumber(index) | Self::Infinite(index) | Self::TooLarge { index, .. }) = &mut self;
        *index = shape::unravel(first + index[0], shape);
        self
    }
}

pub fn check_range(input: &Literal, format: NumberFormat) -> Result<(), RangeError> {
    let element = input.element;
    if !format.is_fixed(element) {
        return Ok(());
    }
    let cells = input.cells().elements();
    let range = -format.limit()..=format.limit();
    let Some(position) = cells.iter().position(|&cell| !range.contains(&element.float(cell))) else {
        return Ok(());
    };
    let index = shape::unravel(position, input.shape());
    Err(match element.float(cells[position]) {
        value if value.is_nan() => RangeError::NotANumber(index),
        value if value.is_infinite() => RangeError::Infinite(index),
        _ => RangeError::TooLarge {
            index,
            range_bits: format.range_bits(),
        },
    })
}

/// The elements of an input in `range`, in units.
pub fn encode<R: Ring>(input: &Literal, range: Range<usize>, format: NumberFormat) -> Vec<R> {
    let element = input.element;
    let cells = input.cells().read(range);
    if !format.is_fixed(element) {
        return cells
            .iter()
            .map(|&cell| R::from_signed(element.integer(cell)))
            .collect();
    }
    // Without vector instructions, rounding is a call of the C library.
    let mut units = Vec::with_capacity(cells.len());
    simd::vectorized(
        #[inline(always)]
        || {
            for &cell in cells.iter() {
                units.push(R::from_signed(format.encode(element.float(cell))));
            }
        },
    );
    units
}

/// The bits of each element of a result that leave the parties.
pub fn result_width(element: ElementType, format: NumberFormat) -> usize {
    let bits = if format.is_fixed(element) {
        format.ring_bits()
    } else {
        element.bits()
    };
    bits as usize
}

/// The cells of a result, from its units.
pub fn decode<R: Ring>(units: &[R], element: ElementType, format: NumberFormat, may_be_infinite: bool) -> Vec<u64> {
    let cell = |units: &R| {
        if format.is_fixed(element) {
            element.cell(format.decode(units.signed(), may_be_infinite))
        } else {
            element.wrap(units.bits() as u64)
        }
    };
    units.iter().map(cell).collect()
}
