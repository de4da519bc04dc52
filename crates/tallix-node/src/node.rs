//! All that one party holds, and the checks that need several parts of it.

use std::path::Path;
use std::sync::Arc;

use tallix_wire::{Cause, Config};
use thiserror::Error;

use crate::admission::Admission;
use crate::audit::Audit;
use crate::grants::Grants;
use crate::ledger::Ledger;
use crate::mesh::Mesh;
use crate::metrics::Metrics;
use crate::programs::Programs;
use crate::store::{Claim, Store, StoreError};
use crate::support::{megabytes, shortened};

/// No member's name and no id is longer, so a message need not repeat more of one.
pub(crate) const MOST_QUOTED_CHARACTERS: usize = 64;

#[derive(Debug, Error)]
pub(crate) enum NodeError {
    #[error("there is no client {0:?}")]
    NoSuchClient(String),
    #[error("there is no value {0:?}")]
    NoSuchValue(String),
    #[error("{client} would store {total} MiB, which is past the quota of {quota} MiB (limits.quota_megabytes)")]
    PastQuota { client: String, total: u64, quota: u32 },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl NodeError {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoSuchClient(_) | Self::NoSuchValue(_) => Cause::NotFound,
            Self::PastQuota { .. } => Cause::Quota,
            Self::Store(error) => error.cause(),
        }
    }
}

pub(crate) struct Node {
    pub config: Arc<Config>,
    pub mesh: Arc<Mesh>,
    pub admission: Admission,
    pub ledger: Ledger,
    pub programs: Programs,
    pub store: Store,
    pub grants: Grants,
    pub audit: Audit,
    pub metrics: Metrics,
}

impl Node {
    pub fn open(config: Config, index: usize, folder: &Path) -> Result<Self, StoreError> {
        let config = Arc::new(config);
        Ok(Self {
            store: Store::open(folder, &config, index)?,
            grants: Grants::open(folder)?,
            audit: Audit::open(folder)?,
            admission: Admission::new(&config.limits),
            ledger: Ledger::default(),
            mesh: Arc::new(Mesh::new(config.clone(), index)),
            programs: Programs::new(&config.cluster.clients),
            metrics: Metrics::new(),
            config,
        })
    }

    pub fn check_clients<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<(), NodeError> {
        let is_known = |name: &String| self.config.cluster.clients.iter().any(|client| client.name == *name);
        match names.into_iter().find(|name| !is_known(name)) {
            Some(unknown) => Err(NodeError::NoSuchClient(shortened(unknown, MOST_QUOTED_CHARACTERS))),
            None => Ok(()),
        }
    }

    /// The right to write a value of so many bytes.
    pub fn claim(&self, name: &str, client: &str, bytes: u64) -> Result<Claim<'_>, NodeError> {
        // The version that this one replaces does not count. Older ones, which failed writes left, do.
        let versions = self.store.versions(name);
        let own_sizes = versions
            .iter()
            .filter(|held| held.is_kept_by(client))
            .map(|held| held.bytes);
        let replaced = own_sizes.max().unwrap_or(0);
        let claim = self.store.claim(name, client, bytes.saturating_sub(replaced))?;
        self.check_quota(client, 0)?;
        Ok(claim)
    }

    /// Refuses what would take a client past its quota.
    pub fn check_quota(&self, client: &str, more_bytes: u64) -> Result<(), NodeError> {
        let bytes = self.store.bytes_of(client) + self.grants.bytes_of(client) + more_bytes;
        let quota = self.config.limits.quota_megabytes;
        if bytes > megabytes(quota) {
            return Err(NodeError::PastQuota {
                client: client.into(),
                total: bytes.div_ceil(megabytes(1)),
                quota,
            });
        }
        Ok(())
    }
}
