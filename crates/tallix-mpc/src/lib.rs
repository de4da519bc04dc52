//! The secret-sharing engine behind `plain`, `aby3` and `semi2k`.
//!
//! A secret x is held as m = x + λ. Every *evaluator* knows m and one additive share of λ. The *helper* knows all of λ
//! and never m.
//!
//! | Module | Its job |
//! | --- | --- |
//! | `shares` | what each role holds |
//! | `exchange` | the two roles, and every message that they send; privacy rests here |
//! | `kernels` | products, comparisons and look-ups, built from `exchange` alone |
//! | `engine` | the kernels behind the traits of `tallix-engine` |
//! | `input`, `output` | between a client and the parties |
//! | `compact` | the form in which a put is stored |
//! | `party`, `branch`, `mailbox`, `masks`, `moves`, `keys` | a party's keys, what it draws from them, its steps and its frames |

mod branch;
pub mod compact;
mod costs;
mod engine;
mod exchange;
pub mod input;
mod kernels;
mod keys;
mod link;
pub mod local;
mod mailbox;
mod masks;
mod moves;
pub mod output;
mod party;
#[cfg(test)]
mod privacy;
#[cfg(test)]
mod probe;
mod profile;
mod protocol;
mod roles;
pub mod shares;

pub use engine::PartyEngine;
pub use keys::{Key, KeyError, KeyExchange, fresh_rng};
pub use link::{Frame, Link, LinkError};
pub use masks::{MaskStream, Step};
pub use party::Party;
pub use profile::ProtocolProfile;
pub use protocol::{Protocol, SEMI2K_EVALUATORS, helper_index, party_name};
