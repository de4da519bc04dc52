//! A way into the store that needs no servers.

use std::path::Path;

use tallix_tensor::{Z64, Z128};
use tallix_wire::Config;
use tonic::Status;

use crate::node::Node;

/// Opens a party's store, and reads a value as a job would.
pub fn read_value(config: Config, party: usize, folder: &Path, name: &str) -> Result<(), Status> {
    let node = Node::open(config, party, folder)?;
    node.store
        .open_versions(name)
        .into_iter()
        .try_for_each(|opened| match &opened.held.header {
            Ok(header) if header.ring_bits == 64 => node.store.load::<Z64>(opened).map(drop),
            Ok(_) => node.store.load::<Z128>(opened).map(drop),
            Err(damage) => Err(damage.clone()),
        })
}
