//! The `Peers` and `Cluster` services.

use tallix_wire::proto::cluster_server::Cluster;
use tallix_wire::proto::peers_server::Peers;
use tallix_wire::proto::{LinkStatus, PartyStatus, PeerMessage, StatusRequest};
use tokio_stream::StreamExt;
use tokio_stream::adapters::Map;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Routes;

#[tonic::async_trait]
impl Peers for Routes {
    type ExchangeStream = Map<ReceiverStream<PeerMessage>, fn(PeerMessage) -> Result<PeerMessage, Status>>;

    async fn exchange(
        &self,
        request: Request<Streaming<PeerMessage>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let peer = self.party(&request).filter(|&peer| peer > self.node.index);
        let peer = peer
            .ok_or_else(|| Status::permission_denied("this certificate is not that of a party who dials this one"))?;
        Ok(Response::new(self.node.welcome(peer, request.into_inner()).await?.map(Ok as _)))
    }
}

#[tonic::async_trait]
impl Cluster for Routes {
    async fn status(&self, request: Request<StatusRequest>) -> Result<Response<PartyStatus>, Status> {
        if self.party(&request).is_none() {
            self.client(&request)?;
        }
        let config = &self.node.config;
        let link = |peer| async move {
            LinkStatus {
                party: config.cluster.name(peer).into(),
                problem: tallix_wire::probe(config, peer, false).await.err().unwrap_or_default(),
            }
        };
        let peers: Vec<_> = self.node.peers().filter(|_| request.get_ref().probe).collect();
        Ok(Response::new(PartyStatus {
            version: tallix_wire::VERSION.into(),
            cluster_digest: config.cluster.digest().to_vec().into(),
            draining: self.node.ledger.draining.is_cancelled(),
            links: futures::future::join_all(peers.into_iter().map(link)).await,
        }))
    }
}
