//! Who may do what with stored values. Each party decides for itself.

use std::collections::BTreeSet;

use tonic::Status;

use crate::grants::{Bindings, Grant, Grants};
use crate::store::{Custody, Header};

/// A stored value as a job uses it.
pub(crate) struct Use<'a> {
    pub header: &'a Header,
    pub bindings: Bindings,
}

#[derive(Default)]
pub(crate) struct Permit {
    /// One for each other owner of each value.
    pub grants: Vec<Grant>,
    /// Whom those owners let receive the results.
    pub custody: Custody,
}

pub(crate) fn may_get(client: &str, custody: &Custody) -> Result<(), String> {
    match custody
        .iter()
        .find(|(owner, recipients)| *owner != client && !recipients.contains(client))
    {
        Some((owner, _)) => Err(format!("{owner} has not named {client} as a recipient")),
        None => Ok(()),
    }
}

/// Whether a client may know that the value exists, and its shapes.
pub(crate) fn may_see(client: &str, header: &Header, grants: &Grants) -> bool {
    let is_granted = |grant: &Grant| {
        grant.client == client && grant.value == header.name && header.custody.contains_key(&grant.owner)
    };
    header.keeper == client
        || header.custody.contains_key(client)
        || may_get(client, &header.custody).is_ok()
        || !grants.matching(is_granted).is_empty()
}

/// Finds every other owner's grant for the program with this digest. `receives` says that the client is sent a result.
pub(crate) fn permit_run(
    client: &str,
    digest: &str,
    uses: &[Use],
    receives: bool,
    grants: &Grants,
) -> Result<Permit, Status> {
    let mut permit = Permit::default();
    for Use { header, bindings } in uses {
        for owner in header.custody.keys().filter(|owner| *owner != client) {
            let given = grants
                .matching(|grant| (&grant.owner, &grant.value, &grant.client[..]) == (owner, &header.name, client));
            let Some(grant) = given
                .iter()
                .find(|grant| grant.digest == digest && grant.bindings == *bindings)
            else {
                let what = match (given.is_empty(), given.iter().any(|grant| grant.digest == digest)) {
                    (true, _) => "any program on",
                    (_, true) => "this program with these argument positions for",
                    _ => "this program, with these shapes, visibilities, rules and number format, on",
                };
                let damage = grants
                    .damage
                    .as_ref()
                    .map(|damage| format!("; but {}", damage.message()))
                    .unwrap_or_default();
                return Err(Status::permission_denied(format!(
                    "{owner} has not allowed {client} to run {what} {:?}{damage}",
                    header.name
                )));
            };
            let narrow =
                |recipients: &mut BTreeSet<_>| recipients.retain(|recipient| grant.recipients.contains(recipient));
            permit
                .custody
                .entry(owner.clone())
                .and_modify(narrow)
                .or_insert_with(|| grant.recipients.clone());
            permit.grants.push(grant.clone());
        }
    }
    if receives {
        may_get(client, &permit.custody).map_err(|reason| {
            Status::permission_denied(format!("{reason} of the results; keep them as a stored value instead"))
        })?;
    }
    Ok(permit)
}

/// A job with no program, which hands the values as they are to the client.
pub(crate) fn permit_get(client: &str, uses: &[Use]) -> Result<Permit, Status> {
    for Use { header, .. } in uses {
        may_get(client, &header.custody)
            .map_err(|reason| Status::permission_denied(format!("{reason} of {:?}", header.name)))?;
    }
    Ok(Permit::default())
}
