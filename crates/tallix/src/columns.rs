//! The names of a table's columns: as `--columns` gives them, and as a plan or a stored value records them.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use tallix_client::Source;

use crate::arguments::position_of;
use crate::failure::Failure;

/// The key in a note, which is JSON. A plan's review reads it too.
const NOTE_KEY: &str = "columns";

/// By the name of an argument, or by a label.
pub type NamedColumns = BTreeMap<String, Vec<String>>;

#[derive(Clone)]
struct Flag {
    table: Option<String>,
    names: Vec<String>,
}

fn flag(text: &str) -> Result<Flag, String> {
    let (table, list) = text
        .split_once('=')
        .map_or((None, text), |(table, list)| (Some(table), list));
    let mut reader = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(list.as_bytes());
    let fields = reader.headers().map_err(|error| error.to_string())?;
    let distinct: BTreeSet<_> = fields.iter().filter(|name| !name.is_empty()).collect();
    if distinct.is_empty() || distinct.len() < fields.len() {
        return Err("it needs names between commas, each once".into());
    }
    Ok(Flag {
        table: table.map(Into::into),
        names: fields.iter().map(Into::into).collect(),
    })
}

#[derive(Args)]
pub struct ColumnOptions {
    /// The columns of a .csv, by their names in its header and in this order. A plan or a stored value records them
    #[arg(long, value_name = "[NAME=]COLUMN,…", value_parser = flag)]
    columns: Vec<Flag>,
}

impl ColumnOptions {
    /// A flag without NAME= is for the only one of `tables`.
    pub fn get(&self, tables: &[impl AsRef<str>]) -> Result<NamedColumns, Failure> {
        let mut named = NamedColumns::new();
        for Flag { table, names } in &self.columns {
            let table = match (table, tables) {
                (Some(table), _) => table,
                (None, [only]) => only.as_ref(),
                (None, _) => {
                    return Err(Failure::usage(
                        "--columns needs NAME=, unless there is exactly one table",
                    ));
                }
            };
            if named.insert(table.into(), names.clone()).is_some() {
                return Err(Failure::Usage(format!("--columns is given twice for {table}")));
            }
        }
        Ok(named)
    }
}

pub fn note(columns: &NamedColumns) -> String {
    if columns.is_empty() {
        return String::new();
    }
    serde_json::json!({ NOTE_KEY: columns }).to_string()
}

/// A note is any text, so one of another kind records none.
pub fn recorded(note: &str) -> NamedColumns {
    let note: serde_json::Value = serde_json::from_str(note).unwrap_or_default();
    let mut columns: NamedColumns = serde_json::from_value(note[NOTE_KEY].clone()).unwrap_or_default();
    columns.retain(|_, names| !names.is_empty());
    columns
}

/// The columns of a program's arguments.
pub struct ArgumentColumns<'a> {
    source: &'a Source,
    by_position: BTreeMap<usize, Vec<String>>,
}

impl<'a> ArgumentColumns<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self {
            source,
            by_position: BTreeMap::new(),
        }
    }

    pub fn of(&self, position: usize) -> Option<&[String]> {
        self.by_position.get(&position).map(Vec::as_slice)
    }

    /// Those of `--columns`, with their positions. They must fit their arguments.
    pub fn resolve(&self, flags: NamedColumns) -> Result<Vec<(usize, Vec<String>)>, Failure> {
        let resolve = |(table, names): (String, Vec<String>)| {
            let position = position_of(self.source, &table);
            let position = position.ok_or_else(|| Failure::Usage(format!("--columns: {table} is no argument")))?;
            let wanted = &self.source.argument_types()[position];
            let last_long_axis = wanted.shape.iter().rfind(|&&size| size != 1);
            let is_one_column = names.len() == 1 && last_long_axis.is_none_or(|&size| size == wanted.count());
            if !is_one_column && last_long_axis != Some(&names.len()) {
                let count = names.len();
                return Err(Failure::Usage(format!(
                    "--columns names {count} for {table}, which is a {wanted}"
                )));
            }
            Ok((position, names))
        };
        flags.into_iter().map(resolve).collect()
    }

    /// In place of any that are recorded, for a file that calls its columns otherwise.
    pub fn replace(&mut self, position: usize, names: Vec<String>) {
        self.by_position.insert(position, names);
    }

    /// Refuses names that contradict earlier ones: others for this argument, or the same in another order for any.
    pub fn add(&mut self, position: usize, names: Vec<String>) -> Result<(), Failure> {
        let as_set = |names: &[String]| BTreeSet::from_iter(names.iter().cloned());
        let contradicts = |(own, earlier): &(&usize, &Vec<String>)| {
            **earlier != names && (**own == position || as_set(earlier) == as_set(&names))
        };
        if let Some((&own, earlier)) = self.by_position.iter().find(contradicts) {
            let [first, second] = [own, position].map(|position| self.source.describe_argument(position));
            return Err(Failure::Input(format!(
                "{first} has the columns {earlier:?}, but {second} has {names:?}; put the values with the same --columns"
            )));
        }
        self.replace(position, names);
        Ok(())
    }

    /// Those that a note records: for the labels that fill these positions, and for other arguments by name.
    pub fn add_recorded(&mut self, note: &str, bindings: &[(usize, String)]) -> Result<(), Failure> {
        for (name, names) in recorded(note) {
            let bound = bindings.iter().find(|(_, label)| *label == name);
            if let Some(position) = bound
                .map(|(position, _)| *position)
                .or_else(|| position_of(self.source, &name))
            {
                self.add(position, names)?;
            }
        }
        Ok(())
    }

    pub fn note(&self) -> String {
        let named = self
            .by_position
            .iter()
            .map(|(position, names)| (format!("arg{position}"), names.clone()));
        note(&named.collect())
    }
}
