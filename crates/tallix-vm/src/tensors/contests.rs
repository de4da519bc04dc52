//! Finds the largest or the smallest of each row in few rounds, where rounds cost more than bytes do.
//!
//! A row is cut into groups. All pairs of a group are compared at once, and its winner is the one candidate that beats all
//! the others. The groups' size follows from shapes and public bounds, and every outcome stays a secret bit.

use tallix_engine::{Engine, join_all};
use tallix_ir::{Direction, Op, Unary};
use tallix_tensor::ElementType;

use super::elementwise::{ordinary, unary};
use super::positions::Positions;
use super::rearrange::concatenate;
use super::tiles::tiled;
use super::value::{SecretTensor, Value};
use crate::arithmetic::select::only_if;
use crate::arithmetic::{Context, Tile};
use crate::prices::{Groups, pairs_of};
use crate::support::{only, unpack};
use crate::weight::Weight;

/// The groups for the next level, if it pays to make them larger than pairs. `values` are matrices: the candidates, and
/// perhaps their indices.
pub fn worthwhile<E: Engine>(cx: &Context<E>, values: &[Value<E>]) -> Option<Groups> {
    let Value::Secret(candidates) = &values[0] else {
        return None;
    };
    let are_indices_whole = values[1..].iter().all(|index| index.element().is_integer());
    let has_index = values.len() > 1;
    // Equal infinities may have drifted apart, which would change only the index.
    let are_ties_exact = !has_index || candidates.bounds.stand_ins.is_none();
    if cx.is_pattern(candidates.element) || !are_indices_whole || !are_ties_exact {
        return None;
    }
    let shape = candidates.shares.shape();
    let bits = candidates.bounds.width().min(cx.ring_bits());
    Some(cx.prices().contest(shape[0], shape[1], bits)).filter(|groups| groups.size > 2 && groups.rows > 0)
}

/// For each group in turn, the elements at these `places` in it. A row's last group is filled up with its last element,
/// which as a later copy wins nothing.
fn members(groups: Groups, places: Vec<usize>) -> Positions<'static> {
    let Groups { rows, length, size } = groups;
    Positions::lazy(groups.count() * places.len(), move || {
        let mut positions = Vec::new();
        for row in 0..rows {
            for first in (0..length).step_by(size) {
                positions.extend(
                    places
                        .iter()
                        .map(|place| row * length + (first + place).min(length - 1)),
                );
            }
        }
        positions
    })
}

/// For each group and each pair in it, whether the earlier candidate wins. The pairs are (0, 1), (0, 2), (1, 2), (0, 3)…
async fn earlier_wins<E: Engine>(
    cx: &Context<E>,
    candidates: &Value<E>,
    groups: Groups,
    keep_left: Direction,
) -> Value<E> {
    let pairs = (0..groups.size).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    let (earlier, later) = pairs.unzip();
    let sides = [earlier, later].map(|places| candidates.take(&members(groups, places)));
    let compare = Op::Compare {
        direction: keep_left,
        total_order: false,
    };
    let outcomes = ordinary(cx, &compare, sides.into()).await;
    outcomes.reshape(&[groups.count(), pairs_of(groups.size)])
}

/// For each candidate, whether it beats all others of its group.
async fn winners<E: Engine>(cx: &Context<E>, earlier_wins: Value<E>, groups: Groups) -> Value<E> {
    let size = groups.size;
    let pairs = pairs_of(size);
    let later_wins = unary(cx, Unary::Not, &earlier_wins).await;
    let outcomes = concatenate(cx, vec![earlier_wins, later_wins], 1);
    let beats = |own: usize, other: usize| {
        if own < other {
            pairs_of(other) + own
        } else {
            pairs + pairs_of(own) + other
        }
    };
    // Against the candidate that is so many places further, round the group.
    let against = |distance: usize| {
        let place = move |own: usize| own / size * 2 * pairs + beats(own % size, (own + distance) % size);
        let count = groups.count() * size;
        outcomes.take(&Positions::lazy(count, move || (0..count).map(place).collect()))
    };
    let all = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let bits: Vec<_> = tiles.into_iter().map(|tile| tile.into_bits(cx)).collect();
        let so_far = cx.engine.all_so_far(&bits).await;
        Vec::from_iter(so_far.into_iter().next_back().map(Tile::Bits))
    };
    let duels = (1..size).map(against).collect();
    only(tiled(cx, duels, ElementType::Bool, Weight::COMPARISON, all).await)
}

/// Exactly one of a group has won, so the sum is that one's element, and has its bounds.
async fn of_winners<E: Engine>(cx: &Context<E>, x: Value<E>, winners: &Value<E>, groups: Groups) -> Value<E> {
    let x = x.into_secret(cx);
    let in_groups = Value::Secret(x.clone()).take(&members(groups, (0..groups.size).collect()));
    let keep = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let [has_won, x] = unpack(tiles);
        vec![Tile::Number(
            only_if(cx, &has_won.into_bits(cx), &x.into_number(cx)).await,
        )]
    };
    let kept = only(tiled(cx, vec![winners.clone(), in_groups], x.element, Weight::PRODUCT, keep).await);
    let shape = [groups.rows, groups.in_a_row(), groups.size];
    let SecretTensor { shares, .. } = kept.reshape(&shape).into_secret(cx);
    Value::Secret(x.with_shares(shares.sum(&[2])))
}

/// Of each value, the element of each group's winner.
pub async fn contest<E: Engine>(
    cx: &Context<E>,
    values: Vec<Value<E>>,
    groups: Groups,
    keep_left: Direction,
) -> Vec<Value<E>> {
    let earlier_wins = earlier_wins(cx, &values[0], groups, keep_left).await;
    let winners = winners(cx, earlier_wins, groups).await;
    join_all(values.into_iter().map(|x| of_winners(cx, x, &winners, groups))).await
}
