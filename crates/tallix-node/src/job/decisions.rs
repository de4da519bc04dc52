//! Writes a job's decisions to the audit log.

use serde_json::json;
use tallix_wire::proto::{Job, Keep, PlanId};

use super::error::{JobError, MOST_VALUES};
use super::order::{Kind, Order, reads, writes};
use crate::audit::Matter;
use crate::node::{MOST_NAME_CHARACTERS, Node};
use crate::support::shortened;

pub(super) struct Decisions<'a> {
    pub node: &'a Node,
    pub client: &'a str,
    /// As its client sent it.
    pub job: &'a Job,
}

fn logged(name: &str) -> String {
    shortened(name, MOST_NAME_CHARACTERS)
}

impl Decisions<'_> {
    /// A job is logged even if it makes no sense. Only one that is refused for its size can have a name left out.
    fn matter(&self, order: Option<&Order>) -> Matter {
        let job = order.map_or(self.job, |order| order.job);
        let [reads, writes] =
            [reads(job), writes(job)].map(|names| Vec::from_iter(names.into_iter().take(MOST_VALUES)));
        let mut owners = self.node.owners_of(reads.iter().chain(&writes).copied());
        let plan = self.job.plan.as_ref();
        if let Some(summary) = plan.and_then(|plan| self.node.plans.summary(&plan.name)) {
            // Whoever has merely taken one of its names learns nothing of a plan.
            owners.retain(|owner| summary.members.contains(owner));
            owners.extend(summary.owners.iter().cloned());
        }
        let clients = |of: fn(&Keep) -> &Vec<String>| -> serde_json::Map<_, _> {
            let kept = job.keep.iter().take(MOST_VALUES).filter(|keep| !of(keep).is_empty());
            kept.map(|keep| (logged(&keep.name), json!(self.node.known_clients(of(keep)))))
                .collect()
        };
        let receives =
            |order: &Order| Kind::of(job) == Kind::Get || (0..order.results.len()).any(|result| !order.is_kept(result));
        let digest = plan.map(|PlanId { digest, .. }| logged(digest));
        let subject = json!({
            "job": hex::encode(&self.job.id),
            "plan": plan.map(|plan| logged(&plan.name)),
            "digest": digest.or(order.and_then(|order| order.digest.clone())),
            "reads": Vec::from_iter(reads.iter().copied().map(logged)),
            "writes": Vec::from_iter(writes.iter().copied().map(logged)),
            "recipients": clients(|keep| &keep.recipients),
            "listed_to": clients(|keep| &keep.listed_to),
            "sent_to": order.is_some_and(receives).then_some(self.client),
        });
        Matter {
            action: Kind::of(self.job).name(),
            subject,
            owners,
        }
    }

    pub fn log<T>(&self, order: Option<&Order>, decision: Result<T, impl Into<JobError>>) -> Result<T, JobError> {
        self.node
            .audit
            .decide(self.client, self.matter(order), decision.map_err(Into::into))
    }

    /// A check that passes is not the last word, so it is not logged.
    pub fn check<T>(&self, order: Option<&Order>, outcome: Result<T, impl Into<JobError>>) -> Result<T, JobError> {
        outcome.or_else(|refusal| self.log(order, Err(refusal)))
    }
}
