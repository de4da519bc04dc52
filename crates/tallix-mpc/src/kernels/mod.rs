//! The kernels. Each file has the helper's steps, the evaluators' steps and the cost, side by side.
//!
//! The two roles must deal, ask and open in the same order. Kernels can send in no other way, so every view is uniform by
//! the argument in `exchange`.

mod matrix;
mod product;
mod select;
mod truncate;

pub(crate) use matrix::{matrix_times_public, public_times_matrix};
