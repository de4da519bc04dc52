//! Runs sample data in the clear, op by op, both in plain floats and in the number format, and says where the two
//! part.

mod analysis;
mod findings;
mod lifetimes;
mod pace;
pub mod plain;
mod samples;
mod ties;
mod trial;
mod walk;

use tallix_ir::Program;
use tallix_mpc::LinkError;
use tallix_tensor::NumberFormat;

pub use self::findings::{Findings, ResultError};
pub use self::samples::Samples;
pub use self::trial::{Tried, Verdict};
use self::walk::{Ties, walk};

pub const DEFAULT_TOLERANCE: f64 = 0.01;
/// Each try runs the whole program again.
const CURES_TRIED: usize = 4;

/// The program must have been compiled for the arguments that are secret. `tolerance` is the error
/// that counts as a loss, relative to the size of a tensor.
pub fn check(
    program: &Program,
    arguments: &dyn Samples,
    format: NumberFormat,
    tolerance: f64,
) -> Result<Findings, LinkError> {
    let check = |format| walk(program, arguments, format, tolerance, Ties::Count);
    let mut findings = check(format)?;
    if findings.problem.is_none() {
        return Ok(findings);
    }
    // One cure may uncover the next loss, so each is tried.
    for _ in 0..CURES_TRIED {
        let Some(cure) = findings.cure else { break };
        let cured = check(cure)?;
        if cured.problem.is_none() {
            return Ok(findings);
        }
        findings.cure = cured.cure;
    }
    // No fixed point is more exact than the finest with room for the sample. After that, only floats are left.
    findings.cure = None;
    let last_resorts = findings.finest_format().into_iter().chain([NumberFormat::FLOAT]);
    for resort in last_resorts.filter(|&resort| resort != format) {
        let there = check(resort)?;
        if there.results.iter().all(|result| !result.is_wrong(tolerance)) {
            findings.cure = Some(resort);
            findings.is_cure_partial = there.problem.is_some();
            break;
        }
    }
    Ok(findings)
}
