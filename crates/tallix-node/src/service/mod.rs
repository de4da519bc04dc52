//! The gRPC routes, and who may call them.

mod jobs;
mod peers;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use tallix_wire::proto::cluster_server::ClusterServer;
use tallix_wire::proto::jobs_server::JobsServer;
use tallix_wire::proto::peers_server::PeersServer;
use tallix_wire::proto::values_server::ValuesServer;
use tallix_wire::{MAX_MESSAGE_BYTES, Member};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};
use tonic_health::ServingStatus;

use crate::daemon::DaemonError;
use crate::node::Node;

/// On the `Values` service.
const MOST_GRANT_BYTES: usize = 64 << 20;
const CALLS_PER_CLIENT: usize = 32;

#[derive(Clone)]
struct Routes {
    node: Arc<Node>,
    /// How many more jobs each client may have here.
    places: Arc<HashMap<String, Arc<Semaphore>>>,
}

pub(crate) fn serve(node: Arc<Node>, listener: TcpListener) -> Result<impl Future<Output = ()>, DaemonError> {
    let (limits, (reporter, health)) = (&node.config.limits, tonic_health::server::health_reporter());
    let places = node
        .config
        .cluster
        .clients
        .iter()
        .map(|client| (client.name.clone(), Arc::new(Semaphore::new(limits.jobs_per_client as usize))));
    let routes = Routes { node: node.clone(), places: Arc::new(places.collect()) };
    let (callers, config) = (
        Arc::new(Vec::from_iter(
            node.config.cluster.clients.iter().map(|_| Arc::new(Semaphore::new(CALLS_PER_CLIENT))),
        )),
        node.clone(),
    );
    // The place is taken before the request is read, which bounds what one client can make a daemon hold.
    let take_place = move |mut request: Request<()>| {
        let client = config.config.cluster.clients.iter().position(|client| is_caller(&request, client));
        let places = &callers[client.ok_or_else(|| Status::permission_denied("this certificate is not a client's"))?];
        let full =
            |_| Status::resource_exhausted(format!("the client is past the limit of {CALLS_PER_CLIENT} calls at once"));
        request.extensions_mut().insert(Arc::new(places.clone().try_acquire_owned().map_err(full)?));
        Ok(request)
    };
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(tallix_wire::proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let server = tallix_wire::server(&node.config)
        .map_err(DaemonError::start)?
        .add_service(JobsServer::new(routes.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(InterceptedService::new(
            ValuesServer::new(routes.clone()).max_decoding_message_size(MOST_GRANT_BYTES),
            take_place,
        ))
        .add_service(ClusterServer::new(routes.clone()))
        .add_service(PeersServer::new(routes))
        .add_service(health)
        .add_service(reflection().build_v1().map_err(DaemonError::start)?)
        .add_service(reflection().build_v1alpha().map_err(DaemonError::start)?)
        .serve_with_incoming(crate::listener::incoming(listener, limits.connections));
    Ok(async move {
        let report_draining = async {
            node.ledger.draining.cancelled().await;
            reporter.set_service_status("", ServingStatus::NotServing).await;
        };
        if let (Err(error), ()) = tokio::join!(server, report_draining) {
            tracing::error!(%error, "the server stopped");
        }
    })
}

/// TLS also accepts a certificate that a member has signed for somebody else, so only an exact match counts.
fn is_caller<T>(request: &Request<T>, member: &Member) -> bool {
    request.peer_certs().is_some_and(|chain| chain.first().is_some_and(|own| member.has_certificate(own)))
}

impl Routes {
    fn client<T>(&self, request: &Request<T>) -> Result<String, Status> {
        let client = self.node.config.cluster.clients.iter().find(|client| is_caller(request, client));
        let name = &client.ok_or_else(|| Status::permission_denied("this certificate is not a client's"))?.name;
        self.node.admission.count_request(name).map(|()| name.clone())
    }

    fn party<T>(&self, request: &Request<T>) -> Option<usize> {
        self.node.config.cluster.parties.iter().position(|party| is_caller(request, &party.member))
    }
}
