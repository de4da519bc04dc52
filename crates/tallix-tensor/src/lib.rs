//! Tensors and the arithmetic under them. This is the only crate with `unsafe` code.
//!
//! The SDK exports [`ElementType`], [`FloatType`], [`Literal`] and [`NumberFormat`], so their own methods are stable.
//! What only tallix needs of them is in traits that it does not export: [`CellType`], [`FloatFields`], [`Cells`] and
//! [`FixedPoint`].

#[cfg(target_endian = "big")]
compile_error!("masks and messages are little-endian words");

mod cells;
mod element;
mod fixed;
pub mod gemm;
mod literal;
mod movement;
pub mod packing;
pub mod planes;
mod ring;
pub mod shape;
pub mod simd;
mod tensor;
pub mod units;

pub use cells::{CellType, FloatFields};
pub use element::{ElementType, FloatType, TensorType};
pub use fixed::{FixedPoint, FormatError, NumberFormat};
pub use literal::{Cells, Literal};
pub use movement::{Movement, Padding, Slide, Span};
pub use ring::{Ring, Word, Xor, Z64, Z128};
pub use tensor::{Element, Tensor};
