//! When a check can drop a value.

use std::collections::HashMap;

use tallix_ir::{Region, Value};

/// For each value of the region but its results, the position of the last instruction that reads or makes it.
pub(super) fn last_uses(region: &Region) -> HashMap<Value, usize> {
    let mut last_uses = HashMap::new();
    for (position, instruction) in region.body.iter().enumerate() {
        let used = [instruction.inputs(), instruction.results.clone()].concat();
        last_uses.extend(used.into_iter().map(|value| (value, position)));
    }
    for result in &region.results {
        last_uses.remove(result);
    }
    last_uses
}
