//! The `Peers` and `Cluster` services.

use tallix_wire::proto::cluster_server::Cluster;
use tallix_wire::proto::peers_server::Peers;
use tallix_wire::proto::{FetchRequest, FilePiece, LinkStatus, PartyStatus, PeerMessage, StatusRequest};
use tokio_stream::StreamExt;
use tokio_stream::adapters::Map;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Routes;
use super::callers::is_caller;

const PIECE_BYTES: usize = 1 << 20;

impl Routes {
    fn party<T>(&self, request: &Request<T>) -> Option<usize> {
        self.node
            .config
            .cluster
            .parties
            .iter()
            .position(|party| is_caller(request, &party.member))
    }
}

#[tonic::async_trait]
impl Peers for Routes {
    type ExchangeStream = Map<ReceiverStream<PeerMessage>, fn(PeerMessage) -> Result<PeerMessage, Status>>;

    type FetchStream = ReceiverStream<Result<FilePiece, Status>>;

    async fn fetch(&self, request: Request<FetchRequest>) -> Result<Response<Self::FetchStream>, Status> {
        if self.party(&request) != Some(self.node.mesh.index) {
            return Err(Status::permission_denied(
                "shares are copied only between one party's own daemons",
            ));
        }
        let FetchRequest { value, keeper } = request.into_inner();
        let (wanted, (pieces, stream)) = (value.unwrap_or_default(), tokio::sync::mpsc::channel(4));
        let opened = self
            .node
            .store
            .open_versions(&wanted.name)
            .into_iter()
            .find(|opened| opened.held.version().id == wanted.version && opened.held.is_kept_by(&keeper));
        let decision = opened.ok_or_else(|| Status::not_found("it does not hold that version"));
        let (node, subject) = (self.node.clone(), serde_json::json!({"value": wanted.name}));
        // The audit log waits for the disk.
        let logged =
            tokio::task::spawn_blocking(move || node.audit.decide(&keeper, "copy to another lane", subject, decision));
        let opened = logged
            .await
            .map_err(|_| Status::internal("the request's thread failed"))??;
        let (file_bytes, mut reader) = (opened.held.bytes, opened.reader?);
        tokio::task::spawn_blocking(move || {
            let sizes = (0..file_bytes)
                .step_by(PIECE_BYTES)
                .map(|start| PIECE_BYTES.min((file_bytes - start) as usize));
            sizes
                .map(|size| {
                    reader.read(size).map(|bytes| FilePiece {
                        file_bytes,
                        bytes: bytes.into(),
                    })
                })
                .all(|piece| pieces.blocking_send(piece.map_err(Status::from)).is_ok())
        });
        Ok(Response::new(stream.into()))
    }

    async fn exchange(
        &self,
        request: Request<Streaming<PeerMessage>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let peer = self.party(&request).filter(|&peer| peer > self.node.mesh.index);
        let peer = peer
            .ok_or_else(|| Status::permission_denied("this certificate is not that of a party who dials this one"))?;
        Ok(Response::new(
            self.node
                .mesh
                .welcome(peer, request.into_inner())
                .await
                .map_err(|fault| Status::aborted(fault.to_string()))?
                .map(Ok as _),
        ))
    }
}

#[tonic::async_trait]
impl Cluster for Routes {
    async fn status(&self, request: Request<StatusRequest>) -> Result<Response<PartyStatus>, Status> {
        let _caller = self
            .party(&request)
            .is_none()
            .then(|| self.clients.admit(&request))
            .transpose()?;
        let config = &self.node.config;
        let link = |peer| async move {
            LinkStatus {
                party: config.cluster.name(peer).into(),
                problem: tallix_wire::probe(config, peer, false)
                    .await
                    .err()
                    .map(|fault| fault.to_string())
                    .unwrap_or_default(),
            }
        };
        let peers: Vec<_> = self.node.mesh.peers().filter(|_| request.get_ref().probe).collect();
        Ok(Response::new(PartyStatus {
            version: tallix_wire::VERSION.into(),
            cluster_digest: config.cluster.digest().to_vec().into(),
            draining: self.node.ledger.draining.is_cancelled(),
            links: futures::future::join_all(peers.into_iter().map(link)).await,
        }))
    }
}
