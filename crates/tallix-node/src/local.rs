//! A whole cluster in this process: real servers on loopback, with throwaway certificates. It is private from nobody.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tallix_mpc::{Protocol, party_name};
use tallix_wire::{Cluster, Config, Credentials, Limits, Server};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use crate::node::Node;
use crate::service;
use crate::start::{DaemonError, listen};

/// Longer than any process lives.
const CERTIFICATE_DAYS: u16 = 3650;

/// The servers stop, and what they stored is removed, when this is dropped.
pub struct LocalCluster {
    /// The configuration of the cluster's one client.
    pub client: Config,
    #[cfg(test)]
    pub(crate) nodes: Vec<Arc<Node>>,
    _runtimes: Vec<Background>,
    _stores: TempDir,
}

/// A runtime that stops without waiting for its tasks, so that it may be dropped inside another.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// A party that has its port, but does not know the others' yet.
struct Seat {
    runtime: Runtime,
    listener: TcpListener,
    credentials: Credentials,
}

fn credentials(name: &str) -> Result<Credentials, DaemonError> {
    Credentials::generate(name, CERTIFICATE_DAYS).map_err(DaemonError::start)
}

impl Seat {
    fn new(name: &str) -> Result<Self, DaemonError> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(DaemonError::start)?;
        let listener = runtime.block_on(listen((Ipv4Addr::LOCALHOST, 0).into()))?;
        Ok(Self {
            runtime,
            listener,
            credentials: credentials(name)?,
        })
    }

    fn server(&self) -> Result<Server, DaemonError> {
        let address = self.listener.local_addr().map_err(DaemonError::start)?;
        Ok(Server {
            member: self.credentials.member.clone(),
            address: address.to_string(),
        })
    }
}

impl LocalCluster {
    pub fn start(protocol: Protocol) -> Result<Self, DaemonError> {
        let stores = TempDir::with_prefix("tallix-").map_err(DaemonError::start)?;
        // The servers' runtimes cannot be entered from a thread that is inside another.
        let thread = std::thread::Builder::new().spawn(move || Self::start_in(stores, protocol, Limits::default()));
        thread
            .map_err(DaemonError::start)?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Each party's store is the folder in `stores` that has its index as a name. It must not be called from an
    /// asynchronous task.
    pub fn start_in(stores: TempDir, protocol: Protocol, limits: Limits) -> Result<Self, DaemonError> {
        let seats = (0..protocol.parties()).map(|index| Seat::new(&party_name(protocol, index)));
        let seats = seats.collect::<Result<Vec<_>, _>>()?;
        let credentials = credentials("client")?;
        let cluster = Cluster {
            protocol,
            parties: seats.iter().map(Seat::server).collect::<Result<_, _>>()?,
            clients: vec![credentials.member.clone()],
        };
        let client = Config {
            cluster,
            credentials,
            limits,
            further_lanes: Vec::new(),
            daemon: None,
        };

        let mut nodes = Vec::new();
        let mut runtimes = Vec::new();
        for (index, seat) in seats.into_iter().enumerate() {
            let config = Config {
                credentials: seat.credentials,
                ..client.clone()
            };
            let store = stores.path().join(index.to_string());
            let mut node = Node::open(config, index, &store).map_err(DaemonError::start)?;
            // The parties share this machine's cores.
            node.tile_threads = node.tile_threads.div_ceil(protocol.parties());
            let node = Arc::new(node);
            seat.runtime.spawn(service::serve(node.clone(), seat.listener)?);
            nodes.push(node);
            runtimes.push(Background(Some(seat.runtime)));
        }
        Ok(Self {
            client,
            #[cfg(test)]
            nodes,
            _runtimes: runtimes,
            _stores: stores,
        })
    }
}
