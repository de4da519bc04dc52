//! Proposing a job on other owners' values.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use tallix_tensor::NumberFormat;
use tallix_wire::proto::plan_argument::Source;
use tallix_wire::proto::plans_client::PlansClient;
use tallix_wire::proto::{self, Empty, PlanArgument, PlanTensor, PlanValue, ProposeRequest};

use crate::client::{Client, random_id};
use crate::error::{Error, Refusal};
use crate::job::{Keep, wire_position};
use crate::lanes::Lane;
use crate::plans::Plan;
use crate::program::Program;
use crate::values::StoredValue;

/// Where an argument of a plan comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The runner chooses it for each run.
    Runner,
    /// A tensor of a stored value.
    Stored { value: String, label: String },
    /// It starts as zeros. The result that the plan keeps under this name and label then replaces it, for each runner
    /// apart.
    State { name: String, label: String },
}

/// A plan, before the parties have it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Proposal {
    pub name: String,
    pub program: Program,
    pub arguments: Vec<Origin>,
    /// Each goes to nobody but its recipients. The other results go to the runner.
    pub keep: Vec<Keep>,
    pub format: NumberFormat,
    /// Who may run it. If there are none, the proposer may.
    pub runners: Vec<String>,
    /// By the name of a stored value, the client whose it must be.
    pub owners: BTreeMap<String, String>,
    /// The stored values that may be replaced later. The others are bound in their present versions.
    pub follow: BTreeSet<String>,
    /// Public text to store with it.
    pub note: String,
}

impl Proposal {
    pub fn new(name: &str, program: &Program, arguments: Vec<Origin>) -> Self {
        Self {
            name: name.into(),
            program: program.clone(),
            arguments,
            keep: Vec::new(),
            format: NumberFormat::default(),
            runners: Vec::new(),
            owners: BTreeMap::new(),
            follow: BTreeSet::new(),
            note: String::new(),
        }
    }

    fn value_names(&self) -> BTreeSet<&String> {
        let names = self.arguments.iter().filter_map(|origin| match origin {
            Origin::Stored { value, .. } => Some(value),
            _ => None,
        });
        names.collect()
    }

    fn bound(&self, value: &StoredValue) -> Result<PlanValue, Error> {
        if let Some(owner) = self.owners.get(&value.name) {
            value.check_owner(owner)?;
        }
        if value.format != self.format {
            return Err(Error::Refused {
                party: "the cluster".into(),
                kind: Refusal::Invalid,
                reason: format!(
                    "the value {:?} has another number format, of {}",
                    value.name, value.format
                ),
                stored_format: Some(value.format),
            });
        }
        let version = Some(&value.version).filter(|_| !self.follow.contains(&value.name));
        Ok(PlanValue {
            name: value.name.clone(),
            keeper: value.keeper.clone(),
            owners: value.owners.clone(),
            plan_digest: value.plan_digest.clone(),
            version: hex::decode(version.map_or("", String::as_str))
                .map_err(Error::config)?
                .into(),
        })
    }

    /// The extent that a plan may rely on for a stored tensor, which must fit its argument.
    fn extent(&self, position: usize, value: &StoredValue, label: &str) -> Result<Option<proto::Extent>, Error> {
        let name = &value.name;
        let index = value.tensors.iter().position(|(own, _)| own == label);
        let index = index.ok_or_else(|| Error::Input(format!("the value {name:?} has no tensor {label:?}")))?;
        let (_, stored) = &value.tensors[index];
        let compiled = &self.program.compiled;
        let wanted = compiled.type_of(compiled.main.parameters[position]);
        let are_floats = stored.element.is_float() && wanted.element.is_float();
        if stored.shape != wanted.shape || !(stored.element == wanted.element || are_floats) {
            let argument = self.program.source().describe_argument(position);
            return Err(Error::Input(format!(
                "the value {name:?} has a {stored} as {label:?}, but {argument} is a {wanted}"
            )));
        }
        let has_range = self
            .program
            .ranges
            .iter()
            .any(|range| range.position == wire_position(position));
        Ok(value.extents[index].filter(|_| !has_range))
    }

    fn message(&self, proposer: &str, values: &BTreeMap<&String, StoredValue>) -> Result<proto::Plan, Error> {
        let bound = values
            .values()
            .map(|value| self.bound(value))
            .collect::<Result<_, _>>()?;
        let mut arguments = Vec::new();
        for (position, declared) in self.program.source().argument_types().iter().enumerate() {
            let mut extent = None;
            let source = match self.arguments[position].clone() {
                Origin::Runner => Source::Input(Empty {}),
                Origin::State { name, label } => Source::State(PlanTensor { name, label }),
                Origin::Stored { value, label } => {
                    extent = self.extent(position, &values[&value], &label)?;
                    Source::Stored(PlanTensor { name: value, label })
                }
            };
            arguments.push(PlanArgument {
                r#type: Some(declared.into()),
                source: Some(source),
                extent,
            });
        }
        Ok(proto::Plan {
            name: self.name.clone(),
            proposer: proposer.into(),
            program: Some(self.program.message()),
            format: Some(self.format.into()),
            values: bound,
            arguments,
            keep: self.keep.iter().map(Keep::message).collect(),
            runners: if self.runners.is_empty() {
                vec![proposer.into()]
            } else {
                self.runners.clone()
            },
            note: self.note.clone(),
        })
    }
}

impl Client {
    /// Has the parties store a plan, for its owners to review. This client must be able to see each value that it reads.
    /// It replaces this client's plan of that name, which ends that plan's approvals and removes its state.
    pub async fn propose(&self, proposal: &Proposal) -> Result<Plan, Error> {
        proposal.program.source().check_count(proposal.arguments.len())?;
        let names = proposal.value_names();
        if let Some(unread) = proposal
            .owners
            .keys()
            .chain(&proposal.follow)
            .find(|name| !names.contains(name))
        {
            return Err(Error::Config(format!("the plan reads no value {unread:?}")));
        }
        let mut values = BTreeMap::new();
        for name in names {
            values.insert(name, self.describe(name).await?);
        }
        let message = proposal.message(self.name(), &values)?;
        let plan = Plan::new(self.name(), message.clone(), None).map_err(|error| match error {
            Error::Program(reason) => Error::Config(reason),
            error => error,
        })?;
        self.propose_in(&Vec::from_iter(self.lanes.iter()), message).await?;
        Ok(plan)
    }

    pub(crate) async fn propose_in(&self, lanes: &[&Lane], plan: proto::Plan) -> Result<(), Error> {
        let request = ProposeRequest {
            request_id: random_id(&mut self.rng()?),
            plan: Some(plan),
        };
        let propose = |channel| async { PlansClient::new(channel).propose(request.clone()).await };
        let calls: Vec<_> = lanes.iter().map(|lane| lane.ask_all(propose)).collect();
        join_all(calls)
            .await
            .into_iter()
            .try_for_each(|outcome| outcome.map(drop))
    }
}
