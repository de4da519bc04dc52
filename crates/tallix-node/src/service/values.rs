//! The `Values` service.

use serde_json::json;
use tallix_wire::proto::values_server::Values;
use tallix_wire::proto::{
    self, AllowRequest, Empty, GrantId, GrantList, LabelledType, StoredValue, ValueFilter, ValueList, ValueName,
};
use tonic::{Request, Response, Status};

use super::Routes;
use super::callers::Caller;
use crate::grants::Grant;
use crate::node::Node;
use crate::policy;

type Answer<T> = Result<Response<T>, Status>;

impl Routes {
    /// Handles a client's request on a thread that may wait for the disk.
    async fn handle<T: Send + 'static, U: Send + 'static>(
        &self,
        request: Request<T>,
        handle: fn(&Node, &str, T) -> Result<U, Status>,
    ) -> Answer<U> {
        let (node, caller) = (self.node.clone(), Caller::of(&request)?);
        let answer = tokio::task::spawn_blocking(move || handle(&node, &caller.name, request.into_inner())).await;
        answer
            .map_err(|_| Status::internal("the request's thread failed"))?
            .map(Response::new)
    }
}

fn list(node: &Node, client: &str, ValueFilter { name }: ValueFilter) -> Result<ValueList, Status> {
    let mut values = Vec::new();
    for held in if name.is_empty() {
        node.store.all()
    } else {
        node.store.versions(&name)
    } {
        match &held.header {
            Err(damage) if !name.is_empty() => return Err(damage.clone().into()),
            Ok(header) if policy::may_see(client, header, &node.grants) => values.push(StoredValue {
                name: header.name.clone(),
                version: Some(held.version().clone()),
                keeper: header.keeper.clone(),
                owners: header.custody.keys().cloned().collect(),
                format: Some(header.format()),
                tensors: header
                    .tensors
                    .iter()
                    .map(|tensor| LabelledType {
                        label: tensor.label.clone(),
                        r#type: Some(tensor.declared()),
                    })
                    .collect(),
                note: header.note.clone(),
                bytes: held.bytes,
            }),
            _ => {}
        }
    }
    Ok(ValueList { values })
}

fn remove(node: &Node, client: &str, ValueName { name }: ValueName) -> Result<Empty, Status> {
    crate::store::check_name(&name)?;
    let claim = node.audit.decide(
        client,
        "remove",
        json!({"value": name}),
        node.store.claim(&name, client, 0),
    )?;
    if node.store.versions(&name).is_empty() {
        return Err(Status::not_found(format!("there is no value {name:?}")));
    }
    node.grants
        .revoke(|grant| grant.owner == client && grant.value == name)?;
    Ok(claim.remove_all_but(None).map(|()| Empty {})?)
}

fn allow(node: &Node, owner: &str, mut request: AllowRequest) -> Result<proto::Grant, Status> {
    let approved = crate::grants::Approved::take_from(&mut request)?;
    node.check_clients(request.recipients.iter().chain([&request.client]))?;
    let grant = Grant::new(
        owner,
        &request,
        &approved,
        &*node.programs.compile(owner, &approved.program)?,
    )?;
    let is_foreign = node
        .store
        .versions(&grant.value)
        .iter()
        .flat_map(|held| &held.header)
        .any(|header| !header.custody.contains_key(owner));
    let decision = match is_foreign {
        true => Err(Status::permission_denied(format!(
            "{owner} is not an owner of the value {:?}",
            grant.value
        ))),
        false => node.check_quota(owner, grant.bytes).map_err(Status::from),
    };
    let subject = json!({"grant": grant.id, "value": grant.value, "to": grant.client, "digest": grant.digest, "recipients": grant.recipients, "runs": grant.runs_left});
    node.audit.decide(owner, "allow", subject, decision)?;
    Ok(node.grants.add(grant, &approved)?)
}

fn revoke(node: &Node, owner: &str, GrantId { id }: GrantId) -> Result<Empty, Status> {
    let (id, revoked) = (
        id.chars().take(64).collect::<String>(),
        node.grants.revoke(|grant| grant.owner == owner && grant.id == id)?,
    );
    let decision = (revoked > 0)
        .then_some(Empty {})
        .ok_or_else(|| Status::not_found(format!("{owner} has given no grant {id:?}")));
    node.audit.decide(owner, "revoke", json!({"grant": id}), decision)
}

#[tonic::async_trait]
impl Values for Routes {
    async fn list(&self, request: Request<ValueFilter>) -> Answer<ValueList> {
        self.handle(request, list).await
    }

    async fn remove(&self, request: Request<ValueName>) -> Answer<Empty> {
        self.handle(request, remove).await
    }

    async fn allow(&self, request: Request<AllowRequest>) -> Answer<proto::Grant> {
        self.handle(request, allow).await
    }

    async fn revoke(&self, request: Request<GrantId>) -> Answer<Empty> {
        self.handle(request, revoke).await
    }

    async fn give_up_runs(&self, request: Request<proto::GiveUpRequest>) -> Answer<AllowRequest> {
        let give_up = |node: &Node, owner: &str, proto::GiveUpRequest { id, runs }| {
            let subject = json!({"grant": id.chars().take(64).collect::<String>(), "runs": runs});
            node.audit.decide(
                owner,
                "give up runs",
                subject,
                node.grants.give_up(owner, &id, runs).map_err(Status::from),
            )
        };
        self.handle(request, give_up).await
    }

    async fn list_grants(&self, request: Request<Empty>) -> Answer<GrantList> {
        let list = |node: &Node, client: &str, _| {
            Ok(GrantList {
                grants: node
                    .grants
                    .matching(|grant| grant.owner == client || grant.client == client)
                    .iter()
                    .map(Grant::listing)
                    .collect(),
            })
        };
        self.handle(request, list).await
    }
}
