//! Adds up, for each target, the updates that hit it. That is a product of the matrix of hits with that of updates.
//!
//! A miss must add nothing, though 0 times an infinity is NaN. So infinities and NaN are left out of the product, and
//! counted apart.

use tallix_engine::{Engine, join};
use tallix_ir::{Direction, DotAxes, Unary};
use tallix_tensor::ElementType;

use super::dot::secret_dot;
use super::elementwise::{compare, convert, unary};
use super::specials::marks::{marked, may_be_nan, unmarked};
use super::specials::{may_be_special, taken_as_finite, with_infinities};
use super::value::Value;
use crate::arithmetic::Context;

/// Both operands start with the axes [batch, update].
const UPDATE_AXIS: usize = 1;

fn axes() -> DotAxes {
    DotAxes {
        batch: [vec![0], vec![0]],
        summed: [vec![UPDATE_AXIS], vec![UPDATE_AXIS]],
    }
}

/// `hits` is [batch, update, target], and the sums are [batch, target, the updates' other axes]. Floats are in
/// fixed point.
pub async fn sums_of_hits<E: Engine>(cx: &Context<E>, hits: &Value<E>, updates: &Value<E>) -> Value<E> {
    let element = updates.element();
    let ones = convert(cx, hits, ElementType::I32).await;
    let is_met = async |kind: Value<E>| {
        let counts = times_whole(cx, &ones, &convert(cx, &kind, ElementType::I32).await).await;
        convert(cx, &counts, ElementType::Bool).await
    };
    if may_be_nan(cx, updates) {
        let (numbers, nans) = unmarked(cx, updates.clone());
        let (sums, nans) = join(Box::pin(sums_of_hits(cx, hits, &numbers)), is_met(nans)).await;
        return marked(cx, sums, nans);
    }

    let sums = if may_be_special(cx, updates) {
        times_whole(cx, &ones, &taken_as_finite(cx, updates.clone())).await
    } else {
        return times_whole(cx, &ones, updates).await;
    };

    // A NaN is short of neither infinity, so it brings in both.
    let meets = async |infinity: f64, short_of_it: Direction| {
        let is_short = compare(cx, short_of_it, updates, &Value::float(element, infinity)).await;
        is_met(unary(cx, Unary::Not, &is_short).await).await
    };
    let (has_positive, has_negative) = join(
        meets(f64::INFINITY, Direction::Less),
        meets(f64::NEG_INFINITY, Direction::Greater),
    )
    .await;
    with_infinities(cx, &sums, [has_positive, has_negative]).await
}

/// It is exact, since the hits are whole numbers.
async fn times_whole<E: Engine>(cx: &Context<E>, ones: &Value<E>, updates: &Value<E>) -> Value<E> {
    let count = ones.shape()[UPDATE_AXIS];
    let ones = ones.clone().into_secret(cx);
    let updates = updates.clone().into_secret(cx);
    let bounds = ones.bounds.times(updates.bounds).scaled(count as i128);
    secret_dot(cx, ones, updates, &axes(), bounds).await
}
