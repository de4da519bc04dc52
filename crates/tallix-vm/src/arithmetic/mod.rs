//! Fixed-point and integer arithmetic on one tile of secrets, built from the calls of an engine.
//!
//! A secret number is a whole count of *units* of 2^−scale, modulo 2^k. Its scale and its bounds are public: they
//! follow from types, constants and the stated range, and never from data. Nothing here reveals anything, and which
//! calls are made depends only on such public values. So all of it is as private as the engine is.

pub mod bitwise;
pub mod booleans;
pub mod class;
pub mod compare;
mod context;
pub mod division;
pub mod elementwise;
mod exponential;
pub mod factors;
pub mod fields;
pub mod fit;
mod functions;
pub mod gamma;
pub mod ieee;
mod integer_division;
mod inverses;
mod number;
mod powers;
pub mod products;
mod public_division;
pub mod rings;
pub mod roots;
pub mod rounding;
pub mod select;
pub mod tables;
mod tails;
mod tile;
mod waves;

pub use context::Context;
pub use number::Number;
pub use tile::Tile;

/// A truncation needs its operand within ±2^(k−2), so two bits of the ring are never available to a product.
pub const TRUNCATION_HEADROOM: usize = 2;
