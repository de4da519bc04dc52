//! Who may do what with stored values. Each party decides for itself.

use thiserror::Error;

use crate::grants::{Bindings, Grant, GrantError, Grants};
use crate::store::{Custody, Header};

#[derive(Debug, Error)]
pub(crate) enum Denial {
    #[error("{owner} has not allowed {client} to run {lack} {value:?}{}", but(.damage))]
    NoGrant {
        owner: String,
        client: String,
        value: String,
        lack: Lack,
        /// A grant that cannot be read may be the missing one.
        damage: Option<Box<GrantError>>,
    },
    #[error("{owner} has not named {client} as a recipient of the results; keep them as a stored value instead")]
    NotForResults { owner: String, client: String },
    #[error("{owner} has not named {client} as a recipient of {value:?}")]
    NotForValue {
        owner: String,
        client: String,
        value: String,
    },
    #[error("{client} is not an owner of the value {value:?}")]
    NotAnOwner { client: String, value: String },
}

fn but(damage: &Option<Box<GrantError>>) -> String {
    damage
        .as_ref()
        .map(|damage| format!("; but {damage}"))
        .unwrap_or_default()
}

/// How near an owner's grants to a client come to the one that a job needs.
#[derive(Debug, Error)]
pub(crate) enum Lack {
    #[error("any program on")]
    AnyGrant,
    #[error("this program, with these shapes, visibilities, rules and number format, on")]
    Program,
    #[error("this program with these argument positions for")]
    Positions,
}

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

/// An owner who has not named the client as a recipient.
fn objector<'a>(client: &str, custody: &'a Custody) -> Option<&'a String> {
    let mut other_owners = custody.iter().filter(|(owner, _)| *owner != client);
    other_owners
        .find(|(_, recipients)| !recipients.contains(client))
        .map(|(owner, _)| owner)
}

/// Whether a client may know that the value exists, and its shapes.
pub(crate) fn may_see(client: &str, header: &Header, grants: &Grants) -> bool {
    let is_granted = |grant: &Grant| {
        grant.client == client && grant.value == header.name && header.custody.contains_key(&grant.owner)
    };
    header.keeper == client
        || header.custody.contains_key(client)
        || objector(client, &header.custody).is_none()
        || !grants.matching(is_granted).is_empty()
}

fn find_grant(owner: &str, client: &str, digest: &str, used: &Use, grants: &Grants) -> Result<Grant, Denial> {
    let value = &used.header.name;
    let given = grants.matching(|grant| grant.owner == owner && grant.value == *value && grant.client == client);
    let for_program: Vec<_> = given.iter().filter(|grant| grant.digest == digest).collect();
    if let Some(&grant) = for_program.iter().find(|grant| grant.bindings == used.bindings) {
        return Ok(grant.clone());
    }
    let lack = if given.is_empty() {
        Lack::AnyGrant
    } else if for_program.is_empty() {
        Lack::Program
    } else {
        Lack::Positions
    };
    Err(Denial::NoGrant {
        owner: owner.into(),
        client: client.into(),
        value: value.clone(),
        lack,
        damage: grants.damage.clone().map(Box::new),
    })
}

/// Finds every other owner's grant for the program with this digest. `receives` says that the client is sent a result.
pub(crate) fn permit_run(
    client: &str,
    digest: &str,
    uses: &[Use],
    receives: bool,
    grants: &Grants,
) -> Result<Permit, Denial> {
    let mut permit = Permit::default();
    for used in uses {
        for owner in used.header.custody.keys().filter(|owner| *owner != client) {
            let grant = find_grant(owner, client, digest, used, grants)?;
            // With several grants from one owner, a recipient must be named in all.
            let recipients = permit
                .custody
                .entry(owner.clone())
                .or_insert_with(|| grant.recipients.clone());
            recipients.retain(|recipient| grant.recipients.contains(recipient));
            permit.grants.push(grant);
        }
    }
    if receives && let Some(owner) = objector(client, &permit.custody) {
        return Err(Denial::NotForResults {
            owner: owner.clone(),
            client: client.into(),
        });
    }
    Ok(permit)
}

/// A job with no program, which hands the values as they are to the client.
pub(crate) fn permit_get(client: &str, uses: &[Use]) -> Result<Permit, Denial> {
    for Use { header, .. } in uses {
        if let Some(owner) = objector(client, &header.custody) {
            return Err(Denial::NotForValue {
                owner: owner.clone(),
                client: client.into(),
                value: header.name.clone(),
            });
        }
    }
    Ok(Permit::default())
}

/// A client may give a grant on a value that does not exist yet, or on one that it is an owner of.
pub(crate) fn permit_grant<'a>(client: &str, versions: impl IntoIterator<Item = &'a Header>) -> Result<(), Denial> {
    match versions.into_iter().find(|header| !header.custody.contains_key(client)) {
        Some(header) => Err(Denial::NotAnOwner {
            client: client.into(),
            value: header.name.clone(),
        }),
        None => Ok(()),
    }
}
