//! Letting other clients run programs on one's values.

use std::collections::BTreeMap;

use rand::RngExt;
use tallix_wire::proto::values_client::ValuesClient;
use tallix_wire::proto::{self, AllowRequest, Binding, Empty, GrantId};

use crate::{Client, Error, NumberFormat, Program};

/// What to allow. A result can leak its inputs, so allow only a program that you have read.
#[derive(Clone)]
#[non_exhaustive]
pub struct Allowance {
    /// It need not exist yet, as a result that will be kept does not.
    pub value: String,
    pub client: String,
    pub program: Program,
    /// The position of each argument that the value fills, and the label of its tensor.
    pub bindings: Vec<(usize, String)>,
    pub format: NumberFormat,
    /// Who may receive the results, besides the owner. At first it is the client.
    pub recipients: Vec<String>,
    /// A run counts once the parties admit it, even if it then fails.
    pub runs: Option<u64>,
}

impl Allowance {
    pub fn new(value: &str, client: &str, program: &Program, bindings: Vec<(usize, String)>) -> Self {
        let (format, recipients) = (NumberFormat::default(), vec![client.into()]);
        Self {
            value: value.into(),
            client: client.into(),
            program: program.clone(),
            bindings,
            format,
            recipients,
            runs: None,
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    pub id: String,
    pub owner: String,
    pub value: String,
    pub client: String,
    /// Of the program without its locations and names, its visibilities, its rules and the number format.
    pub digest: String,
    pub recipients: Vec<String>,
    pub runs_left: Option<u64>,
    /// False if an interrupted call has left it at only some parties. Then it allows nothing.
    pub is_complete: bool,
}

impl Grant {
    /// From each party's copy.
    fn new(copies: Vec<proto::Grant>, parties: usize) -> Option<Self> {
        let (is_complete, runs_left) = (copies.len() == parties, copies.iter().filter_map(|copy| copy.runs_left).min());
        let proto::Grant { id, owner, value, client, digest, recipients, .. } = copies.into_iter().next()?;
        Some(Self { id, owner, value, client, digest, recipients, runs_left, is_complete })
    }
}

impl Client {
    /// Replaces this client's grant for the same value, client, program and bindings.
    pub async fn allow(&self, allowance: &Allowance) -> Result<Grant, Error> {
        let Allowance { value, client, program, bindings, format, recipients, runs } = allowance.clone();
        let bindings = bindings
            .into_iter()
            .map(|(position, label)| Binding { position: u32::try_from(position).unwrap_or(u32::MAX), label })
            .collect();
        let (request_id, program) = (self.rng()?.random::<[u8; 16]>().to_vec().into(), Some(program.message()));
        let request = AllowRequest {
            request_id,
            value,
            client,
            program,
            format: Some(format.into()),
            bindings,
            recipients,
            runs,
        };
        let copies = self.ask_all(|channel| async { ValuesClient::new(channel).allow(request.clone()).await }).await?;
        Ok(Grant::new(copies, self.parties().len()).expect("a cluster has a party"))
    }

    /// The grants that this client has given or been given.
    pub async fn grants(&self) -> Result<Vec<Grant>, Error> {
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for list in self.ask_all(|channel| async { ValuesClient::new(channel).list_grants(Empty {}).await }).await? {
            list.grants.into_iter().for_each(|grant| copies.entry(grant.id.clone()).or_default().push(grant));
        }
        Ok(copies.into_values().filter_map(|copies| Grant::new(copies, self.parties().len())).collect())
    }

    /// No new job can use the grant once any party has been reached. Jobs that are running go on.
    pub async fn revoke(&self, grant_id: &str) -> Result<(), Error> {
        self.end_at_all(|channel| async { ValuesClient::new(channel).revoke(GrantId { id: grant_id.into() }).await })
            .await
    }
}
