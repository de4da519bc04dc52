//! The kernels. Each file has the helper's steps, the evaluators' steps and the cost, side by side.
//!
//! The two roles must deal, ask and open in the same order. Kernels can send in no other way, so every view is uniform
//! by the arguments in `exchange`.

mod bits;
mod carry;
mod compare;
mod digits;
mod entries;
mod exponential;
mod leading;
mod lookup;
mod magnitude;
mod matrix;
mod monomials;
mod one_hot;
mod polynomial;
mod product;
mod select;
mod tree;
mod truncate;

pub(crate) use lookup::is_signed as has_signed_look_ups;
pub(crate) use matrix::{matrix_times_public, public_times_matrix};
