//! Element types and tensor types.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatType {
    BF16,
    F16,
    F32,
    F64,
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
        let letters = name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len());
        let (kind, bits) = name.split_at(letters);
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
            Self::Float(FloatType::BF16 | FloatType::F16) => 16,
            Self::Float(FloatType::F32) => 32,
            Self::Float(FloatType::F64) => 64,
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
    use super::ElementType;

    #[test]
    fn names_round_trip() {
        for name in ["i1", "i8", "ui64", "bf16", "f16", "f64"] {
            assert_eq!(ElementType::from_name(name).unwrap().to_string(), name);
        }
        assert_eq!(ElementType::from_name("f8E4M3FN"), None);
    }
}
