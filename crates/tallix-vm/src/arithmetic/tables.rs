//! Reads public tables at secret places. The engine's look-ups hide the place, and give the entry as a secret.

use tallix_engine::{Engine, Polynomial, SecretVector};
use tallix_tensor::{FixedPoint, NumberFormat, Ring};

use super::context::Context;
use super::fit::{Curve, Interval, Precision};
use super::number::Number;
use crate::bounds::Bounds;
use crate::support::{Boxed, power_of_two, unpack};

/// A curve's results may pass its sampled values by this part of their spread, and by so many units for rounding.
const SPREAD_SLACK: f64 = 0.01;
const ROUNDING_SLACK_UNITS: f64 = 4.0;

/// The curve at x, with `scale` fraction bits. Outside its domain the result is meaningless.
pub async fn curve_at<E: Engine>(cx: &Context<E>, x: Number<E>, curve: Curve<'_>, scale: usize) -> Number<E> {
    // Floats have one accuracy under every protocol, and their functions need the longest tables for it.
    let needs_longest = cx.format == NumberFormat::FLOAT.wide();
    let precision = Precision {
        ring_bits: cx.ring_bits(),
        most_pieces: if needs_longest {
            cx.ring_bits()
        } else {
            cx.engine.profile().table_size()
        },
        scale,
    };
    let table = cx.tables.get(&curve, precision);

    // The bits of x from `shift` on count cells.
    let shift = (x.scale as i32 + table.cell_exponent) as usize;
    let from_first_piece = x.secret.plus(-table.first << shift);
    let polynomial = Polynomial {
        columns: &table.columns,
        shift,
        power_bits: table.power_bits,
    };
    let terms = Box::pin(cx.engine.polynomial(&from_first_piece, &polynomial)).await;
    drop(from_first_piece);

    let terms_scale = table.coefficient_bits + 2 * table.power_bits;
    let result = Number {
        secret: cx.engine.truncate(terms, terms_scale - scale).await,
        bounds: Bounds::ZERO,
        scale,
    };
    let slack = SPREAD_SLACK * table.values.length() + ROUNDING_SLACK_UNITS * power_of_two(-(scale as i32));
    let bounds = Bounds::new(
        result.units(table.values.low - slack),
        result.units(table.values.high + slack),
    );
    result.known_within(bounds)
}

/// [`curve_at`] with the job's fraction bits, for a function that has one table under its `name`.
pub fn tabulated<'a, E: Engine>(
    cx: &'a Context<E>,
    x: Number<E>,
    name: &'static str,
    domain: Interval,
    function: impl Fn(f64) -> f64 + 'a,
) -> Boxed<'a, Number<E>> {
    Box::pin(async move {
        let curve = Curve {
            name,
            parameter: 0.0,
            domain,
            is_periodic: false,
            function: &function,
        };
        curve_at(cx, x, curve, cx.fraction_bits()).await
    })
}

/// Each column's entry at `index`, as a whole number.
pub async fn entries<E: Engine, const N: usize>(
    cx: &Context<E>,
    index: &E::Secret,
    columns: [Vec<i128>; N],
) -> [Number<E>; N] {
    let entries = Box::pin(cx.engine.entries(index, &in_words::<E>(&columns))).await;
    as_entries(entries, &columns)
}

/// The same at the position of x's leading digit. See [`super::roots::Leading`].
pub async fn by_magnitude<E: Engine, const N: usize>(
    cx: &Context<E>,
    x: &Number<E>,
    columns: [Vec<i128>; N],
) -> [Number<E>; N] {
    let entries = Box::pin(cx.engine.by_magnitude(&x.secret, &in_words::<E>(&columns))).await;
    as_entries(entries, &columns)
}

fn in_words<E: Engine>(columns: &[Vec<i128>]) -> Vec<Vec<E::Ring>> {
    let words = |column: &Vec<i128>| column.iter().copied().map(E::Ring::from_signed).collect();
    columns.iter().map(words).collect()
}

fn as_entries<E: Engine, const N: usize>(entries: Vec<E::Secret>, columns: &[Vec<i128>]) -> [Number<E>; N] {
    let number = |(secret, column): (_, &Vec<i128>)| Number {
        secret,
        bounds: Bounds::of_values(column),
        scale: 0,
    };
    unpack(entries.into_iter().zip(columns).map(number).collect())
}
