//! For each row, the sum of the updates that name it, as in `segment_sum`.
//!
//! Each update is aligned to the largest of its own row, and the aligned terms add up exactly. So a row's sum is
//! rounded once, and depends neither on the order of the updates nor on those of other rows.

use tallix_engine::Engine;
use tallix_tensor::{ElementType, shape};

use super::terms::{Addends, Totals, aligned, growth};
use crate::arithmetic::Context;
use crate::floats::elementwise::is_wide;
use crate::support::unpack;
use crate::tensors::merges::{Combiner, Merge};
use crate::tensors::rings::{narrowed, widened};
use crate::tensors::value::Value;

const UPDATE_AXIS: usize = 1;

/// The indices are [batch, update], the updates [batch, update, element], and the sums [batch, row, element].
pub async fn scattered_sums<E: Engine>(cx: &Context<E>, rows: usize, indices: Value<E>, updates: Value<E>) -> Value<E> {
    if !is_wide(updates.element()) {
        return Box::pin(in_ring(cx, rows, indices, updates)).await;
    }
    let wide = cx.wide();
    let indices = widened(cx, &wide, indices, 0).await;
    let updates = widened(cx, &wide, updates, 0).await;
    narrowed(Box::pin(in_ring(&wide, rows, indices, updates)).await)
}

async fn in_ring<E: Engine>(cx: &Context<E>, rows: usize, indices: Value<E>, updates: Value<E>) -> Value<E> {
    let element = updates.element();
    let sums_shape = shape::resized(updates.shape(), UPDATE_AXIS, rows);
    let dropped = growth(updates.shape()[UPDATE_AXIS]);
    let merge = Merge::to_scatter(cx, rows, indices).await;
    // As shares, public updates have the same bounds in every tile.
    let addends = Addends::of(cx, Value::Secret(updates.into_secret(cx))).await;

    let exponents = addends.exponents;
    let least_exponent = exponents.numbers().expect("exponents are numbers").bounds.low;
    let nothing_yet = [
        Value::scalar(ElementType::I64, least_exponent),
        Value::scalar(ElementType::Bool, 0),
        Value::scalar(ElementType::Bool, 0),
    ];
    let nothing_yet = nothing_yet.iter().map(|x| x.stretch(&sums_shape)).collect();
    let parts = [exponents.clone()].into_iter().chain(addends.infinities).collect();
    let [top, has_positive, has_negative] = unpack(merge.combine(cx, Combiner::Largest, nothing_yet, parts).await);

    // An update that names no row gets the last row's top, and its term counts for none.
    let top_of_each = merge.gather(cx, top.clone().into_secret(cx)).await;
    let terms = aligned(cx, addends.terms, exponents, &top_of_each, dropped).await;
    let totals = Totals {
        sums: merge.sums(cx, terms.into_secret(cx)).await,
        exponents: top,
        infinities: [has_positive, has_negative],
    };
    totals.rounded(cx, element).await
}
