//! Runs sample data in the clear, op by op, both in floats and in fixed point, and says where the two part.

mod analysis;
mod findings;
mod walk;

use tallix_ir::Program;
use tallix_mpc::LinkError;
use tallix_tensor::{NumberFormat, Z64, Z128};

pub use self::findings::{Findings, ResultError};
use self::walk::walk;
use crate::simulate::Argument;

pub const DEFAULT_TOLERANCE: f64 = 0.01;
/// Each try runs the whole program again.
const CURES_TRIED: usize = 4;

/// `arguments` have a flag for being secret, for which the program must have been compiled. `tolerance` is the error
/// that counts as a loss, relative to the size of a tensor.
pub fn check(
    program: &Program,
    arguments: &[Argument],
    format: NumberFormat,
    tolerance: f64,
) -> Result<Findings, LinkError> {
    let check = |format: NumberFormat| {
        let walk = if format.ring_bits() == 64 {
            walk::<Z64>
        } else {
            walk::<Z128>
        };
        walk(program, arguments, format, tolerance)
    };
    let mut findings = check(format)?;
    // One cure may uncover the next loss, so each is tried.
    for _ in 0..CURES_TRIED {
        let Some(cure) = findings.cure else { break };
        let cured = check(cure)?;
        if cured.problem.is_none() {
            return Ok(findings);
        }
        findings.cure = cured.cure;
    }
    // No format is more exact than the finest one with room for the sample, so that one decides whether there is a
    // cure.
    findings.cure = None;
    if let Some(finest) = findings.finest_format().filter(|&finest| finest != format) {
        let at_finest = check(finest)?;
        if at_finest.results.iter().all(|result| result.relative <= tolerance) {
            findings.cure = Some(finest);
            findings.is_cure_partial = at_finest.problem.is_some();
        }
    }
    Ok(findings)
}
