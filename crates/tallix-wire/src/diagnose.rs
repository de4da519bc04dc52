//! Why a call to a party failed, or would fail.

use std::error::Error;

use tonic::Status;

use crate::proto::cluster_client::ClusterClient;
use crate::proto::{PartyStatus, StatusRequest};
use crate::{Config, LinkFault, VERSION, dial};

/// What the other end said, or else what went wrong with the link. Only a link's failure has a source.
pub fn describe(status: &Status) -> String {
    match status.source() {
        Some(source) => LinkFault::of_call(source).to_string(),
        None => status.message().into(),
    }
}

/// Why a party with this version and cluster digest cannot work with this member.
pub fn mismatch(config: &Config, version: &str, cluster_digest: &[u8]) -> Option<String> {
    if config.party_index().is_some() && version != VERSION {
        return Some(format!(
            "other version: it runs tallix {}, and this party runs {VERSION}",
            version.escape_debug()
        ));
    }
    (cluster_digest != config.cluster.digest())
        .then(|| "other configuration: its protocol, or its parties' certificates or their order, differ".into())
}

/// Asks a party for its status, and for that of its own links if `links` is set.
pub async fn probe(config: &Config, party: usize, links: bool) -> Result<PartyStatus, String> {
    let channel = dial(config, party).await.map_err(|fault| fault.to_string())?;
    let answer = ClusterClient::new(channel).status(StatusRequest { probe: links }).await;
    let status = answer.map_err(|status| describe(&status))?.into_inner();
    mismatch(config, &status.version, &status.cluster_digest).map_or(Ok(status), Err)
}
