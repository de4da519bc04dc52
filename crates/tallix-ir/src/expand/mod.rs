//! Ops that are compositions of simpler ones. The same instructions serve public and secret operands.
//!
//! A program's digest covers them, and stored grants hold digests. So even their order is fixed.

mod batch_norm;
mod convolution;
mod cumulative;
mod einsum;
mod high_product;
mod linear_algebra;
mod selection;

pub(crate) use batch_norm::batch_norm;
pub(crate) use convolution::{Convolution, convolution};
pub(crate) use cumulative::{Cumulative, cumulative};
pub(crate) use einsum::einsum;
pub(crate) use high_product::high_product;
pub(crate) use linear_algebra::{Solve, cholesky, lu, triangular_solve};
pub(crate) use selection::{index_select, top_k};
