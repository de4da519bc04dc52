//! The kernels. Each file has the helper's steps, the evaluators' steps and the cost, side by side.
//!
//! The two roles must deal, ask and open in the same order. Kernels can send in no other way, so every view is uniform by
//! the argument in `exchange`.

mod bits;
mod carry;
mod compare;
mod digits;
mod leading;
mod matrix;
mod monomials;
mod product;
mod select;
mod tree;
mod truncate;

pub(crate) use matrix::{matrix_times_public, public_times_matrix};
