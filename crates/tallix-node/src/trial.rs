//! A whole cluster in this process: real servers on loopback, with throwaway certificates. It is private from nobody.

use std::io;
use std::net::Ipv4Addr;

use tallix_mpc::Protocol;
use tallix_wire::{Cluster, Credentials};
use thiserror::Error;
use tokio::runtime::Runtime;
use tonic::transport::server::TcpIncoming;

use crate::service::Node;

#[derive(Debug, Error)]
pub enum TrialError {
    #[error("cannot start a server on loopback: {0}")]
    Listen(#[from] io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

fn tls(error: impl std::error::Error + 'static) -> TrialError {
    TrialError::Tls(tallix_wire::describe(&error))
}

/// The servers stop when this is dropped.
pub struct Trial {
    pub cluster: Cluster,
    /// The cluster's one client.
    pub client: Credentials,
    runtimes: Vec<Option<Runtime>>,
}

impl Trial {
    pub fn start(protocol: Protocol) -> Result<Self, TrialError> {
        let (client, mut servers) = (Credentials::generate("client").map_err(tls)?, Vec::new());
        let mut cluster = Cluster { protocol, parties: Vec::new(), clients: vec![client.member.clone()] };
        for index in 0..protocol.parties() {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
            let listener = runtime.block_on(async { TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()) })?;
            let credentials = Credentials::generate(&protocol.party_name(index)).map_err(tls)?;
            cluster.parties.push((credentials.member.clone(), listener.local_addr()?.to_string()));
            servers.push((runtime, listener, credentials));
        }
        let mut runtimes = Vec::new();
        for (index, (runtime, listener, credentials)) in servers.into_iter().enumerate() {
            runtime.spawn(
                Node { cluster: cluster.clone(), index, credentials, arrivals: Default::default() }
                    .serve(listener)
                    .map_err(tls)?,
            );
            runtimes.push(Some(runtime));
        }
        Ok(Self { cluster, client, runtimes })
    }

    /// Drops a party's connections, as a crash would.
    pub fn stop(&mut self, party: usize) {
        self.runtimes[party].take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        (0..self.runtimes.len()).for_each(|party| self.stop(party));
    }
}
