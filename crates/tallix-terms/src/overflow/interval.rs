//! All that the elements of a tensor can be.

use tallix_tensor::{CellType, Cells, ElementType, Literal};
use tallix_wire::proto::Extent;

/// Whole numbers below this are exact in an `f64`.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// Of the elements that are ordinary numbers.
    pub low: f64,
    pub high: f64,
    /// Whether an element may instead be NaN, infinite, or a constant so huge that fixed point takes it for that.
    pub has_specials: bool,
}

impl Interval {
    pub(crate) const ZERO: Self = Self::new(0.0, 0.0);
    pub(crate) const UNIT: Self = Self::new(0.0, 1.0);
    pub(crate) const ANY_FLOAT: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
        has_specials: true,
    };

    pub const fn new(low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            has_specials: false,
        }
    }

    pub const fn within(size: f64) -> Self {
        Self::new(-size, size)
    }

    pub fn of_type(element: ElementType) -> Self {
        if element.is_float() {
            return Self::ANY_FLOAT;
        }
        let (low, high) = element.limits();
        Self::new(low as f64, high as f64)
    }

    /// A plan's author may write any extent. One that makes no sense proves nothing.
    pub(crate) fn of_extent(
        Extent {
            low,
            high,
            has_specials,
        }: Extent,
        element: ElementType,
    ) -> Self {
        if low <= high {
            Self {
                low,
                high,
                has_specials,
            }
            .wrapped(element)
        } else {
            Self::of_type(element)
        }
    }

    /// Floats from `huge` up count as special.
    pub(crate) fn of_literal(literal: &Literal, huge: f64) -> Self {
        let element = literal.element;
        let numbers = Literal::from_cells(element, literal.cells().distinct()).floats();
        let is_ordinary = |number: &f64| !element.is_float() || number.abs() < huge;
        let ordinary: Vec<_> = numbers.iter().copied().filter(is_ordinary).collect();
        let hull = if ordinary.is_empty() {
            Self::ZERO
        } else {
            Self::hull(&ordinary)
        };
        hull.with_specials(ordinary.len() < numbers.len()).wrapped(element)
    }

    /// Of at least one number. A NaN could have been any.
    pub(crate) fn hull(numbers: &[f64]) -> Self {
        if numbers.iter().any(|number| number.is_nan()) {
            return Self::ANY_FLOAT;
        }
        let low = numbers.iter().copied().fold(f64::INFINITY, f64::min);
        let high = numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Self::new(low, high)
    }

    /// An op may also take two special values to zero, as it does two huge constants that cancel.
    pub(crate) fn with_specials(self, has_specials: bool) -> Self {
        if has_specials {
            Self {
                has_specials,
                ..self.union(Self::ZERO)
            }
        } else {
            self
        }
    }

    /// An integer that may have left its type can be any of that type.
    pub(crate) fn wrapped(self, element: ElementType) -> Self {
        let of_type = Self::of_type(element);
        if element.is_float() || (of_type.contains(self) && self.size() < EXACT_INTEGERS) {
            self
        } else {
            of_type
        }
    }

    pub(crate) fn size(self) -> f64 {
        self.high.max(-self.low)
    }

    pub(crate) fn only(self) -> Option<f64> {
        (self.low == self.high && !self.has_specials).then_some(self.low)
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.union(other) == self
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            has_specials: self.has_specials || other.has_specials,
        }
    }

    /// For an op that is most extreme at a corner.
    pub(crate) fn corners(self, other: Self, op: fn(f64, f64) -> f64) -> Self {
        let corners = [self.low, self.high].map(|x| [other.low, other.high].map(|y| op(x, y)));
        Self::hull(corners.as_flattened()).with_specials(self.has_specials || other.has_specials)
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.corners(other, |x, y| x + y)
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        self.corners(other, |x, y| x - y)
    }

    pub(crate) fn times(self, other: Self) -> Self {
        self.corners(other, |x, y| x * y)
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        self.times(Self::new(factor, factor))
    }

    /// A sum of up to so many of its elements.
    pub(crate) fn summed(self, most_terms: usize) -> Self {
        self.scaled(most_terms as f64).union(Self::ZERO)
    }

    pub(crate) fn absolute(self) -> Self {
        Self {
            low: self.low.max(-self.high).max(0.0),
            high: self.size(),
            ..self
        }
    }

    pub(crate) fn squared(self) -> Self {
        self.absolute().times(self.absolute())
    }

    /// With room for errors. Rounding takes no number past zero.
    pub(crate) fn loosened(self, relative: f64, absolute: f64) -> Self {
        let lowered = |end: f64| {
            let lower = end - end.abs() * relative - absolute;
            if end >= 0.0 { lower.max(0.0) } else { lower }
        };
        Self {
            low: lowered(self.low),
            high: -lowered(-self.high),
            ..self
        }
    }
}
