//! Passes between the shares of one role, which kernels take, and the secrets of either role, which the interpreter
//! holds.

use tallix_tensor::{Ring, Word};

use crate::exchange::{Evaluator, EvaluatorPermutation, Helper, HelperPermutation};
use crate::shares::{EvaluatorShare, EvaluatorShares, HelperShare, HelperShares, Permutation, Secret, Share};

const ONE_ROLE: &str = "a party holds only shares of its own role";

impl Evaluator {
    pub fn own<'a, W>(&self, x: &'a Secret<W>) -> &'a EvaluatorShares<W> {
        let Secret::Evaluator(shares) = x else {
            unreachable!("{ONE_ROLE}")
        };
        shares
    }

    pub fn parts<'a>(&self, permutation: &'a Permutation) -> &'a EvaluatorPermutation {
        let Permutation::Evaluator(parts) = permutation else {
            unreachable!("{ONE_ROLE}")
        };
        parts
    }

    pub fn take<W>(&self, x: Secret<W>) -> EvaluatorShares<W> {
        let Secret::Evaluator(shares) = x else {
            unreachable!("{ONE_ROLE}")
        };
        shares
    }

    /// From the two words of each [`Share`].
    pub fn secret_of<W>(&self, [masked, mask_share]: [Vec<W>; 2]) -> Secret<W> {
        EvaluatorShare { masked, mask_share }.into()
    }

    /// A public value has λ = 0, so m is the value.
    pub fn constants<W: Word>(&self, values: Vec<W>) -> Secret<W> {
        let mask_share = vec![W::ZERO; values.len()];
        EvaluatorShare {
            masked: values,
            mask_share,
        }
        .into()
    }

    #[inline]
    pub fn constant_share<R: Ring>(&self, value: R) -> Share<R> {
        EvaluatorShare {
            masked: value,
            mask_share: R::ZERO,
        }
        .into()
    }
}

impl Helper {
    pub fn own<'a, W>(&self, x: &'a Secret<W>) -> &'a HelperShares<W> {
        let Secret::Helper(shares) = x else {
            unreachable!("{ONE_ROLE}")
        };
        shares
    }

    pub fn parts<'a>(&self, permutation: &'a Permutation) -> &'a HelperPermutation {
        let Permutation::Helper(parts) = permutation else {
            unreachable!("{ONE_ROLE}")
        };
        parts
    }

    pub fn take<W>(&self, x: Secret<W>) -> HelperShares<W> {
        let Secret::Helper(shares) = x else {
            unreachable!("{ONE_ROLE}")
        };
        shares
    }

    /// From the two words of each [`Share`].
    pub fn secret_of<W>(&self, [first_share, mask]: [Vec<W>; 2]) -> Secret<W> {
        HelperShare { mask, first_share }.into()
    }

    /// A public value has λ = 0.
    pub fn constants<W: Word>(&self, values: Vec<W>) -> Secret<W> {
        let zeros = vec![W::ZERO; values.len()];
        HelperShare {
            mask: zeros.clone(),
            first_share: zeros,
        }
        .into()
    }

    #[inline]
    pub fn constant_share<R: Ring>(&self, _: R) -> Share<R> {
        Share::default()
    }
}
