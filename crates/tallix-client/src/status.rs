//! The state of a cluster's links and of this client's jobs.

use tallix_wire::proto::jobs_client::JobsClient;
use tallix_wire::proto::{self, Empty, JobId};

use crate::lanes::Lane;
use crate::{Client, Error, Progress};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkStatus {
    pub from: String,
    pub to: String,
    /// None if the link works.
    pub problem: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    pub id: String,
    /// `run`, `put`, `get`, or `copy` from another lane.
    pub kind: String,
    /// `waiting`, `running`, `done` or `failed`.
    pub state: String,
    pub seconds: f64,
    pub progress: Progress,
    /// Why it failed.
    pub reason: String,
}

impl Lane {
    async fn links(&self) -> Vec<LinkStatus> {
        let probes = futures::future::join_all(
            self.parties()
                .map(|party| tallix_wire::probe(&self.config, party, true)),
        )
        .await;
        let (mut own, mut between) = (Vec::new(), Vec::new());
        for (party, probe) in probes.into_iter().enumerate() {
            let name = self.name(party);
            let problem = probe.as_ref().map_or_else(
                |problem| Some(problem.to_string()),
                |status| status.draining.then(|| "it is shutting down".into()),
            );
            own.push(LinkStatus {
                from: self.config.credentials.member.name.clone(),
                to: name.clone(),
                problem,
            });
            let link = |link: proto::LinkStatus| LinkStatus {
                from: name.clone(),
                to: link.party,
                problem: Some(link.problem).filter(|problem| !problem.is_empty()),
            };
            between.extend(probe.into_iter().flat_map(|status| status.links).map(link));
        }
        [own, between].concat()
    }

    async fn jobs(&self) -> Result<Vec<JobStatus>, Error> {
        let list = JobsClient::new(self.dial(0).await?)
            .list(Empty {})
            .await
            .map_err(|status| Error::from_status(&self.name(0), &status))?;
        let status = |proto::JobStatus {
                          id,
                          state,
                          kind,
                          seconds,
                          progress,
                          reason,
                      }| JobStatus {
            id: hex::encode(id),
            kind,
            state,
            seconds,
            progress: progress.unwrap_or_default().into(),
            reason,
        };
        Ok(list.into_inner().jobs.into_iter().map(status).collect())
    }
}

impl Client {
    /// Tries this client's link to each daemon, and has each daemon that it reaches try its own.
    pub async fn links(&self) -> Vec<LinkStatus> {
        futures::future::join_all(self.lanes.iter().map(Lane::links).collect::<Vec<_>>())
            .await
            .concat()
    }

    /// This client's unfinished jobs and its latest others, lane by lane and oldest first, as the first party sees them.
    pub async fn jobs(&self) -> Result<Vec<JobStatus>, Error> {
        Ok(
            futures::future::try_join_all(self.lanes.iter().map(Lane::jobs).collect::<Vec<_>>())
                .await?
                .concat(),
        )
    }

    /// Cancelling a job that has ended does nothing.
    pub async fn cancel(&self, job_id: &str) -> Result<(), Error> {
        let id = JobId {
            id: hex::decode(job_id)
                .map_err(|_| Error::Input(format!("{job_id:?} is not a job's id")))?
                .into(),
        };
        self.end_at_all(|channel| async { JobsClient::new(channel).cancel(id.clone()).await })
            .await
    }
}
