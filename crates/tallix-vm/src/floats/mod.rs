//! Secret floats that keep their own exponents, on one tile.
//!
//! Between ops, such a float is its IEEE bit pattern, held as a secret unsigned integer. So it is shared, stored, moved,
//! selected and released as any integer is, every integer of its width is a valid input, and a result shows its
//! recipient the float and nothing else. An op takes the pattern apart, computes on whole numbers and bits, rounds, and
//! puts a pattern together.
//!
//! | Files | Their job |
//! | --- | --- |
//! | `elementwise`, `functions` | send each op to its code |
//! | `order` | ops that need only the pattern |
//! | `float`, `patterns`, `rounding` | a float in parts, and the ways there and back |
//! | `sums`, `quotients`, `remainder`, `whole` | ops that are correctly rounded |
//! | `curves`, and the rest | functions, from fixed-point tables |
//!
//! **Views.** All of this is built from `arithmetic`, and reveals nothing. Which calls are made depends on types and on
//! public operands, and never on an exponent, or on whether an element is special.
//!
//! **Source.** The parts and the steps are those of Aliasgari, Blanton, Zhang and Steele, "Secure Computation on
//! Floating Point Numbers" (NDSS 2013). Correct rounding, and functions by range reduction and tables, follow Rathee and
//! others, "SecFloat: Accurate Floating-Point meets Secure 2-Party Computation" (S&P 2022).

mod curves;
pub mod elementwise;
mod exponentials;
mod float;
mod functions;
mod gamma;
mod inverses;
mod logarithms;
pub mod order;
pub mod patterns;
mod quotients;
mod remainder;
mod rounding;
mod sigmoids;
pub mod sums;
mod waves;
mod whole;

pub use float::Float;
pub use rounding::ROUNDING_HEADROOM;
