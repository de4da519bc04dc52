//! All that one party holds.

use std::path::Path;

use tallix_wire::Config;

use crate::admission::Admission;
use crate::audit::Audit;
use crate::grants::Grants;
use crate::ledger::Ledger;
use crate::mesh::Arrivals;
use crate::metrics::Metrics;
use crate::programs::Programs;
use crate::store::Store;

pub(crate) struct Node {
    pub config: Config,
    pub index: usize,
    pub arrivals: Arrivals,
    pub admission: Admission,
    pub ledger: Ledger,
    pub programs: Programs,
    pub store: Store,
    pub grants: Grants,
    pub audit: Audit,
    pub metrics: Metrics,
    /// Every message of a job that this party has read, with its sender.
    #[cfg(test)]
    pub view: std::sync::Mutex<Vec<(String, Vec<u8>)>>,
}

impl Node {
    pub fn open(config: Config, index: usize, folder: &Path) -> Result<Self, tonic::Status> {
        Ok(Self {
            store: Store::open(folder, &config, index)?,
            grants: Grants::open(folder)?,
            audit: Audit::open(folder)?,
            admission: Admission::new(&config.limits),
            ledger: Ledger::default(),
            arrivals: Arrivals::default(),
            programs: Programs::new(&config.cluster.clients),
            metrics: Metrics::new(),
            #[cfg(test)]
            view: Default::default(),
            config,
            index,
        })
    }

    pub fn is_helper(&self) -> bool {
        self.index == tallix_mpc::helper_index(self.config.cluster.protocol)
    }

    pub fn peers(&self) -> impl Iterator<Item = usize> {
        (0..self.config.cluster.parties.len()).filter(|&peer| peer != self.index)
    }

    pub fn check_clients<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<(), tonic::Status> {
        match names
            .into_iter()
            .find(|&name| self.config.cluster.clients.iter().all(|client| client.name != *name))
        {
            Some(unknown) => Err(tonic::Status::not_found(format!(
                "there is no client {:?}",
                unknown.chars().take(64).collect::<String>()
            ))),
            None => Ok(()),
        }
    }

    /// The right to write a value of so many bytes.
    pub fn claim(&self, name: &str, client: &str, bytes: u64) -> Result<crate::store::Claim<'_>, tonic::Status> {
        // The version that this one replaces does not count. Older ones, which failed writes left, do.
        let replaced = self
            .store
            .versions(name)
            .iter()
            .filter(|held| held.is_kept_by(client))
            .map(|held| held.bytes)
            .max()
            .unwrap_or(0);
        let claim = self.store.claim(name, client, bytes.saturating_sub(replaced))?;
        self.check_quota(client, 0).map(|()| claim)
    }

    /// Refuses what would take a client past its quota.
    pub fn check_quota(&self, client: &str, more: u64) -> Result<(), tonic::Status> {
        let (used, quota) = (
            self.store.bytes_of(client) + self.grants.bytes_of(client),
            self.config.limits.quota_megabytes,
        );
        if used + more > crate::megabytes(quota) {
            let total = (used + more).div_ceil(1 << 20);
            return Err(tonic::Status::resource_exhausted(format!(
                "{client} would store {total} MiB, which is past the quota of {quota} MiB (limits.quota_megabytes)"
            )));
        }
        Ok(())
    }

    #[cfg(test)]
    pub fn record(&self, sender: &str, message: &impl prost::Message) {
        crate::lock(&self.view).push((sender.into(), message.encode_to_vec()));
    }
}
