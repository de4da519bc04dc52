//! `tallix run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;
use tallix_client::{Client, Error, Job, Report};
use tallix_mpc::Protocol;
use tallix_node::Trial;
use tallix_tensor::Literal;

use crate::failure::{Failure, say};
use crate::files::{self, Destination};
use crate::task::{self, Task};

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
pub struct Options {
    #[command(flatten)]
    task: task::Options,
    /// An .npz or .safetensors, or an .npy or .csv for a single result. Without it, results are printed
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where to write time, bytes and rounds as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[arg(long, default_value = "aby3")]
    protocol: ProtocolName,
    /// The evaluators of semi2k, from 2 to 8; the dealer is extra [default: 2]
    #[arg(long, value_name = "N")]
    parties: Option<usize>,
}

impl Options {
    fn protocol(&self) -> Result<Protocol, Failure> {
        let (least, most) = Protocol::SEMI2K_EVALUATORS.into_inner();
        match (self.protocol, self.parties) {
            (ProtocolName::Aby3, None) => Ok(Protocol::Aby3),
            (ProtocolName::Plain, None) => Ok(Protocol::Plain),
            (ProtocolName::Semi2k, parties) if (least..=most).contains(&parties.unwrap_or(least)) => {
                Ok(Protocol::Semi2k(parties.unwrap_or(least)))
            }
            (ProtocolName::Semi2k, _) => {
                Err(Failure::Usage(format!("semi2k takes --parties {least} to {most}; the dealer is extra")))
            }
            _ => Err(Failure::Usage(format!(
                "--parties ({least} to {most}) goes only with --protocol semi2k; aby3 always has three parties"
            ))),
        }
    }

    fn report(&self, task: &Task, report: &Report, total: Duration) -> serde_json::Value {
        let line = task.line_finder();
        let location = |op: &tallix_client::OpReport| {
            op.source.clone().unwrap_or_else(|| format!("{}:{}", self.task.program.display(), line(op.offset)))
        };
        let op = |op: &tallix_client::OpReport| json!({"op": op.op, "location": location(op), "seconds": op.seconds, "bytes": op.bytes, "rounds": op.rounds});
        json!({
            "seconds": {
                "compile": task.compile_time.as_secs_f64(),
                "share": report.share_seconds,
                "execute": report.execute_seconds,
                "total": total.as_secs_f64(),
            },
            "rounds": report.rounds,
            "bytes": report.bytes(),
            "client_bytes": report.client_bytes,
            "parties": report.parties.iter().map(|(name, bytes)| json!({"name": name, "bytes_sent": bytes})).collect::<Vec<_>>(),
            "ops": report.ops.iter().map(op).collect::<Vec<_>>(),
        })
    }
}

fn execute(protocol: Protocol, job: &Job) -> Result<(Vec<Literal>, Report), Failure> {
    let trial = Trial::start(protocol).map_err(|error| Failure::Job(error.to_string()))?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::Job(error.to_string()))?;
    let bar = ProgressBar::no_length().with_style(
        ProgressStyle::with_template("{bar:30} {pos}/{len} ops, {msg}, {elapsed}").expect("the template is valid"),
    );
    let client = Client { cluster: trial.cluster.clone(), credentials: trial.client.clone() };
    let outcome = runtime.block_on(client.run(job, |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(format!("{} rounds", progress.rounds));
    }));
    bar.finish_and_clear();
    outcome.map_err(|error| {
        if let Error::Input { .. } = error {
            Failure::Input(error.to_string())
        } else {
            Failure::Job(error.to_string())
        }
    })
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let (start, protocol) = (Instant::now(), options.protocol()?);
    let task = options.task.load()?;
    let result_types = task.program.result_types();
    // Whatever would stop the results from being saved is found before the work is done.
    let format = options
        .output
        .as_ref()
        .map(|path| files::output_format(path, &result_types))
        .transpose()
        .map_err(Failure::Usage)?;
    if options.output.is_some() && options.output == options.report {
        return Err(Failure::Usage("--output and --report name the same file".into()));
    }
    let [output, report_file] = [&options.output, &options.report]
        .map(|path| path.as_deref().map(Destination::prepare).transpose().map_err(Failure::Job));
    let (output, report_file) = (output?, report_file?);

    say(&format!("trial: all parties of {protocol} run in this process, so this run is not private"));
    let extended_rules = options.task.rules == task::RulesName::Extended;
    let job = Job {
        program: &task.text,
        arguments: &task.arguments,
        result_types: &result_types,
        extended_rules,
        format: task.format,
    };
    let (results, report) = execute(protocol, &job)?;
    match output.zip(format) {
        Some((output, format)) => output.write(|file| files::write(file, format, &results)).map_err(Failure::Job)?,
        None => {
            let text: String = results.iter().map(|result| crate::print::array(result) + "\n").collect();
            std::io::stdout()
                .write_all(text.as_bytes())
                .map_err(|error| Failure::Job(format!("cannot print the results: {error}")))?;
        }
    }
    if let Some(file) = report_file {
        file.write(|file| Ok(writeln!(file, "{:#}", options.report(&task, &report, start.elapsed()))?))
            .map_err(Failure::Job)?;
    }
    say(&format!(
        "done in {:.3} s: {} between the parties, {} rounds",
        report.execute_seconds,
        HumanBytes(report.bytes()),
        report.rounds
    ));
    Ok(())
}
