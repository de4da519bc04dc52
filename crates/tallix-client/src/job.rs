//! What a job is, and what comes of it.

use std::collections::BTreeMap;

use bytes::Bytes;
use tallix_tensor::units::{RangeError, check_range};
use tallix_tensor::{Literal, NumberFormat};
use tallix_text::Wording;
use tallix_wire::proto;
use tallix_wire::proto::argument::Source;

use crate::error::Error;
use crate::files::FileTensor;
use crate::program::{Program, with_advice};
use crate::report::Report;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// A tensor of the parameter's type. It is shared or sent in the clear, as the program says.
    Input(Literal),
    /// A tensor of a stored value.
    Stored { value: String, label: String },
}

impl Argument {
    pub fn stored(value: &str, label: &str) -> Self {
        Self::Stored {
            value: value.into(),
            label: label.into(),
        }
    }

    fn message(&self, owners: &BTreeMap<String, String>) -> proto::Argument {
        let source = match self.clone() {
            Self::Input(value) => Source::Input((&value.tensor_type()).into()),
            Self::Stored { value, label } => Source::Stored(proto::StoredTensor {
                owner: owners.get(&value).cloned().unwrap_or_default(),
                value,
                label,
            }),
        };
        proto::Argument { source: Some(source) }
    }
}

/// An argument that the client sends.
pub(crate) struct Input<'a> {
    pub position: usize,
    pub value: &'a Literal,
    pub is_secret: bool,
}

/// A position as messages carry it. One that does not fit becomes one that the parties refuse.
pub(crate) fn wire_position(position: usize) -> u32 {
    u32::try_from(position).unwrap_or(u32::MAX)
}

/// Results to store as a value, and not to receive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Keep {
    pub name: String,
    /// The position of each result, and its label in the value.
    pub results: Vec<(usize, String)>,
    /// The other clients who may get the value, if its other owners agree.
    pub recipients: Vec<String>,
    /// Public text to store with it.
    pub note: String,
    /// If not, the parties may keep it in memory alone, and it is lost when one of them restarts.
    pub is_durable: bool,
    pub(crate) listed_to: Vec<String>,
}

impl Keep {
    pub fn new(name: &str, results: Vec<(usize, String)>) -> Self {
        Self {
            name: name.into(),
            results,
            recipients: Vec::new(),
            note: String::new(),
            is_durable: true,
            listed_to: Vec::new(),
        }
    }

    pub(crate) fn from_message(keep: &proto::Keep) -> Self {
        let results = keep
            .results
            .iter()
            .map(|kept| (kept.result as usize, kept.label.clone()));
        Self {
            recipients: keep.recipients.clone(),
            note: keep.note.clone(),
            is_durable: !keep.in_memory,
            ..Self::new(&keep.name, results.collect())
        }
    }

    pub(crate) fn message(&self) -> proto::Keep {
        let kept = |(position, label): &(usize, String)| proto::KeptResult {
            result: wire_position(*position),
            label: label.clone(),
        };
        proto::Keep {
            name: self.name.clone(),
            results: self.results.iter().map(kept).collect(),
            recipients: self.recipients.clone(),
            note: self.note.clone(),
            in_memory: !self.is_durable,
            listed_to: self.listed_to.clone(),
        }
    }
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// None for a put or a get.
    program: Option<Program>,
    pub arguments: Vec<Argument>,
    pub keep: Vec<Keep>,
    pub format: NumberFormat,
    /// Whether the report should say when each party waited.
    pub trace: bool,
    /// By the name of a stored value, the client whose it must be.
    pub owners: BTreeMap<String, String>,
    /// These three are for a job with no program.
    pub(crate) wording: Wording,
    pub(crate) ranges: Vec<proto::Range>,
    /// Secret inputs that follow the arguments.
    pub(crate) in_files: Vec<FileTensor>,
    /// If there is one, the parties are told nothing else.
    pub(crate) plan: Option<proto::PlanId>,
}

impl Job {
    pub fn new(program: &Program, arguments: Vec<Argument>) -> Self {
        Self {
            program: Some(program.clone()),
            ..Self::without_program(arguments)
        }
    }

    pub(crate) fn without_program(arguments: Vec<Argument>) -> Self {
        Self {
            program: None,
            arguments,
            keep: Vec::new(),
            format: NumberFormat::default(),
            trace: false,
            owners: BTreeMap::new(),
            wording: Wording::default(),
            ranges: Vec::new(),
            in_files: Vec::new(),
            plan: None,
        }
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        self.program.as_ref()
    }

    pub(crate) fn inputs(&self) -> Vec<Input<'_>> {
        let mut inputs = Vec::new();
        for (position, argument) in self.arguments.iter().enumerate() {
            if let Argument::Input(value) = argument {
                let is_secret = self.program.as_ref().is_none_or(|program| program.secret()[position]);
                inputs.push(Input {
                    position,
                    value,
                    is_secret,
                });
            }
        }
        inputs
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if let Some(program) = &self.program {
            program.source().check_count(self.arguments.len())?;
        }
        for Input { position, value, .. } in self.inputs() {
            match &self.program {
                // A plan's runner cannot choose another number format, and so gets no advice to.
                Some(program)
                    if self.plan.is_some()
                        && program.secret()[position]
                        && let Err(problem) = check_range(value, self.format) =>
                {
                    return Err(Error::Input(format!(
                        "{} {problem}",
                        program.source().describe_argument(position)
                    )));
                }
                Some(program) => program.check_argument(position, value, self.format)?,
                // A put's inputs are its kept results.
                None => check_range(value, self.format).map_err(|problem| {
                    let (_, label) = &self.keep[0].results[position];
                    self.out_of_range(label, &problem)
                })?,
            }
        }
        Ok(())
    }

    pub(crate) fn out_of_range(&self, label: &str, problem: &RangeError) -> Error {
        Error::Input(format!("{label:?} {}", with_advice(problem, self.wording)))
    }

    pub(crate) fn message(&self, id: Bytes) -> proto::Job {
        let bare = proto::Job {
            id,
            plan: self.plan.clone(),
            trace: self.trace,
            ..Default::default()
        };
        if self.plan.is_some() {
            return bare;
        }
        let arguments = self.arguments.iter().map(|argument| argument.message(&self.owners));
        let in_files = self.in_files.iter().map(|tensor| proto::Argument {
            source: Some(Source::Input((&tensor.of).into())),
        });
        proto::Job {
            program: self.program.as_ref().map(Program::message),
            format: Some(self.format.into()),
            arguments: arguments.chain(in_files).collect(),
            keep: self.keep.iter().map(Keep::message).collect(),
            ranges: self.ranges.clone(),
            ..bare
        }
    }

    /// For each result, whether the client is sent it.
    pub(crate) fn delivered(&self) -> Vec<bool> {
        let results = match &self.program {
            Some(program) => program.compiled.main.results.len(),
            None => self.arguments.len() + self.in_files.len(),
        };
        let mut delivered = vec![true; results];
        for (position, _) in self.keep.iter().flat_map(|keep| &keep.results) {
            if let Some(is_delivered) = delivered.get_mut(*position) {
                *is_delivered = false;
            }
        }
        delivered
    }
}

/// How far a job is, in ops of its main function.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub rounds: u64,
}

impl From<proto::Progress> for Progress {
    fn from(proto::Progress { done, total, rounds }: proto::Progress) -> Self {
        Self { done, total, rounds }
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// None for a result that was kept.
    pub results: Vec<Option<Literal>>,
    pub report: Report,
}
