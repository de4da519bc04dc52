//! An explanation as tables: the totals first, then where they come from, and then the arguments.

use std::cmp::Reverse;

use indicatif::DecimalBytes;
use tallix_text::table;
use tallix_wire::speed::LinkSpeed;

use super::{ArgumentRow, Explanation, LineRow, ValueRow};
use crate::program::Reveal;

/// A longer table is cut to what matters most, unless all values are asked for.
const MOST_ROWS: usize = 20;

fn size(bytes: u64) -> String {
    DecimalBytes(bytes).to_string()
}

fn line_table<'a>(lines: impl Iterator<Item = &'a LineRow>) -> String {
    let cells = |row: &LineRow| {
        [
            row.location.clone(),
            row.visibility.word(),
            size(row.bytes),
            row.rounds.to_string(),
            row.ops.join(", "),
        ]
    };
    table(["location", "visibility", "bytes", "rounds", "ops"], lines.map(cells))
}

impl ArgumentRow {
    /// `params`, for `arg3 (params['w'])`.
    fn pytree(&self) -> Option<&str> {
        let (_, own_name) = self.name.split_once('(')?;
        own_name.split_once(['[', '.']).map(|(root, _)| root)
    }
}

impl Explanation {
    /// The tables that `tallix explain` prints. `with_values` adds one with a row for each op, and cuts none short.
    pub fn to_text(&self, with_values: bool) -> String {
        let mut sections = vec![self.totals(), self.lines_text(with_values)];
        if !self.reveals.is_empty() {
            sections.push(self.reveals_text());
        }
        sections.push(self.arguments_text(with_values));
        if with_values {
            sections.push(self.values_text());
        }
        sections.join("\n")
    }

    fn totals(&self) -> String {
        let Self {
            protocol,
            rounds,
            seconds,
            ..
        } = self;
        let LinkSpeed {
            round_trip_ms,
            megabits,
        } = self.link;
        format!(
            "{protocol}: {} between the parties, {rounds} rounds (independent ops share theirs)\n\
             {seconds:.3} s on links with a {round_trip_ms:?} ms round trip and {megabits:?} Mbit/s, plus computing\n",
            size(self.bytes)
        )
    }

    fn lines_text(&self, is_whole: bool) -> String {
        if is_whole || self.lines.len() <= MOST_ROWS {
            return line_table(self.lines.iter());
        }
        let mut lines = Vec::from_iter(&self.lines);
        lines.sort_by_key(|line| Reverse(line.bytes));
        let cheaper = lines.split_off(MOST_ROWS);
        let their_bytes = size(cheaper.iter().map(|line| line.bytes).sum());
        let rest = format!("and {} cheaper ones, with {their_bytes} in all\n", cheaper.len());
        line_table(lines.into_iter()) + &rest
    }

    fn reveals_text(&self) -> String {
        let cells = |row: &Reveal| [row.location.clone(), row.r#type.clone(), row.how_often().into()];
        let rows = table(
            ["revealed at", "type", "to all parties"],
            self.reveals.iter().map(cells),
        );
        rows + "The figures take what is revealed to be zero, and count one trip of a loop that it ends.\n"
    }

    /// If there are many, each pytree has one row.
    fn arguments_text(&self, is_whole: bool) -> String {
        let is_cut = !is_whole && self.arguments.len() > MOST_ROWS;
        let belong_together = |one: &ArgumentRow, next: &ArgumentRow| {
            is_cut && one.pytree() == next.pytree() && one.pytree().is_some() && one.visibility == next.visibility
        };
        let cells = |rows: &[ArgumentRow]| match (rows, rows[0].pytree()) {
            ([first, _, ..], Some(pytree)) => [
                pytree.into(),
                format!("{} tensors", rows.len()),
                first.visibility.word(),
            ],
            _ => [rows[0].name.clone(), rows[0].r#type.clone(), rows[0].visibility.word()],
        };
        let groups = self.arguments.chunk_by(belong_together);
        table(["name", "type", "visibility"], groups.map(cells))
    }

    fn values_text(&self) -> String {
        let cells = |row: &ValueRow| {
            [
                row.at.clone(),
                row.op.clone(),
                row.types.join(", "),
                row.visibility.word(),
                size(row.bytes),
                row.rounds.to_string(),
            ]
        };
        table(
            ["at", "op", "types", "visibility", "bytes", "rounds"],
            self.values.iter().map(cells),
        )
    }
}
