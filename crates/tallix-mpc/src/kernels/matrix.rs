//! The terms of matrix products: additive shares among all parties, which the caller then finishes or truncates.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** XY = (mX − λX)(mY − λY) = mX·(mY − λY) − λX·mY + λX·λY. An evaluator computes its share of the first
//! two parts with two local products, and the helper computes the last.
//!
//! With two evaluators A and B, whose shares of λX are λXA and λXB, each party needs only one local product. The terms
//! then sum to 2XY, so the caller needs a spare bit, and halves them:
//!
//! ```text
//! 2XY = (mX − 2λXA)(mY − 2λYA) + (mX − 2λXB)(mY − 2λYB) − 2(λXA − λXB)(λYA − λYB)
//!               at A                     at B                  at the helper
//! ```
//!
//! Each bracket is a party's *word* for that element. A `compact` tensor holds just those.
//!
//! **Views and cost.** Nothing is sent here, so nothing is learned. Terms are not uniform, and can leave a party only
//! through `product::finish` or `truncate`, which mask them.
//!
//! **Source.** The dot product of ASTRA (Chaudhari, Choudhury, Patra and Suresh, CCSW 2019), which sends as much for a
//! sum of products as for one. The doubled form follows by expanding it.

use std::convert::identity;

use tallix_engine::{CompactFactors, Multiple};
use tallix_tensor::gemm::{Matrices, multiply_add};
use tallix_tensor::{Ring, simd};

use crate::exchange::{Evaluator, Helper};
use crate::shares::{Share, Terms};

type Shared<R> = Matrices<Share<R>>;

const FOR_TWO: &str = "the doubled form is for two evaluators";

#[inline(always)]
fn evaluators_word<R: Ring>(share: Share<R>) -> R {
    share.at_evaluator().word()
}

#[inline(always)]
fn helpers_word<R: Ring>(share: Share<R>) -> R {
    share.at_helper().word()
}

/// With the factor −2 of the helper's term.
#[inline(always)]
fn helpers_weighted_word<R: Ring>(share: Share<R>) -> R {
    -(helpers_word(share) << 1)
}

/// The doubled form, with `word_of` for the side that is not compact.
fn with_words<R: Ring>(factors: &CompactFactors<Share<R>, R>, word_of: impl Fn(Share<R>) -> R + Sync) -> Terms<R> {
    let mut terms;
    match factors {
        CompactFactors::Left(x, y) => {
            terms = bytemuck::zeroed_vec(x.product_count(y));
            multiply_add(&mut terms, (x, identity), (y, word_of));
        }
        CompactFactors::Right(x, y) => {
            terms = bytemuck::zeroed_vec(x.product_count(y));
            multiply_add(&mut terms, (x, word_of), (y, identity));
        }
    }
    Terms(terms)
}

impl Helper {
    pub fn compact_product<R: Ring>(&self, factors: &CompactFactors<Share<R>, R>) -> Terms<R> {
        assert_eq!(self.protocol().evaluators(), 2, "{FOR_TWO}");
        with_words(factors, helpers_weighted_word)
    }

    pub fn matrix_product<R: Ring>(&self, x: &Shared<R>, y: &Shared<R>, multiple: Multiple) -> Terms<R> {
        let mut terms = bytemuck::zeroed_vec(x.product_count(y));
        match multiple {
            Multiple::Once => {
                let mask = |share: Share<R>| share.at_helper().mask;
                multiply_add(&mut terms, (x, mask), (y, mask));
            }
            Multiple::Twice => {
                assert_eq!(self.protocol().evaluators(), 2, "{FOR_TWO}");
                multiply_add(&mut terms, (x, helpers_weighted_word), (y, helpers_word));
            }
        }
        Terms(terms)
    }
}

impl Evaluator {
    pub fn compact_product<R: Ring>(&self, factors: &CompactFactors<Share<R>, R>) -> Terms<R> {
        assert_eq!(self.protocol().evaluators(), 2, "{FOR_TWO}");
        with_words(factors, evaluators_word)
    }

    pub fn matrix_product<R: Ring>(&self, x: &Shared<R>, y: &Shared<R>, multiple: Multiple) -> Terms<R> {
        let mut terms = bytemuck::zeroed_vec(x.product_count(y));
        let masked = |share: Share<R>| share.at_evaluator().masked;
        let mask_share = |share: Share<R>| share.at_evaluator().mask_share;
        match multiple {
            Multiple::Once => {
                // 1 at one evaluator and 0 at the others, so that mX·mY counts once.
                let one = self.share_of_one::<R>();
                multiply_add(&mut terms, (x, masked), (y, |y| masked(y) * one - mask_share(y)));
                multiply_add(&mut terms, (x, |x| -mask_share(x)), (y, masked));
            }
            Multiple::Twice => {
                assert_eq!(self.protocol().evaluators(), 2, "{FOR_TWO}");
                multiply_add(&mut terms, (x, evaluators_word), (y, evaluators_word));
            }
        }
        Terms(terms)
    }
}

/// A product with a public matrix is linear, so either role applies it to both words of its shares: an evaluator to m
/// and its share of λ, and the helper to λ and the first evaluator's share of it.
pub(crate) fn matrix_times_public<R: Ring>(x: &Shared<R>, y: &Matrices<R>) -> Vec<Share<R>> {
    let mut first = bytemuck::zeroed_vec(x.product_count(y));
    let mut second = bytemuck::zeroed_vec(x.product_count(y));
    multiply_add(&mut first, (x, |share| share.0[0]), (y, |entry| entry));
    multiply_add(&mut second, (x, |share| share.0[1]), (y, |entry| entry));
    simd::zip([&first, &second], Share)
}

pub(crate) fn public_times_matrix<R: Ring>(x: &Matrices<R>, y: &Shared<R>) -> Vec<Share<R>> {
    let mut first = bytemuck::zeroed_vec(x.product_count(y));
    let mut second = bytemuck::zeroed_vec(x.product_count(y));
    multiply_add(&mut first, (x, |entry| entry), (y, |share| share.0[0]));
    multiply_add(&mut second, (x, |entry| entry), (y, |share| share.0[1]));
    simd::zip([&first, &second], Share)
}
