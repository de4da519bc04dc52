//! The `Values` service.

use std::sync::Arc;

use serde_json::json;
use tallix_wire::proto::values_server::Values;
use tallix_wire::proto::{
    self, AllowRequest, Empty, GiveUpRequest, GrantId, GrantList, LabelledType, StoredValue, ValueFilter, ValueList,
    ValueName,
};
use tonic::{Request, Response};

use super::callers::Caller;
use super::error::{Answer, CallError};
use crate::grants::{Approved, Grant, GrantError};
use crate::node::{MOST_QUOTED_CHARACTERS, Node, NodeError};
use crate::policy;
use crate::store::{Header, Held, TensorHeader, check_name};
use crate::support::shortened;

pub(super) struct ValueRoutes(pub Arc<Node>);

impl ValueRoutes {
    /// Handles a client's request on a thread that may wait for the disk.
    async fn handle<T: Send + 'static, U: Send + 'static>(
        &self,
        request: Request<T>,
        handle: fn(&Node, &str, T) -> Result<U, CallError>,
    ) -> Answer<U> {
        let node = self.0.clone();
        let caller = Caller::of(&request)?;
        let handling = tokio::task::spawn_blocking(move || handle(&node, &caller.name, request.into_inner()));
        Ok(Response::new(handling.await.map_err(CallError::from)??))
    }
}

fn listing(held: &Held, header: &Header) -> StoredValue {
    let tensor = |tensor: &TensorHeader| LabelledType {
        label: tensor.label.clone(),
        r#type: Some(tensor.declared()),
    };
    StoredValue {
        name: header.name.clone(),
        version: Some(held.version().clone()),
        keeper: header.keeper.clone(),
        owners: header.custody.keys().cloned().collect(),
        format: Some(header.format()),
        tensors: header.tensors.iter().map(tensor).collect(),
        note: header.note.clone(),
        bytes: held.bytes,
    }
}

/// A damaged value fails a request for it by name, and is left out of a list of all.
fn list(node: &Node, client: &str, ValueFilter { name }: ValueFilter) -> Result<ValueList, CallError> {
    let versions = if name.is_empty() {
        node.store.all()
    } else {
        node.store.versions(&name)
    };
    let mut values = Vec::new();
    for held in versions {
        match held.sound_header() {
            Err(damage) if !name.is_empty() => return Err(damage.into()),
            Ok(header) if policy::may_see(client, header, &node.grants) => values.push(listing(&held, header)),
            _ => {}
        }
    }
    Ok(ValueList { values })
}

fn remove(node: &Node, client: &str, ValueName { name }: ValueName) -> Result<Empty, CallError> {
    check_name(&name)?;
    let claim = node.store.claim(&name, client, 0);
    let claim = node.audit.decide(client, "remove", json!({"value": name}), claim)?;
    if node.store.versions(&name).is_empty() {
        return Err(NodeError::NoSuchValue(name).into());
    }
    node.grants
        .revoke(|grant| grant.owner == client && grant.value == name)?;
    claim.remove_all_but(None)?;
    Ok(Empty {})
}

fn may_give(node: &Node, grant: &Grant) -> Result<(), CallError> {
    let versions = node.store.versions(&grant.value);
    policy::permit_grant(&grant.owner, versions.iter().flat_map(|held| &held.header))?;
    Ok(node.check_quota(&grant.owner, grant.bytes)?)
}

fn allow(node: &Node, owner: &str, mut request: AllowRequest) -> Result<proto::Grant, CallError> {
    let approved = Approved::take_from(&mut request)?;
    node.check_clients(request.recipients.iter().chain([&request.client]))?;
    let compiled = node.programs.compile(owner, &approved.program)?;
    let grant = Grant::new(owner, &request, &approved, &compiled)?;
    let subject = json!({
        "grant": grant.id,
        "value": grant.value,
        "to": grant.client,
        "digest": grant.digest,
        "recipients": grant.recipients,
        "runs": grant.runs_left,
    });
    node.audit.decide(owner, "allow", subject, may_give(node, &grant))?;
    Ok(node.grants.add(grant, &approved)?)
}

fn revoke(node: &Node, owner: &str, GrantId { id }: GrantId) -> Result<Empty, CallError> {
    let id = shortened(&id, MOST_QUOTED_CHARACTERS);
    let subject = json!({"grant": id});
    let decision = match node.grants.revoke(|grant| grant.owner == owner && grant.id == id)? {
        0 => Err(GrantError::NotGiven {
            owner: owner.into(),
            id,
        }),
        _ => Ok(Empty {}),
    };
    Ok(node.audit.decide(owner, "revoke", subject, decision)?)
}

fn give_up_runs(
    node: &Node,
    owner: &str,
    GiveUpRequest { id, runs }: GiveUpRequest,
) -> Result<AllowRequest, CallError> {
    let id = shortened(&id, MOST_QUOTED_CHARACTERS);
    let decision = node.grants.give_up(owner, &id, runs);
    Ok(node
        .audit
        .decide(owner, "give up runs", json!({"grant": id, "runs": runs}), decision)?)
}

fn list_grants(node: &Node, client: &str, _: Empty) -> Result<GrantList, CallError> {
    let grants = node
        .grants
        .matching(|grant| grant.owner == client || grant.client == client);
    Ok(GrantList {
        grants: grants.iter().map(Grant::listing).collect(),
    })
}

#[tonic::async_trait]
impl Values for ValueRoutes {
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

    async fn give_up_runs(&self, request: Request<GiveUpRequest>) -> Answer<AllowRequest> {
        self.handle(request, give_up_runs).await
    }

    async fn list_grants(&self, request: Request<Empty>) -> Answer<GrantList> {
        self.handle(request, list_grants).await
    }
}
