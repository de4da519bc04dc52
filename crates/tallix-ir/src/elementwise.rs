//! The table of element-wise ops.

use tallix_tensor::{CellType, ElementType};

/// The element types that an op takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Any,
    Numbers,
    Floats,
    Integers,
    /// Integers and booleans.
    Bits,
}

impl Domain {
    pub fn contains(self, element: ElementType) -> bool {
        match self {
            Self::Any => true,
            Self::Numbers => element != ElementType::Bool,
            Self::Floats => element.is_float(),
            Self::Integers => element.is_integer(),
            Self::Bits => !element.is_float(),
        }
    }
}

/// Each row has an op's name in StableHLO or CHLO, and its domain.
macro_rules! op_table {
    ($family:ident { $($(#[$note:meta])* $op:ident $name:literal $domain:ident;)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $family {
            $($(#[$note])* $op,)*
        }

        impl $family {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $name,)*
                }
            }

            pub fn domain(self) -> Domain {
                match self {
                    $(Self::$op => Domain::$domain,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$op),)*
                    _ => None,
                }
            }
        }
    };
}

op_table!(Unary {
    Abs "abs" Numbers;
    Negate "negate" Numbers;
    Sign "sign" Numbers;
    Not "not" Bits;
    Popcnt "popcnt" Integers;
    CountLeadingZeros "count_leading_zeros" Integers;
    Floor "floor" Floats;
    Ceil "ceil" Floats;
    RoundAway "round_nearest_afz" Floats;
    RoundEven "round_nearest_even" Floats;
    IsFinite "is_finite" Floats;
    Sqrt "sqrt" Floats;
    Rsqrt "rsqrt" Floats;
    Cbrt "cbrt" Floats;
    Exp "exponential" Floats;
    Exp2 "exp2" Floats;
    Expm1 "exponential_minus_one" Floats;
    Log "log" Floats;
    Log2 "log2" Floats;
    Log1p "log_plus_one" Floats;
    Logistic "logistic" Floats;
    Tanh "tanh" Floats;
    Erf "erf" Floats;
    Erfc "erfc" Floats;
    ErfInv "erf_inv" Floats;
    Sin "sine" Floats;
    Cos "cosine" Floats;
    Tan "tan" Floats;
    Asin "asin" Floats;
    Acos "acos" Floats;
    Atan "atan" Floats;
    Sinh "sinh" Floats;
    Cosh "cosh" Floats;
    Asinh "asinh" Floats;
    Acosh "acosh" Floats;
    Atanh "atanh" Floats;
    Lgamma "lgamma" Floats;
    Digamma "digamma" Floats;
    BesselI1e "bessel_i1e" Floats;
    /// The compiler puts this op and those after it together from pieces.
    BesselI0e "bessel_i0e" Floats;
    Gamma "gamma" Floats;
    Dawson "dawson" Floats;
    /// erfc(|x|)·exp(x²), which does not vanish as the tail itself does.
    ScaledErfc "scaled_erfc" Floats;
    Silu "silu" Floats;
    Softplus "softplus" Floats;
    GeluTanh "gelu_tanh" Floats;
    GeluErf "gelu_erf" Floats;
    /// `exponential` of min(x, 0), for an x that is known not to be positive.
    ExpNonPositive "exponential_non_positive" Floats;
    IsNan "is_nan" Floats;
    /// One float for all that are equal or unordered: +0 for either zero, and a positive NaN for every NaN.
    Canonical "canonical" Floats;
});

op_table!(Binary {
    Add "add" Any;
    Subtract "subtract" Numbers;
    Multiply "multiply" Any;
    Divide "divide" Numbers;
    Remainder "remainder" Numbers;
    Power "power" Numbers;
    Atan2 "atan2" Floats;
    NextAfter "next_after" Floats;
    Maximum "maximum" Any;
    Minimum "minimum" Any;
    And "and" Bits;
    Or "or" Bits;
    Xor "xor" Bits;
    ShiftLeft "shift_left" Integers;
    ShiftRightArithmetic "shift_right_arithmetic" Integers;
    ShiftRightLogical "shift_right_logical" Integers;
    /// The compiler's `subtract` of a row's maximum, which only `ExpNonPositive` reads. So a mask in the row can keep
    /// its stand-in for infinity.
    SubtractMaximum "subtract_maximum" Floats;
});

op_table!(Direction {
    Equal "EQ" Any;
    NotEqual "NE" Any;
    Less "LT" Any;
    LessOrEqual "LE" Any;
    Greater "GT" Any;
    GreaterOrEqual "GE" Any;
});

impl Unary {
    /// Whether it gives a boolean.
    pub fn is_test(self) -> bool {
        matches!(self, Self::IsFinite | Self::IsNan)
    }
}

impl Binary {
    pub fn is_shift(self) -> bool {
        matches!(
            self,
            Self::ShiftLeft | Self::ShiftRightArithmetic | Self::ShiftRightLogical
        )
    }

    /// Whether the op is associative and commutative, up to rounding.
    pub fn is_reorderable(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Multiply | Self::Maximum | Self::Minimum | Self::And | Self::Or | Self::Xor
        )
    }

    /// The cell that changes nothing as an operand of a reorderable op.
    pub fn neutral(self, element: ElementType) -> Option<u64> {
        match self {
            Self::Add | Self::Or | Self::Xor => Some(0),
            Self::Multiply => Some(element.cell(1.0)),
            Self::And => Some(element.wrap(u64::MAX)),
            Self::Maximum if element == ElementType::Bool => Some(0),
            Self::Maximum => Some(element.cell(f64::NEG_INFINITY)),
            Self::Minimum => Some(element.cell(f64::INFINITY)),
            _ => None,
        }
    }
}

impl Direction {
    /// The direction that gives the same answer with the operands swapped.
    pub fn swapped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    /// The answer for operands in this order, where `None` means that one is NaN.
    pub fn holds(self, ordering: Option<std::cmp::Ordering>) -> bool {
        ordering.map_or(self == Self::NotEqual, |ordering| match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        })
    }
}
