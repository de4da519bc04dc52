//! Who is calling, and whether they may call now. This is decided before a request is read, which bounds what one
//! client can make a daemon hold.

use std::sync::Arc;

use tallix_wire::Member;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::service::Interceptor;
use tonic::{Request, Response};

use super::error::{Answer, CallError, Item};
use crate::admission::Overload;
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
    pub fn of<T>(request: &Request<T>) -> Result<Arc<Self>, CallError> {
        request.extensions().get().cloned().ok_or(CallError::Unchecked)
    }
}

/// Handles a client's request on a thread that may wait for the disk.
pub(super) async fn handle<T: Send + 'static, U: Send + 'static>(
    node: &Arc<Node>,
    request: Request<T>,
    handle: fn(&Node, &str, T) -> Result<U, CallError>,
) -> Answer<U> {
    let node = node.clone();
    let caller = Caller::of(&request)?;
    let handling = tokio::task::spawn_blocking(move || handle(&node, &caller.name, request.into_inner()));
    Ok(Response::new(handling.await.map_err(CallError::from)??))
}

/// One client's places.
struct Places {
    calls: Arc<Semaphore>,
    jobs: Arc<Semaphore>,
}

/// Tells the cluster's members apart, and lets in its clients.
#[derive(Clone)]
pub(super) struct Gate {
    pub node: Arc<Node>,
    /// In the order of the cluster's clients.
    places: Arc<[Places]>,
}

/// TLS has let in some member, and this tells which.
fn is_caller<T>(request: &Request<T>, member: &Member) -> bool {
    request
        .peer_certs()
        .is_some_and(|chain| chain.first().is_some_and(|own| member.has_certificate(own)))
}

impl Gate {
    pub fn new(node: Arc<Node>) -> Self {
        let places = |_| Places {
            calls: Arc::new(Semaphore::new(CALLS_PER_CLIENT)),
            jobs: Arc::new(Semaphore::new(node.config.limits.jobs_per_client as usize)),
        };
        Self {
            places: node.config.cluster.clients.iter().map(places).collect(),
            node,
        }
    }

    /// The caller's index, if it is a party.
    pub fn party<T>(&self, request: &Request<T>) -> Option<usize> {
        self.node
            .config
            .cluster
            .parties
            .iter()
            .position(|party| is_caller(request, &party.member))
    }

    pub fn admit<T>(&self, request: &Request<T>) -> Result<Caller, CallError> {
        let clients = &self.node.config.cluster.clients;
        let index = clients
            .iter()
            .position(|client| is_caller(request, client))
            .ok_or(CallError::NotAClient)?;
        let name = clients[index].name.clone();
        self.node.admission.count_request(&name)?;

        let Places { calls, jobs } = &self.places[index];
        match calls.clone().try_acquire_owned() {
            Ok(call) => Ok(Caller {
                name,
                jobs: jobs.clone(),
                _call: call,
            }),
            Err(_) => Err(Overload::Calls {
                client: name,
                limit: CALLS_PER_CLIENT,
            }
            .into()),
        }
    }
}

impl Interceptor for Gate {
    fn call(&mut self, mut request: Request<()>) -> Item<Request<()>> {
        let caller = Arc::new(self.admit(&request)?);
        request.extensions_mut().insert(caller);
        Ok(request)
    }
}
