//! Combines updates into a tensor at public positions. Updates to one position apply in order, as on XLA's CPU back
//! end.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::Engine;

use super::elementwise::select_each;
use super::positions::Positions;
use super::rearrange::put_each;
use super::reduce::combine;
use super::regions::Body;
use super::value::Value;
use crate::arithmetic::Context;

pub struct Updates<'a, E: Engine> {
    /// One tensor for each of the totals.
    pub values: &'a [Value<E>],
    /// Pairs of a position in the updates and a position in the totals.
    pub pairs: &'a [(usize, usize)],
    /// Whether each update applies. It may be secret, since every update is computed anyway.
    pub enabled: Option<&'a Value<E>>,
}

/// The n-th updates of all positions, which can share their rounds.
#[derive(Default)]
struct Turn {
    sources: Vec<usize>,
    targets: Vec<usize>,
}

fn turns(pairs: &[(usize, usize)], target_count: usize) -> Vec<Turn> {
    let mut updates_so_far = vec![0; target_count];
    let mut turns = Vec::new();
    for &(source, target) in pairs {
        let turn = updates_so_far[target];
        updates_so_far[target] += 1;
        if turn == turns.len() {
            turns.push(Turn::default());
        }
        turns[turn].sources.push(source);
        turns[turn].targets.push(target);
    }
    turns
}

pub async fn apply_updates<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut totals: Vec<Value<E>>,
    updates: Updates<'_, E>,
) -> Vec<Value<E>> {
    // A view that is not contiguous is copied once here, and not in each turn.
    let values: Vec<_> = updates
        .values
        .iter()
        .map(|update| update.reshape(&[update.count()]))
        .collect();
    for turn in turns(updates.pairs, totals[0].count()) {
        let sources = Positions::from(turn.sources);
        let targets = Positions::from(turn.targets);
        let old: Vec<_> = totals.iter().map(|total| total.take(&targets)).collect();
        let incoming = values.iter().map(|update| update.take(&sources)).collect();
        let mut new = combine(cx, body, old.clone(), incoming).await;
        if let Some(enabled) = updates.enabled {
            new = select_each(cx, &enabled.take(&sources), &new, &old).await;
        }
        totals = put_each(cx, totals, &targets, new);
    }
    totals
}
