//! The sum of each row.

use tallix_engine::{Engine, join, join_all};
use tallix_ir::Binary;
use tallix_tensor::ElementType;

use super::terms::{Totals, aligned, term_tiles};
use crate::arithmetic::fields::Fields;
use crate::arithmetic::{Context, Tile};
use crate::floats::elementwise::is_wide;
use crate::floats::patterns::unpacked;
use crate::floats::sums::Term;
use crate::support::{only, unpack};

use crate::tensors::lines::{added_along, along};
use crate::tensors::rings::{narrowed, widened};
use crate::tensors::tiles::tiled;
use crate::tensors::value::Value;
use crate::weight::Weight;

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
    let shape = rows.shape().to_vec();
    let take_apart = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let x = unpacked(cx, only(tiles), Fields::of_float(element)).await;
        let (term, infinities) = join(Term::of(cx, &x), x.class.infinities(cx)).await;
        let others = [
            Tile::Number(x.exponent),
            Tile::Bits(infinities.has_positive),
            Tile::Bits(infinities.has_negative),
        ];
        term_tiles(term).into_iter().chain(others).collect()
    };
    let parts = tiled(cx, vec![rows], ElementType::I64, Weight::FLOAT_PARTS, take_apart).await;
    let [
        is_positive,
        is_negative,
        mantissas,
        exponents,
        has_positive,
        has_negative,
    ] = unpack(parts);

    let reductions = [
        along(cx, Binary::Maximum, &exponents, TERM_AXIS),
        along(cx, Binary::Or, &has_positive, TERM_AXIS),
        along(cx, Binary::Or, &has_negative, TERM_AXIS),
    ];
    let [top, has_positive, has_negative] = unpack(join_all(reductions).await);

    // Each term gives up as many bits as the sum can grow by.
    let growth = shape[TERM_AXIS].next_power_of_two().ilog2() as usize;
    let terms = aligned(cx, [is_positive, is_negative, mantissas], exponents, &top, growth).await;
    let totals = Totals {
        sums: added_along(cx, terms, TERM_AXIS),
        exponents: top,
        infinities: [has_positive, has_negative],
    };
    totals.rounded(cx, element).await
}
