//! Flags that several commands share.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tallix_client::{Client, Error, NumberFormat, Program, Protocol, Rules, Source};
use tallix_ir::MAX_TEXT_BYTES;

use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RulesName {
    Strict,
    Extended,
}

#[derive(Args)]
pub struct FormatOptions {
    /// The bits of the ring: 64 or 128
    #[arg(long, default_value_t = 64, value_name = "BITS")]
    ring: u32,
    /// The fraction bits of secret floats
    #[arg(long, default_value_t = 18, value_name = "N")]
    fraction_bits: u32,
}

impl FormatOptions {
    pub fn get(&self) -> Result<NumberFormat, Failure> {
        NumberFormat::new(self.ring, self.fraction_bits).map_err(Failure::usage)
    }
}

#[derive(Args)]
pub struct ProgramOptions {
    /// StableHLO, MHLO or HLO text
    program: PathBuf,
    /// Arguments that all parties may see; * and ? are wildcards. The others are secret
    #[arg(long, value_name = "NAME")]
    public: Vec<String>,
    /// Whether secret indices, shift amounts and branch conditions are refused, or run obliviously
    #[arg(long, default_value = "strict")]
    rules: RulesName,
    #[command(flatten)]
    format: FormatOptions,
}

impl ProgramOptions {
    pub fn load(&self) -> Result<(Program, NumberFormat), Failure> {
        let (format, path, mut bytes) = (self.format.get()?, self.program.display().to_string(), Vec::new());
        let unreadable = |reason: String| Failure::Program(format!("cannot read the program {path}: {reason}"));
        let read = |file: std::fs::File| {
            bytes.reserve_exact(file.metadata()?.len().min(MAX_TEXT_BYTES as u64 + 1) as usize);
            file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)
        };
        let length = std::fs::File::open(&self.program)
            .and_then(read)
            .map_err(|error| unreadable(error.to_string()))?;
        tallix_ir::check_length(length).map_err(|fault| unreadable(fault.0))?;
        let not_text = "it is not UTF-8 text. For MLIR bytecode or a serialized proto, save jax.jit(f).lower(*args).as_text(debug_info=True) instead";
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| unreadable(not_text.into()))?;
        let source = Source::parse(text, &path)?;
        let rules = if self.rules == RulesName::Extended {
            Rules::Extended
        } else {
            Rules::Strict
        };
        Ok((
            source.compile(&crate::arguments::secrecy(&source, &self.public)?, rules)?,
            format,
        ))
    }
}

#[derive(Args)]
pub struct Inputs {
    /// An .npz or .safetensors whose keys are argument names, or NAME= and one .npy or .csv
    #[arg(long, value_name = "[NAME=]FILE")]
    pub input: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ProtocolName {
    /// Three parties, of whom one may be corrupt
    Aby3,
    /// Evaluators, of whom all but one may be corrupt, and a dealer
    Semi2k,
    /// The same steps with one evaluator, who sees everything
    Plain,
}

#[derive(Args)]
pub struct ProtocolOptions {
    /// [default: aby3]
    #[arg(long)]
    protocol: Option<ProtocolName>,
    /// The evaluators of semi2k, from 2 to 8; the dealer is extra [default: 2]
    #[arg(long, value_name = "N")]
    parties: Option<usize>,
}

impl ProtocolOptions {
    pub fn get(&self) -> Result<Protocol, Failure> {
        let name = self
            .protocol
            .unwrap_or(ProtocolName::Aby3)
            .to_possible_value()
            .unwrap_or_default();
        Protocol::from_name(name.get_name(), self.parties).ok_or_else(|| {
            Failure::usage(match self.protocol {
                Some(ProtocolName::Semi2k) => "semi2k takes --parties 2 to 8; the dealer is extra",
                _ => "--parties goes only with --protocol semi2k; aby3 always has three parties",
            })
        })
    }

    /// A cluster has its own protocol, which the flags may only repeat.
    pub fn confirm(&self, actual: Protocol) -> Result<Protocol, Failure> {
        let fits = match (self.protocol, actual) {
            (None | Some(ProtocolName::Semi2k), Protocol::Semi2k(count)) => {
                self.parties.is_none_or(|parties| parties == count)
            }
            _ => self.get()? == actual,
        };
        fits.then_some(actual)
            .ok_or_else(|| Failure::Usage(format!("the cluster runs {actual}; leave out --protocol and --parties")))
    }
}

#[derive(Args)]
pub struct Connection {
    /// The client's TOML file
    #[arg(long, value_name = "FILE")]
    cluster: PathBuf,
}

impl Connection {
    pub fn call<T>(&self, call: impl AsyncFnOnce(&Client) -> Result<T, Error>) -> Result<T, Failure> {
        Ok(block_on(call(&Client::from_file(&self.cluster)?))??)
    }
}

#[derive(Args)]
pub struct WithId {
    /// As the listing shows it
    pub id: String,
    #[command(flatten)]
    pub connection: Connection,
}

pub fn block_on<T>(task: impl Future<Output = T>) -> Result<T, Failure> {
    Ok(tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::job)?
        .block_on(task))
}
