//! A plan, in the words of the client who is to approve it. All of it is worked out here, from the plan's own terms.

mod columns;
mod sections;
mod warnings;

use serde::Serialize;
use tallix_terms::{Proof, prove};
use tallix_text::{Wording, table};

use crate::client::Client;
use crate::error::Error;
use crate::grants::Grant;
use crate::plans::Plan;
use crate::program::Program;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Its name.
    pub plan: String,
    /// What an approval is for.
    pub digest: String,
    pub warnings: Vec<String>,
    /// Whether the ranges fail to prove that nothing overflows. A warning then says where, and what would cure it.
    pub may_overflow: bool,
    sections: Vec<Section>,
}

#[derive(Clone, Debug, Serialize)]
struct Section {
    title: &'static str,
    headings: [&'static str; 3],
    rows: Vec<[String; 3]>,
}

/// All that a review is written from.
struct Facts<'a> {
    plan: &'a Plan,
    /// Without the clamps of its ranges.
    unclamped: Program,
    proof: Proof,
    approvals: Vec<Grant>,
    wording: Wording,
}

impl Facts<'_> {
    fn is_reader(&self, client: &str) -> bool {
        self.plan.client == client
    }

    /// The reader is "you".
    fn names<'n>(&self, clients: impl IntoIterator<Item = &'n String>) -> String {
        let name = |client: &'n String| if self.is_reader(client) { "you" } else { client.as_str() };
        Vec::from_iter(clients.into_iter().map(name)).join(" and ")
    }

    fn argument(&self, position: usize) -> String {
        match &self.unclamped.source().argument_names()[position] {
            Some(name) => format!("arg{position} {}", quoted(name)),
            None => format!("arg{position}"),
        }
    }
}

/// For text that the proposer chose. It must not pass for other cells or lines, or push those out of sight.
fn quoted(text: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    let shown: String = text.chars().take(MOST_CHARACTERS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

impl Review {
    /// Everything, as `tallix review --json` prints it.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it holds only text")
    }

    /// What `tallix review` prints.
    pub fn to_text(&self) -> String {
        let mut text = format!("Plan {:?}\nDigest {}\n", self.plan, self.digest);
        for Section { title, headings, rows } in &self.sections {
            text += &format!("\n{title}\n");
            for line in table(*headings, rows.iter().cloned()).lines() {
                text += &format!("  {line}\n");
            }
        }
        for warning in &self.warnings {
            text += &format!("\nwarning: {warning}\n");
        }
        text
    }
}

impl Client {
    /// What a plan would do with this client's data. `wording` spells the options that it advises.
    pub async fn review(&self, plan: &Plan, wording: Wording) -> Result<Review, Error> {
        let mut approvals = self.grants().await?;
        approvals.retain(|grant| grant.plan.is_some() && grant.digest == plan.digest());
        let terms = &plan.terms;
        let unclamped = plan.program().without_ranges()?;
        let facts = Facts {
            proof: prove(&unclamped.compiled, &terms.secret, &terms.intervals(), terms.format),
            plan,
            unclamped,
            approvals,
            wording,
        };
        Ok(Review {
            plan: plan.name().into(),
            digest: plan.digest().into(),
            warnings: facts.warnings(),
            may_overflow: facts.proof.risk.is_some(),
            sections: facts.sections(self.protocol()),
        })
    }
}
