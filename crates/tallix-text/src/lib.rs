//! Advice and tables, as people read them.

mod advice;
mod terminal;

pub use advice::{Advice, Wording};
pub use terminal::{inert, table};
