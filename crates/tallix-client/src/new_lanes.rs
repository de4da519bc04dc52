//! Bringing a client's values and grants to lanes that were added later.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use tallix_wire::MAX_MESSAGE_BYTES;
use tallix_wire::proto::values_client::ValuesClient;
use tallix_wire::proto::{AllowRequest, GiveUpRequest};

use crate::lanes::Lane;
use crate::values::agreed_version;
use crate::{Client, Error};

/// What only some of the old lanes have may be half removed or half revoked, so it is not spread.
fn uneven(what: String) -> Error {
    Error::Config(format!(
        "{what} differs between the lanes that are not new: repeat the put, allow, removal or revocation that failed"
    ))
}

impl Lane {
    /// The least that any party gave up is what the lane has given up.
    async fn give_up(&self, id: &str, runs: u64) -> Result<Option<AllowRequest>, Error> {
        let ask = |channel| async {
            ValuesClient::new(channel)
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .give_up_runs(GiveUpRequest { id: id.into(), runs })
                .await
        };
        let mut answers = self.ask_all(ask).await?;
        let runs = answers.iter().filter_map(|answer| answer.runs).min();
        answers.iter_mut().for_each(|answer| answer.runs = runs);
        // The owner is about to approve this again, so no single party may choose it.
        Ok(answers.pop().filter(|last| answers.iter().all(|answer| answer == last)))
    }
}

impl Client {
    /// Gives the lanes with these numbers, which count from 1, the values that this client keeps and the grants that it
    /// has given. Each party copies its shares from its own daemon in another lane. The other lanes give up an even part
    /// of each grant's runs. Calling it again is harmless.
    pub async fn fill_lanes(&self, numbers: &[usize]) -> Result<(), Error> {
        let (new, old): (Vec<_>, Vec<_>) = self.lanes.iter().partition(|lane| numbers.contains(&(lane.index + 1)));
        if old.is_empty() || !numbers.iter().all(|number| (1..=self.lanes.len()).contains(number)) {
            return Err(Error::Config(format!(
                "this client's file has lanes 1 to {}; list a new lane under [[lanes]], and name only the new ones",
                self.lanes.len()
            )));
        }
        self.fill_values(&old, &new).await?;
        self.fill_grants(&old, &new).await
    }

    async fn fill_values(&self, old: &[&Lane], new: &[&Lane]) -> Result<(), Error> {
        let list = |lanes: &[&'_ Lane]| {
            lanes
                .iter()
                .map(|lane| &self.lanes[lane.index])
                .map(|lane| lane.values(""))
                .collect::<Vec<_>>()
        };
        let (held, present) = (try_join_all(list(old)).await?, try_join_all(list(new)).await?);
        let names: BTreeSet<_> = held
            .iter()
            .flatten()
            .filter(|(_, (value, _))| value.keeper == self.name())
            .map(|(name, _)| name)
            .collect();
        for name in names {
            let version = agreed_version(&held, name).ok_or_else(|| uneven(format!("the value {name:?}")))?;
            let lacking: Vec<_> = new
                .iter()
                .zip(present.chunks(1))
                .filter(|(_, values)| agreed_version(values, name) != Some(version))
                .map(|(lane, _)| *lane)
                .collect();
            self.copy(name, version, &lacking).await?;
        }
        Ok(())
    }

    async fn fill_grants(&self, old: &[&Lane], new: &[&Lane]) -> Result<(), Error> {
        let list = |lanes: &[&'_ Lane]| {
            lanes
                .iter()
                .map(|lane| self.lanes[lane.index].grants())
                .collect::<Vec<_>>()
        };
        let (held, present) = (try_join_all(list(old)).await?, try_join_all(list(new)).await?);
        let ids: BTreeSet<_> = held
            .iter()
            .flatten()
            .filter(|(_, grant)| grant.owner == self.name())
            .map(|(id, _)| id)
            .collect();
        for id in ids {
            let lacking: Vec<_> = new
                .iter()
                .zip(&present)
                .filter(|(_, grants)| !grants.get(id).is_some_and(|grant| grant.is_complete))
                .map(|(lane, _)| *lane)
                .collect();
            let copies: Option<Vec<_>> = held
                .iter()
                .map(|grants| grants.get(id).filter(|grant| grant.is_complete))
                .collect();
            let (copies, mut requests) = (copies.ok_or_else(|| uneven(format!("the grant {id}")))?, Vec::new());
            if lacking.is_empty() {
                continue;
            }
            for (lane, grant) in old.iter().zip(copies) {
                let runs = grant.runs_left.unwrap_or(0) / (old.len() + lacking.len()) as u64 * lacking.len() as u64;
                requests.push(
                    lane.give_up(id, runs)
                        .await?
                        .ok_or_else(|| uneven(format!("the grant {id}")))?,
                );
            }
            let runs = requests
                .iter()
                .filter_map(|request| request.runs)
                .reduce(u64::saturating_add);
            self.allow_in(
                &lacking,
                AllowRequest {
                    runs,
                    ..requests.swap_remove(0)
                },
            )
            .await?;
        }
        Ok(())
    }
}
