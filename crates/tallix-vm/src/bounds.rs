//! Public bounds on a secret, in units of the ring.

use tallix_tensor::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: i128,
    pub high: i128,
    /// Whether the stand-in for infinity may be among the values.
    pub infinite: bool,
}

impl Bounds {
    pub const ZERO: Self = Self::new(0, 0);
    const UNKNOWN: Self = Self::new(-i128::MAX, i128::MAX);

    pub const fn new(low: i128, high: i128) -> Self {
        Self {
            low,
            high,
            infinite: false,
        }
    }

    /// ±2^`bits`.
    pub fn within(bits: usize) -> Self {
        if bits < 127 {
            Self::new(-1 << bits, 1 << bits)
        } else {
            Self::UNKNOWN
        }
    }

    pub fn of_type(element: ElementType) -> Self {
        Self::new(element.limits().0, element.limits().1)
    }

    pub fn of_values(values: &[i128]) -> Self {
        Self::new(
            values.iter().copied().min().unwrap_or(0),
            values.iter().copied().max().unwrap_or(0),
        )
    }

    fn corners(self, other: Self, f: fn(i128, i128) -> Option<i128>) -> Self {
        let corners = [
            (self.low, other.low),
            (self.low, other.high),
            (self.high, other.low),
            (self.high, other.high),
        ];
        let corners: Option<Vec<_>> = corners
            .into_iter()
            .map(|(a, b)| f(a, b).filter(|&corner| corner != i128::MIN))
            .collect();
        Self {
            infinite: self.infinite || other.infinite,
            ..corners.map_or(Self::UNKNOWN, |corners| Self::of_values(&corners))
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.corners(other, i128::checked_add)
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, i128::checked_mul)
    }

    pub fn scaled(self, factor: i128) -> Self {
        self.times(Self::new(factor, factor))
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.scaled(-1))
    }

    /// After dropping bits, which rounds either way.
    pub fn shifted(self, bits: usize) -> Self {
        if self.magnitude_bits() >= 127 {
            self
        } else {
            Self {
                low: self.low >> bits,
                high: -(-self.high >> bits),
                ..self
            }
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            infinite: self.infinite || other.infinite,
        }
    }

    pub fn clamped(self, to: Self) -> Self {
        Self::new(self.low.clamp(to.low, to.high), self.high.clamp(to.low, to.high))
    }

    pub fn absolute(self) -> Self {
        Self {
            low: self.low.max(-self.high).max(0),
            high: self.high.max(-self.low),
            ..self
        }
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The least b for which all values are within ±2^b.
    pub fn magnitude_bits(self) -> usize {
        128 - (self.absolute().high.max(1) - 1).leading_zeros() as usize
    }

    /// The bits of a two's-complement integer that holds all values.
    pub fn width(self) -> usize {
        129 - self.high.max(!self.low).max(0).leading_zeros() as usize
    }
}
