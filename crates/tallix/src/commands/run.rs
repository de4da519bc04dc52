//! `tallix run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use tallix_client::{Argument, Client, Job, Keep, Outcome};
use tallix_node::LocalCluster;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::files::{Destination, Output};
use crate::options::{Inputs, ProgramOptions, ProtocolOptions, block_on};
use crate::print::say;
use crate::report;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// An .npz or .safetensors, or an .npy or .csv for a single result. Without it, results are printed
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where to write time, bytes and rounds as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Where to write a timeline of each party's computing and waiting, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    protocol: ProtocolOptions,
    /// A client's TOML file. Without it, this is a trial in one process, and not private
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// A stored value whose labels are argument names, or NAME= and the value, or VALUE#LABEL, that fills that argument
    #[arg(long, value_name = "[NAME=]VALUE", requires = "cluster")]
    stored: Vec<String>,
    /// Stores the results as this value, labelled result0, result1 and so on, and does not receive them
    #[arg(long, value_name = "VALUE", requires = "cluster", conflicts_with = "output")]
    keep: Option<String>,
    /// Another client who may get the kept value
    #[arg(long, value_name = "CLIENT", requires = "keep")]
    recipient: Vec<String>,
}

fn execute(client: &Client, job: Job) -> Result<Outcome, Failure> {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} ops, {msg}, {elapsed}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let outcome = block_on(client.run(job, |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(format!("{} rounds", progress.rounds));
    }));
    bar.finish_and_clear();
    Ok(outcome??)
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let (start, remote) = (
        Instant::now(),
        options.cluster.as_ref().map(Client::from_file).transpose()?,
    );
    let protocol = remote.as_ref().map_or_else(
        || options.protocol.get(),
        |client| {
            options
                .protocol
                .check_against(client.protocol())
                .map(|()| client.protocol())
        },
    )?;
    let ((program, format), compile_time) = (options.program.load()?, start.elapsed());
    let (source, mut arguments) = (program.source(), Arguments::new(&program));
    arguments.read(&options.inputs.input, format)?;
    for (client, stored) in remote
        .iter()
        .flat_map(|client| options.stored.iter().map(move |stored| (client, stored)))
    {
        let (value, bindings) = block_on(crate::arguments::bind(client, source, stored))??;
        bindings
            .into_iter()
            .try_for_each(|(position, label)| arguments.give(position, Argument::stored(&value, &label), &value))?;
    }
    let mut job = Job::new(&program, arguments.all()?);

    // Whatever would stop the results from being saved is found before the work is done.
    let labels: Vec<_> = (0..source.result_types().len()).map(|i| format!("result{i}")).collect();
    let output = Output::prepare(options.output.as_deref(), &source.result_types())?;
    let [report_file, trace_file] = [&options.report, &options.trace].map(|path| {
        path.as_deref()
            .map(Destination::prepare)
            .transpose()
            .map_err(Failure::Job)
    });
    let (report_file, trace_file) = (report_file?, trace_file?);
    let files = [output.destination(), report_file.as_ref(), trace_file.as_ref()];
    if (0..files.len()).any(|i| files[i].is_some() && files[..i].contains(&files[i])) {
        return Err(Failure::usage("--output, --report and --trace need a file each"));
    }
    (job.format, job.trace) = (format, trace_file.is_some());
    if let Some(name) = &options.keep {
        job.keep
            .push(Keep::new(name, labels.iter().cloned().enumerate().collect()));
        job.keep[0].recipients.clone_from(&options.recipient);
    }

    let Outcome { results, report, .. } = match &remote {
        Some(client) => execute(client, job)?,
        None => {
            say(&format!(
                "trial: all parties of {protocol} run in this process, so this run is not private"
            ));
            let trial = LocalCluster::start(protocol).map_err(Failure::job)?;
            execute(&Client::from_config(trial.client.clone()), job)?
        }
    };
    output.write(labels.into_iter().zip(results.into_iter().flatten()).collect())?;
    options
        .keep
        .iter()
        .for_each(|name| say(&format!("kept the results as {name:?}")));
    let save = |file: Destination, json: serde_json::Value| {
        file.write(|file| Ok(writeln!(file, "{json:#}")?)).map_err(Failure::Job)
    };
    trace_file.map(|file| save(file, report::trace(&report))).transpose()?;
    report_file
        .map(|file| {
            save(
                file,
                report::json(
                    source,
                    &report,
                    compile_time.as_secs_f64(),
                    start.elapsed().as_secs_f64(),
                ),
            )
        })
        .transpose()?;
    say(&format!(
        "done in {:.3} s: {} between the parties, {} rounds",
        report.execute_seconds,
        DecimalBytes(report.bytes()),
        report.rounds
    ));
    Ok(())
}
