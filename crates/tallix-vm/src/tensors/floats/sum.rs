//! The sum of each row.

use tallix_engine::{Engine, join_all};
use tallix_ir::Binary;

use super::terms::{Addends, Totals, aligned, growth};
use crate::arithmetic::Context;
use crate::floats::elementwise::is_wide;
use crate::support::unpack;
use crate::tensors::lines::{added_along, along};
use crate::tensors::rings::{narrowed, widened};
use crate::tensors::value::Value;

const TERM_AXIS: usize = 1;

/// From [row, term] to [row, 1]. Rows are not empty.
pub async fn sum<E: Engine>(cx: &Context<E>, rows: Value<E>) -> Value<E> {
    if !is_wide(rows.element()) {
        return Box::pin(in_ring(cx, rows)).await;
    }
    let wide = cx.wide();
    let rows = widened(cx, &wide, rows, 0).await;
    narrowed(Box::pin(in_ring(&wide, rows)).await)
}

async fn in_ring<E: Engine>(cx: &Context<E>, rows: Value<E>) -> Value<E> {
    let element = rows.element();
    let dropped = growth(rows.shape()[TERM_AXIS]);
    let addends = Addends::of(cx, rows).await;
    let reductions = [
        along(cx, Binary::Maximum, &addends.exponents, TERM_AXIS),
        along(cx, Binary::Or, &addends.infinities[0], TERM_AXIS),
        along(cx, Binary::Or, &addends.infinities[1], TERM_AXIS),
    ];
    let [top, has_positive, has_negative] = unpack(join_all(reductions).await);

    let terms = aligned(cx, addends.terms, addends.exponents, &top, dropped).await;
    let totals = Totals {
        sums: added_along(cx, terms, TERM_AXIS),
        exponents: top,
        infinities: [has_positive, has_negative],
    };
    totals.rounded(cx, element).await
}
