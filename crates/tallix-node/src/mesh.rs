//! Joins the parties of one job pairwise.

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;
use tallix_mpc::LinkError;
use tallix_wire::CallFault;
use tallix_wire::proto::peer_message::Kind;
use tallix_wire::proto::peers_client::PeersClient;
use tallix_wire::proto::{Hello, PeerMessage};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use crate::lock;
use crate::node::Node;

/// The frames that the helper may queue for a peer beyond the HTTP/2 window.
const HELPER_QUEUE: usize = 8;

pub(crate) struct Connection {
    pub outgoing: mpsc::Sender<PeerMessage>,
    pub incoming: Streaming<PeerMessage>,
    pub hello: Hello,
}

/// Connections from peers that wait for their job here, by job and peer.
#[derive(Default)]
pub(crate) struct Arrivals {
    waiting: Mutex<HashMap<(Bytes, usize), Connection>>,
    changed: Notify,
}

impl Arrivals {
    fn take(&self, key: &(Bytes, usize)) -> Option<Connection> {
        lock(&self.waiting).remove(key)
    }

    fn put(&self, key: (Bytes, usize), connection: Connection) {
        let mut waiting = lock(&self.waiting);
        waiting.retain(|_, connection| !connection.outgoing.is_closed());
        waiting.insert(key, connection);
        self.changed.notify_waiters();
    }
}

/// Nothing if the peer has left.
async fn read_hello(incoming: &mut Streaming<PeerMessage>) -> Result<Option<Hello>, Status> {
    let kind = incoming.message().await?.and_then(|message| message.kind);
    Ok(if let Some(Kind::Hello(hello)) = kind {
        Some(hello)
    } else {
        None
    })
}

impl Node {
    /// Tells a peer that has left the job, and so gave nothing, from one whose link is broken.
    pub fn heard_from<T>(&self, peer: usize, answer: Result<Option<T>, String>) -> Result<T, LinkError> {
        let party = || self.config.cluster.name(peer).into();
        answer
            .map_err(|reason| LinkError::Lost { party: party(), reason })?
            .ok_or_else(|| LinkError::Left { party: party() })
    }

    /// An evaluator never waits to send: its peer is at most a round behind.
    fn queue(&self) -> (mpsc::Sender<PeerMessage>, ReceiverStream<PeerMessage>) {
        let (sender, receiver) = mpsc::channel(if self.is_helper() {
            HELPER_QUEUE
        } else {
            Semaphore::MAX_PERMITS
        });
        (sender, receiver.into())
    }

    pub async fn welcome(
        &self,
        peer: usize,
        mut incoming: Streaming<PeerMessage>,
    ) -> Result<ReceiverStream<PeerMessage>, Status> {
        let hello = read_hello(&mut incoming)
            .await?
            .ok_or_else(|| Status::aborted("a link starts with a hello"))?;
        let (outgoing, stream) = self.queue();
        self.arrivals.put(
            (hello.job_id.clone(), peer),
            Connection {
                outgoing,
                incoming,
                hello,
            },
        );
        Ok(stream)
    }

    async fn meet(&self, peer: usize, hello: &Hello) -> Result<Option<Connection>, String> {
        let greeting = PeerMessage {
            kind: Some(Kind::Hello(hello.clone())),
        };
        if peer < self.index {
            let channel = tallix_wire::dial(&self.config, peer)
                .await
                .map_err(|fault| fault.to_string())?;
            let (outgoing, stream) = self.queue();
            outgoing.send(greeting).await.map_err(|error| error.to_string())?;
            let mut incoming = PeersClient::new(channel)
                .exchange(stream)
                .await
                .map_err(|status| CallFault::from(&status).to_string())?
                .into_inner();
            let hello = read_hello(&mut incoming)
                .await
                .map_err(|status| CallFault::from(&status).to_string())?;
            return Ok(hello.map(|hello| Connection {
                hello,
                outgoing,
                incoming,
            }));
        }
        loop {
            let changed = self.arrivals.changed.notified();
            if let Some(connection) = self.arrivals.take(&(hello.job_id.clone(), peer)) {
                return Ok(connection.outgoing.send(greeting).await.ok().map(|()| connection));
            }
            changed.await;
        }
    }

    /// A connection to each other party, whose job has the same digest.
    pub async fn join(&self, hello: &Hello) -> Result<Vec<Option<Connection>>, LinkError> {
        // A peer is late if it is still being sent the job, or compiling it.
        let (mut connections, patience) = (Vec::new(), crate::seconds(self.config.limits.client_timeout_seconds));
        for peer in 0..self.config.cluster.parties.len() {
            if peer == self.index {
                connections.push(None);
                continue;
            }
            let met = timeout(patience, self.meet(peer, hello))
                .await
                .unwrap_or_else(|_| Err("it did not join the job in time".into()));
            let (met, party) = (self.heard_from(peer, met)?, self.config.cluster.name(peer));
            #[cfg(test)]
            self.record(party, &met.hello);
            let other_job = (met.hello.job_digest != hello.job_digest).then(|| "it was given a different job".into());
            match tallix_wire::check_match(&self.config, &met.hello.version, &met.hello.cluster_digest)
                .err()
                .map(|fault| fault.to_string())
                .or(other_job)
            {
                Some(reason) => {
                    return Err(LinkError::Lost {
                        party: party.into(),
                        reason,
                    });
                }
                None => connections.push(Some(met)),
            }
        }
        Ok(connections)
    }
}
