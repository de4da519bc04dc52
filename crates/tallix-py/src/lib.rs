//! The Rust SDK as Python classes. The package in `python/` adds only what concerns JAX.

mod client;
mod convert;
mod plans;
mod program;
mod runtime;
mod wait;

pub use client::Client;
pub use convert::Tensor;
pub use plans::Plan;
pub use program::Program;
