//! Letting other clients run programs on one's values.

use std::collections::BTreeMap;

use rand::RngExt;
use tallix_wire::proto::values_client::ValuesClient;
use tallix_wire::proto::{self, AllowRequest, Binding, Empty, GrantId};

use crate::lanes::Lane;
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
    /// A run counts once the parties admit it, even if it then fails. The runs are divided among the lanes.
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
    /// False if some party or lane lacks it. It allows nothing in that lane.
    pub is_complete: bool,
}

impl Grant {
    /// From each party's copy in one lane.
    fn new(copies: Vec<proto::Grant>, parties: usize) -> Option<Self> {
        let (is_complete, runs_left) = (
            copies.len() == parties,
            copies.iter().filter_map(|copy| copy.runs_left).min(),
        );
        let proto::Grant {
            id,
            owner,
            value,
            client,
            digest,
            recipients,
            ..
        } = copies.into_iter().next()?;
        Some(Self {
            id,
            owner,
            value,
            client,
            digest,
            recipients,
            runs_left,
            is_complete,
        })
    }

    /// From each lane's copy.
    fn merge(copies: Vec<Self>, lanes: usize) -> Option<Self> {
        let is_complete = copies.len() == lanes && copies.iter().all(|copy| copy.is_complete);
        let runs_left = copies
            .iter()
            .try_fold(0u64, |sum, copy| Some(sum.saturating_add(copy.runs_left?)));
        Some(Self {
            is_complete,
            runs_left,
            ..copies.into_iter().next()?
        })
    }
}

impl Lane {
    async fn allow(&self, request: AllowRequest) -> Result<Option<Grant>, Error> {
        let copies = self
            .ask_all(|channel| async { ValuesClient::new(channel).allow(request.clone()).await })
            .await?;
        Ok(Grant::new(copies, self.parties().len()))
    }

    /// By id.
    pub(crate) async fn grants(&self) -> Result<BTreeMap<String, Grant>, Error> {
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for list in self
            .ask_all(|channel| async { ValuesClient::new(channel).list_grants(Empty {}).await })
            .await?
        {
            list.grants
                .into_iter()
                .for_each(|grant| copies.entry(grant.id.clone()).or_default().push(grant));
        }
        Ok(copies
            .into_iter()
            .filter_map(|(id, copies)| Some((id, Grant::new(copies, self.parties().len())?)))
            .collect())
    }
}

impl Client {
    /// Replaces this client's grant for the same value, client, program and bindings.
    pub async fn allow(&self, allowance: &Allowance) -> Result<Grant, Error> {
        let Allowance {
            value,
            client,
            program,
            bindings,
            format,
            recipients,
            runs,
        } = allowance.clone();
        if runs == Some(0) {
            return Err(Error::Config(
                "a grant needs at least one run; revoke a grant to end it".into(),
            ));
        }
        let bindings = bindings
            .into_iter()
            .map(|(position, label)| Binding {
                position: u32::try_from(position).unwrap_or(u32::MAX),
                label,
            })
            .collect();
        let (program, format) = (Some(program.message()), Some(format.into()));
        let request = AllowRequest {
            value,
            client,
            program,
            format,
            bindings,
            recipients,
            runs,
            ..Default::default()
        };
        self.allow_in(&self.lanes.iter().collect::<Vec<_>>(), request).await
    }

    /// Divides the request's runs among `lanes`, of which there is at least one.
    pub(crate) async fn allow_in(&self, lanes: &[&Lane], request: AllowRequest) -> Result<Grant, Error> {
        let (request, count) = (
            AllowRequest {
                request_id: self.rng()?.random::<[u8; 16]>().to_vec().into(),
                ..request
            },
            lanes.len() as u64,
        );
        let part = |index: u64| AllowRequest {
            runs: request.runs.map(|runs| runs / count + u64::from(index < runs % count)),
            ..request.clone()
        };
        let calls: Vec<_> = lanes
            .iter()
            .zip(0..)
            .map(|(lane, index)| lane.allow(part(index)))
            .collect();
        let copies = futures::future::join_all(calls)
            .await
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Grant::merge(copies.into_iter().flatten().collect(), lanes.len()).expect("a lane has a party"))
    }

    /// The grants that this client has given or been given.
    pub async fn grants(&self) -> Result<Vec<Grant>, Error> {
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for (id, grant) in futures::future::try_join_all(self.lanes.iter().map(Lane::grants).collect::<Vec<_>>())
            .await?
            .into_iter()
            .flatten()
        {
            copies.entry(id).or_default().push(grant);
        }
        Ok(copies
            .into_values()
            .filter_map(|copies| Grant::merge(copies, self.lanes.len()))
            .collect())
    }

    /// No new job can use the grant in a lane once any party there has been reached. Jobs that are running go on.
    pub async fn revoke(&self, grant_id: &str) -> Result<(), Error> {
        self.end_at_all(|channel| async { ValuesClient::new(channel).revoke(GrantId { id: grant_id.into() }).await })
            .await
    }
}
