//! How secret floats are held: in fixed point, or with their own exponents.

use thiserror::Error;

use crate::ElementType;

/// With fewer, a unit would be more than half a percent.
const LEAST_FRACTION_BITS: u32 = 8;
/// A product has twice the fraction bits until it is truncated. Truncation needs the top two bits of the ring, and two
/// more let a result be a few times the range without wrapping.
const PRODUCT_HEADROOM: u32 = 4;
/// Sixteen stand-ins for infinity can be added (4 bits), two such sums subtracted (1), and the sign still read (1).
const INFINITY_HEADROOM: u32 = 6;
/// A stand-in still counts as infinite after it has been scaled down by up to 2^this.
const INFINITY_SLACK: u32 = 5;
/// A party holds at most two words of the ring for each element of a secret.
const WORDS_IN_A_SHARE: u64 = 2;
/// Just under 2^63.
const FITS_AN_I64: f64 = 9e18;

/// In fixed point, secret floats are multiples of 2^-`fraction_bits`, in a ring of `ring_bits` bits. The other choice is
/// [`NumberFormat::FLOAT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberFormat {
    ring_bits: u32,
    fraction_bits: u32,
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum FormatError {
    #[error("the ring has 64 or 128 bits, not {0}")]
    Ring(u32),
    #[error(
        "a {ring_bits}-bit ring takes {LEAST_FRACTION_BITS} to {} fraction bits, not {fraction_bits}{}",
        NumberFormat::most_fraction_bits(*ring_bits),
        if *ring_bits == 64 && *fraction_bits > LEAST_FRACTION_BITS { "; the 128-bit ring takes up to 48" } else { "" }
    )]
    Fraction { ring_bits: u32, fraction_bits: u32 },
}

impl std::fmt::Display for NumberFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_float() {
            f.write_str("floats")
        } else {
            write!(f, "{} bits with {} fraction bits", self.ring_bits, self.fraction_bits)
        }
    }
}

impl Default for NumberFormat {
    fn default() -> Self {
        Self {
            ring_bits: 64,
            fraction_bits: 18,
        }
    }
}

impl NumberFormat {
    /// Secret floats keep their own exponents, and so have the range and the precision of their type, with signed zeros,
    /// infinities and NaN. They are held as IEEE bit patterns, so the format has no fraction bits.
    pub const FLOAT: Self = Self {
        ring_bits: 64,
        fraction_bits: 0,
    };

    /// A fixed-point format.
    pub fn new(ring_bits: u32, fraction_bits: u32) -> Result<Self, FormatError> {
        if ring_bits != 64 && ring_bits != 128 {
            Err(FormatError::Ring(ring_bits))
        } else if !(LEAST_FRACTION_BITS..=Self::most_fraction_bits(ring_bits)).contains(&fraction_bits) {
            Err(FormatError::Fraction {
                ring_bits,
                fraction_bits,
            })
        } else {
            Ok(Self {
                ring_bits,
                fraction_bits,
            })
        }
    }

    /// Whether it is [`Self::FLOAT`]. Then `range_bits` and `unit` say nothing of floats.
    pub fn is_float(self) -> bool {
        self.fraction_bits == 0
    }

    pub fn ring_bits(self) -> u32 {
        self.ring_bits
    }

    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    /// Inputs and the results of products and functions lie within ±2^`range_bits`.
    pub fn range_bits(self) -> u32 {
        self.ring_bits - 2 * self.fraction_bits - PRODUCT_HEADROOM
    }

    /// 2^[`Self::range_bits`], or infinity for floats.
    pub fn limit(self) -> f64 {
        if self.is_float() {
            return f64::INFINITY;
        }
        libm::scalbn(1.0, self.range_bits() as i32)
    }

    /// The gap between neighbouring values.
    pub fn unit(self) -> f64 {
        libm::scalbn(1.0, -(self.fraction_bits as i32))
    }
}

/// A number format as the meaning of an integer.
pub trait FixedPoint: Copy {
    /// More would leave too little range in the small ring, and pass what `f64` can fit tables to in the large one.
    fn most_fraction_bits(ring_bits: u32) -> u32;

    /// From its two numbers, as messages and files have them.
    fn from_parts(ring_bits: u32, fraction_bits: u32) -> Result<NumberFormat, FormatError>;

    /// The same numbers in the 128-bit ring.
    fn wide(self) -> Self;

    /// Whether secrets of this type are in fixed point. All others are whole numbers, or patterns.
    fn is_fixed(self, element: ElementType) -> bool;

    /// What one party's shares of so many elements take.
    fn share_bytes(self, elements: usize) -> u64;

    /// The stand-in for infinity, in units.
    fn infinity(self) -> i128;

    /// What stands for NaN in a value that leaves a job, in units. It is above every number, as a sort wants it.
    fn not_a_number(self) -> i128;

    /// The nearest number of units. Huge values saturate to the stand-in.
    fn encode(self, value: f64) -> i128;

    /// Like [`Self::encode`], but only zero becomes zero, so that an epsilon still does its job.
    fn encode_constant(self, value: f64) -> i128;

    /// The units from which a value that may be infinite counts as infinite.
    fn infinity_threshold(self) -> i128;

    fn decode(self, units: i128, may_be_infinite: bool) -> f64;
}

impl FixedPoint for NumberFormat {
    fn most_fraction_bits(ring_bits: u32) -> u32 {
        if ring_bits == 64 { 24 } else { 48 }
    }

    fn from_parts(ring_bits: u32, fraction_bits: u32) -> Result<Self, FormatError> {
        let format = Self {
            ring_bits,
            fraction_bits,
        };
        if format == Self::FLOAT {
            Ok(format)
        } else {
            Self::new(ring_bits, fraction_bits)
        }
    }

    fn wide(self) -> Self {
        Self {
            ring_bits: u128::BITS,
            ..self
        }
    }

    fn is_fixed(self, element: ElementType) -> bool {
        element.is_float() && !self.is_float()
    }

    fn share_bytes(self, elements: usize) -> u64 {
        let word_bytes = u64::from(self.ring_bits / 8);
        (elements as u64).saturating_mul(WORDS_IN_A_SHARE * word_bytes)
    }

    fn infinity(self) -> i128 {
        1 << (self.ring_bits - INFINITY_HEADROOM)
    }

    fn not_a_number(self) -> i128 {
        2 * self.infinity()
    }

    #[inline(always)]
    fn encode(self, value: f64) -> i128 {
        if value.is_nan() {
            return self.not_a_number();
        }
        let units = (value * (1u64 << self.fraction_bits) as f64).round_ties_even();
        // The narrow conversion is one instruction; the wide one is a library call.
        let units = if units.abs() < FITS_AN_I64 {
            (units as i64).into()
        } else {
            units as i128
        };
        units.clamp(-self.infinity(), self.infinity())
    }

    fn encode_constant(self, value: f64) -> i128 {
        match self.encode(value) {
            0 => i128::from(value > 0.0) - i128::from(value < 0.0),
            units => units,
        }
    }

    fn infinity_threshold(self) -> i128 {
        self.infinity() >> INFINITY_SLACK
    }

    fn decode(self, units: i128, may_be_infinite: bool) -> f64 {
        if may_be_infinite && units == self.not_a_number() {
            f64::NAN
        } else if may_be_infinite && units.unsigned_abs() >= self.infinity_threshold() as u128 {
            f64::INFINITY.copysign(units as f64)
        } else {
            units as f64 / (1u64 << self.fraction_bits) as f64
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_values_have_stand_ins() {
        let format = NumberFormat::default();
        assert_eq!(format.encode(f32::MIN.into()), -(1 << 58));
        assert!(format.decode(format.encode(f64::NAN), true).is_nan());
        assert_eq!(format.encode(1e-8), 0);
        assert_eq!(format.encode_constant(1e-8), 1);
        assert_eq!(
            format.decode(format.encode(f64::NEG_INFINITY) + 12345, true),
            f64::NEG_INFINITY
        );
        assert_eq!(format.decode(1 << 58, false), 2f64.powi(40));
    }

    #[test]
    fn impossible_formats_are_refused() {
        assert_eq!(NumberFormat::new(32, 8), Err(FormatError::Ring(32)));
        assert!(NumberFormat::new(64, 32).unwrap_err().to_string().contains("8 to 24"));
        assert_eq!(NumberFormat::new(128, 32).unwrap().range_bits(), 60);
    }
}
