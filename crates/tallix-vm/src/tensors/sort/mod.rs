//! Stable sorting. Every key gets its position as a last tie-break, so all keys are distinct.
//!
//! If the comparator is proven to be an order and the engine can shuffle, `quicksort` is used. Everything else takes
//! `network`.

mod keys;
mod network;
mod quicksort;

use tallix_engine::{Engine, join, join_all};
use tallix_eval::indexing::axis_last;
use tallix_ir::{Binary, Direction, SortKey};
use tallix_tensor::{ElementType, Literal, shape};

use self::keys::{key_words, public_order, words_precede};
use self::network::network_sort;
use self::quicksort::quicksort;
use super::elementwise::{binary, compare, select};
use super::positions::Positions;
use super::regions::{Body, map};
use super::specials::{cleared, with_marks};
use super::value::Value;
use crate::arithmetic::Context;
use crate::support::only;

/// With `keys`, the comparator is their lexicographic order.
pub async fn sort<E: Engine>(
    cx: &Context<E>,
    comparator: &dyn Body<E>,
    operands: Vec<Value<E>>,
    axis: usize,
    keys: Option<&[SortKey]>,
) -> Vec<Value<E>> {
    let shape = operands[0].shape();
    let count = shape::count(shape);
    let length = shape[axis];
    if count == 0 || length == 1 {
        return operands;
    }

    // Each operand becomes one column, in which every run of `length` elements is sorted.
    let order = axis_last(shape.len(), axis);
    let columns: Vec<_> = operands.iter().map(|x| x.transpose(&order).reshape(&[count])).collect();
    let positions = Value::Public(Literal::from_integers(
        ElementType::I64,
        &[count],
        (0..count).map(|i| (i % length) as i128),
    ));
    let sorted = match keys {
        Some(keys) => {
            // The order among infinities must not tell what they have absorbed, and NaN goes last.
            let columns = join_all(columns.into_iter().map(|column| cleared(cx, column))).await;
            let sorted = by_keys(cx, columns, keys, positions, length).await;
            join_all(sorted.into_iter().map(|column| with_marks(cx, column))).await
        }
        None => by_comparator(cx, columns, comparator, positions, length).await,
    };
    let restore = |column: &Value<E>| {
        column
            .reshape(&shape::pick(shape, &order))
            .transpose(&shape::inverse(&order))
    };
    sorted.iter().map(restore).collect()
}

async fn by_keys<E: Engine>(
    cx: &Context<E>,
    columns: Vec<Value<E>>,
    keys: &[SortKey],
    positions: Value<E>,
    length: usize,
) -> Vec<Value<E>> {
    if let Some(order) = public_order(&columns, keys, length) {
        let order = Positions::from(order);
        return columns.iter().map(|column| column.take(&order)).collect();
    }
    let mut words = key_words(cx, &columns, keys, positions).await;
    if cx.engine.profile().can_shuffle() {
        return Box::pin(quicksort(cx, words, columns, length)).await;
    }
    let width = words.len();
    let precedes = async |x: &[Value<E>], y: &[Value<E>]| words_precede(cx, &x[..width], &y[..width]).await;
    words.extend(columns);
    network_sort(cx, words, length, precedes).await.split_off(width)
}

/// The comparator is asked both ways. If its answers agree, the two elements are tied, and their positions decide.
async fn by_comparator<E: Engine>(
    cx: &Context<E>,
    mut columns: Vec<Value<E>>,
    comparator: &dyn Body<E>,
    positions: Value<E>,
    length: usize,
) -> Vec<Value<E>> {
    columns.insert(0, positions);
    let ask = async |x: &[Value<E>], y: &[Value<E>]| {
        let in_pairs = x.iter().zip(y).skip(1).flat_map(|(x, y)| [x.clone(), y.clone()]);
        only(map(cx, comparator, in_pairs.collect()).await)
    };
    let precedes = async |x: &[Value<E>], y: &[Value<E>]| {
        let is_earlier = compare(cx, Direction::Less, &x[0], &y[0]);
        let ((forward, backward), is_earlier) = join(join(ask(x, y), ask(y, x)), is_earlier).await;
        let is_decided = binary(cx, Binary::Xor, &forward, &backward).await;
        select(cx, &is_decided, &forward, &is_earlier).await
    };
    network_sort(cx, columns, length, precedes).await.split_off(1)
}
