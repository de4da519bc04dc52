//! Matrix products. They send nothing: the caller finishes or truncates the terms.
//!
//! With two evaluators A and B and the helper D, each party needs one GEMM, at the price of a factor 2:
//!
//! 2XY = (mX − 2λXA)(mY − 2λYA) + (mX − 2λXB)(mY − 2λYB) − 2(λXA − λXB)(λYA − λYB).
//!
//! Otherwise the terms are those of the element-wise product, and an evaluator needs two.

use tallix_tensor::Ring;
use tallix_tensor::gemm::{Matrices, multiply_add};

use crate::{Party, Secret, Share, Terms};

fn zeros<R: Ring, A, B>(x: &Matrices<A>, y: &Matrices<B>) -> Vec<R> {
    bytemuck::zeroed_vec(x.layout.batches.len() * x.layout.lines.len() * y.layout.lines.len())
}

impl Party {
    /// The terms of XY.
    pub fn matrix_product<R: Ring>(&self, x: &Matrices<Share<R>>, y: &Matrices<Share<R>>) -> Terms<R> {
        let (mut terms, one) = (zeros(x, y), self.share_of_one::<R>());
        if self.is_helper() {
            multiply_add(&mut terms, (x, |x| x.mask), (y, |y| y.mask));
        } else if !self.is_forecast() {
            multiply_add(&mut terms, (x, |x| x.masked), (y, |y| y.masked * one - y.mask));
            multiply_add(&mut terms, (x, |x| -x.mask), (y, |y| y.masked));
        }
        Terms(terms)
    }

    /// The terms of 2XY, if the protocol has the form with one GEMM.
    pub fn doubled_matrix_product<R: Ring>(&self, x: &Matrices<Share<R>>, y: &Matrices<Share<R>>) -> Option<Terms<R>> {
        (self.protocol().evaluators() == 2).then(|| {
            let mut terms = zeros(x, y);
            if self.is_helper() {
                let difference = |share: Share<R>| (share.masked << 1) - share.mask;
                multiply_add(&mut terms, (x, |x| -(difference(x) << 1)), (y, difference));
            } else if !self.is_forecast() {
                let combined = |share: Share<R>| share.masked - (share.mask << 1);
                multiply_add(&mut terms, (x, combined), (y, combined));
            }
            Terms(terms)
        })
    }
}

impl<R: Ring> Secret<R> {
    /// A secret matrix times a public one.
    pub fn matrix_times_public(x: &Matrices<Share<R>>, y: &Matrices<R>) -> Self {
        let (mut masked, mut mask) = (zeros(x, y), zeros(x, y));
        multiply_add(&mut masked, (x, |x| x.masked), (y, |y| y));
        multiply_add(&mut mask, (x, |x| x.mask), (y, |y| y));
        Self { masked, mask }
    }

    /// A public matrix times a secret one.
    pub fn public_times_matrix(x: &Matrices<R>, y: &Matrices<Share<R>>) -> Self {
        let (mut masked, mut mask) = (zeros(x, y), zeros(x, y));
        multiply_add(&mut masked, (x, |x| x), (y, |y| y.masked));
        multiply_add(&mut mask, (x, |x| x), (y, |y| y.mask));
        Self { masked, mask }
    }
}
