//! A program with its settings and inputs, as the command line gives them.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use tallix_client::Argument;
use tallix_compiler::Rules;
use tallix_ir::{Diagnostic, Program};
use tallix_tensor::NumberFormat;
use tallix_wire::MAX_PROGRAM_BYTES;

use crate::arguments;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum RulesName {
    Strict,
    Extended,
}

#[derive(Args)]
pub struct Options {
    /// StableHLO, MHLO or HLO text
    pub program: PathBuf,
    /// An .npz or .safetensors whose keys are argument names, or NAME= and one .npy or .csv
    #[arg(long, value_name = "[NAME=]FILE")]
    pub input: Vec<String>,
    /// Arguments that all parties may see; * and ? are wildcards. The others are secret
    #[arg(long, value_name = "NAME")]
    pub public: Vec<String>,
    /// Whether secret indices, shift amounts and branch conditions are refused, or run obliviously
    #[arg(long, default_value = "strict")]
    pub rules: RulesName,
    /// The bits of the ring: 64 or 128
    #[arg(long, default_value_t = 64, value_name = "BITS")]
    pub ring: u32,
    /// The fraction bits of secret floats
    #[arg(long, default_value_t = 18, value_name = "N")]
    pub fraction_bits: u32,
}

pub struct Task {
    pub text: String,
    pub program: Program,
    pub format: NumberFormat,
    pub arguments: Vec<Argument>,
    pub compile_time: Duration,
}

impl Options {
    pub fn load(&self) -> Result<Task, Failure> {
        let format =
            NumberFormat::new(self.ring, self.fraction_bits).map_err(|error| Failure::Usage(error.to_string()))?;
        let (start, path) = (Instant::now(), self.program.display().to_string());
        let unreadable = |reason: String| Failure::Program(format!("cannot read the program {path}: {reason}"));
        let file = std::fs::File::open(&self.program).map_err(|error| unreadable(error.to_string()))?;
        let text = std::io::read_to_string(std::io::Read::take(file, MAX_PROGRAM_BYTES as u64 + 1))
            .map_err(|error| unreadable(error.to_string()))?;
        if text.len() > MAX_PROGRAM_BYTES {
            return Err(unreadable(format!(
                "it is past the limit of {} MiB; pass large constants as arguments",
                MAX_PROGRAM_BYTES >> 20
            )));
        }
        let refuse = |diagnostic: Diagnostic| Failure::Program(diagnostic.render(&text, &path));
        let written = tallix_ir::parse(&text).map_err(refuse)?;
        let secret = arguments::secrecy(&written, &self.public)?;
        let rules = if self.rules == RulesName::Extended { Rules::Extended } else { Rules::Strict };
        let (program, compile_time) =
            (tallix_compiler::compile(&written, &secret, rules).map_err(refuse)?, start.elapsed());
        let arguments = arguments::load(&program, &self.input, &secret, format).map_err(Failure::Input)?;
        Ok(Task { text, program, format, arguments, compile_time })
    }
}

impl Task {
    /// The line of the program text, from 1, for each offset into it.
    pub fn line_finder(&self) -> impl Fn(usize) -> usize {
        let ends: Vec<_> = self.text.match_indices('\n').map(|(offset, _)| offset).collect();
        move |offset| ends.partition_point(|&end| end < offset) + 1
    }
}
