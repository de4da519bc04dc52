//! Whether fixed point suits a program's data.

use tallix_mpc::Protocol;
use tallix_tensor::{Literal, NumberFormat};

use crate::error::Error;
use crate::program::Program;

/// An error of one part in a hundred counts as a loss of precision.
pub const DEFAULT_TOLERANCE: f64 = tallix_runtime::check::DEFAULT_TOLERANCE;

/// What [`Program::check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// Each result's error, and the value that comes closest to the range.
    pub summary: String,
    /// The first op that overflows or loses precision, with its line and the setting that would cure it.
    pub problem: Option<String>,
}

impl Program {
    /// Runs sample data here in the clear, op by op, both in floats and in fixed point. It blocks until it is done.
    ///
    /// `tolerance` is the error, relative to a tensor's size, that counts as a loss.
    pub fn check(&self, arguments: &[Literal], format: NumberFormat, tolerance: f64) -> Result<Findings, Error> {
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::config("the tolerance must be between 0 and 1"));
        }
        self.check_memory(Protocol::Plain, format)?;
        self.source().check_count(arguments.len())?;
        for (position, value) in arguments.iter().enumerate() {
            self.check_argument(position, value, format)?;
        }
        let arguments: Vec<_> = arguments.iter().cloned().zip(self.secret().iter().copied()).collect();
        let findings =
            tallix_runtime::check::check(&self.compiled, &arguments, format, tolerance).map_err(Error::config)?;
        Ok(Findings {
            summary: findings.summary(),
            problem: findings.problem().map(|problem| self.source().render(&problem)),
        })
    }
}
