//! A gRPC stream on loopback, with the TLS and HTTP/2 settings of a job: `cargo bench --bench link`.

use std::time::Instant;

use futures::StreamExt;
use futures::stream::BoxStream;
use tallix_client::Protocol;
use tallix_wire::proto::peer_message::Kind;
use tallix_wire::proto::peers_client::PeersClient;
use tallix_wire::proto::peers_server::{Peers, PeersServer};
use tallix_wire::proto::{FetchRequest, FilePiece, Frame, PeerMessage};
use tallix_wire::{Cluster, Config, Credentials, Limits, Server};
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FRAME_BYTES: usize = 256 << 10;
const FRAMES: usize = 4000;

struct Echo;

#[tonic::async_trait]
impl Peers for Echo {
    type ExchangeStream = Streaming<PeerMessage>;
    type FetchStream = BoxStream<'static, Result<FilePiece, Status>>;

    async fn exchange(
        &self,
        request: Request<Streaming<PeerMessage>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        Ok(Response::new(request.into_inner()))
    }

    async fn fetch(&self, _: Request<FetchRequest>) -> Result<Response<Self::FetchStream>, Status> {
        Err(Status::unimplemented("it only echoes"))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (credentials, listener) = (Credentials::generate("echo", 1)?, TcpIncoming::bind(([127, 0, 0, 1], 0).into())?);
    let parties = vec![Server { member: credentials.member.clone(), address: listener.local_addr()?.to_string() }];
    let cluster = Cluster { protocol: Protocol::Plain, parties, clients: Vec::new() };
    let config = Config { cluster, credentials, limits: Limits::default(), further_lanes: Vec::new(), daemon: None };
    tokio::spawn(
        tallix_wire::server(&config)?
            .add_service(PeersServer::new(Echo))
            .serve_with_incoming(listener.with_nodelay(Some(true))),
    );
    let mut client = PeersClient::new(tallix_wire::dial(&config, 0).await?);
    let frame =
        |size| PeerMessage { kind: Some(Kind::Frame(Frame { payload: vec![1; size].into(), ..Frame::default() })) };

    let start = Instant::now();
    let echoed =
        client.exchange(futures::stream::repeat(frame(FRAME_BYTES)).take(FRAMES)).await?.into_inner().count().await;
    println!(
        "{:.2} GB/s, with both ends on this machine",
        (2 * echoed * FRAME_BYTES) as f64 / start.elapsed().as_secs_f64() / 1e9
    );

    let (sender, receiver) = tokio::sync::mpsc::channel(1);
    let (mut echoes, start) =
        (client.exchange(tokio_stream::wrappers::ReceiverStream::new(receiver)).await?.into_inner(), Instant::now());
    for _ in 0..FRAMES {
        sender.send(frame(8)).await?;
        echoes.message().await?;
    }
    println!("{:?} a round trip", start.elapsed() / FRAMES as u32);
    Ok(())
}
