//! Ops that are compositions of simpler ones. The same instructions serve public and secret operands.
//!
//! A program's digest covers them, and stored grants hold digests. So even their order is fixed.

mod batch_norm;
mod complex;
mod convolution;
mod cumulative;
mod einsum;
pub(crate) mod fourier;
mod high_product;
mod householder;
mod jacobi;
mod linear_algebra;
mod matrices;
mod selection;
mod spectra;
mod zeta;

pub(crate) use batch_norm::batch_norm;
pub(crate) use complex::Complex;
pub(crate) use convolution::{Convolution, convolution};
pub(crate) use cumulative::{Cumulative, cumulative};
pub(crate) use einsum::einsum;
pub(crate) use high_product::high_product;
pub(crate) use householder::{householder_product, qr, times_q};
pub(crate) use linear_algebra::{Solve, cholesky, lu, triangular_solve};
pub(crate) use selection::{index_select, top_k};
pub(crate) use spectra::{Vectors, eigh, svd};
pub(crate) use zeta::{polygamma, zeta};
