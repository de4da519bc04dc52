//! Ranges that users declare by name.

use std::collections::BTreeMap;

use tallix_tensor::ElementType;
use tallix_text::matches;
use tallix_wire::proto;

use crate::error::Error;
use crate::job::wire_position;

/// Bounds that the parties enforce on tensors, by clamping them. A NaN becomes the upper end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Range {
    /// Of arguments, or of the tensors of a put. `*` and `?` are wildcards, and a pytree's name covers its leaves.
    pub name: String,
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub fn new(name: &str, low: f64, high: f64) -> Self {
        Self {
            name: name.into(),
            low,
            high,
        }
    }

    fn covers(&self, name: &str) -> bool {
        ["", "[*", ".*"]
            .iter()
            .any(|path| matches(&format!("{}{path}", self.name), name))
    }
}

/// A tensor that a range could be for.
pub(crate) struct Target {
    pub names: Vec<String>,
    pub element: ElementType,
}

/// A message lists no more names.
const MOST_LISTED: usize = 12;

/// One range for each tensor that is named. Of several, the last counts. Booleans need none.
pub(crate) fn resolve(ranges: &[Range], targets: &[Target]) -> Result<Vec<proto::Range>, Error> {
    let mut resolved = BTreeMap::new();
    for range in ranges {
        let Range { name, low, high } = range.clone();
        let is_named = |(_, target): &(usize, &Target)| target.names.iter().any(|name| range.covers(name));
        let named: Vec<_> = targets.iter().enumerate().filter(is_named).collect();
        if named.is_empty() {
            let known = targets
                .iter()
                .take(MOST_LISTED)
                .filter_map(|target| target.names.last().cloned());
            let known = Vec::from_iter(known).join(", ");
            return Err(Error::Config(format!(
                "the range for {name:?} matches nothing; the names are {known}"
            )));
        }
        for (position, target) in named
            .into_iter()
            .filter(|(_, target)| target.element != ElementType::Bool)
        {
            let ends = tallix_compiler::Range { position, low, high }.ends(target.element);
            ends.map_err(|fault| Error::Config(format!("{name:?}: {}", fault.0)))?;
            let position = wire_position(position);
            resolved.insert(position, proto::Range { position, low, high });
        }
    }
    Ok(resolved.into_values().collect())
}
