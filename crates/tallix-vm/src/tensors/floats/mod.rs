//! Sums, matrix products and broadcasts of floats that keep their own exponents. Every other op on tensors treats their
//! patterns as it does integers, or is made of element-wise ops.
//!
//! Sums and products align many terms to the largest, work on them in fixed point, and round once. Which exponent is
//! the largest stays secret.

mod broadcast;
mod dot;
mod scatter;
mod sum;
mod terms;

pub use broadcast::with_broadcast;
pub use dot::dot;
pub use scatter::scattered_sums;
pub use sum::sum;
