//! `tallix check`.

use clap::Args;
use tallix_client::Protocol;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::options::{Inputs, ProgramOptions};
use crate::print::show;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// The error, relative to a tensor's size, that counts as a loss of precision
    #[arg(long, default_value_t = tallix_client::DEFAULT_TOLERANCE)]
    tolerance: f64,
}

pub fn check(options: &Options) -> Result<(), Failure> {
    if !(options.tolerance > 0.0 && options.tolerance < 1.0) {
        return Err(Failure::usage("--tolerance must be between 0 and 1"));
    }
    let (program, format) = options.program.load()?;
    // A program that is too large is refused before its inputs are read.
    program.check_memory(Protocol::Plain, format)?;
    let mut arguments = Arguments::new(&program);
    arguments.read(&options.inputs, format)?;
    let arguments: Vec<_> = arguments.literals(|_| true)?.into_iter().flatten().collect();
    let findings = program.check(&arguments, format, options.tolerance)?;
    show(&findings.summary)?;
    match findings.problem {
        Some(problem) => Err(Failure::Job(problem)),
        None => show("no op overflows or loses precision on this data\n"),
    }
}
