//! A job as its client describes it, checked for sense.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tallix_mpc::Protocol;
use tallix_runtime::Setting;
use tallix_tensor::{NumberFormat, TensorType};
use tallix_wire::proto::argument::Source;
use tallix_wire::proto::{Job, Keep};
use tonic::Status;

use super::stored::Access;
use crate::node::Node;
use crate::programs::Compiled;

const MOST_NOTE_BYTES: usize = 1 << 20;
/// Each value that a job reads or writes is an open file.
const MOST_VALUES: usize = 256;
const MOST_ARGUMENTS: usize = 1 << 16;
/// Buffers of the links, and the thread.
const BASE_MEMORY_BYTES: u64 = 16 << 20;
/// A tensor's type, label and header, in a request and in the store.
const TENSOR_BYTES: u64 = 2 << 10;
/// The allocator keeps what a job has freed for about a second, to use it again. A job is allowed half as much again as it
/// holds for that, up to this.
const MOST_FREED_BYTES: u64 = 512 << 20;

pub(super) fn kind(job: &Job) -> &'static str {
    match (&job.program, job.keep.is_empty()) {
        _ if job.copy.is_some() => "copy",
        (Some(_), _) => "run",
        (None, false) => "put",
        (None, true) => "get",
    }
}

/// The names of the values that the job reads, each once.
pub(super) fn reads(job: &Job) -> Vec<&str> {
    let stored = job.arguments.iter().filter_map(|argument| {
        if let Some(Source::Stored(stored)) = &argument.source {
            Some(&stored.value[..])
        } else {
            None
        }
    });
    stored.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn writes(job: &Job) -> Vec<&str> {
    job.copy
        .iter()
        .map(|copy| &copy.name[..])
        .chain(job.keep.iter().map(|keep| &keep.name[..]))
        .collect()
}

pub(super) struct Plan<'a> {
    pub job: &'a Job,
    pub format: NumberFormat,
    pub compiled: Option<Arc<Compiled>>,
    /// What a grant must have approved.
    pub digest: Option<String>,
    /// The types of the arguments and of the results. A get has the types of its stored tensors instead.
    pub arguments: Vec<TensorType>,
    pub results: Vec<TensorType>,
    kept: HashSet<usize>,
}

fn require(holds: bool, fault: &str) -> Result<(), Status> {
    holds.then_some(()).ok_or_else(|| Status::invalid_argument(fault))
}

impl<'a> Plan<'a> {
    pub fn new(node: &Node, client: &str, job: &'a Job) -> Result<Self, Status> {
        let format = job.format.unwrap_or_default().checked()?;
        if job.arguments.len() > MOST_ARGUMENTS || reads(job).len() + job.keep.len() > MOST_VALUES {
            return Err(Status::out_of_range(format!(
                "the job is past the limit of {MOST_ARGUMENTS} arguments, or of {MOST_VALUES} stored values"
            )));
        }
        reads(job).into_iter().try_for_each(crate::store::check_name)?;
        let input = |source: &Option<Source>| match source {
            Some(Source::Input(declared)) => Ok(Some(declared.checked()?)),
            Some(Source::Stored(stored)) => {
                require(stored.label.len() <= 1000, "a label has more than 1000 bytes").map(|()| None)
            }
            None => Err(Status::invalid_argument("an argument has no source")),
        };
        let inputs = job
            .arguments
            .iter()
            .map(|argument| input(&argument.source))
            .collect::<Result<Vec<_>, _>>()?;
        let compiled = job
            .program
            .as_ref()
            .map(|program| node.programs.compile(client, program))
            .transpose()?;
        let (arguments, results) = match compiled.as_ref().zip(job.program.as_ref()) {
            Some((compiled, program)) => {
                let types = compiled.program.argument_types();
                require(
                    inputs.len() == types.len()
                        && inputs
                            .iter()
                            .zip(&types)
                            .all(|(input, wanted)| input.iter().all(|input| input == wanted)),
                    "the arguments do not fit the program",
                )?;
                require(
                    inputs
                        .iter()
                        .zip(&program.secret)
                        .all(|(input, &is_secret)| input.is_some() || is_secret),
                    "a stored value is never public",
                )?;
                (types, compiled.program.result_types())
            }
            None => {
                // A copy of a stored value would escape its owners' grants.
                require(
                    inputs.iter().all(|input| input.is_some() != job.keep.is_empty()),
                    "without a program, a job either keeps inputs or gets stored tensors",
                )?;
                let types: Vec<_> = inputs.into_iter().flatten().collect();
                (types.clone(), types)
            }
        };
        job.keep
            .iter()
            .try_for_each(|keep| check_keep(node, keep, results.len()))?;
        let kept = job
            .keep
            .iter()
            .flat_map(|keep| &keep.results)
            .map(|kept| kept.result as usize)
            .collect();
        Ok(Self {
            job,
            format,
            digest: compiled.as_ref().map(|compiled| compiled.digest(format)),
            compiled,
            arguments,
            results,
            kept,
        })
    }

    pub fn is_secret(&self, position: usize) -> bool {
        self.job.program.as_ref().is_none_or(|program| program.secret[position])
    }

    pub fn is_kept(&self, result: usize) -> bool {
        self.kept.contains(&result)
    }

    pub fn share_bytes(&self, elements: usize) -> u64 {
        self.format.share_bytes(elements)
    }

    /// Whether values are forced into their bounds. A put confines its tensors once, so that later jobs with other owners
    /// need not.
    pub fn is_guarded(&self, access: &Access) -> bool {
        let is_put = self.compiled.is_none() && !self.job.keep.is_empty();
        !access.permit.custody.is_empty() || (is_put && access.has_other_clients)
    }

    pub fn memory_bytes(&self, protocol: Protocol, access: &Access) -> u64 {
        let setting = Setting {
            protocol,
            format: self.format,
            is_guarded: self.is_guarded(access),
        };
        let bytes = match self.compiled.as_ref().zip(self.job.program.as_ref()) {
            Some((compiled, source)) => setting.memory_to_run(&compiled.program, &source.secret),
            None => setting.memory_to_store(&Vec::from_iter(self.arguments.iter().map(TensorType::count))),
        };
        // A stored value is loaded whole, and its booleans are then copied at an eighth of their size.
        let held = bytes.max(access.stored_bytes() + access.stored_bytes() / 8);
        let freed = (held / 2).min(MOST_FREED_BYTES);
        let tensors = (self.job.arguments.len() + self.results.len()) as u64 * TENSOR_BYTES;
        held.saturating_add(freed + tensors + BASE_MEMORY_BYTES)
    }
}

fn check_keep(node: &Node, keep: &Keep, results: usize) -> Result<(), Status> {
    let labels: HashSet<_> = keep.results.iter().map(|kept| &kept.label).collect();
    require(
        keep.results.iter().all(|kept| (kept.result as usize) < results),
        "a kept result does not exist",
    )?;
    require(
        !labels.is_empty() && labels.len() == keep.results.len() && labels.iter().all(|label| label.len() <= 1000),
        "a value needs tensors with distinct labels of up to 1000 bytes",
    )?;
    require(
        keep.note.len() <= MOST_NOTE_BYTES,
        "a value's note is past the limit of 1 MiB",
    )?;
    Ok(node.check_clients(&keep.recipients)?)
}
