//! Between a client's tensors and the words of the ring.

use std::ops::Range;

use crate::{ElementType, Literal, NumberFormat, Ring};

/// The elements of an input in `range`, in units.
pub fn encode<R: Ring>(input: &Literal, range: Range<usize>, format: NumberFormat) -> Vec<R> {
    let element = input.element;
    let units = |&cell| {
        if element.is_float() {
            format.encode(element.float(cell))
        } else {
            element.integer(cell)
        }
    };
    input.cells.read(range).iter().map(units).map(R::from_signed).collect()
}

/// The bits of each element of a result that leave the parties.
pub fn result_width(element: ElementType, format: NumberFormat) -> usize {
    let bits = if element.is_float() {
        format.ring_bits()
    } else {
        element.bits()
    };
    bits as usize
}

/// The cells of a result, from its units.
pub fn decode<R: Ring>(units: &[R], element: ElementType, format: NumberFormat, may_be_infinite: bool) -> Vec<u64> {
    let cell = |units: &R| {
        if element.is_float() {
            element.cell(format.decode(units.signed(), may_be_infinite))
        } else {
            element.wrap(units.bits() as u64)
        }
    };
    units.iter().map(cell).collect()
}
