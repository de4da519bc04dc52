//! What a job cost.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tallix_wire::proto::Finished;
use tallix_wire::{Cluster, Server};

use crate::comparison::Comparison;
use crate::program::Source;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    pub share_seconds: f64,
    /// From when all parties hold their inputs until all hold their outputs. It includes all the helper's work.
    pub execute_seconds: f64,
    pub rounds: u64,
    pub client_bytes: u64,
    pub parties: Vec<PartyReport>,
    /// In the order of the program text.
    pub ops: Vec<OpReport>,
    /// From [`crate::Trial::run`].
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartyReport {
    pub name: String,
    /// To the other parties.
    pub bytes_sent: u64,
    pub execute_seconds: f64,
    /// If the job asked for a trace: from when to when this party waited, and the index of the party it waited for.
    pub waits: Vec<(f64, f64, usize)>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpReport {
    pub op: String,
    /// Where the op starts in the program text, in bytes.
    pub offset: usize,
    pub source: Option<String>,
    /// At the party that took longest.
    pub seconds: f64,
    pub bytes: u64,
    pub rounds: u64,
}

/// Each op's cost at all parties together.
fn merged_ops(accounts: &[Finished]) -> Vec<OpReport> {
    let mut ops = BTreeMap::new();
    for cost in accounts.iter().flat_map(|account| &account.ops) {
        let op = ops.entry((cost.offset, &cost.source)).or_insert_with(|| OpReport {
            op: cost.op.clone(),
            offset: cost.offset as usize,
            source: Some(cost.source.clone()).filter(|source| !source.is_empty()),
            ..OpReport::default()
        });
        op.seconds = op.seconds.max(cost.seconds);
        op.bytes += cost.bytes_sent;
        op.rounds = op.rounds.max(cost.rounds);
    }
    ops.into_values().collect()
}

impl Report {
    pub(crate) fn new(cluster: &Cluster, accounts: &[Finished], client_bytes: u64, share_time: Duration) -> Self {
        let party = |(party, account): (&Server, &Finished)| PartyReport {
            name: party.member.name.clone(),
            bytes_sent: account.bytes_sent,
            execute_seconds: account.execute_seconds,
            waits: account
                .waits
                .iter()
                .map(|wait| (wait.start, wait.end, wait.party as usize))
                .collect(),
        };
        Self {
            share_seconds: share_time.as_secs_f64(),
            execute_seconds: accounts
                .iter()
                .map(|account| account.execute_seconds)
                .fold(0.0, f64::max),
            rounds: accounts.iter().map(|account| account.rounds).max().unwrap_or(0),
            client_bytes,
            parties: cluster.parties.iter().zip(accounts).map(party).collect(),
            ops: merged_ops(accounts),
            comparison: None,
        }
    }

    /// What the parties sent each other.
    pub fn bytes(&self) -> u64 {
        self.parties.iter().map(|party| party.bytes_sent).sum()
    }

    /// As `tallix run --report` writes it. The caller says how long it took to compile `source`, and how long all of it
    /// took.
    pub fn to_json(&self, source: &Source, compile_seconds: f64, total_seconds: f64) -> String {
        let locate = source.locator();
        let party = |party: &PartyReport| json!({"name": party.name, "bytes_sent": party.bytes_sent});
        let op = |op: &OpReport| {
            let location = locate(op.source.as_deref(), op.offset);
            json!({"op": op.op, "location": location, "seconds": op.seconds, "bytes": op.bytes, "rounds": op.rounds})
        };
        let mut report = json!({
            "seconds": {
                "compile": compile_seconds,
                "share": self.share_seconds,
                "execute": self.execute_seconds,
                "total": total_seconds,
            },
            "rounds": self.rounds,
            "bytes": self.bytes(),
            "client_bytes": self.client_bytes,
            "parties": Vec::from_iter(self.parties.iter().map(party)),
            "ops": Vec::from_iter(self.ops.iter().map(op)),
        });
        if let Some(comparison @ (Comparison::Agrees | Comparison::Disagrees(_))) = &self.comparison {
            report["comparison"] = json!({"agrees": *comparison == Comparison::Agrees});
        }
        format!("{report:#}")
    }

    /// When each party computed and waited, in the Chrome trace format. The job must have asked for a trace.
    pub fn to_trace(&self) -> String {
        const MICROSECONDS: f64 = 1e6;
        let mut events = Vec::new();
        for (track, party) in (1..).zip(&self.parties) {
            let span = |name: &str, start: f64, end: f64| {
                let duration = (end - start) * MICROSECONDS;
                json!({"name": name, "ph": "X", "pid": 1, "tid": track, "ts": start * MICROSECONDS, "dur": duration})
            };
            let title = json!({"name": party.name});
            events.push(json!({"name": "thread_name", "ph": "M", "pid": 1, "tid": track, "args": title}));
            let mut now = 0.0;
            for &(start, end, peer) in &party.waits {
                let peer = self.parties.get(peer).map_or("a party", |peer| &peer.name);
                events.push(span("compute", now, start));
                events.push(span(&format!("wait for {peer}"), start, end));
                now = end;
            }
            events.push(span("compute", now, party.execute_seconds.max(now)));
        }
        format!("{:#}", json!({"traceEvents": events, "displayTimeUnit": "ms"}))
    }
}
