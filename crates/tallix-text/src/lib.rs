//! Advice and tables, as people read them.

mod advice;
mod patterns;
mod terminal;

pub use advice::{Advice, Wording};
pub use patterns::matches;
pub use terminal::{inert, table};
