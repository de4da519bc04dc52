//! The gRPC routes, and who may call them.

use std::sync::Arc;

use tallix_wire::proto::jobs_server::{Jobs, JobsServer};
use tallix_wire::proto::peers_server::{Peers, PeersServer};
use tallix_wire::proto::{PeerMessage, RunEvent, RunRequest};
use tallix_wire::{Cluster, Credentials, MAX_MESSAGE_BYTES};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::adapters::Map;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use crate::job;
use crate::mesh::Arrivals;

pub(crate) struct Node {
    pub cluster: Cluster,
    pub index: usize,
    pub credentials: Credentials,
    pub arrivals: Arrivals,
}

impl Node {
    pub fn is_helper(&self) -> bool {
        self.index == self.cluster.protocol.helper()
    }

    pub fn serve(
        self,
        incoming: TcpIncoming,
    ) -> Result<impl Future<Output = Result<(), tonic::transport::Error>>, tonic::transport::Error> {
        let (mut server, routes) = (tallix_wire::server(&self.cluster, &self.credentials)?, Routes(Arc::new(self)));
        let jobs = JobsServer::new(routes.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(server
            .add_service(jobs)
            .add_service(PeersServer::new(routes))
            .serve_with_incoming(incoming.with_nodelay(Some(true))))
    }
}

#[derive(Clone)]
struct Routes(Arc<Node>);

fn certificate<T>(request: &Request<T>) -> Vec<u8> {
    request.peer_certs().and_then(|chain| Some(chain.first()?.to_vec())).unwrap_or_default()
}

#[tonic::async_trait]
impl Jobs for Routes {
    type RunStream = ReceiverStream<Result<RunEvent, Status>>;

    async fn run(&self, request: Request<Streaming<RunRequest>>) -> Result<Response<Self::RunStream>, Status> {
        self.0
            .cluster
            .client_with(&certificate(&request))
            .ok_or_else(|| Status::permission_denied("this certificate is not a client's"))?;
        let (events, stream) = mpsc::channel(8);
        job::spawn(Arc::clone(&self.0), request.into_inner(), events)?;
        Ok(Response::new(stream.into()))
    }
}

#[tonic::async_trait]
impl Peers for Routes {
    type ExchangeStream = Map<ReceiverStream<PeerMessage>, fn(PeerMessage) -> Result<PeerMessage, Status>>;

    async fn exchange(
        &self,
        request: Request<Streaming<PeerMessage>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let peer = self.0.cluster.party_with(&certificate(&request)).filter(|&peer| peer > self.0.index);
        let peer = peer
            .ok_or_else(|| Status::permission_denied("this certificate is not that of a party who dials this one"))?;
        let outgoing = self.0.welcome(peer, request.into_inner()).await?;
        Ok(Response::new(outgoing.map(Ok as _)))
    }
}
