//! The server that a party or a dealer runs.

mod inputs;
mod job;
mod link;
mod mesh;
mod service;
mod trial;

pub use trial::{Trial, TrialError};
