//! HTTP/2 and TLS settings, the same for every link. There is no plaintext mode.

use tonic::transport::{self, Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use crate::Config;

/// The longest program, and 16 MiB for the rest of its job.
pub const MAX_MESSAGE_BYTES: usize = 272 << 20;

/// How far a sender may run ahead of its reader. Each job has its own connections, so this is the helper's credit.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;
const CALLS_PER_CONNECTION: u32 = 16;

fn identity(config: &Config) -> Identity {
    Identity::from_pem(&config.credentials.member.certificate_pem, config.credentials.key_pem.as_bytes())
}

/// A server for the cluster's members. Its routes must still match the caller's certificate to a member.
pub fn server(config: &Config) -> Result<Server, transport::Error> {
    let (members, patience) = (
        config.cluster.parties.iter().map(|party| &party.member).chain(&config.cluster.clients),
        config.limits.peer_timeout(),
    );
    let trusted =
        Certificate::from_pem(members.map(|member| &member.certificate_pem[..]).collect::<Vec<_>>().join("\n"));
    Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .http2_keepalive_interval(Some(patience / 4))
        .http2_keepalive_timeout(Some(patience * 3 / 4))
        .tls_config(ServerTlsConfig::new().identity(identity(config)).client_ca_root(trusted).timeout(patience))
}

/// Connects to a party, trusting its certificate alone. A party that answers no ping within the time-out is lost.
pub async fn dial(config: &Config, party: usize) -> Result<Channel, transport::Error> {
    let (server, patience) = (&config.cluster.parties[party], config.limits.peer_timeout());
    let tls = ClientTlsConfig::new()
        .identity(identity(config))
        .ca_certificate(Certificate::from_pem(&server.member.certificate_pem));
    Endpoint::from_shared(format!("https://{}", server.address))?
        .tcp_nodelay(true)
        .connect_timeout(patience)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(patience / 4)
        .keep_alive_timeout(patience * 3 / 4)
        .tls_config(tls.domain_name(&server.member.name).timeout(patience))?
        .connect()
        .await
}
