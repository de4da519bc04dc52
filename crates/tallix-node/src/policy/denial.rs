//! Why policy says no.

use thiserror::Error;

use crate::grants::GrantError;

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
    #[error("the value {value:?} is not {owner}'s")]
    OtherOwner { owner: String, value: String },
    #[error("a plan has kept {0:?}, so only another plan can compute on it")]
    OnlyForPlans(String),
    #[error("the program uses tallix.reveal on another owner's value, which only a plan that they approve may do")]
    RevealWithoutPlan,
    #[error("a plan's state can only come back as that plan's own argument")]
    State,
    #[error("the plan would replace the value {0:?}, which it did not keep; remove that, or propose another name")]
    NameTaken(String),
    #[error("{client} is not a runner of the plan {plan:?}")]
    NotARunner { client: String, plan: String },
    #[error("the plan {plan:?} reads no value of {client}'s, and so needs no approval of theirs")]
    NotAnApprover { client: String, plan: String },
    #[error("{} not approved the plan {plan:?}{}", have(.owners), but(.damage))]
    NotApproved {
        owners: Vec<String>,
        plan: String,
        damage: Option<Box<GrantError>>,
    },
    #[error(
        "the plan {0:?} may overflow, and an overflow can leak. Its review has the cures; to approve it as it is, accept that with accept_overflow or --accept-overflow"
    )]
    MayOverflow(String),
    #[error("the value {value:?} {change} since the plan was proposed; propose it again")]
    Changed { value: String, change: Change },
}

fn but(damage: &Option<Box<GrantError>>) -> String {
    damage
        .as_ref()
        .map(|damage| format!("; but {damage}"))
        .unwrap_or_default()
}

fn have(owners: &[String]) -> String {
    format!(
        "{} {}",
        owners.join(" and "),
        if owners.len() == 1 { "has" } else { "have" }
    )
}

/// How near an owner's grants to a client come to the one that a job needs.
#[derive(Debug, Error)]
pub(crate) enum Lack {
    #[error("any program on")]
    AnyGrant,
    #[error("this program, with these shapes, visibilities, ranges, rules and number format, on")]
    Program,
    #[error("this program with these argument positions for")]
    Positions,
}

/// How a value differs from what a plan says of it.
#[derive(Debug, Error)]
pub(crate) enum Change {
    #[error("has been removed")]
    Removed,
    #[error("has changed hands")]
    Owners,
    #[error("has been stored by another plan, or by none,")]
    Source,
    #[error("has been replaced")]
    Version,
    #[error("has got a wider range")]
    Extent,
}
