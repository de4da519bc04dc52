//! Binary search, for many queries at once. The tables and the queries are [batch, entry].
//!
//! In a sorted table, the search counts the entries that a query passes. That is done by comparing all pairs, or by
//! sorting the queries in among the entries. Only public values choose between the two.

use tallix_engine::Engine;
use tallix_ir::{Binary, Direction, Side};
use tallix_tensor::{ElementType, Span};

use super::elementwise::{binary, compare, convert};
use super::indices::runs;
use super::lines::added_along;
use super::merges::sums_so_far;
use super::positions::{Positions, Put};
use super::rearrange::{concatenate, rearrange};
use super::sort::{ascending_order, is_public_and_sorted, ordered};
use super::value::{SecretTensor, Value};
use crate::arithmetic::Context;
use crate::bounds::Bounds;
use crate::prices::Access;

const ENTRY_AXIS: usize = 1;

pub fn access(table: &[usize], queries: &[usize]) -> Access {
    Access {
        batches: table[0],
        rows: table[ENTRY_AXIS],
        indices: queries[ENTRY_AXIS],
        width: 1,
    }
}

pub async fn bisect<E: Engine>(cx: &Context<E>, [table, queries]: [Value<E>; 2], side: Side) -> Value<E> {
    let access = access(table.shape(), queries.shape());
    if table.count() == 0 || queries.count() == 0 {
        return Value::scalar(ElementType::I32, 0).stretch(queries.shape());
    }
    let is_sorted = is_public_and_sorted(&table);
    let mut table = ordered(cx, table).await;
    let queries = ordered(cx, queries).await;
    if !is_sorted {
        table = as_searched(cx, table).await;
    }
    let counts = if cx.prices().sorts_to_search(access) {
        by_sorting(cx, table, queries, side, access).await
    } else {
        by_pairs(cx, table, queries, side, access).await
    };
    counts.within(Bounds::new(0, access.rows as i128))
}

/// A step of the search, which has the answer in `low..=high`, and looks at the entry between them.
#[derive(Clone, Copy)]
struct Probe {
    low: usize,
    high: usize,
}

impl Probe {
    fn middle(self) -> usize {
        self.low.midpoint(self.high)
    }

    /// The steps that can follow, and look at an entry that none before them has seen.
    fn next(self) -> impl Iterator<Item = Self> {
        let middle = self.middle();
        let halves = [Self { high: middle, ..self }, Self { low: middle, ..self }];
        let is_new = move |half: &Self| half.middle() != middle && (half.middle() > half.low || half.low == 0);
        halves.into_iter().filter(is_new)
    }
}

/// The sorted table in which a search gives what it gives in this one, sorted or not. A query reaches an entry only if it
/// lies between two that were looked at earlier. So clamping each entry between those changes no answer.
async fn as_searched<E: Engine>(cx: &Context<E>, mut table: Value<E>) -> Value<E> {
    let length = table.shape()[ENTRY_AXIS];
    let count = table.count();
    let mut level = vec![Probe { low: 0, high: length }];
    while !level.is_empty() {
        for op in [Binary::Maximum, Binary::Minimum] {
            // The two ends of the table were not looked at.
            let limit = |probe: &Probe| match op {
                Binary::Maximum => Some(probe.low).filter(|&low| low > 0),
                _ => Some(probe.high).filter(|&high| high < length),
            };
            let pairs = level.iter().filter_map(|probe| Some((probe.middle(), limit(probe)?)));
            let (middles, limits): (Vec<_>, Vec<_>) = pairs.unzip();
            if middles.is_empty() {
                continue;
            }
            let in_every_row = |entries: Vec<usize>| {
                let in_row = |start| entries.iter().map(move |entry| start + entry);
                Positions::from((0..count).step_by(length).flat_map(in_row).collect::<Vec<_>>())
            };
            let middles = in_every_row(middles);
            let clamped = binary(cx, op, &table.take(&middles), &table.take(&in_every_row(limits))).await;
            table = rearrange(cx, &Put(&middles), vec![table, clamped]);
        }
        level = level.into_iter().flat_map(Probe::next).collect();
    }
    table
}

async fn by_pairs<E: Engine>(
    cx: &Context<E>,
    table: Value<E>,
    queries: Value<E>,
    side: Side,
    access: Access,
) -> Value<E> {
    let Access { batches, rows, .. } = access;
    let passes = match side {
        Side::Left => Direction::Greater,
        Side::Right => Direction::GreaterOrEqual,
    };
    let mut counts = Vec::new();
    for run in runs(access.indices, batches * rows) {
        let pairs = [batches, run.count(), rows];
        let some = queries.slice(ENTRY_AXIS, run).reshape(&[batches, run.count(), 1]);
        let entries = table.reshape(&[batches, 1, rows]);
        let passed = compare(cx, passes, &some.stretch(&pairs), &entries.stretch(&pairs)).await;
        counts.push(added_along(cx, convert(cx, &passed, ElementType::I32).await, 2));
    }
    concatenate(cx, counts, ENTRY_AXIS).reshape(queries.shape())
}

/// The sort is stable, so whichever is stacked first goes first in a tie.
async fn by_sorting<E: Engine>(
    cx: &Context<E>,
    table: Value<E>,
    queries: Value<E>,
    side: Side,
    access: Access,
) -> Value<E> {
    let stacked = |of_table, of_queries| match side {
        Side::Left => concatenate(cx, vec![of_queries, of_table], ENTRY_AXIS),
        Side::Right => concatenate(cx, vec![of_table, of_queries], ENTRY_AXIS),
    };
    let first_query = match side {
        Side::Left => 0,
        Side::Right => access.rows,
    };
    let filled = |like: &Value<E>, value| Value::scalar(ElementType::I32, value).stretch(like.shape());
    let is_entry = stacked(filled(&table, 1), filled(&queries, 0));
    let order = ascending_order(cx, stacked(table, queries)).await;
    let is_entry = is_entry.into_secret(cx);
    let counts = Value::Secret(SecretTensor {
        shares: sums_so_far(cx, &order, is_entry.shares.clone()).await,
        ..is_entry
    });
    counts.slice(ENTRY_AXIS, Span::new(first_query, first_query + access.indices))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_look_at_every_entry_once() {
        for length in 1..100 {
            let mut seen = Vec::new();
            let mut level = vec![Probe { low: 0, high: length }];
            while !level.is_empty() {
                seen.extend(level.iter().map(|probe| probe.middle()));
                level = level.into_iter().flat_map(Probe::next).collect();
            }
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..length));
        }
    }
}
