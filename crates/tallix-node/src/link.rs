//! The engine's link, over gRPC streams. The job's own thread reads them, so a frame is not copied between tasks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tallix_mpc::{Frame, Link, LinkError};
use tallix_wire::proto::peer_message::Kind;
use tallix_wire::proto::{self, Empty, PeerMessage};

use crate::job::Watch;
use crate::mesh::Connection;
use crate::node::Node;

/// A trace leaves out shorter waits, and those past this many.
const SHORTEST_WAIT: Duration = Duration::from_micros(20);
const MOST_WAITS: usize = 100_000;

/// When a party waited, and for whom.
pub(crate) type Waits = Vec<(Instant, Instant, usize)>;

#[derive(Clone)]
pub(crate) struct GrpcLink {
    pub node: Arc<Node>,
    pub watch: Watch,
    pub connections: Rc<RefCell<Vec<Option<Connection>>>>,
    pub waits: Rc<RefCell<Option<Waits>>>,
}

impl GrpcLink {
    /// `act` gives nothing if the peer has left the job.
    fn with_peer<T>(
        &self,
        peer: usize,
        act: impl AsyncFnOnce(&mut Connection) -> Result<Option<T>, String>,
    ) -> Result<T, LinkError> {
        let (start, mut connections) = (Instant::now(), self.connections.borrow_mut());
        let result = self.watch.wait(act(connections[peer]
            .as_mut()
            .expect("a party sends nothing to itself")))?;
        if let Some(waits) = self
            .waits
            .borrow_mut()
            .as_mut()
            .filter(|waits| waits.len() < MOST_WAITS && start.elapsed() >= SHORTEST_WAIT)
        {
            waits.push((start, Instant::now(), peer));
        }
        self.node.heard_from(peer, result)
    }

    pub fn write(&self, to: usize, kind: Kind) -> Result<(), LinkError> {
        self.with_peer(to, async |connection| {
            Ok(connection.outgoing.send(PeerMessage { kind: Some(kind) }).await.ok())
        })
    }

    /// The next message, which `expected` must take.
    pub fn read<T>(&self, from: usize, expected: impl FnOnce(Kind) -> Option<T>) -> Result<T, LinkError> {
        let message = self.with_peer(from, async |connection| {
            connection
                .incoming
                .message()
                .await
                .map_err(|status| tallix_wire::CallFault::from(&status).to_string())
        })?;
        #[cfg(test)]
        self.node.record(&self.name(from), &message);
        message
            .kind
            .and_then(expected)
            .ok_or_else(|| LinkError::OutOfStep { party: self.name(from) })
    }

    /// A barrier at which `act` runs once all parties before this one have reached it, and before any later one does.
    pub fn in_turn<T, E: From<LinkError>>(&self, act: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.await_barriers(|peer| peer < self.node.index)?;
        let result = act()?;
        self.announce()?;
        Ok(self.await_barriers(|peer| peer > self.node.index).map(|()| result)?)
    }

    /// Returns once every party has called it.
    pub fn barrier(&self) -> Result<(), LinkError> {
        self.announce().and_then(|()| self.await_barriers(|_| true))
    }

    fn announce(&self) -> Result<(), LinkError> {
        self.node
            .peers()
            .try_for_each(|peer| self.write(peer, Kind::Barrier(Empty {})))
    }

    fn await_barriers(&self, from: impl Fn(usize) -> bool) -> Result<(), LinkError> {
        self.node
            .peers()
            .filter(|&peer| from(peer))
            .try_for_each(|peer| self.read(peer, |kind| matches!(kind, Kind::Barrier(_)).then_some(())))
    }

    /// Ends each stream, and reads the peer's to its end, so that no reset overtakes the last barrier.
    pub fn close(&self) {
        for Connection { mut incoming, .. } in self.connections.take().into_iter().flatten() {
            self.watch
                .runtime
                .spawn(async move { incoming.message().await.map(drop) });
        }
    }
}

impl Link for GrpcLink {
    fn name(&self, party: usize) -> String {
        self.node.config.cluster.name(party).into()
    }

    fn send(&mut self, to: usize, Frame { round, digest, payload }: Frame) -> Result<(), LinkError> {
        self.write(to, Kind::Frame(proto::Frame { round, digest, payload }))
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        self.read(from, |kind| {
            if let Kind::Frame(proto::Frame { round, digest, payload }) = kind {
                Some(Frame { round, digest, payload })
            } else {
                None
            }
        })
    }

    fn check(&mut self) -> Result<(), LinkError> {
        self.watch.check()
    }
}
