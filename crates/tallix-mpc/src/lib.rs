//! The secret-sharing engine behind `plain`, `aby3` and `semi2k`.
//!
//! A secret x is held as m = x + λ. Every *evaluator* knows m and one additive share of λ. The *helper* knows all
//! of λ and never m. Kernels are methods of [`Party`], and every party runs the same ones in the same order.
//!
//! Only [`exchange`] can send, and each message there carries a pad that its receiver cannot know. So a kernel's
//! views are uniform as long as it is built from `deal` and `open`. Costs are declared in [`cost`].

mod branch;
pub mod cost;
mod costs;
mod engine;
mod exchange;
pub mod input;
mod profile;
mod roles;
pub mod shares;

mod forecast;
mod join;
mod kernels;
mod keys;
mod link;
pub mod local;
mod mailbox;
mod masks;
mod party;
mod party_exchange;
mod party_kernels;
#[cfg(test)]
mod privacy;
#[cfg(test)]
mod probe;
mod protocol;
mod share;
pub mod sharing;

pub use engine::PartyEngine;
pub use forecast::Forecast;
pub use join::{join, join_all};
pub use keys::{Key, KeyError, KeyExchange, fresh_rng};
pub use link::{Frame, Link, LinkError};
pub use masks::{MaskStream, Step};
pub use party::{Party, next_round};
pub use party_kernels::lookup::Exponential;
pub use party_kernels::select::Choice;
pub use profile::ProtocolProfile;
pub use protocol::Protocol;
pub use share::{BitShare, Bits, Secret, Share, Terms};
pub use tallix_engine::Traffic;
