//! Sort keys as *fields*: whole numbers that are not negative, and whose lexicographic order is the sort's. For
//! comparing, they are packed into *words*.
//!
//! Each field is cut to the width of its bounds, and the position comes last. So the words are distinct and totally
//! ordered even if a key has overflowed, which `quicksort` relies on for its privacy.

use std::cmp::Ordering;

use tallix_engine::{BitVector, Engine, join, join_all};
use tallix_ir::{Direction, SortKey, Unary};
use tallix_tensor::{Cells, ElementType};

use crate::arithmetic::compare::{compare, less};
use crate::arithmetic::fields::Fields;
use crate::arithmetic::rounding::{exact, floor_shift, low_bits};
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::floats::order::rank;
use crate::support::only;
use crate::tensors::elementwise::{convert, unary};
use crate::tensors::specials::cleared;
use crate::tensors::tiles::{tiled, tiled_numbers};
use crate::tensors::value::Value;
use crate::weight::Weight;

/// A float key has this many bits fewer than the ring, so that the difference of two cannot wrap. That still holds the
/// stand-in for infinity.
const FLOAT_KEY_HEADROOM: usize = 2;
const MOST_INTEGER_BITS: usize = 64;
/// In rows whose positions have so many bits, each key is compared often enough to pay for cutting it in two.
const POSITION_BITS_WORTH_A_CUT: usize = 10;

/// The fields of the keys, which are not cut yet. Only the low [`bits_of`] each count.
pub async fn key_fields<E: Engine>(cx: &Context<E>, columns: &[Value<E>], keys: &[SortKey]) -> Vec<Value<E>> {
    let field = async |key: &SortKey| {
        let column = match &columns[key.operand] {
            column if column.element() == ElementType::Bool => convert(cx, column, ElementType::I32).await,
            column if cx.is_pattern(column.element()) => ranks(cx, column, key.is_total).await,
            column => column.clone(),
        };
        // As shares, a public column has the same bounds in every tile.
        let column = Value::Secret(column.into_secret(cx));
        let element = column.element();
        let descending = key.descending;
        let kernel = async move |cx: &Context<E>, [x]: [Number<E>; 1]| field(cx, x, element, descending).await;
        tiled_numbers(cx, [column], ElementType::I64, Weight::COMPARISON, kernel).await
    };
    join_all(keys.iter().map(field)).await
}

pub fn bits_of<E: Engine>(field: &Value<E>) -> usize {
    field.numbers().expect("a field is secret").bounds.width() - 1
}

/// The fields and the positions, in as few words as fit.
pub async fn key_words<E: Engine>(cx: &Context<E>, mut fields: Vec<Value<E>>, positions: Value<E>) -> Vec<Value<E>> {
    let weight = Weight::of_keys(fields.len());
    fields.push(Value::Secret(positions.into_secret(cx)));
    let kernel = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let mut fields: Vec<_> = tiles.into_iter().map(|tile| tile.into_number(cx)).collect();
        let position = fields.pop().expect("the positions were pushed");
        let cut = join_all(fields.iter().map(|field| low_bits(cx, field, field.bounds.width() - 1))).await;
        let words = pack(cx, cut, position).await;
        words.into_iter().map(Tile::Number).collect()
    };
    tiled(cx, fields, ElementType::I64, weight, kernel).await
}

/// Secret numbers that have nothing special about them, and compare as x sorts: zeros are equal, and NaN is last.
pub async fn ordered<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    if cx.is_pattern(x.element()) {
        return ranks(cx, &Value::Secret(x.into_secret(cx)), false).await;
    }
    let mut x = cleared(cx, x).await.into_secret(cx);
    x.bounds.stand_ins = None;
    Value::Secret(x)
}

/// Integers that are in the order of these patterns.
async fn ranks<E: Engine>(cx: &Context<E>, column: &Value<E>, is_total: bool) -> Value<E> {
    let element = column.element();
    let mut patterns = column.clone();
    if !is_total {
        patterns = unary(cx, Unary::Canonical, &patterns).await;
    }
    let kernel = async move |cx: &Context<E>, [x]: [Number<E>; 1]| rank(cx, x, Fields::of_float(element)).await;
    tiled_numbers(
        cx,
        [patterns],
        ElementType::Signed(element.bits()),
        Weight::COMPARISON,
        kernel,
    )
    .await
}

/// A key as a whole number that is not negative, and ascends in the sort's order.
async fn field<E: Engine>(cx: &Context<E>, key: Number<E>, element: ElementType, descending: bool) -> Number<E> {
    let key = exact(cx, key, element).await.read_at(0);
    let ascending = if descending { -&key } else { key };
    let mut lowest = ascending.bounds.low;
    let mut most_bits = MOST_INTEGER_BITS;
    if element.is_float() {
        most_bits = cx.ring_bits() - FLOAT_KEY_HEADROOM;
        lowest = lowest.max(-1 << (most_bits - 1));
    }
    let offset = ascending.plus_units(-lowest);
    let bits = (offset.bounds.width() - 1).min(most_bits);
    offset.known_within(Bounds::unsigned(bits))
}

/// Fills words from the last to the first. All but the last are also tested for ties, so they should have few bits.
async fn pack<E: Engine>(cx: &Context<E>, fields: Vec<Number<E>>, position: Number<E>) -> Vec<Number<E>> {
    // A word has a sign bit, and its differences take one more.
    let most_bits = cx.ring_bits() - 2;
    let size = |x: &Number<E>| x.bounds.width() - 1;
    let may_cut = size(&position) >= POSITION_BITS_WORTH_A_CUT;

    let mut full_words = Vec::new();
    let mut word = position;
    for field in fields.into_iter().rev() {
        let room = most_bits.saturating_sub(size(&word));
        let above = |low: Number<E>, high: &Number<E>| high.times(1 << size(&low)) + &low;
        if size(&field) <= room {
            word = above(word, &field);
        } else if may_cut && room > 0 && size(&field) <= most_bits {
            let top = floor_shift(cx, field.clone(), room).await;
            let top = top.known_within(Bounds::unsigned(size(&field) - room));
            let rest = (field - &top.times(1 << room)).known_within(Bounds::unsigned(room));
            full_words.push(above(word, &rest));
            word = top;
        } else {
            full_words.push(word);
            word = field;
        }
    }
    full_words.push(word);
    full_words.reverse();
    full_words
}

/// Whether the words x are lexicographically below the words y.
pub async fn words_less<E: Engine>(cx: &Context<E>, x: &[Number<E>], y: &[Number<E>]) -> E::Bits {
    let pairs = || x.iter().zip(y);
    let are_less = join_all(pairs().map(|(x, y)| less(cx, x, y)));
    let are_tied = join_all(
        pairs()
            .take(x.len() - 1)
            .map(|(x, y)| compare(cx, Direction::Equal, x, y)),
    );
    let (mut are_less, are_tied) = join(are_less, are_tied).await;

    // From the last word up: less here, or tied here and less in what follows. The two exclude each other.
    let mut result = are_less.pop().expect("a key has a word");
    for (is_less, is_tied) in are_less.iter().zip(&are_tied).rev() {
        result = cx.engine.and(is_tied, &result).await.xor(is_less);
    }
    result
}

/// [`words_less`] for whole tensors.
pub async fn words_precede<E: Engine>(cx: &Context<E>, x: &[Value<E>], y: &[Value<E>]) -> Value<E> {
    let width = x.len();
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let words: Vec<_> = tiles.into_iter().map(|tile| tile.into_number(cx)).collect();
        vec![Tile::Bits(words_less(cx, &words[..width], &words[width..]).await)]
    };
    only(tiled(cx, [x, y].concat(), ElementType::Bool, Weight::of_keys(width), kernel).await)
}

/// Where each sorted element comes from, if all keys are public.
pub fn public_order<E: Engine>(columns: &[Value<E>], keys: &[SortKey], length: usize) -> Option<Vec<usize>> {
    let literals: Vec<_> = keys
        .iter()
        .map(|key| columns[key.operand].public())
        .collect::<Option<_>>()?;
    let cells: Vec<_> = literals.iter().map(|literal| literal.cells().elements()).collect();
    let by_key = |key: usize, i: usize, j: usize| {
        let element = literals[key].element;
        let [x, y] = [cells[key][i], cells[key][j]].map(|cell| {
            let is_made_canonical = element.is_float() && !keys[key].is_total;
            if is_made_canonical {
                tallix_eval::scalar::unary(Unary::Canonical, element, cell)
            } else {
                cell
            }
        });
        let order = tallix_eval::scalar::order(element, x, y, true);
        let order = order.unwrap_or(Ordering::Equal);
        if keys[key].descending { order.reverse() } else { order }
    };
    let mut order: Vec<_> = (0..columns[0].count()).collect();
    for row in order.chunks_mut(length) {
        row.sort_by(|&i, &j| {
            (0..keys.len())
                .map(|key| by_key(key, i, j))
                .fold(Ordering::Equal, Ordering::then)
        });
    }
    Some(order)
}
