//! Stable sorting.
//!
//! If the comparator is proven to be an order of keys, those alone are sorted, which gives a secret permutation. Each
//! column then moves once. `quicksort` finds it if the engine can shuffle, and `radix` otherwise or for keys of a few
//! bits. Any other comparator takes `network`, as do rows so short that this is cheaper.

mod keys;
mod network;
mod partitions;
mod quicksort;
mod radix;

use tallix_engine::{Engine, Rows, join, join_all};
use tallix_eval::indexing::axis_last;
use tallix_ir::{Binary, Direction, SortKey};
use tallix_tensor::shape;

pub use self::keys::ordered;
use self::keys::{bits_of, key_fields, key_words, public_order, words_precede};
use self::network::network_sort;
use self::quicksort::quicksort;
use self::radix::radix_sort;
use super::elementwise::{binary, compare, convert, select};
use super::permutations::{counting, load, permuted};
use super::positions::Positions;
use super::regions::{Body, map};
use super::specials::{cleared, with_marks};
use super::value::Value;
use crate::arithmetic::Context;
use crate::support::{Boxed, only};

const ASCENDING: SortKey = SortKey {
    operand: 0,
    descending: false,
    is_total: false,
    is_destination: false,
};

/// The permutation that sorts each row of a matrix of plain numbers.
pub async fn ascending_order<E: Engine>(cx: &Context<E>, keys: Value<E>) -> E::Permutation {
    let rows = Rows {
        count: keys.shape()[0],
        length: keys.shape()[1],
    };
    let fields = key_fields(cx, &[keys.reshape(&[rows.places()])], &[ASCENDING]).await;
    drop(keys);
    order_of(cx, fields, rows).await
}

/// Whether a matrix is public, and each of its rows ascends.
pub fn is_public_and_sorted<E: Engine>(x: &Value<E>) -> bool {
    public_order(std::slice::from_ref(x), &[ASCENDING], x.shape()[1]).is_some_and(|order| order.is_sorted())
}

fn order_of<E: Engine>(cx: &Context<E>, fields: Vec<Value<E>>, rows: Rows) -> Boxed<'_, E::Permutation> {
    Box::pin(async move {
        if cx.prices().prefers_quicksort(rows, fields.iter().map(bits_of).sum()) {
            quicksort(cx, key_words(cx, fields, positions(rows)).await, rows).await
        } else {
            radix_sort(cx, fields, rows).await
        }
    })
}

/// Each place's position in its row, as one column.
fn positions<E: Engine>(rows: Rows) -> Value<E> {
    counting(rows).reshape(&[rows.places()])
}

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
    let rows = Rows {
        count: count / length,
        length,
    };
    let sorted = match keys {
        Some(keys) => {
            // The order among infinities must not tell what they have absorbed, and NaN goes last.
            let columns = join_all(columns.into_iter().map(|column| cleared(cx, column))).await;
            let sorted = by_keys(cx, columns, keys, rows).await;
            join_all(sorted.into_iter().map(|column| with_marks(cx, column))).await
        }
        None => by_comparator(cx, columns, comparator, rows).await,
    };
    let restore = |column: &Value<E>| {
        column
            .reshape(&shape::pick(shape, &order))
            .transpose(&shape::inverse(&order))
    };
    sorted.iter().map(restore).collect()
}

async fn by_keys<E: Engine>(cx: &Context<E>, columns: Vec<Value<E>>, keys: &[SortKey], rows: Rows) -> Vec<Value<E>> {
    if let Some(order) = public_order(&columns, keys, rows.length) {
        let order = Positions::from(order);
        return columns.iter().map(|column| column.take(&order)).collect();
    }
    if let [
        SortKey {
            operand,
            is_destination: true,
            ..
        },
    ] = *keys
    {
        return by_destinations(cx, columns, operand, rows).await;
    }
    let fields = key_fields(cx, &columns, keys).await;
    let key_bits = fields.iter().map(bits_of).sum();
    if !cx.prices().prefers_network(rows, key_bits, columns.len()) {
        let order = order_of(cx, fields, rows).await;
        return join_all(columns.into_iter().map(|column| permuted(cx, &order, column))).await;
    }
    let mut words = key_words(cx, fields, positions(rows)).await;
    let width = words.len();
    let precedes = async |x: &[Value<E>], y: &[Value<E>]| words_precede(cx, &x[..width], &y[..width]).await;
    words.extend(columns);
    network_sort(cx, words, rows.length, precedes).await.split_off(width)
}

/// The column `key` is proven to hold each position once. So it need not move: sorted, it is the positions.
async fn by_destinations<E: Engine>(
    cx: &Context<E>,
    mut columns: Vec<Value<E>>,
    key: usize,
    rows: Rows,
) -> Vec<Value<E>> {
    let destinations = columns.remove(key).into_secret(cx);
    let order = cx.engine.permutation_to(&load(cx, &destinations.shares), rows).await;
    let mut sorted = join_all(columns.into_iter().map(|column| permuted(cx, &order, column))).await;
    sorted.insert(key, convert(cx, &positions(rows), destinations.element).await);
    sorted
}

/// The comparator is asked both ways. If its answers agree, the two elements are tied, and their positions decide.
async fn by_comparator<E: Engine>(
    cx: &Context<E>,
    mut columns: Vec<Value<E>>,
    comparator: &dyn Body<E>,
    rows: Rows,
) -> Vec<Value<E>> {
    columns.insert(0, positions(rows));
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
    network_sort(cx, columns, rows.length, precedes).await.split_off(1)
}
