//! Sums and matrix products of floats that keep their own exponents. Every other op on tensors treats their patterns as
//! it does integers, or is made of element-wise ops.
//!
//! Both align many terms to the largest, work on them in fixed point, and round once. Which exponent is the largest
//! stays secret.

mod dot;
mod sum;
mod terms;

pub use dot::dot;
pub use sum::sum;
