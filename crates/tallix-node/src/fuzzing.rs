//! A way into the store that needs no servers.

use std::error::Error;
use std::path::Path;

use tallix_tensor::{Z64, Z128};
use tallix_wire::Config;

use crate::node::Node;

/// Opens a party's store, and reads a value as a job would.
pub fn read_value(config: Config, party: usize, folder: &Path, name: &str) -> Result<(), Box<dyn Error>> {
    let node = Node::open(config, party, folder)?;
    for opened in node.store.open_versions(name) {
        match opened.held.sound_header()?.ring_bits {
            64 => drop(node.store.load::<Z64>(opened)?),
            _ => drop(node.store.load::<Z128>(opened)?),
        }
    }
    Ok(())
}
