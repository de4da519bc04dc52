//! Plans, and the records that describe one to be proposed or approved.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use serde_json::json;
use tallix_client::{Approval, Error, Keep, Origin, Proposal};

use crate::convert::{Format, number_format, raise};
use crate::program::Program;

/// Python's `_Keep`.
#[derive(FromPyObject)]
pub(crate) struct Kept {
    name: String,
    results: Vec<(usize, String)>,
    recipients: Vec<String>,
    note: String,
    durable: bool,
}

impl From<Kept> for Keep {
    fn from(kept: Kept) -> Self {
        let mut keep = Self::new(&kept.name, kept.results);
        keep.recipients = kept.recipients;
        keep.note = kept.note;
        keep.is_durable = kept.durable;
        keep
    }
}

/// Python's `StoredLeaf`.
#[derive(FromPyObject)]
pub(crate) struct StoredLeaf {
    pub value: String,
    pub label: String,
    pub owner: Option<String>,
    follow: bool,
    is_state: bool,
}

/// By the name of each value, the client whose it must be.
pub(crate) fn owners<'a>(leaves: impl IntoIterator<Item = &'a StoredLeaf>) -> PyResult<BTreeMap<String, String>> {
    let mut owners = BTreeMap::new();
    for StoredLeaf { value, owner, .. } in leaves {
        if let Some(owner) = owner
            && *owners.entry(value.clone()).or_insert_with(|| owner.clone()) != *owner
        {
            return Err(raise(Error::Input(format!("two refs give {value:?} different owners"))));
        }
    }
    Ok(owners)
}

/// Python's `_Draft`.
#[derive(FromPyObject)]
pub(crate) struct Draft {
    name: String,
    /// Nothing for one that the runner chooses.
    arguments: Vec<Option<StoredLeaf>>,
    keep: Vec<Kept>,
    format: Format,
    runners: Vec<String>,
    note: String,
}

impl Draft {
    pub fn proposal(self, program: &Program) -> PyResult<Proposal> {
        let origin = |leaf: &Option<StoredLeaf>| match leaf {
            None => Origin::Runner,
            Some(leaf) if leaf.is_state => Origin::State {
                name: leaf.value.clone(),
                label: leaf.label.clone(),
            },
            Some(leaf) => Origin::Stored {
                value: leaf.value.clone(),
                label: leaf.label.clone(),
            },
        };
        let stored = || self.arguments.iter().flatten().filter(|leaf| !leaf.is_state);
        let pinned: BTreeSet<_> = stored().filter(|leaf| !leaf.follow).map(|leaf| &leaf.value).collect();
        let mut proposal = Proposal::new(&self.name, &program.0, self.arguments.iter().map(origin).collect());
        proposal.owners = owners(stored())?;
        proposal.follow = stored()
            .map(|leaf| leaf.value.clone())
            .filter(|value| !pinned.contains(value))
            .collect();
        proposal.format = number_format(self.format)?;
        proposal.keep = self.keep.into_iter().map(Keep::from).collect();
        proposal.runners = self.runners;
        proposal.note = self.note;
        Ok(proposal)
    }
}

/// Python's `_Consent`.
#[derive(FromPyObject)]
pub(crate) struct Consent {
    plan: String,
    digest: String,
    runs: Option<u64>,
    /// In seconds since 1970.
    expires: Option<f64>,
    accept_overflow: bool,
}

impl From<Consent> for Approval {
    fn from(consent: Consent) -> Self {
        // Python's times end in the year 9999. One before 1970 has passed just as 1970 has.
        let moment = |seconds| SystemTime::UNIX_EPOCH + Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let mut approval = Self::new(&consent.plan, &consent.digest);
        approval.runs = consent.runs;
        approval.expires = consent.expires.map(moment);
        approval.accept_overflow = consent.accept_overflow;
        approval
    }
}

#[pyclass(frozen)]
pub struct Plan(pub(crate) tallix_client::Plan);

#[pymethods]
impl Plan {
    /// What a runner needs to call it, as JSON.
    fn record(&self) -> String {
        let plan = &self.0;
        let source = plan.program().source();
        let arguments = source.argument_types();
        let results = source.result_types();
        let input = |position: usize| {
            let declared = &arguments[position];
            json!([
                source.describe_argument(position),
                declared.element.to_string(),
                declared.shape
            ])
        };
        let kept = |keep: Keep| {
            let tensor = |(result, label): &(usize, String)| {
                json!([label, results[*result].element.to_string(), results[*result].shape])
            };
            json!({
                "name": keep.name,
                "note": keep.note,
                "tensors": Vec::from_iter(keep.results.iter().map(tensor)),
            })
        };
        let record = json!({
            "name": plan.name(),
            "digest": plan.digest(),
            "note": plan.note(),
            "caution": plan.caution(),
            "complex_results": source.complex_results(),
            "inputs": Vec::from_iter(plan.chosen().into_iter().map(input)),
            "keep": Vec::from_iter(plan.keep().into_iter().map(kept)),
        });
        record.to_string()
    }
}
