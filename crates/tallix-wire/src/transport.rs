//! HTTP/2 settings, the same for every link. There is no plaintext mode.

use std::time::Duration;

use hyper_util::rt::TokioIo;
use rustls_pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tonic::transport::{Channel, Endpoint, Server, Uri};

use crate::liveness::{CONNECTION_WINDOW_BYTES, Watched};
use crate::socket::{BATCH_BYTES, Socket};
use crate::{Config, LinkFault, tls};

/// The longest program, and 16 MiB for the rest of its job.
pub const MAX_MESSAGE_BYTES: usize = 272 << 20;

/// How far a sender may run ahead of its reader. A connection serves one job at a time, so this is the helper's credit.
const WINDOW_BYTES: u32 = CONNECTION_WINDOW_BYTES / 2;
const FRAME_BYTES: u32 = 1 << 20;
const CALLS_PER_CONNECTION: u32 = 16;
/// How often an idle link is pinged within one `peer_timeout_seconds`.
const PINGS_PER_TIMEOUT: u32 = 4;
/// A late answer to a ping ends no link: [`Watched`] decides that.
const PING_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// A server for the connections of [`crate::incoming`]. Its routes must still tell which member is calling.
pub fn server(config: &Config) -> Server {
    Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .http2_keepalive_interval(Some(config.limits.peer_timeout() / PINGS_PER_TIMEOUT))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
}

async fn connect(config: &Config, server: &crate::Server) -> Result<TlsStream<Socket>, LinkFault> {
    let connector = tls::connector(&config.credentials, &server.member)?;
    let name = ServerName::try_from(server.member.name.clone()).expect("a member's name is a label of a host name");
    let stream = TcpStream::connect(&server.address)
        .await
        .map_err(LinkFault::of_connecting)?;
    stream.set_nodelay(true).map_err(LinkFault::of_connecting)?;
    let connecting = connector.connect_with(name, Socket::new(stream), |tls| tls.set_buffer_limit(Some(BATCH_BYTES)));
    connecting.await.map_err(LinkFault::of_stream)
}

/// Connects to a party, trusting its certificate alone. The channel is that one connection, and makes no other.
pub async fn dial(config: &Config, party: usize) -> Result<Channel, LinkFault> {
    let server = &config.cluster.parties[party];
    let patience = config.limits.peer_timeout();
    let origin: Uri = format!("https://{}", server.address)
        .parse()
        .map_err(|_| LinkFault::Unreachable(format!("{:?} is no address", server.address)))?;
    let stream = timeout(patience, connect(config, server))
        .await
        .map_err(|_| LinkFault::TimedOut)??;

    let mut unused = Some(TokioIo::new(Watched::new(stream, patience, None)));
    let connector = tower::service_fn(move |_| std::future::ready(unused.take().ok_or(LinkFault::Closed)));
    // This address is never dialled. With `https`, tonic would add TLS a second time.
    Endpoint::from_static("http://connected")
        .origin(origin)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(patience / PINGS_PER_TIMEOUT)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true)
        .connect_with_connector(connector)
        .await
        .map_err(|error| LinkFault::of_call(&error))
}
