//! The same call on every party.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tallix_wire::{CallFault, LinkFault};
use tonic::transport::Channel;
use tonic::{Response, Status};

use crate::lanes::Lane;
use crate::{Client, Error, Refusal};

/// When a party gives up, how long to wait for news of the failure that made it.
const TIME_FOR_THE_CAUSE: Duration = Duration::from_secs(2);

/// All results in order, or the first failure that is not hearsay.
pub(crate) async fn all_or_cause<T>(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let mut pending: FuturesUnordered<_> = tasks
        .into_iter()
        .enumerate()
        .map(|(index, task)| async move { (index, task.await) })
        .collect();
    let mut results: Vec<_> = (0..pending.len()).map(|_| None).collect();
    while let Some((index, outcome)) = pending.next().await {
        match outcome {
            Ok(result) => results[index] = Some(result),
            Err(mut hearsay @ Error::Aborted { .. }) => {
                let cause = async {
                    while let Some((_, outcome)) = pending.next().await {
                        match outcome {
                            // A party that has left is itself only a witness.
                            Err(error @ Error::Aborted { .. })
                                if matches!(hearsay, Error::Aborted { lost: None, .. }) =>
                            {
                                hearsay = error
                            }
                            Ok(_) | Err(Error::Aborted { .. }) => {}
                            Err(cause) => return Some(cause),
                        }
                    }
                    None
                };
                return Err(tokio::time::timeout(TIME_FOR_THE_CAUSE, cause)
                    .await
                    .ok()
                    .flatten()
                    .unwrap_or(hearsay));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(results.into_iter().flatten().collect())
}

impl Lane {
    /// The error for a call that a party did not take. If the link is at fault, a probe can say how.
    pub(crate) async fn diagnose(&self, party: usize, status: &Status) -> Error {
        let mut error = Error::from_status(&self.name(party), status);
        // After a time-out, a probe would only wait as long again.
        if let Error::Lost { reason, .. } = &mut error
            && CallFault::from(status) != LinkFault::TimedOut.into()
            && let Err(fault) = tallix_wire::probe(&self.config, party, false).await
        {
            *reason = fault.to_string();
        }
        error
    }

    pub(crate) fn parties(&self) -> std::ops::Range<usize> {
        0..self.config.cluster.parties.len()
    }

    pub(crate) async fn dial(&self, party: usize) -> Result<Channel, Error> {
        tallix_wire::dial(&self.config, party)
            .await
            .map_err(|fault| Error::Lost {
                party: self.name(party),
                reason: fault.to_string(),
            })
    }

    /// Waits for every party, so that a change reaches as many as it can.
    async fn try_each<T, F>(&self, call: impl Fn(Channel) -> F) -> Vec<Result<T, Error>>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let call = &call;
        let ask = |party| async move {
            match call(self.dial(party).await?).await {
                Ok(response) => Ok(response.into_inner()),
                Err(status) => Err(self.diagnose(party, &status).await),
            }
        };
        futures::future::join_all(self.parties().map(ask)).await
    }

    pub(crate) async fn ask_all<T, F>(&self, call: impl Fn(Channel) -> F) -> Result<Vec<T>, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.try_each(call).await.into_iter().collect()
    }
}

impl Client {
    /// For a removal, in every lane. An earlier try may have reached some parties, so it is "not found" only if all say so.
    pub(crate) async fn end_at_all<T, F>(&self, call: impl Fn(Channel) -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let outcomes: Vec<_> =
            futures::future::join_all(self.lanes.iter().map(|lane| lane.try_each(&call)).collect::<Vec<_>>())
                .await
                .into_iter()
                .flatten()
                .collect();
        let is_absent = |outcome: &Result<T, Error>| {
            outcome
                .as_ref()
                .is_err_and(|error| error.refusal() == Some(Refusal::NotFound))
        };
        let was_nowhere = outcomes.iter().all(is_absent);
        outcomes
            .into_iter()
            .filter(|outcome| was_nowhere || !is_absent(outcome))
            .try_for_each(|outcome| outcome.map(drop))
    }
}
