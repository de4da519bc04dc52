//! A whole cluster in this process: real servers on loopback, with throwaway certificates. It is private from nobody.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tallix_mpc::Protocol;
use tallix_wire::{Cluster, Config, Credentials, Limits, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::daemon::{DaemonError, listen};
use crate::node::Node;
use crate::service;

const CERTIFICATE_DAYS: u16 = 3650;

/// The servers stop, and what they stored is removed, when this is dropped.
pub struct Trial {
    /// The configuration of the cluster's one client.
    pub client: Config,
    pub(crate) servers: Vec<(Arc<Node>, Runtime)>,
    _stores: TempDir,
}

impl Trial {
    /// It must not be called from an asynchronous task.
    pub fn start(protocol: Protocol) -> Result<Self, DaemonError> {
        Self::start_in(
            TempDir::with_prefix("tallix-").map_err(DaemonError::start)?,
            protocol,
            Limits::default(),
        )
    }

    /// Each party's store is the folder in `stores` that has its index as a name.
    pub fn start_in(stores: TempDir, protocol: Protocol, limits: Limits) -> Result<Self, DaemonError> {
        let generate = |name: &str| Credentials::generate(name, CERTIFICATE_DAYS).map_err(DaemonError::start);
        let (credentials, mut parties) = (generate("client")?, Vec::new());
        let mut cluster = Cluster {
            protocol,
            parties: Vec::new(),
            clients: vec![credentials.member.clone()],
        };
        for index in 0..protocol.parties() {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()
                .map_err(DaemonError::start)?;
            let (listener, credentials) = (
                runtime.block_on(listen((Ipv4Addr::LOCALHOST, 0).into()))?,
                generate(&tallix_mpc::party_name(protocol, index))?,
            );
            cluster.parties.push(Server {
                member: credentials.member.clone(),
                address: listener.local_addr().map_err(DaemonError::start)?.to_string(),
            });
            parties.push((runtime, listener, credentials));
        }
        let (client, mut servers) = (
            Config {
                cluster,
                credentials,
                limits,
                further_lanes: Vec::new(),
                daemon: None,
            },
            Vec::new(),
        );
        for (index, (runtime, listener, credentials)) in parties.into_iter().enumerate() {
            let node = Node::open(
                Config {
                    credentials,
                    ..client.clone()
                },
                index,
                &stores.path().join(index.to_string()),
            );
            let node = Arc::new(node.map_err(DaemonError::store)?);
            runtime.spawn(service::serve(node.clone(), listener)?);
            servers.push((node, runtime));
        }
        Ok(Self {
            client,
            servers,
            _stores: stores,
        })
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.servers
            .drain(..)
            .for_each(|(_, runtime)| runtime.shutdown_background());
    }
}
