//! The rings that shares live in.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable};

use crate::gemm::kernels::{self, Kernel};

/// An element of a commutative ring that travels as plain bits.
pub trait Word:
    Pod + Default + Eq + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    const BITS: usize;
    const ZERO: Self;
    const ONE: Self;

    /// The word with these bits, less those that do not fit.
    fn from_bits(bits: u128) -> Self;
    fn bits(self) -> u128;

    /// The word with all but its lowest `width` bits cleared.
    #[inline]
    fn low(self, width: usize) -> Self {
        Self::from_bits(self.bits() & u128::MAX.checked_shr(128 - width as u32).unwrap_or(0))
    }
}

/// The integers modulo 2^`BITS`.
pub trait Ring:
    Word
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    /// The two's-complement reading.
    fn signed(self) -> i128;

    /// The best kernel for matrix products that this processor has.
    fn kernel() -> Kernel<Self>;

    #[inline]
    fn from_signed(value: i128) -> Self {
        Self::from_bits(value as u128)
    }

    /// Rounds a float that the ring can hold to the nearest integer.
    fn from_float(value: f64) -> Self;
}

pub type Z64 = Wrapping<u64>;
pub type Z128 = Wrapping<u128>;

macro_rules! integer_ring {
    ($unsigned:ty, $signed:ty, $kernel:path) => {
        impl Word for Wrapping<$unsigned> {
            const BITS: usize = <$unsigned>::BITS as usize;
            const ZERO: Self = Self(0);
            const ONE: Self = Self(1);

            #[inline]
            fn from_bits(bits: u128) -> Self {
                Self(bits as $unsigned)
            }

            #[inline]
            fn bits(self) -> u128 {
                self.0 as u128
            }
        }

        impl Ring for Wrapping<$unsigned> {
            #[inline]
            fn signed(self) -> i128 {
                self.0 as $signed as i128
            }

            #[inline]
            fn from_float(value: f64) -> Self {
                Self(value.round_ties_even() as $signed as $unsigned)
            }

            fn kernel() -> Kernel<Self> {
                $kernel()
            }
        }
    };
}

integer_ring!(u64, i64, kernels::fastest);
integer_ring!(u128, i128, kernels::portable);

/// 64 independent bits: addition is XOR and multiplication is AND.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Xor(pub u64);

macro_rules! bitwise {
    ($trait:ident, $method:ident, $bitwise:path) => {
        impl $trait for Xor {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self($bitwise(self.0, other.0))
            }
        }
    };
}

bitwise!(Add, add, u64::bitxor);
bitwise!(Sub, sub, u64::bitxor);
bitwise!(Mul, mul, u64::bitand);

impl Neg for Xor {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self
    }
}

impl Word for Xor {
    const BITS: usize = 64;
    const ZERO: Self = Self(0);
    const ONE: Self = Self(u64::MAX);

    #[inline]
    fn from_bits(bits: u128) -> Self {
        Self(bits as u64)
    }

    #[inline]
    fn bits(self) -> u128 {
        self.0.into()
    }
}
