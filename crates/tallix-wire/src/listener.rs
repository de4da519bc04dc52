//! Accepts connections up to a limit, and lets in those of members.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::liveness::Watched;
use crate::socket::{BATCH_BYTES, Socket};
use crate::{Config, LinkFault, tls};

/// How long to pause when accepting fails, as it does for want of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

type Connection = Watched<TlsStream<Socket>>;

/// The connections for [`crate::server`]. Those past `limits.connections` are closed at once.
pub fn incoming(
    config: &Config,
    listener: TcpListener,
) -> Result<impl Stream<Item = Result<Connection, Infallible>> + use<>, LinkFault> {
    let acceptor = tls::acceptor(config)?;
    let patience = config.limits.peer_timeout();
    let door = Door {
        listener,
        limit: config.limits.connections,
        places: Arc::new(Semaphore::new(config.limits.connections as usize)),
    };

    let callers = stream::unfold(door, async |door| Some((door.next_caller().await, door)));
    let handshakes = callers.map(move |(stream, place)| {
        let handshake = timeout(patience, shake_hands(acceptor.clone(), stream));
        tokio::spawn(async move { Some(Watched::new(handshake.await.ok()??, patience, Some(place))) })
    });
    // The places bound how many are under way.
    Ok(handshakes
        .buffer_unordered(usize::MAX)
        .filter_map(async |handshake| handshake.ok()?.map(Ok)))
}

struct Door {
    listener: TcpListener,
    limit: u32,
    places: Arc<Semaphore>,
}

impl Door {
    async fn next_caller(&self) -> (TcpStream, OwnedSemaphorePermit) {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => match self.places.clone().try_acquire_owned() {
                    Ok(place) => return (stream, place),
                    Err(_) => {
                        tracing::warn!(
                            "closed a connection past the limit of {} (limits.connections)",
                            self.limit
                        )
                    }
                },
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(PAUSE).await;
                }
            }
        }
    }
}

async fn shake_hands(acceptor: TlsAcceptor, stream: TcpStream) -> Option<TlsStream<Socket>> {
    stream.set_nodelay(true).ok()?;
    match acceptor
        .accept_with(Socket::new(stream), |tls| tls.set_buffer_limit(Some(BATCH_BYTES)))
        .into_fallible()
        .await
    {
        Ok(stream) => Some(stream),
        Err((_, mut stream)) => {
            // Closing with bytes unread would reset the connection, and lose the alert that tells the caller why.
            stream.shutdown().await.ok()?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok()?;
            None
        }
    }
}
