//! A party or a dealer as a long-running process.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tallix_wire::Config;
use thiserror::Error;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::node::Node;
use crate::{metrics, service};

/// The pause between probes of a link grows from the first to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Error)]
pub enum DaemonError {
    #[error(
        "the configuration is a client's: a daemon's name is under [[parties]] or [dealer], and it has a [daemon] table"
    )]
    NotADaemon,
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot start: {0}")]
    Start(String),
}

impl DaemonError {
    pub(crate) fn start(error: impl std::error::Error) -> Self {
        Self::Start(error.to_string())
    }

    pub(crate) fn store(status: tonic::Status) -> Self {
        Self::Start(status.message().into())
    }
}

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener, DaemonError> {
    TcpListener::bind(address)
        .await
        .map_err(|error| DaemonError::Listen(address, error))
}

/// Jobs dial for themselves. This only keeps the log and the metrics up to date.
async fn watch(node: Arc<Node>, peer: usize) {
    let (name, mut pause, mut last) = (node.config.cluster.name(peer), FIRST_PAUSE, None);
    loop {
        let problem = tallix_wire::probe(&node.config, peer, false)
            .await
            .err()
            .map(|fault| fault.to_string());
        node.metrics.set_peer(name, problem.is_none());
        if last.as_ref() != Some(&problem) {
            pause = FIRST_PAUSE;
            match &problem {
                Some(problem) => tracing::warn!(peer = name, problem, "the link is down"),
                None => tracing::info!(peer = name, "the link is up"),
            }
        }
        (last, pause) = (Some(problem), LONGEST_PAUSE.min(2 * pause));
        sleep(pause).await;
    }
}

/// Serves until `stop` ends. Then it refuses new jobs, and waits up to `drain_seconds` for those that it has.
pub async fn serve(config: Config, stop: impl Future<Output = ()>) -> Result<(), DaemonError> {
    let (index, daemon) = config
        .party_index()
        .zip(config.daemon.clone())
        .ok_or(DaemonError::NotADaemon)?;
    let node = Arc::new(Node::open(config, index, &daemon.store).map_err(DaemonError::store)?);
    let mut tasks = tokio::task::JoinSet::new();
    tasks.spawn(service::serve(node.clone(), listen(daemon.listen).await?)?);
    if let Some(address) = daemon.metrics {
        let server = axum::serve(listen(address).await?, metrics::routes(node.clone()));
        tasks.spawn(async { drop(server.await) });
    }
    node.peers()
        .for_each(|peer| drop(tasks.spawn(watch(node.clone(), peer))));
    tracing::info!(name = node.config.cluster.name(index), address = %daemon.listen, version = tallix_wire::VERSION, "listening");

    stop.await;
    node.ledger.draining.cancel();
    tracing::info!(jobs = node.ledger.unfinished(), "draining");
    let drained = async {
        // One more pause lets the last job's events leave.
        while {
            let is_busy = node.ledger.unfinished() > 0;
            sleep(FIRST_PAUSE).await;
            is_busy
        } {}
    };
    if timeout(crate::seconds(node.config.limits.drain_seconds), drained)
        .await
        .is_err()
    {
        tracing::warn!(
            jobs = node.ledger.unfinished(),
            "stopping with jobs unfinished (limits.drain_seconds)"
        );
    }
    Ok(())
}
