//! Why a party ended a call, in a form that programs can act on. `proto/tallix/v1/tallix.proto` describes it for other
//! clients.

use std::collections::HashMap;

use tallix_tensor::{FixedPoint, NumberFormat};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The trailer that names the party whose link broke.
pub const LOST_TRAILER: &str = "tallix-lost";

/// Of a status's `google.rpc.ErrorInfo`.
const DOMAIN: &str = "tallix";
const PARTY_KEY: &str = "party";
const RING_KEY: &str = "ring_bits";
const FRACTION_KEY: &str = "fraction_bits";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A message makes no sense.
    Malformed,
    /// The program is malformed, unsupported or against the rules.
    Program,
    TooLarge,
    Denied,
    NotFound,
    DuplicateJob,
    /// A stored value lacks a tensor that the job needs.
    ValueUnfit,
    /// A stored value has this number format, and the job another.
    OtherFormat(NumberFormat),
    /// Another job is writing the value, or another daemon has the store.
    Busy,
    /// A later version of tallix wrote a stored file.
    NewerStore,
    Quota,
    /// The caller has too many requests, calls or jobs.
    Rate,
    NoRoom,
    ClientStalled,
    Overtime,
    Cancelled,
    Storage,
    Draining,
    /// Another party ended the job, or could not start it.
    PeerFailed,
    /// The link to this party broke.
    PeerLost(String),
    Bug,
    /// The caller's own call failed, and the gRPC library gave it this code.
    Transport(Code),
}

impl Cause {
    /// Its status code, and its `ErrorInfo.reason`.
    fn names(&self) -> (Code, &'static str) {
        match self {
            Self::Malformed => (Code::InvalidArgument, "MALFORMED"),
            Self::Program => (Code::InvalidArgument, "PROGRAM"),
            Self::TooLarge => (Code::OutOfRange, "TOO_LARGE"),
            Self::Denied => (Code::PermissionDenied, "DENIED"),
            Self::NotFound => (Code::NotFound, "NOT_FOUND"),
            Self::DuplicateJob => (Code::AlreadyExists, "DUPLICATE_JOB"),
            Self::ValueUnfit => (Code::FailedPrecondition, "VALUE_UNFIT"),
            Self::OtherFormat(_) => (Code::FailedPrecondition, "OTHER_FORMAT"),
            Self::Busy => (Code::FailedPrecondition, "BUSY"),
            Self::NewerStore => (Code::FailedPrecondition, "NEWER_STORE"),
            Self::Quota => (Code::ResourceExhausted, "QUOTA"),
            Self::Rate => (Code::ResourceExhausted, "RATE"),
            Self::NoRoom => (Code::ResourceExhausted, "NO_ROOM"),
            Self::ClientStalled => (Code::ResourceExhausted, "CLIENT_STALLED"),
            Self::Overtime => (Code::DeadlineExceeded, "OVERTIME"),
            Self::Cancelled => (Code::Cancelled, "CANCELLED"),
            Self::Storage => (Code::DataLoss, "STORAGE"),
            Self::Draining => (Code::Unavailable, "DRAINING"),
            Self::PeerFailed => (Code::Aborted, "PEER_FAILED"),
            Self::PeerLost(_) => (Code::Aborted, "PEER_LOST"),
            Self::Bug => (Code::Internal, "BUG"),
            Self::Transport(code) => (*code, "TRANSPORT"),
        }
    }

    pub fn code(&self) -> Code {
        let (code, _) = self.names();
        code
    }

    /// Every status that a daemon sends is made here.
    pub fn status(&self, message: String) -> Status {
        let mut facts = HashMap::new();
        if let Self::OtherFormat(format) = self {
            facts.insert(RING_KEY.into(), format.ring_bits().to_string());
            facts.insert(FRACTION_KEY.into(), format.fraction_bits().to_string());
        }
        if let Self::PeerLost(party) = self {
            facts.insert(PARTY_KEY.into(), party.clone());
        }
        let (code, reason) = self.names();
        // The details repeat the message, and a peer limits the size of a trailer. So they get none.
        let details = Status::with_error_details(code, "", ErrorDetails::with_error_info(reason, DOMAIN, facts));
        let mut status = Status::with_details(code, message, details.details().to_vec().into());
        if let Self::PeerLost(party) = self {
            status
                .metadata_mut()
                .insert(LOST_TRAILER, party.parse().expect("a member's name is ASCII"));
        }
        status
    }
}

/// The party whose link broke, if that is the cause.
pub fn lost_party(status: &Status) -> Option<String> {
    Some(status.metadata().get(LOST_TRAILER)?.to_str().ok()?.into())
}

/// The number format of a stored value, if the cause is that the job has another.
pub fn stored_format(status: &Status) -> Option<NumberFormat> {
    let facts = status.get_details_error_info()?.metadata;
    let number = |key| facts.get(key)?.parse().ok();
    NumberFormat::from_parts(number(RING_KEY)?, number(FRACTION_KEY)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_has_its_cause_in_its_details() {
        let format = NumberFormat::new(128, 32).unwrap();
        let status = Cause::OtherFormat(format).status("words".into());
        assert_eq!((status.code(), status.message()), (Code::FailedPrecondition, "words"));
        assert_eq!(status.get_details_error_info().unwrap().reason, "OTHER_FORMAT");
        assert_eq!(stored_format(&status), Some(format));
        assert_eq!(lost_party(&status), None);

        let status = Cause::PeerLost("party1".into()).status("words".into());
        assert_eq!(lost_party(&status).as_deref(), Some("party1"));
        assert_eq!(stored_format(&status), None);
    }
}
