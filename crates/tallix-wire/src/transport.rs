//! HTTP/2 and TLS settings, the same for every link. There is no plaintext mode.

use std::error::Error;
use std::time::Duration;

use tonic::transport::{self, Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use crate::{Cluster, Credentials, MAX_PROGRAM_BYTES, Member};

pub const MAX_MESSAGE_BYTES: usize = MAX_PROGRAM_BYTES + (1 << 20);

/// How far a sender may run ahead of its reader. Each job has its own connections, so this is the helper's credit.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;
/// A peer that answers no ping for this long is lost.
const PATIENCE: Duration = Duration::from_secs(20);
const PING_INTERVAL: Duration = Duration::from_secs(5);

fn identity(credentials: &Credentials) -> Identity {
    Identity::from_pem(&credentials.member.certificate_pem, credentials.key_pem.as_bytes())
}

/// A server for the cluster's members. Its routes must still match the caller's certificate to a member.
pub fn server(cluster: &Cluster, own: &Credentials) -> Result<Server, transport::Error> {
    let members = cluster.parties.iter().map(|(party, _)| party).chain(&cluster.clients);
    let trusted = Certificate::from_pem(members.map(|member| &member.certificate_pem[..]).collect::<String>());
    Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PATIENCE))
        .tls_config(ServerTlsConfig::new().identity(identity(own)).client_ca_root(trusted).timeout(PATIENCE))
}

/// Connects to `party`, trusting its certificate alone.
pub async fn dial((party, address): &(Member, String), own: &Credentials) -> Result<Channel, transport::Error> {
    let trusted = Certificate::from_pem(&party.certificate_pem);
    Endpoint::from_shared(format!("https://{address}"))?
        .tcp_nodelay(true)
        .connect_timeout(PATIENCE)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PATIENCE)
        .tls_config(
            ClientTlsConfig::new()
                .identity(identity(own))
                .ca_certificate(trusted)
                .domain_name(&party.name)
                .timeout(PATIENCE),
        )?
        .connect()
        .await
}

/// The innermost cause of an error, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    match (error.source(), error.downcast_ref::<tonic::Status>()) {
        (Some(source), _) => describe(source),
        (None, Some(status)) => status.message().into(),
        (None, None) => error.to_string(),
    }
}
