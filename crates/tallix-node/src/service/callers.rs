//! Who is calling, and whether they may call now. This is decided before a request is read, which bounds what one
//! client can make a daemon hold.

use std::sync::Arc;

use tallix_wire::Member;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::node::Node;

const CALLS_PER_CLIENT: usize = 32;

/// A client with a call under way.
pub(super) struct Caller {
    pub name: String,
    /// How many more jobs it may have here.
    pub jobs: Arc<Semaphore>,
    _call: OwnedSemaphorePermit,
}

impl Caller {
    pub fn of<T>(request: &Request<T>) -> Result<Arc<Self>, Status> {
        request
            .extensions()
            .get()
            .cloned()
            .ok_or_else(|| Status::internal("this route does not check its callers"))
    }
}

/// Lets in the cluster's clients.
#[derive(Clone)]
pub(super) struct Clients {
    node: Arc<Node>,
    /// For each client, its places for calls and for jobs.
    places: Arc<[[Arc<Semaphore>; 2]]>,
}

/// TLS has let in some member, and this tells which.
pub(super) fn is_caller<T>(request: &Request<T>, member: &Member) -> bool {
    request
        .peer_certs()
        .is_some_and(|chain| chain.first().is_some_and(|own| member.has_certificate(own)))
}

impl Clients {
    pub fn new(node: Arc<Node>) -> Self {
        let counts = [CALLS_PER_CLIENT, node.config.limits.jobs_per_client as usize];
        let places = node
            .config
            .cluster
            .clients
            .iter()
            .map(|_| counts.map(|count| Arc::new(Semaphore::new(count))));
        Self {
            places: places.collect(),
            node,
        }
    }

    pub fn admit<T>(&self, request: &Request<T>) -> Result<Caller, Status> {
        let mut clients = self.node.config.cluster.clients.iter().zip(&*self.places);
        let (Member { name, .. }, [calls, jobs]) = clients
            .find(|(client, _)| is_caller(request, client))
            .ok_or_else(|| Status::permission_denied("this certificate is not a client's"))?;
        self.node.admission.count_request(name)?;
        let full =
            |_| Status::resource_exhausted(format!("{name} is past the limit of {CALLS_PER_CLIENT} calls at once"));
        Ok(Caller {
            name: name.clone(),
            jobs: jobs.clone(),
            _call: calls.clone().try_acquire_owned().map_err(full)?,
        })
    }
}

impl Interceptor for Clients {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let caller = Arc::new(self.admit(&request)?);
        request.extensions_mut().insert(caller);
        Ok(request)
    }
}
