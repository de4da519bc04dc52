//! A job as its client describes it, checked for sense.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tallix_tensor::{NumberFormat, TensorType};
use tallix_terms::{STATE_SEPARATOR, Terms};
use tallix_wire::proto::argument::Source;
use tallix_wire::proto::{self, Job, Keep, StoredTensor};

use super::error::{JobError, MOST_ARGUMENTS, MOST_LABEL_BYTES, MOST_NOTE_BYTES, MOST_VALUES, Malformed};
use crate::node::Node;
use crate::plans::PlanError;
use crate::policy::Denial;
use crate::programs::Compiled;
use crate::store::check_name;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Run,
    Put,
    Get,
    Copy,
}

impl Kind {
    pub fn of(job: &Job) -> Self {
        match job {
            Job { copy: Some(_), .. } => Self::Copy,
            Job { program: Some(_), .. } | Job { plan: Some(_), .. } => Self::Run,
            _ if job.keep.is_empty() => Self::Get,
            _ => Self::Put,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Put => "put",
            Self::Get => "get",
            Self::Copy => "copy",
        }
    }
}

/// With their positions.
pub(super) fn stored_arguments(job: &Job) -> impl Iterator<Item = (usize, &StoredTensor)> {
    job.arguments
        .iter()
        .enumerate()
        .filter_map(|(position, argument)| match &argument.source {
            Some(Source::Stored(stored)) => Some((position, stored)),
            _ => None,
        })
}

/// The names of the values that the job reads, each once.
pub(super) fn reads(job: &Job) -> Vec<&str> {
    let names: BTreeSet<_> = stored_arguments(job).map(|(_, stored)| stored.value.as_str()).collect();
    names.into_iter().collect()
}

pub(super) fn writes(job: &Job) -> Vec<&str> {
    let copied = job.copy.iter().map(|copy| copy.name.as_str());
    copied.chain(job.keep.iter().map(|keep| keep.name.as_str())).collect()
}

pub(super) struct Order<'a> {
    pub job: &'a Job,
    /// The plan that the job was made from.
    pub terms: Option<&'a Terms>,
    pub format: NumberFormat,
    pub compiled: Option<Arc<Compiled>>,
    /// What a grant must have approved.
    pub digest: Option<String>,
    /// The types of the arguments and of the results. A get has none, since its stored tensors have their own.
    pub arguments: Vec<TensorType>,
    pub results: Vec<TensorType>,
    kept: HashSet<usize>,
}

fn require(holds: bool, fault: Malformed) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(fault) }
}

/// The type of an argument that the client sends, and nothing for a stored one.
fn input_type(source: Option<&Source>) -> Result<Option<TensorType>, JobError> {
    match source.ok_or(Malformed::NoSource)? {
        Source::Input(declared) => Ok(Some(declared.checked()?)),
        Source::Stored(stored) if stored.label.len() > MOST_LABEL_BYTES => Err(Malformed::LongLabel.into()),
        Source::Stored(_) => Ok(None),
    }
}

fn check_arguments(inputs: &[Option<TensorType>], parameters: &[TensorType], secret: &[bool]) -> Result<(), Malformed> {
    let fits = |(input, parameter): (&Option<TensorType>, _)| input.as_ref().is_none_or(|input| input == parameter);
    require(
        inputs.len() == parameters.len() && inputs.iter().zip(parameters).all(fits),
        Malformed::Arguments,
    )?;
    let is_sent_or_secret = |(input, &is_secret): (&Option<TensorType>, _)| input.is_some() || is_secret;
    require(
        inputs.iter().zip(secret).all(is_sent_or_secret),
        Malformed::PublicStored,
    )
}

fn check_keep(keep: &Keep, result_count: usize) -> Result<(), Malformed> {
    require(
        keep.results.iter().all(|kept| (kept.result as usize) < result_count),
        Malformed::NoSuchResult,
    )?;
    let labels: HashSet<_> = keep.results.iter().map(|kept| &kept.label).collect();
    require(
        !labels.is_empty() && labels.len() == keep.results.len(),
        Malformed::Labels,
    )?;
    require(
        labels.iter().all(|label| label.len() <= MOST_LABEL_BYTES),
        Malformed::Labels,
    )?;
    require(keep.note.len() <= MOST_NOTE_BYTES, Malformed::LongNote)
}

/// Only the names of state hold the separator, and only [`Terms::job`] makes those.
fn check_names(job: &Job, terms: Option<&Terms>) -> Result<(), JobError> {
    let Some(Terms { plan, .. }) = terms else {
        let names = [reads(job), writes(job)].concat();
        if names.iter().any(|name| name.matches(STATE_SEPARATOR).count() == 2) {
            return Err(Denial::State.into());
        }
        return Ok(names.into_iter().try_for_each(check_name)?);
    };
    require(plan.note.len() <= MOST_NOTE_BYTES, Malformed::LongNote)?;
    let values = plan.values.iter().map(|value| &value.name);
    let kept = plan.keep.iter().map(|keep| &keep.name);
    Ok(values
        .chain(kept)
        .chain([&plan.name])
        .try_for_each(|name| check_name(name))?)
}

/// The program of a put that has ranges. It returns its arguments.
fn clamping(types: &[TensorType], ranges: &[proto::Range]) -> proto::Program {
    let listed = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..types.len()).map(item)).join(", ");
    let parameters = listed(&|position| format!("%arg{position}: {}", types[position]));
    let results = listed(&|position| format!("%arg{position}"));
    let result_types = listed(&|position| types[position].to_string());
    proto::Program {
        text: format!("func.func @main({parameters}) -> ({result_types}) {{\nreturn {results} : {result_types}\n}}"),
        secret: vec![true; types.len()],
        extended_rules: false,
        ranges: ranges.to_vec(),
    }
}

impl<'a> Order<'a> {
    pub fn new(node: &Node, client: &str, job: &'a Job, terms: Option<&'a Terms>) -> Result<Self, JobError> {
        let format = job.format.unwrap_or_default().checked()?;
        if job.arguments.len() > MOST_ARGUMENTS || reads(job).len() + job.keep.len() > MOST_VALUES {
            return Err(JobError::TooMany);
        }
        check_names(job, terms)?;
        require(job.ranges.is_empty() || Kind::of(job) == Kind::Put, Malformed::Ranges)?;
        let inputs = job
            .arguments
            .iter()
            .map(|argument| input_type(argument.source.as_ref()));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;

        let kept = job
            .keep
            .iter()
            .flat_map(|keep| &keep.results)
            .map(|kept| kept.result as usize);
        let mut order = Self {
            job,
            terms,
            format,
            compiled: None,
            digest: None,
            arguments: Vec::new(),
            results: Vec::new(),
            kept: kept.collect(),
        };
        if let Some(program) = &job.program {
            let compiled = node.programs.compile(client, program)?;
            order.arguments = compiled.program.argument_types();
            order.results = compiled.program.result_types();
            order.digest = Some(compiled.digest(format));
            if let Some(terms) = terms {
                terms.check_program(&compiled.program).map_err(PlanError::from)?;
            }
            order.compiled = Some(compiled);
            check_arguments(&inputs, &order.arguments, &program.secret)?;
        } else {
            // A copy of a stored value would escape its owners' grants.
            let is_put = Kind::of(job) == Kind::Put;
            require(
                inputs.iter().all(|input| input.is_some() == is_put),
                Malformed::NeitherPutNorGet,
            )?;
            order.arguments = inputs.into_iter().flatten().collect();
            order.results = order.arguments.clone();
            if !job.ranges.is_empty() {
                order.compiled = Some(
                    node.programs
                        .compile(client, &clamping(&order.arguments, &job.ranges))?,
                );
            }
        }
        for keep in &job.keep {
            check_keep(keep, order.results.len())?;
            node.check_clients(keep.recipients.iter().chain(&keep.listed_to))?;
        }
        Ok(order)
    }

    pub fn word_bytes(&self) -> usize {
        (self.format.ring_bits() / u8::BITS) as usize
    }

    pub fn is_secret(&self, position: usize) -> bool {
        self.job.program.as_ref().is_none_or(|program| program.secret[position])
    }

    /// Whether the stored value of this name is a plan's state.
    pub fn is_state(&self, name: &str) -> bool {
        self.terms.is_some() && name.contains(STATE_SEPARATOR)
    }

    pub fn is_kept(&self, result: usize) -> bool {
        self.kept.contains(&result)
    }
}
