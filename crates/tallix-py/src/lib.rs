//! The Rust SDK as Python classes. The package in `python/` adds only what concerns JAX.

mod client;
mod convert;
mod program;
mod wait;

pub use client::Client;
pub use convert::Tensor;
pub use program::Program;
