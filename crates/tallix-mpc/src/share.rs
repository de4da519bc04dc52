//! The forms in which a party holds secrets, and what it can do with them alone. None of them has `Debug`.

use std::ops::{Add, Neg, Sub};

use bytemuck::Zeroable;
use tallix_tensor::{Ring, Word, Xor, planes, simd};

use crate::Party;

/// A party's part of one secret number: the element of a secret tensor.
#[derive(Clone, Copy, Default, Zeroable)]
pub struct Share<R> {
    pub(crate) masked: R,
    pub(crate) mask: R,
}

impl<R: Ring> Add for Share<R> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            masked: self.masked + other.masked,
            mask: self.mask + other.mask,
        }
    }
}

/// A party's part of one secret boolean: m in bit 0 and the mask in bit 1.
#[derive(Clone, Copy, Default, Zeroable)]
pub struct BitShare(u8);

impl<R: Ring> From<Share<R>> for BitShare {
    /// The lowest bits of an additive sharing are an XOR sharing of the lowest bit.
    fn from(share: Share<R>) -> Self {
        Self((share.masked.bits() & 1 | (share.mask.bits() & 1) << 1) as u8)
    }
}

impl BitShare {
    /// A number whose lowest bit is this one. Its other bits mean nothing.
    pub fn widen<R: Ring>(self) -> Share<R> {
        Share {
            masked: R::from_bits((self.0 & 1).into()),
            mask: R::from_bits((self.0 >> 1).into()),
        }
    }
}

/// A vector of secrets, laid out for kernels.
#[derive(Clone)]
pub struct Secret<W> {
    /// An evaluator holds m here. The helper, who must not know m, holds the first evaluator's share of λ.
    pub(crate) masked: Vec<W>,
    /// An evaluator's share of λ, or all of λ at the helper.
    pub(crate) mask: Vec<W>,
}

impl<W: Word> Secret<W> {
    pub fn count(&self) -> usize {
        self.mask.len()
    }

    /// The product with a public constant.
    pub fn times(&self, factor: W) -> Self {
        Self {
            masked: simd::map(&self.masked, |x| x * factor),
            mask: simd::map(&self.mask, |x| x * factor),
        }
    }

    /// The product with a public vector.
    pub fn times_each(&self, factors: &[W]) -> Self {
        let times = |plane| simd::zip([plane, factors], |[x, factor]| x * factor);
        Self {
            masked: times(&self.masked),
            mask: times(&self.mask),
        }
    }

    /// The sum with a public constant.
    pub fn plus(mut self, party: &Party, constant: W) -> Self {
        if !party.is_helper() && constant != W::ZERO {
            simd::update(&mut self.masked, &self.mask, |m, _| m + constant);
        }
        self
    }

    /// The elements at `positions`.
    pub fn take(&self, positions: &[usize]) -> Self {
        Self {
            masked: simd::map(positions, |i| self.masked[i]),
            mask: simd::map(positions, |i| self.mask[i]),
        }
    }
}

impl<R: Ring> Secret<R> {
    pub fn load(shares: &[Share<R>]) -> Self {
        Self {
            masked: simd::map(shares, |share| share.masked),
            mask: simd::map(shares, |share| share.mask),
        }
    }

    pub fn store(&self, shares: &mut [Share<R>]) {
        simd::vectorized(
            #[inline(always)]
            || {
                for (share, (&masked, &mask)) in shares.iter_mut().zip(self.masked.iter().zip(&self.mask)) {
                    *share = Share { masked, mask };
                }
            },
        );
    }

    /// Stores from `first` on, and lengthens `shares` as need be. Appending takes one pass, with nothing zeroed first.
    pub fn store_at(&self, shares: &mut Vec<Share<R>>, first: usize) {
        if first == shares.len() {
            let pairs = self.masked.iter().zip(&self.mask);
            return simd::vectorized(
                #[inline(always)]
                || shares.extend(pairs.map(|(&masked, &mask)| Share { masked, mask })),
            );
        }
        shares.resize(shares.len().max(first + self.count()), Share::default());
        self.store(&mut shares[first..][..self.count()]);
    }

    /// The lowest bit of each number, for free.
    pub fn lowest_bit(&self) -> Bits {
        let plane = |words| planes::pack(words, |word: R| word.bits() as u64 & 1);
        Bits {
            words: Secret {
                masked: plane(&self.masked),
                mask: plane(&self.mask),
            },
            count: self.count(),
        }
    }
}

impl<W: Word> Add<&Self> for Secret<W> {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        simd::update(&mut self.masked, &other.masked, W::add);
        simd::update(&mut self.mask, &other.mask, W::add);
        self
    }
}

impl<W: Word> Sub<&Self> for Secret<W> {
    type Output = Self;

    fn sub(mut self, other: &Self) -> Self {
        simd::update(&mut self.masked, &other.masked, W::sub);
        simd::update(&mut self.mask, &other.mask, W::sub);
        self
    }
}

impl<W: Word> Neg for &Secret<W> {
    type Output = Secret<W>;

    fn neg(self) -> Secret<W> {
        self.times(-W::ONE)
    }
}

/// A vector of secret booleans, packed into a plane.
#[derive(Clone)]
pub struct Bits {
    pub(crate) words: Secret<Xor>,
    pub(crate) count: usize,
}

impl Bits {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn load(shares: &[BitShare]) -> Self {
        let plane = |bit: u8| planes::pack(shares, |share| (share.0 >> bit & 1).into());
        Self {
            words: Secret {
                masked: plane(0),
                mask: plane(1),
            },
            count: shares.len(),
        }
    }

    pub fn store(&self, shares: &mut [BitShare]) {
        planes::apply(shares, &self.words.masked, |_, bit| BitShare(bit as u8));
        planes::apply(shares, &self.words.mask, |share, bit| {
            BitShare(share.0 | (bit as u8) << 1)
        });
    }

    pub fn xor(self, other: &Self) -> Self {
        Self {
            words: self.words + &other.words,
            count: self.count,
        }
    }

    pub fn not(self, party: &Party) -> Self {
        Self {
            words: self.words.plus(party, Xor::ONE),
            count: self.count,
        }
    }

    /// AND with public booleans, for free.
    pub fn and_public(&self, others: &[bool]) -> Self {
        Self {
            words: self.words.times_each(&planes::pack(others, u64::from)),
            count: self.count,
        }
    }
}

/// Additive shares among the evaluators. The helper holds nothing.
#[derive(Clone)]
pub(crate) struct Additive<W> {
    pub shares: Vec<W>,
    pub count: usize,
}

impl<W: Word> Add<&Self> for Additive<W> {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        simd::update(&mut self.shares, &other.shares, W::add);
        self
    }
}

/// Additive shares among all parties, the helper included. Products have this form, and can be summed in it.
#[derive(Clone)]
pub struct Terms<W>(pub(crate) Vec<W>);

impl<W: Word> Terms<W> {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> Self {
        Self(self.0[range].to_vec())
    }
}

impl<W: Word> Add<&Self> for Terms<W> {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        simd::update(&mut self.0, &other.0, W::add);
        self
    }
}

impl Party {
    /// Public values in the form of secrets, with λ = 0.
    pub fn constant<W: Word>(&self, values: Vec<W>) -> Secret<W> {
        let mask = vec![W::ZERO; values.len()];
        Secret {
            masked: if self.is_helper() { mask.clone() } else { values },
            mask,
        }
    }

    pub fn constant_share<R: Ring>(&self, value: R) -> Share<R> {
        Share {
            masked: if self.is_helper() { R::ZERO } else { value },
            mask: R::ZERO,
        }
    }

    pub fn constant_bits(&self, values: &[bool]) -> Bits {
        Bits {
            words: self.constant(planes::pack(values, u64::from)),
            count: values.len(),
        }
    }

    /// The additive shares that each evaluator gets from `compute`.
    pub(crate) fn evaluate<W: Word>(&self, count: usize, compute: impl FnOnce() -> Vec<W>) -> Additive<W> {
        Additive {
            shares: if self.is_helper() { Vec::new() } else { compute() },
            count,
        }
    }

    pub(crate) fn additive<W: Word>(&self, x: &Secret<W>) -> Additive<W> {
        let one = self.share_of_one::<W>();
        self.evaluate(x.count(), || {
            simd::zip([&x.masked, &x.mask], |[m, mask]| m * one - mask)
        })
    }
}
