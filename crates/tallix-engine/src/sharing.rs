//! The forms in which a party holds secrets, and what it can do with them alone.
//!
//! Nothing here sends to another party. None of these types may have `Debug`.

use std::ops::{Add, Range, Sub};

use tallix_tensor::gemm::Matrices;
use tallix_tensor::{Element, Ring};

use crate::Portable;

/// Numbers are integers modulo 2^k. A constant is an `i128`, taken modulo 2^k too.
pub trait Sharing: Sized + 'static {
    /// Public words. It has at least k bits.
    type Ring: Ring;
    /// An element of a secret tensor of numbers. The default is a sharing of zero.
    type Share: Element + Add<Output = Self::Share>;
    /// An element of a secret tensor of booleans.
    type BitShare: Element;
    type Secret: SecretVector<Ring = Self::Ring, Share = Self::Share> + Portable;
    type Bits: BitVector<Share = Self::BitShare>;
    /// What this party has received of a client's secret tensor.
    type Input;

    fn input(&self, received: Self::Input) -> Vec<Self::Share>;

    /// This party's message to the recipient of a result. All parties' messages together tell the low `width` bits of
    /// each number, and nothing else.
    fn output(&self, shares: &[Self::Share], width: usize) -> Vec<u8>;

    fn load(&self, shares: &[Self::Share]) -> Self::Secret;
    fn load_bits(&self, shares: &[Self::BitShare]) -> Self::Bits;

    /// A public number in the form of a secret. It hides nothing.
    fn constant_share(&self, value: Self::Ring) -> Self::Share;
    fn constants(&self, values: Vec<Self::Ring>) -> Self::Secret;
    fn constant_bits(&self, values: &[bool]) -> Self::Bits;

    fn lowest_bit(share: Self::Share) -> Self::BitShare;
    /// A number whose lowest bit is this one. Its other bits mean nothing.
    fn widen(bit: Self::BitShare) -> Self::Share;

    fn matrix_times_public(x: &Matrices<Self::Share>, y: &Matrices<Self::Ring>) -> Vec<Self::Share>;
    fn public_times_matrix(x: &Matrices<Self::Ring>, y: &Matrices<Self::Share>) -> Vec<Self::Share>;
}

/// Secret numbers, laid out for computing.
pub trait SecretVector: Clone + for<'a> Add<&'a Self, Output = Self> + for<'a> Sub<&'a Self, Output = Self> {
    type Ring;
    type Share;

    fn count(&self) -> usize;
    fn plus(self, constant: i128) -> Self;
    fn times(&self, constant: i128) -> Self;
    fn times_each(&self, factors: &[Self::Ring]) -> Self;
    fn take(&self, positions: &[usize]) -> Self;

    /// Writes to `shares` from position `first` on, and lengthens it as need be.
    fn store(&self, shares: &mut Vec<Self::Share>, first: usize);
}

/// Secret booleans, laid out for computing.
pub trait BitVector: Clone {
    type Share;

    fn count(&self) -> usize;
    fn not(self) -> Self;
    fn xor(self, other: &Self) -> Self;
    fn and_public(&self, others: &[bool]) -> Self;
    fn store(&self, shares: &mut [Self::Share]);
}

/// Products that are not secrets yet. They can be summed first, so that a sum is finished or truncated only once.
///
/// An engine whose products need messages keeps the operands here, and multiplies when the terms are settled.
pub trait TermVector: for<'a> Add<&'a Self, Output = Self> {
    fn count(&self) -> usize;
    fn slice(&self, range: Range<usize>) -> Self;
}
