//! Public bounds on a secret, in units of the ring.
//!
//! They follow from types, constants and the stated range, and never from data. They let a comparison read fewer bits.

use tallix_tensor::{CellType, ElementType};

use crate::stand_ins::StandIns;

/// Of an `i128`. Bounds that would need more are unknown.
const MAGNITUDE_BITS: usize = 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: i128,
    pub high: i128,
    pub stand_ins: Option<StandIns>,
}

impl Bounds {
    pub const ZERO: Self = Self::new(0, 0);
    const UNKNOWN: Self = Self::new(-i128::MAX, i128::MAX);

    pub const fn new(low: i128, high: i128) -> Self {
        Self {
            low,
            high,
            stand_ins: None,
        }
    }

    pub const fn exactly(units: i128) -> Self {
        Self::new(units, units)
    }

    /// From 0 to 2^`bits` − 1.
    pub fn unsigned(bits: usize) -> Self {
        Self::new(0, i128::MAX >> (MAGNITUDE_BITS - bits))
    }

    /// ±2^`bits`.
    pub fn within(bits: usize) -> Self {
        if bits < MAGNITUDE_BITS {
            Self::new(-1 << bits, 1 << bits)
        } else {
            Self::UNKNOWN
        }
    }

    pub fn of_type(element: ElementType) -> Self {
        let (low, high) = element.limits();
        Self::new(low, high)
    }

    pub fn of_values(values: &[i128]) -> Self {
        let low = values.iter().copied().min().unwrap_or(0);
        let high = values.iter().copied().max().unwrap_or(0);
        Self::new(low, high)
    }

    /// A sum or a product is most extreme at a corner.
    fn corners(self, other: Self, combine: fn(i128, i128) -> Option<i128>) -> Self {
        // The least `i128` has no negative, so it counts as an overflow.
        let corner = |a, b| combine(a, b).filter(|&corner| corner != i128::MIN);
        let corners = [
            corner(self.low, other.low),
            corner(self.low, other.high),
            corner(self.high, other.low),
            corner(self.high, other.high),
        ];
        let overflows = corners.contains(&None);
        let bounds = if overflows {
            Self::UNKNOWN
        } else {
            Self::of_values(&corners.map(Option::unwrap_or_default))
        };
        Self {
            stand_ins: StandIns::union(self.stand_ins, other.stand_ins),
            ..bounds
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.corners(other, i128::checked_add)
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, i128::checked_mul)
    }

    pub fn scaled(self, factor: i128) -> Self {
        let turned = |stand_ins: StandIns| if factor < 0 { stand_ins.negated() } else { stand_ins };
        self.times(Self::exactly(factor)).with(self.stand_ins.map(turned))
    }

    pub fn with(self, stand_ins: Option<StandIns>) -> Self {
        Self { stand_ins, ..self }
    }

    /// Without the stand-ins of a sign on which the bounds do not reach `threshold`.
    pub(crate) fn pruned(self, threshold: i128) -> Self {
        let prune = |stand_ins: StandIns| {
            StandIns {
                has_positive: stand_ins.has_positive && self.high >= threshold,
                has_negative: stand_ins.has_negative && self.low <= -threshold,
                ..stand_ins
            }
            .if_any()
        };
        self.with(self.stand_ins.and_then(prune))
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.scaled(-1))
    }

    /// After dropping bits, which rounds either way.
    pub fn shifted(self, bits: usize) -> Self {
        if self.magnitude_bits() >= MAGNITUDE_BITS {
            return self;
        }
        let rounded_up = -(-self.high >> bits);
        Self {
            low: self.low >> bits,
            high: rounded_up,
            ..self
        }
    }

    /// After rounding down to a multiple of 2^`bits`.
    pub fn rounded_down(self, bits: usize) -> Self {
        let low = (self.low >> bits << bits).max(Self::UNKNOWN.low);
        Self {
            low,
            high: self.high >> bits << bits,
            ..self
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            stand_ins: StandIns::union(self.stand_ins, other.stand_ins),
        }
    }

    pub fn clamped(self, to: Self) -> Self {
        Self::new(self.low.clamp(to.low, to.high), self.high.clamp(to.low, to.high))
    }

    pub fn absolute(self) -> Self {
        let positive = |stand_ins: StandIns| StandIns {
            has_positive: stand_ins.has_infinity(),
            has_negative: false,
            ..stand_ins
        };
        Self {
            low: self.low.max(-self.high).max(0),
            high: self.high.max(-self.low),
            stand_ins: self.stand_ins.map(positive),
        }
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The least b for which all values are within ±2^b.
    pub fn magnitude_bits(self) -> usize {
        bit_length(self.absolute().high.max(1) - 1)
    }

    /// The bits of a two's-complement integer that holds all values.
    pub fn width(self) -> usize {
        let sign = 1;
        sign + bit_length(self.high.max(!self.low).max(0))
    }
}

fn bit_length(value: i128) -> usize {
    (i128::BITS - value.leading_zeros()) as usize
}
