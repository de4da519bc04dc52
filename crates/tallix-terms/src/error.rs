//! Why a plan makes no sense.

use tallix_wire::proto::Unfit;
use thiserror::Error;

#[derive(Clone, Debug, Error)]
pub enum Unsound {
    #[error("a plan needs a program, and a type and a source for each of its arguments")]
    Incomplete,
    #[error("a plan needs at least one runner")]
    NoRunner,
    #[error("a plan's types and results must be those of its program")]
    Types,
    #[error("a stored value or a state is never public")]
    PublicStored,
    #[error("a plan lists each value that it reads once, with its owners in order, and no other")]
    Values,
    #[error("a plan keeps two things under one name")]
    KeptTwice,
    #[error("what a plan keeps is listed only to its owners and its recipients")]
    Listed,
    #[error("the state {0:?} needs a result that is kept under its name, with the same labels and types")]
    StateNotKept(String),
    #[error("the state {0:?} cannot have recipients")]
    StateReleased(String),
    #[error(transparent)]
    Unfit(#[from] Unfit),
}
