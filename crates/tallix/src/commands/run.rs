//! `tallix run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use tallix_client::{
    Argument, Client, Comparison, Error, Job, Keep, NumberFormat, Outcome, Program, Progress, Protocol, TensorType,
    Trial,
};

use crate::arguments::{Arguments, Bound, bind};
use crate::failure::Failure;
use crate::files::{Destination, Output};
use crate::options::{Inputs, ProgramOptions, ProtocolOptions, block_on};
use crate::print::say;

const FIXED_BY_A_PLAN: [&str; 11] = [
    "program",
    "public",
    "rules",
    "allow_reveal",
    "range",
    "numbers",
    "ring",
    "fraction_bits",
    "stored",
    "keep",
    "recipient",
];

#[derive(Args)]
#[command(
    override_usage = "tallix run [OPTIONS] <PROGRAM>\n       tallix run [OPTIONS] --plan <NAME> --cluster <FILE>"
)]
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
    /// Runs this plan, in place of a program. --input gives only the arguments that its runner chooses
    #[arg(long, value_name = "NAME", requires = "cluster", conflicts_with_all = FIXED_BY_A_PLAN)]
    plan: Option<String>,
    /// Refuses the plan unless it is the one whose review showed this digest
    #[arg(long, requires = "plan")]
    digest: Option<String>,
    /// Stops a trial from comparing its results with the plain ones. So does TALLIX_NO_COMPARE=1
    #[arg(long)]
    no_compare: bool,
}

impl Options {
    fn compares(&self) -> bool {
        !self.no_compare && std::env::var_os("TALLIX_NO_COMPARE").is_none_or(|value| value != "1")
    }
}

/// Shows a bar while `run` runs.
fn execute(run: impl AsyncFnOnce(&(dyn Fn(Progress) + Sync)) -> Result<Outcome, Error>) -> Result<Outcome, Failure> {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} ops, {msg}, {elapsed}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let outcome = block_on(run(&|progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(format!("{} rounds", progress.rounds));
    }));
    bar.finish_and_clear();
    Ok(outcome??)
}

fn try_out(protocol: Protocol, job: Job, compares: bool) -> Result<Outcome, Failure> {
    say(&format!(
        "trial: all parties of {protocol} run in this process, so this run is not private"
    ));
    let trial = Trial::start(protocol).map_err(Failure::job)?;
    if compares {
        execute(async |progress| trial.run(job, progress).await)
    } else {
        execute(async |progress| trial.client().run(job, progress).await)
    }
}

/// The files that a run writes. Whatever would stop them from being saved is found before the work is done.
struct Files {
    output: Output,
    report: Option<Destination>,
    trace: Option<Destination>,
}

impl Files {
    fn prepare(options: &Options, results: &[TensorType], complex: Vec<bool>) -> Result<Self, Failure> {
        let prepare = |path: &Option<PathBuf>| path.as_deref().map(Destination::prepare).transpose();
        let output = Output::prepare(options.output.as_deref(), results, complex)?;
        let report = prepare(&options.report)?;
        let trace = prepare(&options.trace)?;
        let all: Vec<_> = output.destination().into_iter().chain(&report).chain(&trace).collect();
        if (0..all.len()).any(|i| all[..i].contains(&all[i])) {
            return Err(Failure::usage("--output, --report and --trace need a file each"));
        }
        Ok(Self { output, report, trace })
    }
}

fn save(destination: Destination, json: String) -> Result<(), Failure> {
    destination.write(|file| Ok(writeln!(file, "{json}")?))
}

fn arguments(
    options: &Options,
    program: &Program,
    format: NumberFormat,
    cluster: Option<&Client>,
) -> Result<Vec<Argument>, Failure> {
    let mut arguments = Arguments::new(program);
    for stored in &options.stored {
        let client = cluster.expect("clap requires --cluster with --stored");
        let Bound { value, bindings, note } = block_on(bind(client, program.source(), stored))??;
        arguments.columns.add_recorded(&note, &bindings)?;
        for (position, label) in bindings {
            arguments.give(position, Argument::stored(&value, &label), &value)?;
        }
    }
    arguments.read(&options.inputs, format)?;
    arguments.all()
}

/// A job that is ready to run.
struct Work {
    program: Program,
    job: Job,
    compile_seconds: f64,
    /// The names of what it keeps, other than a plan's state.
    kept: Vec<String>,
}

fn label(result: usize) -> String {
    format!("result{result}")
}

fn of_program(options: &Options, cluster: Option<&Client>, start: Instant) -> Result<Work, Failure> {
    let (program, format) = options.program.load()?;
    let compile_seconds = start.elapsed().as_secs_f64();
    let mut job = Job::new(&program, arguments(options, &program, format, cluster)?);
    job.format = format;
    if let Some(name) = &options.keep {
        let results = 0..program.source().result_types().len();
        let mut keep = Keep::new(name, results.map(|result| (result, label(result))).collect());
        keep.recipients.clone_from(&options.recipient);
        job.keep.push(keep);
    }
    Ok(Work {
        program,
        job,
        compile_seconds,
        kept: options.keep.iter().cloned().collect(),
    })
}

fn of_plan(options: &Options, client: &Client, name: &str, start: Instant) -> Result<Work, Failure> {
    let plan = block_on(client.plan(name))??;
    if options.digest.as_ref().is_some_and(|digest| digest != plan.digest()) {
        return Err(Failure::Job(format!(
            "the plan {name:?} does not have that digest; review it anew"
        )));
    }
    if let Some(caution) = plan.caution().filter(|_| options.digest.is_none()) {
        say(&format!("warning: {caution}. Review it, and pass --digest"));
    }
    let compile_seconds = start.elapsed().as_secs_f64();
    let mut arguments = Arguments::new(plan.program());
    arguments.may_choose_floats = false;
    arguments.columns.add_recorded(plan.note(), &[])?;
    arguments.read(&options.inputs, plan.format())?;
    let job = plan.job(arguments.chosen(&plan.chosen())?)?;
    let names = job.keep.iter().map(|keep| keep.name.clone());
    Ok(Work {
        program: plan.program().clone(),
        kept: names.filter(|name| !name.contains('#')).collect(),
        job,
        compile_seconds,
    })
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let start = Instant::now();
    let cluster = options.cluster.as_ref().map(Client::from_file).transpose()?;
    let protocol = match &cluster {
        Some(client) => options.protocol.confirm(client.protocol())?,
        None => options.protocol.get()?,
    };
    let Work {
        program,
        mut job,
        compile_seconds,
        kept,
    } = match options.plan.as_ref().zip(cluster.as_ref()) {
        Some((name, client)) => of_plan(options, client, name, start)?,
        None => of_program(options, cluster.as_ref(), start)?,
    };
    let is_kept = |result: &usize| {
        job.keep
            .iter()
            .flat_map(|keep| &keep.results)
            .any(|(kept, _)| kept == result)
    };
    let received = program
        .source()
        .result_types()
        .into_iter()
        .enumerate()
        .filter(|(result, _)| !is_kept(result));
    let (positions, types): (Vec<_>, Vec<_>) = received.unzip();
    let complex = positions
        .iter()
        .map(|&result: &usize| program.source().complex_results()[result]);
    let files = Files::prepare(options, &types, complex.collect())?;
    job.trace = files.trace.is_some();

    let Outcome { results, report, .. } = match &cluster {
        Some(client) => execute(async |progress| client.run(job, progress).await)?,
        None => try_out(protocol, job, options.compares())?,
    };

    files.output.write(
        positions
            .into_iter()
            .map(label)
            .zip(results.into_iter().flatten())
            .collect(),
    )?;
    for name in kept {
        say(&format!("kept the results as {name:?}"));
    }
    if let Some(destination) = files.trace {
        save(destination, report.to_trace())?;
    }
    if let Some(destination) = files.report {
        save(
            destination,
            report.to_json(program.source(), compile_seconds, start.elapsed().as_secs_f64()),
        )?;
    }
    let bytes = DecimalBytes(report.bytes());
    say(&format!(
        "done in {:.3} s: {bytes} between the parties, {} rounds",
        report.execute_seconds, report.rounds
    ));
    match &report.comparison {
        Some(Comparison::Disagrees(warning)) => say(&format!("warning: {}", warning.trim_end())),
        Some(Comparison::TooLarge(note)) => say(&format!("note: {note}")),
        _ => {}
    }
    Ok(())
}
