//! A plan that has been checked for sense, and the job that it stands for.

use std::collections::{BTreeSet, HashMap};

use prost::Message;
use tallix_compiler::Range;
use tallix_ir::Program;
use tallix_tensor::{FixedPoint, NumberFormat, TensorType};
use tallix_wire::proto::plan_argument::Source;
use tallix_wire::proto::{self, Keep, PlanTensor, argument};

use crate::error::Unsound;
use crate::overflow::Interval;

/// It joins the parts of a state's stored name. No name that a client chooses may hold it, so only the plan reaches
/// that value.
pub const STATE_SEPARATOR: char = '#';

/// A guard cuts an input to the bits that the stated range needs, which hold up to so many times the range.
const INPUT_REACH: f64 = 4.0;

/// Where an argument comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Runner,
    Stored(PlanTensor),
    State(PlanTensor),
}

pub struct Terms {
    pub plan: proto::Plan,
    pub digest: String,
    pub format: NumberFormat,
    /// These three have an entry for each argument.
    pub origins: Vec<Origin>,
    pub types: Vec<TensorType>,
    pub secret: Vec<bool>,
}

pub fn ranges_of(messages: &[proto::Range]) -> Vec<Range> {
    let range = |&proto::Range { position, low, high }| Range {
        position: position as usize,
        low,
        high,
    };
    messages.iter().map(range).collect()
}

fn require(holds: bool, fault: Unsound) -> Result<(), Unsound> {
    if holds { Ok(()) } else { Err(fault) }
}

impl Terms {
    /// It checks all that needs no compiler. [`Self::check_program`] does the rest.
    pub fn new(plan: proto::Plan) -> Result<Self, Unsound> {
        let secret = plan.program.as_ref().ok_or(Unsound::Incomplete)?.secret.clone();
        require(secret.len() == plan.arguments.len(), Unsound::Incomplete)?;
        require(!plan.runners.is_empty(), Unsound::NoRunner)?;
        let mut origins = Vec::new();
        let mut types = Vec::new();
        for (argument, &is_secret) in plan.arguments.iter().zip(&secret) {
            let origin = match argument.source.clone().ok_or(Unsound::Incomplete)? {
                Source::Input(_) => Origin::Runner,
                Source::Stored(tensor) => Origin::Stored(tensor),
                Source::State(tensor) => Origin::State(tensor),
            };
            require(is_secret || origin == Origin::Runner, Unsound::PublicStored)?;
            origins.push(origin);
            types.push(argument.r#type.as_ref().ok_or(Unsound::Incomplete)?.checked()?);
        }
        let terms = Self {
            digest: blake3::Hash::from(blake3::derive_key("tallix plan", &plan.encode_to_vec())).to_string(),
            format: plan.format.unwrap_or_default().checked()?,
            plan,
            origins,
            types,
            secret,
        };
        terms.check_values()?;
        terms.check_kept()?;
        Ok(terms)
    }

    fn check_values(&self) -> Result<(), Unsound> {
        let values = &self.plan.values;
        let listed: BTreeSet<_> = values.iter().map(|value| &value.name).collect();
        let read = self.origins.iter().filter_map(|origin| match origin {
            Origin::Stored(tensor) => Some(&tensor.name),
            _ => None,
        });
        let has_owners = |value: &proto::PlanValue| !value.owners.is_empty() && value.owners.is_sorted();
        let is_sound = listed.len() == values.len() && listed == read.collect() && values.iter().all(has_owners);
        require(is_sound, Unsound::Values)
    }

    fn check_kept(&self) -> Result<(), Unsound> {
        let keep = &self.plan.keep;
        let names: BTreeSet<_> = keep.iter().map(|keep| &keep.name).collect();
        require(names.len() == keep.len(), Unsound::KeptTwice)?;
        require(keep.iter().all(|keep| keep.listed_to.is_empty()), Unsound::Listed)?;
        let states = self.state_names();
        let is_released = |keep: &&Keep| states.contains(keep.name.as_str()) && !keep.recipients.is_empty();
        match keep.iter().find(is_released) {
            Some(keep) => Err(Unsound::StateReleased(keep.name.clone())),
            None => Ok(()),
        }
    }

    /// Whether the plan fits its own program.
    pub fn check_program(&self, program: &Program) -> Result<(), Unsound> {
        let results = program.result_types();
        let mut kept = self.plan.keep.iter().flat_map(|keep| &keep.results);
        let are_results = kept.all(|kept| (kept.result as usize) < results.len());
        require(are_results && program.argument_types() == self.types, Unsound::Types)?;
        for (position, result) in self.feedback()? {
            if let Origin::State(tensor) = &self.origins[position] {
                require(
                    results[result] == self.types[position],
                    Unsound::StateNotKept(tensor.name.clone()),
                )?;
            }
        }
        Ok(())
    }

    /// The position of each argument that is state, and of the result that replaces it.
    pub fn feedback(&self) -> Result<Vec<(usize, usize)>, Unsound> {
        let mut results = HashMap::new();
        for keep in &self.plan.keep {
            results.extend(
                keep.results
                    .iter()
                    .map(|kept| ((&keep.name, &kept.label), kept.result as usize)),
            );
        }
        let mut pairs = Vec::new();
        for (position, origin) in self.origins.iter().enumerate() {
            if let Origin::State(PlanTensor { name, label }) = origin {
                let result = results
                    .get(&(name, label))
                    .ok_or_else(|| Unsound::StateNotKept(name.clone()))?;
                pairs.push((position, *result));
            }
        }
        Ok(pairs)
    }

    pub fn state_names(&self) -> BTreeSet<&str> {
        let names = self.origins.iter().filter_map(|origin| match origin {
            Origin::State(tensor) => Some(tensor.name.as_str()),
            _ => None,
        });
        names.collect()
    }

    /// The name of the stored value that holds a runner's state.
    pub fn stored_state(&self, runner: &str, state: &str) -> String {
        format!("{}{STATE_SEPARATOR}{runner}{STATE_SEPARATOR}{state}", self.plan.name)
    }

    /// Those who must approve.
    pub fn owners(&self) -> BTreeSet<String> {
        self.plan.values.iter().flat_map(|value| value.owners.clone()).collect()
    }

    /// All clients that it names.
    pub fn members(&self) -> BTreeSet<String> {
        let mut members = self.owners();
        members.insert(self.plan.proposer.clone());
        members.extend(self.plan.runners.iter().cloned());
        members.extend(self.plan.keep.iter().flat_map(|keep| keep.recipients.clone()));
        members
    }

    pub fn has_inputs(&self) -> bool {
        self.origins.contains(&Origin::Runner)
    }

    /// Of what a run keeps. A value with no owner would be anybody's to get.
    pub fn is_runner_an_owner(&self) -> bool {
        self.has_inputs() || self.plan.values.is_empty()
    }

    /// The program as it was proposed.
    pub fn program(&self) -> &proto::Program {
        self.plan.program.as_ref().expect("`new` has checked it")
    }

    /// Those that were declared, and the stated range of fixed point for state that has none. State could otherwise
    /// grow from run to run.
    pub fn ranges(&self) -> Vec<proto::Range> {
        let mut ranges = self.program().ranges.clone();
        let declared: BTreeSet<_> = ranges.iter().map(|range| range.position).collect();
        for (position, (origin, of)) in (0..).zip(self.origins.iter().zip(&self.types)) {
            if matches!(origin, Origin::State(_)) && self.format.is_fixed(of.element) && !declared.contains(&position) {
                let high = self.format.limit();
                ranges.push(proto::Range {
                    position,
                    low: -high,
                    high,
                });
            }
        }
        ranges
    }

    /// What each argument can hold once it has been clamped, whatever any client sends.
    pub fn intervals(&self) -> Vec<Interval> {
        let without_range = |position: usize| {
            let element = self.types[position].element;
            match (&self.origins[position], self.plan.arguments[position].extent) {
                (Origin::Stored(_), Some(extent)) => Interval::of_extent(extent, element),
                (Origin::Runner, _) if self.secret[position] && self.format.is_fixed(element) => {
                    Interval::within(INPUT_REACH * self.format.limit())
                }
                _ => Interval::of_type(element),
            }
        };
        let mut intervals: Vec<_> = (0..self.types.len()).map(without_range).collect();
        // If an argument has several ranges, the last clamp decides.
        for range in ranges_of(&self.ranges()) {
            if let Some(Ok([low, high])) = self.types.get(range.position).map(|of| range.ends(of.element)) {
                intervals[range.position] = Interval::new(low, high);
            }
        }
        intervals
    }

    /// The job of one runner, without its id.
    pub fn job(&self, runner: &str) -> proto::Job {
        let stored = |value: String, tensor: &PlanTensor| {
            argument::Source::Stored(proto::StoredTensor {
                value,
                label: tensor.label.clone(),
                owner: String::new(),
            })
        };
        let argument = |(origin, declared): (&Origin, &TensorType)| proto::Argument {
            source: Some(match origin {
                Origin::Runner => argument::Source::Input(declared.into()),
                Origin::Stored(tensor) => stored(tensor.name.clone(), tensor),
                Origin::State(tensor) => stored(self.stored_state(runner, &tensor.name), tensor),
            }),
        };
        let states = self.state_names();
        let mut keep = self.plan.keep.clone();
        for state in keep.iter_mut().filter(|keep| states.contains(keep.name.as_str())) {
            state.name = self.stored_state(runner, &state.name);
        }
        proto::Job {
            program: Some(proto::Program {
                ranges: self.ranges(),
                ..self.program().clone()
            }),
            format: self.plan.format,
            arguments: self.origins.iter().zip(&self.types).map(argument).collect(),
            keep,
            ..Default::default()
        }
    }
}
