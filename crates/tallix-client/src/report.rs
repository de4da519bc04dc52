//! What a job cost.

use std::collections::BTreeMap;
use std::time::Duration;

use tallix_wire::Cluster;
use tallix_wire::proto::Finished;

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

impl Report {
    pub(crate) fn new(cluster: &Cluster, accounts: &[Finished], client_bytes: u64, share_time: Duration) -> Self {
        let mut ops = BTreeMap::new();
        for cost in accounts.iter().flat_map(|account| &account.ops) {
            let source = Some(cost.source.clone()).filter(|source| !source.is_empty());
            let op = ops.entry(cost.offset).or_insert(OpReport {
                op: cost.op.clone(),
                offset: cost.offset as usize,
                source,
                ..OpReport::default()
            });
            (op.seconds, op.bytes, op.rounds) = (
                op.seconds.max(cost.seconds),
                op.bytes + cost.bytes_sent,
                op.rounds.max(cost.rounds),
            );
        }
        Self {
            share_seconds: share_time.as_secs_f64(),
            execute_seconds: accounts
                .iter()
                .map(|account| account.execute_seconds)
                .fold(0.0, f64::max),
            rounds: accounts.iter().map(|account| account.rounds).max().unwrap_or(0),
            client_bytes,
            parties: cluster
                .parties
                .iter()
                .zip(accounts)
                .map(|(party, account)| PartyReport {
                    name: party.member.name.clone(),
                    bytes_sent: account.bytes_sent,
                    execute_seconds: account.execute_seconds,
                    waits: account
                        .waits
                        .iter()
                        .map(|wait| (wait.start, wait.end, wait.party as usize))
                        .collect(),
                })
                .collect(),
            ops: ops.into_values().collect(),
        }
    }

    /// What the parties sent each other.
    pub fn bytes(&self) -> u64 {
        self.parties.iter().map(|party| party.bytes_sent).sum()
    }
}
