//! The layout of an IEEE float: a sign, an exponent field and a mantissa field. Its bits, read as an unsigned integer,
//! are its *pattern*. Among floats of one sign, the patterns have the order of the sizes.

use tallix_tensor::{ElementType, FloatFields};

/// The widths of the fields.
#[derive(Clone, Copy, PartialEq)]
pub struct Fields {
    pub exponent: usize,
    pub mantissa: usize,
}

impl Fields {
    pub fn of(element: ElementType) -> Option<Self> {
        let ElementType::Float(float) = element else {
            return None;
        };
        let (exponent, mantissa) = float.fields();
        Some(Self {
            exponent: exponent as usize,
            mantissa: mantissa as usize,
        })
    }

    pub fn of_float(element: ElementType) -> Self {
        Self::of(element).expect("the type is a float")
    }

    /// The exponent field of 1, which is also the largest exponent.
    pub fn bias(self) -> i128 {
        (1 << (self.exponent - 1)) - 1
    }

    /// Without the sign.
    pub fn width(self) -> usize {
        self.exponent + self.mantissa
    }

    /// What the sign adds to a pattern.
    pub fn sign(self) -> i128 {
        1 << self.width()
    }

    pub fn one(self) -> i128 {
        self.bias() << self.mantissa
    }

    /// Every larger pattern without a sign is a NaN.
    pub fn infinity(self) -> i128 {
        ((1 << self.exponent) - 1) << self.mantissa
    }

    /// The one NaN that arithmetic gives.
    pub fn nan(self) -> i128 {
        self.infinity() + (1 << (self.mantissa - 1))
    }
}
