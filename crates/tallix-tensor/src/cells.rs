//! How each element type is held in a 64-bit cell.
//!
//! A cell holds a float's own IEEE bits, a signed integer sign-extended, and anything else zero-extended.

use half::{bf16, f16};

use crate::element::{ElementType, FloatType};

pub trait FloatFields {
    /// The widths of the exponent and mantissa fields.
    fn fields(self) -> (u32, u32);
}

impl FloatFields for FloatType {
    fn fields(self) -> (u32, u32) {
        match self {
            Self::BF16 => (8, 7),
            Self::F16 => (5, 10),
            Self::F32 => (8, 23),
            Self::F64 => (11, 52),
        }
    }
}

/// An element type as the meaning of a cell.
pub trait CellType {
    /// The least and greatest value of an integer or boolean type.
    fn limits(self) -> (i128, i128);

    /// The cell for the low bits of `bits`.
    fn wrap(self, bits: u64) -> u64;

    /// The value of an integer or boolean cell.
    fn integer(self, cell: u64) -> i128;

    /// The value of any cell, as the nearest `f64`.
    fn float(self, cell: u64) -> f64;

    /// The cell for `value`. Floats round to nearest even; integers truncate and saturate, with NaN as 0.
    fn cell(self, value: f64) -> u64;

    /// StableHLO's `convert` of one cell.
    fn convert(self, cell: u64, to: Self) -> u64;
}

impl CellType for ElementType {
    fn limits(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self.is_signed() {
            (-count / 2, count / 2 - 1)
        } else {
            (0, count - 1)
        }
    }

    #[inline]
    fn wrap(self, bits: u64) -> u64 {
        let unused = 64 - self.bits();
        if self.is_signed() {
            ((bits << unused) as i64 >> unused) as u64
        } else {
            bits << unused >> unused
        }
    }

    #[inline]
    fn integer(self, cell: u64) -> i128 {
        if self.is_signed() {
            (cell as i64).into()
        } else {
            cell.into()
        }
    }

    #[inline(always)]
    fn float(self, cell: u64) -> f64 {
        match self {
            Self::Float(FloatType::BF16) => bf16::from_bits(cell as u16).to_f64(),
            Self::Float(FloatType::F16) => f16::from_bits(cell as u16).to_f64(),
            Self::Float(FloatType::F32) => f32::from_bits(cell as u32).into(),
            Self::Float(FloatType::F64) => f64::from_bits(cell),
            Self::Signed(_) => cell as i64 as f64,
            Self::Bool | Self::Unsigned(_) => cell as f64,
        }
    }

    #[inline]
    fn cell(self, value: f64) -> u64 {
        match self {
            // Through f32, as XLA does.
            Self::Float(FloatType::BF16) => bf16::from_f32(value as f32).to_bits().into(),
            Self::Float(FloatType::F16) => f16::from_f32(value as f32).to_bits().into(),
            Self::Float(FloatType::F32) => (value as f32).to_bits().into(),
            Self::Float(FloatType::F64) => value.to_bits(),
            Self::Bool => (value != 0.0).into(),
            Self::Signed(_) | Self::Unsigned(_) => {
                let (least, greatest) = self.limits();
                (value as i128).clamp(least, greatest) as u64
            }
        }
    }

    #[inline]
    fn convert(self, cell: u64, to: Self) -> u64 {
        match to {
            _ if to == self => cell,
            Self::Signed(_) | Self::Unsigned(_) if !self.is_float() => to.wrap(cell),
            Self::F32 if !self.is_float() => (self.integer(cell) as f32).to_bits().into(),
            _ => to.cell(self.float(cell)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CellType;
    use super::ElementType::{self, *};

    #[test]
    fn conversions_follow_xla() {
        let float = |value| ElementType::F32.cell(value);
        assert_eq!(ElementType::F32.convert(float(-3.9), Signed(8)) as i64, -3);
        assert_eq!(ElementType::F32.convert(float(300.0), Signed(8)), 127);
        assert_eq!(ElementType::F32.convert(float(-1.0), Unsigned(8)), 0);
        assert_eq!(ElementType::F32.convert(float(f64::NAN), Signed(32)), 0);
        assert_eq!(Signed(32).convert(200, Signed(8)) as i64, -56);
        assert_eq!(Signed(32).convert(2, Bool), 1);
    }
}
