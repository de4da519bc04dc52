//! Names the columns of the tables that a plan reads and gives.
//!
//! A stored table's columns are in its owner's own labels. All other names are only the proposer's word.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use tallix_terms::Origin;

use super::{Facts, quoted};

/// `tallix.tables` labels a column's tensors `['age'].high`, `['age'].known` and so on. A plan may bind any of them
/// alone.
const COLUMN_PARTS: [&str; 9] = [
    "known", "high", "low", "float", "boolean", "date", "hash0", "hash1", "hash2",
];
/// And a category's positions have this, followed by a digest.
const CATEGORY_PART: &str = "category_";
/// A longer list goes on in the next row, so that no name is out of sight.
const NAMES_IN_A_ROW: usize = 6;

/// What a plan's note says of columns.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Note {
    /// Of the command's `--columns`, by `arg0` and so on.
    columns: BTreeMap<String, Vec<String>>,
    /// Of each table that goes to the runner.
    result_columns: Vec<Vec<String>>,
}

/// By path, such as `['age']`, whether any tensor of each column is used. Each tensor comes with its label.
fn columns_of<'a>(tensors: impl IntoIterator<Item = (&'a str, bool)>) -> BTreeMap<&'a str, bool> {
    let mut columns = BTreeMap::new();
    for (label, is_used) in tensors {
        if let Some((path, part)) = label.rsplit_once('.')
            && (COLUMN_PARTS.contains(&part) || part.starts_with(CATEGORY_PART))
        {
            *columns.entry(path).or_default() |= is_used;
        }
    }
    columns
}

/// The path of a column in a table that is not inside something else is shown as its name.
fn name_of(path: &str) -> &str {
    let name = path.strip_prefix("['").and_then(|rest| rest.strip_suffix("']"));
    name.filter(|name| !name.contains('\'')).unwrap_or(path)
}

fn rows<'n>(table: &str, which: &str, names: impl IntoIterator<Item = &'n str>) -> Vec<[String; 3]> {
    let names: Vec<_> = names.into_iter().map(quoted).collect();
    let row = |names: &[String]| [table.into(), which.into(), names.join(", ")];
    names.chunks(NAMES_IN_A_ROW).map(row).collect()
}

impl Facts<'_> {
    /// For each argument, whether the compiled program has any use for it.
    fn used_arguments(&self) -> Vec<bool> {
        let main = &self.unclamped.compiled.main;
        let mut used: HashSet<_> = main.results.iter().collect();
        main.walk(&mut |instruction| {
            used.extend(&instruction.operands);
            used.extend(instruction.regions.iter().flat_map(|region| &region.results));
        });
        main.parameters.iter().map(|argument| used.contains(argument)).collect()
    }

    pub(super) fn columns(&self) -> Vec<[String; 3]> {
        let terms = &self.plan.terms;
        let used = self.used_arguments();
        let mut all = Vec::new();
        for value in &terms.plan.values {
            let tensors = terms
                .origins
                .iter()
                .zip(&used)
                .filter_map(|(origin, &is_used)| match origin {
                    Origin::Stored(read) if read.name == value.name => Some((read.label.as_str(), is_used)),
                    _ => None,
                });
            let columns = columns_of(tensors);
            for (which, wanted) in [("read", true), ("not read", false)] {
                let paths = columns.iter().filter(|(_, is_used)| **is_used == wanted);
                all.extend(rows(
                    &format!("{:?}", value.name),
                    which,
                    paths.map(|(path, _)| name_of(path)),
                ));
            }
        }

        let note: Note = serde_json::from_str(self.plan.note()).unwrap_or_default();
        let as_named = "as the proposer names them";
        for position in 0..used.len() {
            let names = note.columns.get(&format!("arg{position}")).into_iter().flatten();
            all.extend(rows(&self.argument(position), as_named, names.map(String::as_str)));
        }
        for names in &note.result_columns {
            all.extend(rows("a result", as_named, names.iter().map(String::as_str)));
        }
        for keep in &terms.plan.keep {
            let columns = columns_of(keep.results.iter().map(|kept| (kept.label.as_str(), true)));
            all.extend(rows(
                &format!("{:?}", keep.name),
                as_named,
                columns.into_keys().map(name_of),
            ));
        }
        all
    }
}
