//! What clients and parties must agree on: the gRPC messages, who is in a cluster, and how they connect.

mod cluster;
pub mod codec;
mod config;
mod diagnose;
mod fault;
mod listener;
mod liveness;
pub mod proto;
mod tls;
mod transport;

pub use cluster::{Cluster, Credentials, Member, Server};
pub use config::{Config, ConfigError, Daemon, Limits};
pub use diagnose::{describe, mismatch, probe};
pub use fault::LinkFault;
pub use listener::incoming;
pub use transport::{MAX_MESSAGE_BYTES, dial, server};

/// Parties work together only if this is the same for all.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most elements in one `Input` or `Output` message.
pub const PIECE_ELEMENTS: usize = 1 << 15;

/// The trailer that names the party whose link broke.
pub const LOST_TRAILER: &str = "tallix-lost";
