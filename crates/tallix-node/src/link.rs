//! The engine's link, over gRPC streams. The job's own thread reads them, so a frame is not copied between tasks.

use std::cell::RefCell;
use std::rc::Rc;

use tallix_mpc::{Frame, Link, LinkError, Protocol};
use tallix_wire::proto::peer_message::Kind;
use tallix_wire::proto::{self, Barrier, PeerMessage};
use tokio::runtime::Handle;

use crate::job::Events;
use crate::mesh::Connection;

#[derive(Clone)]
pub(crate) struct GrpcLink {
    pub protocol: Protocol,
    pub connections: Rc<RefCell<Vec<Option<Connection>>>>,
    pub runtime: Handle,
    /// Closed when the client has gone.
    pub events: Events,
}

impl GrpcLink {
    fn with_peer<T>(
        &self,
        peer: usize,
        act: impl AsyncFnOnce(&mut Connection) -> Result<T, String>,
    ) -> Result<T, LinkError> {
        let mut connections = self.connections.borrow_mut();
        let connection = connections[peer].as_mut().expect("a party sends nothing to itself");
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                result = act(connection) => result.map_err(|reason| LinkError::Lost { party: self.protocol.party_name(peer), reason }),
                () = self.events.closed() => Err(LinkError::Cancelled),
            }
        })
    }

    fn write(&self, to: usize, kind: Kind) -> Result<(), LinkError> {
        self.with_peer(to, async |connection| {
            connection.outgoing.send(PeerMessage { kind: Some(kind) }).await.map_err(|_| "it left the job".into())
        })
    }

    fn read(&self, from: usize) -> Result<Kind, LinkError> {
        self.with_peer(from, async |connection| {
            let message = connection.incoming.message().await.map_err(|status| tallix_wire::describe(&status))?;
            message.and_then(|message| message.kind).ok_or_else(|| "it left the job".into())
        })
    }

    fn out_of_step(&self, peer: usize) -> LinkError {
        LinkError::OutOfStep { party: self.protocol.party_name(peer) }
    }

    /// Returns once every party has called it.
    pub fn barrier(&self) -> Result<(), LinkError> {
        let peers: Vec<_> =
            (0..self.protocol.parties()).filter(|&peer| self.connections.borrow()[peer].is_some()).collect();
        peers.iter().try_for_each(|&peer| self.write(peer, Kind::Barrier(Barrier {})))?;
        peers.iter().try_for_each(|&peer| {
            if let Kind::Barrier(_) = self.read(peer)? { Ok(()) } else { Err(self.out_of_step(peer)) }
        })
    }

    /// Ends each stream, and reads the peer's to its end, so that no reset overtakes the last barrier.
    pub fn close(&self) {
        for Connection { mut incoming, .. } in self.connections.take().into_iter().flatten() {
            self.runtime.spawn(async move { incoming.message().await.map(drop) });
        }
    }
}

impl Link for GrpcLink {
    fn send(&mut self, to: usize, Frame { round, digest, payload }: Frame) -> Result<(), LinkError> {
        self.write(to, Kind::Frame(proto::Frame { round, digest, payload }))
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        match self.read(from)? {
            Kind::Frame(proto::Frame { round, digest, payload }) => Ok(Frame { round, digest, payload }),
            _ => Err(self.out_of_step(from)),
        }
    }

    fn check(&mut self) -> Result<(), LinkError> {
        if self.events.is_closed() { Err(LinkError::Cancelled) } else { Ok(()) }
    }
}
