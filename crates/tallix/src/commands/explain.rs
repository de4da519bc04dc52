//! `tallix explain`.

use clap::Args;
use tallix_client::LinkSpeed;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::options::{Inputs, ProgramOptions, ProtocolOptions};
use crate::print::show;

#[derive(Args)]
#[command(after_help = "Only public arguments need an --input, since they may steer loops and branches.")]
pub struct Options {
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    protocol: ProtocolOptions,
    /// The round trip between two parties
    #[arg(long, default_value_t = 1.0, value_name = "MILLISECONDS")]
    latency: f64,
    /// The rate of each link in each direction
    #[arg(long, default_value_t = 1000.0, value_name = "MBIT/S")]
    bandwidth: f64,
    /// Also lists every value
    #[arg(long)]
    values: bool,
    /// Prints everything as JSON
    #[arg(long)]
    json: bool,
}

pub fn explain(options: &Options) -> Result<(), Failure> {
    let protocol = options.protocol.get()?;
    let (program, format) = options.program.load()?;
    // A program that is too large is refused before its inputs are read.
    program.check_memory(protocol, format)?;
    let mut arguments = Arguments::new(&program);
    arguments.read(&options.inputs, format)?;
    let public = arguments.literals(|position| !program.secret()[position])?;

    let link = LinkSpeed {
        round_trip_ms: options.latency,
        megabits: options.bandwidth,
    };
    let explanation = program.explain(&public, protocol, format, link)?;
    let text = if options.json {
        explanation.to_json() + "\n"
    } else {
        explanation.to_text(options.values)
    };
    show(&text)
}
