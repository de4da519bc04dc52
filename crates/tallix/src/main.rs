//! The `tallix` command.

mod arguments;
mod failure;
mod files;
mod print;
mod run;
mod task;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Large buffers come and go every round, and this allocator reuses them without page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs JAX programs on secret-shared data.
#[derive(Parser)]
#[command(version, after_help = failure::EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a program between parties that this process starts
    Run(run::Options),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(options) => run::run(&options),
    };
    outcome.map_or_else(failure::Failure::exit, |()| ExitCode::SUCCESS)
}
