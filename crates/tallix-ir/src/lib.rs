//! Programs: their ops, their text, and the errors that point into that text.
//!
//! [`parse`] reads StableHLO, MHLO or HLO into one IR. It inlines calls, flattens tuples, and spells out the ops that
//! are only compositions of others. Every instruction is verified as it is built, so a [`Program`] is always valid.

mod builder;
mod diagnostic;
mod digest;
mod elementwise;
mod expand;
mod lower;
mod op;
mod print;
mod program;
mod syntax;
mod verify;

pub use builder::Builder;
pub use diagnostic::{Diagnostic, Fault};
pub use elementwise::{Binary, Direction, Domain, Unary};
pub use op::{Affine, BitAlgorithm, Distribution, DotAxes, Indexing, Op, Side, SortKey, Window};
pub use program::{Instruction, Program, Region, Site, SiteKey, Value};

/// How deeply regions, calls, tuples and attributes may nest.
pub const MAX_NESTING: usize = 64;
/// The most instructions that a program may have once its calls are inlined. One with many operands, results or axes
/// counts as several.
pub const MAX_INSTRUCTIONS: usize = 500_000;
/// The longest text, also with its calls inlined, and the most memory that its syntax tree may take.
pub const MAX_TEXT_BYTES: usize = 256 << 20;

/// With a number after it, the name of an argument that stands for a constant whose value JAX left out of the text.
pub const JAX_CONSTANT: &str = "jax.const";

pub fn check_length(text_bytes: usize) -> Result<(), Fault> {
    let refusal = || {
        format!(
            "the program is past the limit of {} MiB; pass large constants as arguments",
            MAX_TEXT_BYTES >> 20
        )
    };
    if text_bytes <= MAX_TEXT_BYTES {
        Ok(())
    } else {
        Err(refusal().into())
    }
}

/// Reads and verifies a program. Its content tells which language it is in.
pub fn parse(text: &str) -> Result<Program, Diagnostic> {
    check_length(text.len()).map_err(|fault| Diagnostic::new(0, fault.0))?;
    lower::lower(&syntax::parse(text)?)
}
