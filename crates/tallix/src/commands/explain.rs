//! `tallix explain`.

use clap::Args;

use crate::arguments::Arguments;
use crate::explanation::{self, Link};
use crate::failure::Failure;
use crate::options::{Inputs, ProgramOptions, ProtocolOptions};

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
    let (protocol, (program, format)) = (options.protocol.get()?, options.program.load()?);
    crate::rehearsal::check_memory(&program, protocol, format)?;
    let mut arguments = Arguments::new(&program);
    arguments.read(&options.inputs.input, format)?;
    let (public, link) = (
        arguments.literals(|position| !program.secret()[position])?,
        Link {
            round_trip_ms: options.latency,
            megabits: options.bandwidth,
        },
    );
    let explained = explanation::explain(&program, &public, protocol, format, link).map_err(Failure::Usage)?;
    crate::print::show(&if options.json {
        format!("{explained:#}\n")
    } else {
        explanation::text(&explained, options.values)
    })
}
