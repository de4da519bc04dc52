//! The `Plans` service.

use std::sync::Arc;

use serde_json::json;
use tallix_terms::Terms;
use tallix_wire::ID_BYTES;
use tallix_wire::proto::plans_server::Plans;
use tallix_wire::proto::{Empty, Plan, PlanList, PlanName, PlanValue, Proposal, ProposeRequest};
use tonic::Request;

use super::callers::handle;
use super::error::{Answer, CallError};
use crate::audit::Matter;
use crate::job::{MOST_VALUES, check_plan};
use crate::node::{MOST_NAME_CHARACTERS, Node};
use crate::plans::{PlanError, Summary};
use crate::policy;
use crate::store::check_name;
use crate::support::shortened;

pub(super) struct PlanRoutes(pub Arc<Node>);

/// It concerns the owners of the values that the plan names, and those of the plan that it would replace.
fn proposal_matter(node: &Node, plan: &Plan) -> Matter {
    let values = || plan.values.iter().take(MOST_VALUES).map(|value| value.name.as_str());
    let mut owners = node.owners_of(values());
    owners.extend(node.plans.summary(&plan.name).iter().flat_map(|old| old.owners.clone()));
    let subject = json!({
        "plan": shortened(&plan.name, MOST_NAME_CHARACTERS),
        "reads": Vec::from_iter(values().map(|name| shortened(name, MOST_NAME_CHARACTERS))),
        "runners": node.known_clients(&plan.runners),
    });
    Matter {
        action: "propose",
        subject,
        owners,
    }
}

fn checked(node: &Node, proposer: &str, request_id: &[u8], plan: Plan) -> Result<(Terms, Summary), CallError> {
    if request_id.len() != ID_BYTES || plan.proposer != proposer {
        return Err(PlanError::Malformed.into());
    }
    // A refusal may quote these.
    let kept = plan.keep.iter().map(|keep| &keep.name);
    kept.chain([&plan.name]).try_for_each(|name| check_name(name))?;
    node.plans.check_proposer(&plan.name, proposer)?;
    let terms = Terms::new(plan).map_err(PlanError::from)?;
    terms.state_names().into_iter().try_for_each(check_name)?;
    node.check_clients(&terms.members())?;
    check_plan(node, &terms)?;
    let summary = Summary::new(&terms, hex::encode(request_id));
    let replaced = node.plans.summary(&summary.name).map_or(0, |old| old.bytes);
    node.check_quota(proposer, summary.bytes.saturating_sub(replaced))?;
    Ok((terms, summary))
}

fn propose(node: &Node, proposer: &str, request: ProposeRequest) -> Result<Empty, CallError> {
    let plan = request.plan.unwrap_or_default();
    let mut matter = proposal_matter(node, &plan);
    let decision = checked(node, proposer, &request.request_id, plan);
    if let Ok((terms, _)) = &decision {
        matter.subject["digest"] = json!(terms.digest);
    }
    let (terms, summary) = node.audit.decide(proposer, matter, decision)?;
    node.plans.add(&terms, summary, || node.end_plan(&terms.plan.name))?;
    Ok(Empty {})
}

fn get(node: &Node, client: &str, PlanName { name }: PlanName) -> Result<Proposal, CallError> {
    check_name(&name)?;
    let terms = node.plans.terms(&name, client)?;
    let check = |planned: &PlanValue| {
        let versions = node.store.versions(&planned.name);
        let latest = versions.iter().max_by_key(|held| held.version().sequence);
        policy::check_value(&terms, planned, latest.and_then(|held| held.header.as_ref().ok()))
    };
    let checked = terms.plan.values.iter().try_for_each(check);
    let problem = checked
        .and_then(|()| policy::check_destinations(&terms, &node.store))
        .err();
    Ok(Proposal {
        problem: problem.map(|problem| problem.to_string()).unwrap_or_default(),
        plan: Some(terms.plan),
    })
}

fn list(node: &Node, client: &str, _: Empty) -> Result<PlanList, CallError> {
    let visible = node
        .plans
        .all()
        .into_iter()
        .filter(|plan| plan.members.contains(client));
    Ok(PlanList {
        plans: visible.map(|plan| plan.listing()).collect(),
    })
}

fn withdraw(node: &Node, client: &str, PlanName { name }: PlanName) -> Result<Empty, CallError> {
    check_name(&name)?;
    let summary = node.plans.summary(&name);
    let matter = Matter {
        action: "withdraw",
        subject: json!({"plan": name}),
        owners: summary.iter().flat_map(|plan| plan.owners.clone()).collect(),
    };
    let decision = match summary {
        Some(_) => node.plans.check_proposer(&name, client),
        None => Err(PlanError::NoSuchPlan {
            name: name.clone(),
            client: client.into(),
        }),
    };
    node.audit.decide(client, matter, decision)?;
    node.plans.remove(&name, client, || node.end_plan(&name))?;
    Ok(Empty {})
}

#[tonic::async_trait]
impl Plans for PlanRoutes {
    async fn propose(&self, request: Request<ProposeRequest>) -> Answer<Empty> {
        handle(&self.0, request, propose).await
    }

    async fn get(&self, request: Request<PlanName>) -> Answer<Proposal> {
        handle(&self.0, request, get).await
    }

    async fn list(&self, request: Request<Empty>) -> Answer<PlanList> {
        handle(&self.0, request, list).await
    }

    async fn withdraw(&self, request: Request<PlanName>) -> Answer<Empty> {
        handle(&self.0, request, withdraw).await
    }
}
