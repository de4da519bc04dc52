//! Adds up, for each target, the updates that hit it. That is a product of the matrix of hits with that of updates.
//!
//! A miss must add nothing, though 0 times an infinity is NaN. So infinities and NaN are left out of the product, and
//! counted apart.

use tallix_engine::{Engine, join};
use tallix_ir::{Binary, Direction, DotAxes, Op, Unary};
use tallix_tensor::{ElementType, Literal};

use super::dot::{dot, secret_dot};
use super::elementwise::{binary, compare, convert, elementwise, select};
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

/// `hits` is [batch, update, target], and the sums are [batch, target, the updates' other axes].
pub async fn sums_of_hits<E: Engine>(cx: &Context<E>, hits: &Value<E>, updates: &Value<E>) -> Value<E> {
    let element = updates.element();
    let ones = convert(cx, hits, ElementType::I32).await;
    if !cx.is_pattern(element) {
        return times_whole(cx, &ones, updates).await;
    }

    let scalar = |value| Value::Public(Literal::splat(element, &[], value));
    let is_finite = elementwise(cx, &Op::Unary(Unary::IsFinite), vec![updates.clone()]).await;
    let finite = select(cx, &is_finite, updates, &scalar(0.0)).await;
    let sums = dot(cx, [convert(cx, hits, element).await, finite], &axes()).await;

    // A NaN is short of neither infinity, so it brings in both, and their sum is NaN.
    let share_of = async |infinity: f64, short_of_it: Direction| {
        let is_short = compare(cx, short_of_it, updates, &scalar(infinity)).await;
        let reaches = elementwise(cx, &Op::Unary(Unary::Not), vec![is_short]).await;
        let counts = times_whole(cx, &ones, &convert(cx, &reaches, ElementType::I32).await).await;
        let is_met = convert(cx, &counts, ElementType::Bool).await;
        select(cx, &is_met, &scalar(infinity), &scalar(0.0)).await
    };
    let (positive, negative) = join(
        share_of(f64::INFINITY, Direction::Less),
        share_of(f64::NEG_INFINITY, Direction::Greater),
    )
    .await;
    let infinities = binary(cx, Binary::Add, &positive, &negative).await;
    binary(cx, Binary::Add, &sums, &infinities).await
}

/// It is exact, since the hits are whole numbers.
async fn times_whole<E: Engine>(cx: &Context<E>, ones: &Value<E>, updates: &Value<E>) -> Value<E> {
    let count = ones.shape()[UPDATE_AXIS];
    let ones = ones.clone().into_secret(cx);
    let updates = updates.clone().into_secret(cx);
    let bounds = ones.bounds.times(updates.bounds).scaled(count as i128);
    secret_dot(cx, ones, updates, &axes(), bounds).await
}
