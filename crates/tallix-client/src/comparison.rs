//! A trial has all inputs in the clear, so it can hold its results against the plain ones.

use std::collections::HashMap;

use tallix_runtime::STACK_BYTES;
use tallix_runtime::check::{Tried, Verdict, plain};
use tallix_tensor::{Literal, NumberFormat};

use crate::client::Client;
use crate::error::Error;
use crate::job::{Argument, Job, Outcome, Progress};
use crate::program::Program;

/// How a trial's results compare with those of the same program in plain floats.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    Agrees,
    /// The text names the first op that went wrong, shows its line, and gives the cheapest setting that cures it.
    Disagrees(String),
    /// The program is past the size that a trial compares. The text says so.
    TooLarge(String),
}

fn too_large() -> Comparison {
    Comparison::TooLarge(format!(
        "the results were not compared with the plain ones, since the program computes over 2^{} elements; try a smaller batch",
        plain::MOST_ELEMENT_BITS
    ))
}

/// Gets each stored value once.
struct Fetcher<'a> {
    client: &'a Client,
    values: HashMap<String, HashMap<String, Literal>>,
}

impl<'a> Fetcher<'a> {
    fn new(client: &'a Client) -> Self {
        Self {
            client,
            values: HashMap::new(),
        }
    }

    async fn tensor(&mut self, value: &str, label: &str) -> Result<Literal, Error> {
        if !self.values.contains_key(value) {
            let tensors = self.client.get(&self.client.describe(value).await?).await?;
            self.values.insert(value.into(), tensors.into_iter().collect());
        }
        let tensor = self.values[value].get(label).cloned();
        tensor.ok_or_else(|| Error::Input(format!("the value {value:?} has no tensor {label:?}")))
    }
}

/// Of a job that has not run yet, and so has not replaced any of them.
async fn arguments(client: &Client, job: &Job, program: &Program) -> Result<Vec<Literal>, Error> {
    let mut fetcher = Fetcher::new(client);
    let mut arguments = Vec::new();
    for (argument, declared) in job.arguments.iter().zip(program.source().argument_types()) {
        arguments.push(match argument {
            Argument::Input(literal) => literal.clone(),
            Argument::Stored { value, label } => fetcher.tensor(value, label).await?.convert(declared.element),
        });
    }
    Ok(arguments)
}

/// With those that were kept.
async fn results(client: &Client, job: &Job, outcome: &Outcome) -> Result<Vec<Literal>, Error> {
    let mut fetcher = Fetcher::new(client);
    let mut results = outcome.results.clone();
    for keep in &job.keep {
        for (position, label) in &keep.results {
            results[*position] = Some(fetcher.tensor(&keep.name, label).await?);
        }
    }
    Ok(results.into_iter().flatten().collect())
}

fn compare(
    program: &Program,
    arguments: Vec<Literal>,
    results: &[Literal],
    format: NumberFormat,
) -> Result<Comparison, Error> {
    let source = program.source();
    let arguments: Vec<_> = arguments.into_iter().zip(program.secret().iter().copied()).collect();
    let tried = Tried {
        written: &source.written,
        compiled: &program.compiled,
        arguments: &arguments,
        format,
        results,
    };
    Ok(match tried.verdict().map_err(Error::config)? {
        Verdict::Agrees => Comparison::Agrees,
        Verdict::Disagrees(warning) => Comparison::Disagrees(source.render(&warning)),
        Verdict::TooLarge => too_large(),
    })
}

/// `client` must be a trial's, which owns every value.
pub(crate) async fn run_and_compare(
    client: &Client,
    job: Job,
    progress: impl Fn(Progress) + Sync,
) -> Result<Outcome, Error> {
    let program = job
        .program()
        .filter(|program| !plain::is_too_large(&program.source().written))
        .cloned();
    let Some(program) = program else {
        let mut outcome = client.run(job, progress).await?;
        outcome.report.comparison = Some(too_large());
        return Ok(outcome);
    };

    // If a stored argument is missing, the parties' refusal says more.
    let arguments = arguments(client, &job, &program).await;
    let mut outcome = client.run(job.clone(), progress).await?;
    let arguments = arguments?;
    let results = results(client, &job, &outcome).await?;

    let (sender, comparison) = tokio::sync::oneshot::channel();
    let work = move || sender.send(compare(&program, arguments, &results, job.format));
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(Error::config)?;
    outcome.report.comparison = Some(comparison.await.map_err(Error::config)??);
    Ok(outcome)
}
