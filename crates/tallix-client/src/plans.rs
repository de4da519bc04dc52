//! The plans that the parties hold, and running one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use tallix_compiler::Rules;
use tallix_tensor::{Literal, NumberFormat};
use tallix_terms::{Origin, Terms};
use tallix_wire::MAX_MESSAGE_BYTES;
use tallix_wire::proto::argument;
use tallix_wire::proto::plans_client::PlansClient;
use tallix_wire::proto::{self, Empty, PlanId, PlanName};

use crate::client::Client;
use crate::error::{Error, Refusal};
use crate::job::{Argument, Job, Keep};
use crate::lanes::Lane;
use crate::program::{Program, Source};

/// One job, with the source of every argument and the destination of every result. If it is proposed again, this one's
/// jobs are refused. So a runner's inputs go only where the plan that it has seen sends them.
#[derive(Clone)]
pub struct Plan {
    pub(crate) terms: Arc<Terms>,
    program: Program,
    /// The client who asked for it.
    pub(crate) client: String,
    /// Why it cannot run on what is stored now.
    pub(crate) problem: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanSummary {
    pub name: String,
    pub digest: String,
    pub proposer: String,
    pub runners: Vec<String>,
    /// Those who must approve it.
    pub owners: Vec<String>,
    /// False if some party or lane lacks it, or has another plan of that name.
    pub is_complete: bool,
}

impl Plan {
    /// Everything is checked here again, so that nothing is taken on the proposer's word.
    pub(crate) fn new(client: &str, plan: proto::Plan, problem: Option<String>) -> Result<Self, Error> {
        let unsound = |fault: tallix_terms::Unsound| Error::Program(fault.to_string());
        let terms = Terms::new(plan).map_err(unsound)?;
        let proposed = terms.program();
        let source = Source::parse(proposed.text.clone(), &terms.plan.name)?;
        terms.check_program(&source.written).map_err(unsound)?;
        let rules = if proposed.extended_rules {
            Rules::Extended
        } else {
            Rules::Strict
        };
        Ok(Self {
            program: source
                .allowing_reveal(true)
                .compile_clamped(&terms.secret, rules, terms.ranges())?,
            terms: Arc::new(terms),
            client: client.into(),
            problem,
        })
    }

    pub fn name(&self) -> &str {
        &self.terms.plan.name
    }

    /// Of all its terms, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.terms.digest
    }

    pub fn note(&self) -> &str {
        &self.terms.plan.note
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn format(&self) -> NumberFormat {
        self.terms.format
    }

    /// The positions of the arguments that the runner chooses.
    pub fn chosen(&self) -> Vec<usize> {
        let origins = &self.terms.origins;
        (0..origins.len())
            .filter(|&position| origins[position] == Origin::Runner)
            .collect()
    }

    /// For a runner who has not checked the digest: that what it makes of this client's inputs goes to other clients, or
    /// to the parties.
    pub fn caution(&self) -> Option<String> {
        let plan = &self.terms.plan;
        let recipients = plan.keep.iter().flat_map(|keep| &keep.recipients);
        let others: BTreeSet<_> = recipients
            .filter(|&name| *name != self.client)
            .map(String::as_str)
            .collect();
        let is_exposed = self.terms.has_inputs() && plan.proposer != self.client && plan.runners.contains(&self.client);
        let mut risks = Vec::new();
        if !others.is_empty() {
            risks.push(format!(
                "gives {} results that depend on your inputs",
                Vec::from_iter(others).join(" and ")
            ));
        }
        if !self.program.reveals().is_empty() {
            risks.push("reveals values to the parties".into());
        }
        (is_exposed && !risks.is_empty()).then(|| {
            format!(
                "{:?} {}, and {} can change it",
                plan.name,
                risks.join(" and "),
                plan.proposer
            )
        })
    }

    /// What this client's runs keep, under the names that the parties give it.
    pub fn keep(&self) -> Vec<Keep> {
        self.terms
            .job(&self.client)
            .keep
            .iter()
            .map(Keep::from_message)
            .collect()
    }

    /// For [`Client::run`]. It takes a tensor for each of the [`Self::chosen`] arguments.
    pub fn job(&self, inputs: Vec<Literal>) -> Result<Job, Error> {
        let wanted = self.chosen().len();
        if inputs.len() != wanted {
            let given = inputs.len();
            return Err(Error::Input(format!(
                "the plan's runner chooses {wanted} arguments, not {given}"
            )));
        }
        let planned = self.terms.job(&self.client);
        let mut inputs = inputs.into_iter().map(Argument::Input);
        let arguments = planned.arguments.iter().filter_map(|argument| match &argument.source {
            Some(argument::Source::Stored(stored)) => Some(Argument::stored(&stored.value, &stored.label)),
            _ => inputs.next(),
        });
        let mut job = Job::new(&self.program, arguments.collect());
        job.keep = planned.keep.iter().map(Keep::from_message).collect();
        job.format = self.format();
        job.plan = Some(PlanId {
            name: self.name().into(),
            digest: self.digest().into(),
        });
        Ok(job)
    }
}

impl Lane {
    /// No single party decides what an owner is shown.
    pub(crate) async fn proposal(&self, name: &str) -> Result<(proto::Plan, Option<String>), Error> {
        let ask = |channel| async {
            let mut service = PlansClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
            service.get(PlanName { name: name.into() }).await
        };
        let mut answers = self.ask_all(ask).await?;
        let problem = answers
            .iter()
            .map(|answer| answer.problem.clone())
            .find(|problem| !problem.is_empty());
        let last = answers.pop().and_then(|answer| answer.plan);
        match last.filter(|last| answers.iter().all(|answer| answer.plan.as_ref() == Some(last))) {
            Some(plan) if plan.name == name => Ok((plan, problem)),
            _ => Err(Error::Refused {
                party: self.name(0),
                kind: Refusal::NotFound,
                reason: format!("the parties hold different plans called {name:?}; its proposer must propose it again"),
                stored_format: None,
            }),
        }
    }

    /// By name.
    pub(crate) async fn plans(&self) -> Result<BTreeMap<String, PlanSummary>, Error> {
        let ask = |channel| async {
            let mut service = PlansClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
            service.list(Empty {}).await
        };
        let lists = self.ask_all(ask).await?;
        let summary = |plan: &proto::PlanSummary| {
            let PlanId { name, digest } = plan.id.clone()?;
            let summary = PlanSummary {
                name: name.clone(),
                digest,
                proposer: plan.proposer.clone(),
                runners: plan.runners.clone(),
                owners: plan.owners.clone(),
                is_complete: lists.iter().all(|list| list.plans.contains(plan)),
            };
            Some((name, summary))
        };
        Ok(lists.iter().flat_map(|list| &list.plans).filter_map(summary).collect())
    }
}

/// Whether a lane holds this plan at every party.
pub(crate) fn holds(lane: &BTreeMap<String, PlanSummary>, name: &str, digest: &str) -> bool {
    lane.get(name)
        .is_some_and(|plan| plan.is_complete && plan.digest == digest)
}

impl Client {
    /// A plan that names this client: as its proposer, a runner, an owner or a recipient.
    pub async fn plan(&self, name: &str) -> Result<Plan, Error> {
        let mut tries = self.tries()?;
        loop {
            let lane = tries.next_lane()?;
            match lane.proposal(name).await {
                Ok((plan, problem)) => return Plan::new(self.name(), plan, problem),
                Err(error) => tries.failed(&lane, error)?,
            }
        }
    }

    /// The plans that name this client. [`Self::grants`] has their approvals.
    pub async fn plans(&self) -> Result<Vec<PlanSummary>, Error> {
        let calls: Vec<_> = self.lanes.iter().map(Lane::plans).collect();
        let lanes = try_join_all(calls).await?;
        let by_name: BTreeMap<_, _> = lanes.iter().flatten().collect();
        let summary = |plan: &PlanSummary| PlanSummary {
            is_complete: lanes.iter().all(|lane| holds(lane, &plan.name, &plan.digest)),
            ..plan.clone()
        };
        Ok(by_name.into_values().map(summary).collect())
    }

    /// Removes a plan that this client proposed, with its approvals and its state.
    pub async fn withdraw(&self, name: &str) -> Result<(), Error> {
        let withdraw = |channel| async { PlansClient::new(channel).withdraw(PlanName { name: name.into() }).await };
        self.end_at_all(withdraw).await
    }

    /// Makes this client's state in a plan zeros again.
    pub async fn reset(&self, plan: &Plan) -> Result<(), Error> {
        for state in plan.terms.state_names() {
            match self.remove(&plan.terms.stored_state(self.name(), state)).await {
                Err(error) if error.refusal() != Some(Refusal::NotFound) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
