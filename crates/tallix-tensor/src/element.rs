//! Element types, and how each is held in a 64-bit cell.
//!
//! A cell holds a float's own IEEE bits, a signed integer sign-extended, and anything else zero-extended.

use std::fmt;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatType {
    BF16,
    F16,
    F32,
    F64,
}

impl FloatType {
    /// The widths of the exponent and mantissa fields.
    #[doc(hidden)]
    pub fn fields(self) -> (u32, u32) {
        match self {
            Self::BF16 => (8, 7),
            Self::F16 => (5, 10),
            Self::F32 => (8, 23),
            Self::F64 => (11, 52),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    Bool,
    Signed(u32),
    Unsigned(u32),
    Float(FloatType),
}

impl ElementType {
    pub const I32: Self = Self::Signed(32);
    pub const I64: Self = Self::Signed(64);
    pub const F32: Self = Self::Float(FloatType::F32);
    pub const F64: Self = Self::Float(FloatType::F64);

    /// Reads a name as StableHLO (`i32`, `ui8`, `i1`) or HLO (`s32`, `u8`, `pred`) spells it.
    pub fn from_name(name: &str) -> Option<Self> {
        let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        Some(match (kind, bits.parse().unwrap_or(0)) {
            ("i", 1) | ("pred", 0) => Self::Bool,
            ("i" | "s" | "si", bits @ (2 | 4 | 8 | 16 | 32 | 64)) => Self::Signed(bits),
            ("u" | "ui", bits @ (2 | 4 | 8 | 16 | 32 | 64)) => Self::Unsigned(bits),
            ("bf", 16) => Self::Float(FloatType::BF16),
            ("f", 16) => Self::Float(FloatType::F16),
            ("f", 32) => Self::F32,
            ("f", 64) => Self::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
            Self::Float(float) => 1 + float.fields().0 + float.fields().1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    /// The least and greatest value of an integer or boolean type.
    #[doc(hidden)]
    pub fn limits(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self.is_signed() {
            (-count / 2, count / 2 - 1)
        } else {
            (0, count - 1)
        }
    }

    /// The cell for the low bits of `bits`.
    #[inline]
    #[doc(hidden)]
    pub fn wrap(self, bits: u64) -> u64 {
        let unused = 64 - self.bits();
        if self.is_signed() {
            ((bits << unused) as i64 >> unused) as u64
        } else {
            bits << unused >> unused
        }
    }

    /// The value of an integer or boolean cell.
    #[inline]
    #[doc(hidden)]
    pub fn integer(self, cell: u64) -> i128 {
        if self.is_signed() {
            (cell as i64).into()
        } else {
            cell.into()
        }
    }

    /// The value of any cell, as the nearest `f64`.
    #[inline]
    #[doc(hidden)]
    pub fn float(self, cell: u64) -> f64 {
        match self {
            Self::Float(FloatType::BF16) => bf16::from_bits(cell as u16).to_f64(),
            Self::Float(FloatType::F16) => f16::from_bits(cell as u16).to_f64(),
            Self::Float(FloatType::F32) => f32::from_bits(cell as u32).into(),
            Self::Float(FloatType::F64) => f64::from_bits(cell),
            Self::Signed(_) => cell as i64 as f64,
            Self::Bool | Self::Unsigned(_) => cell as f64,
        }
    }

    /// The cell for `value`. Floats round to nearest even; integers truncate and saturate, with NaN as 0.
    #[inline]
    #[doc(hidden)]
    pub fn cell(self, value: f64) -> u64 {
        match self {
            // Through f32, as XLA does.
            Self::Float(FloatType::BF16) => bf16::from_f32(value as f32).to_bits().into(),
            Self::Float(FloatType::F16) => f16::from_f32(value as f32).to_bits().into(),
            Self::Float(FloatType::F32) => (value as f32).to_bits().into(),
            Self::Float(FloatType::F64) => value.to_bits(),
            Self::Bool => (value != 0.0).into(),
            Self::Signed(_) | Self::Unsigned(_) => (value as i128).clamp(self.limits().0, self.limits().1) as u64,
        }
    }

    /// StableHLO's `convert` of one cell.
    #[inline]
    #[doc(hidden)]
    pub fn convert(self, cell: u64, to: Self) -> u64 {
        match to {
            _ if to == self => cell,
            Self::Signed(_) | Self::Unsigned(_) if !self.is_float() => to.wrap(cell),
            Self::F32 if !self.is_float() => (self.integer(cell) as f32).to_bits().into(),
            _ => to.cell(self.float(cell)),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self {
            Self::Bool | Self::Signed(_) => "i",
            Self::Unsigned(_) => "ui",
            Self::Float(FloatType::BF16) => "bf",
            Self::Float(_) => "f",
        };
        write!(f, "{kind}{}", self.bits())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub element: ElementType,
    pub shape: Vec<usize>,
}

impl TensorType {
    pub fn new(element: ElementType, shape: &[usize]) -> Self {
        Self {
            element,
            shape: shape.to_vec(),
        }
    }

    pub fn count(&self) -> usize {
        crate::shape::count(&self.shape)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "tensor<")?;
        self.shape.iter().try_for_each(|size| write!(f, "{size}x"))?;
        write!(f, "{}>", self.element)
    }
}

#[cfg(test)]
mod tests {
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

    #[test]
    fn names_round_trip() {
        for name in ["i1", "i8", "ui64", "bf16", "f16", "f64"] {
            assert_eq!(ElementType::from_name(name).unwrap().to_string(), name);
        }
        assert_eq!(ElementType::from_name("f8E4M3FN"), None);
    }
}
