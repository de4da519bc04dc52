//! Why a link is down, in words that an operator can act on.

use std::error::Error;

use crate::proto::cluster_client::ClusterClient;
use crate::proto::{PartyStatus, StatusRequest};
use crate::{Config, VERSION, dial};

/// What the TLS, HTTP/2 and socket libraries say, and what it means here. They give these causes only as text.
const MEANINGS: [(&[&str], &str); 7] = [
    (&["alert: CertificateExpired"], "expired: it takes this member's certificate to be out of date"),
    (
        &["certificate expired", "certificate not valid yet"],
        "expired: its certificate is out of date, or a clock is wrong",
    ),
    (
        &["invalid peer certificate"],
        "wrong name: the server at that address is not the one whose certificate is configured",
    ),
    (&["received fatal alert"], "unknown certificate: it does not accept this member's certificate"),
    (&["Connection refused"], "refused: nothing listens at that address"),
    (&["timed out", "deadline has elapsed", "Timeout"], "timed out: it does not answer"),
    (&["KeyMismatch"], "this member's key does not belong to its certificate"),
];

/// The innermost cause of an error, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    match (error.source(), error.downcast_ref::<tonic::Status>()) {
        (Some(source), _) => describe(source),
        (None, Some(status)) => status.message().into(),
        (None, None) => {
            let cause = error.to_string();
            let meaning = MEANINGS.iter().find(|(signs, _)| signs.iter().any(|sign| cause.contains(sign)));
            meaning.map_or_else(|| cause.clone(), |(_, meaning)| format!("{meaning} ({cause})"))
        }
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

/// In TLS 1.3 a server judges the caller's certificate after the handshake, and its alert may be lost as it closes.
fn refusal(status: tonic::Status) -> String {
    match describe(&status) {
        cause
            if ["closed", "broken pipe", "reset", "canceled"]
                .iter()
                .any(|sign| cause.to_lowercase().contains(sign)) =>
        {
            format!(
                "unknown certificate: it hung up after the handshake, as it does if this member's certificate is unlisted or expired ({cause})"
            )
        }
        cause => cause,
    }
}

/// Asks a party for its status, and for that of its own links if `links` is set.
pub async fn probe(config: &Config, party: usize, links: bool) -> Result<PartyStatus, String> {
    let channel = dial(config, party).await.map_err(|error| describe(&error))?;
    let status =
        ClusterClient::new(channel).status(StatusRequest { probe: links }).await.map_err(refusal)?.into_inner();
    mismatch(config, &status.version, &status.cluster_digest).map_or(Ok(status), Err)
}
