//! e^x, with the same relative error across the whole range.
//!
//! The engine computes it on an interval, from a table that has an entry for each *cell* of that interval. Two
//! comparisons run beside it. Their secret bits then pick 0 below the interval, and the top of the stated range above
//! it. The table depends only on the format and on x's public bounds.

use std::f64::consts::LN_2;

use tallix_engine::{Choice, Engine, Exponential, SecretVector, join};
use tallix_tensor::Ring;

use super::TRUNCATION_HEADROOM;
use super::compare::place;
use super::context::Context;
use super::fit::Interval;
use super::number::Number;
use crate::bounds::Bounds;
use crate::support::{Boxed, power_of_two};

/// Entries have this many more fraction bits than results, and a result below one unit of an entry counts as 0.
const ENTRY_EXTRA_BITS: usize = 2;
/// Cells narrower than a quarter would only make the table longer.
const LEAST_CELL_EXPONENT: i32 = -2;
/// Both ends of the interval are rounded outward, and n cells have n + 1 ends.
const EXTRA_ENTRIES: f64 = 3.0;
/// For a result that rounding takes past its bound.
const SPARE_BITS: usize = 1;
/// The engine computes its two factors in `f64`, which has this many fraction bits.
const MOST_FACTOR_BITS: usize = 52;
/// A result may pass the exact bound by this factor, and then by so many units for rounding.
const RELATIVE_SLACK: f64 = 1.01;
const ROUNDING_SLACK_UNITS: i128 = 4;

/// The narrowest cells whose table has the engine's usual size. Wide cells magnify an entry's rounding, so from a width
/// of 1 on, a table may be as long as the engine allows.
fn cell_exponent<E: Engine>(cx: &Context<E>, domain: Interval) -> i32 {
    let fits = |&exponent: &i32| {
        let most_entries = if exponent < 0 {
            cx.engine.profile().table_size()
        } else {
            cx.ring_bits()
        };
        domain.length() / power_of_two(exponent) + EXTRA_ENTRIES <= most_entries as f64
    };
    (LEAST_CELL_EXPONENT..).find(fits).expect("wide enough cells fit")
}

/// Outside the domain the result is meaningless.
async fn exp_inside<E: Engine>(cx: &Context<E>, x: &Number<E>, domain: Interval) -> E::Secret {
    let scale = cx.fraction_bits();
    let cell_exponent = cell_exponent(cx, domain);
    let cell = power_of_two(cell_exponent);
    let first = (domain.low / cell).floor() as i32;
    let last = (domain.high / cell).ceil() as i32;
    let entry_bits = scale + ENTRY_EXTRA_BITS;
    let entry = |i: i32| E::Ring::from_float(libm::exp(f64::from(i - 1) * cell) * power_of_two(entry_bits as i32));
    let table: Vec<_> = (first..=last).map(entry).collect();

    // The two factors share what the ring has left. If that gives each less than a result's precision, they take turns.
    let whole_bits = ((domain.high / LN_2).ceil() as usize).min(cx.range_bits());
    let room = cx.ring_bits() - TRUNCATION_HEADROOM - SPARE_BITS - whole_bits - entry_bits;
    let truncates_between = room / 2 < scale;
    let factors_at_once = if truncates_between { 1 } else { 2 };
    let factor_bits = (room / factors_at_once).min(MOST_FACTOR_BITS);

    let shift = (x.scale as i32 + cell_exponent) as usize;
    let from_first_entry = x.secret.clone().plus(i128::from(-first) << shift);
    let how = Exponential {
        table: &table,
        shift,
        cell,
        factor_bits,
        truncates_between,
    };
    let terms = cx.engine.exponential(&from_first_entry, &how).await;
    drop(from_first_entry);
    cx.engine
        .truncate(terms, ENTRY_EXTRA_BITS + factors_at_once * factor_bits)
        .await
}

/// It is 0 far below zero, and saturates at the top of the stated range.
pub fn exp<E: Engine>(cx: &Context<E>, x: Number<E>) -> Boxed<'_, Number<E>> {
    Box::pin(async move {
        let scale = cx.fraction_bits();
        let vanishing = -LN_2 * (scale + ENTRY_EXTRA_BITS) as f64;
        let saturating = LN_2 * cx.range_bits() as f64;
        let highest = (x.bounds.high as f64 * power_of_two(-(x.scale as i32))).clamp(0.0, saturating);

        let inside = exp_inside(cx, &x, Interval::new(vanishing, highest));
        let (inside, place) = join(inside, place(cx, &x, x.units(vanishing), x.units(saturating))).await;

        let top = cx.stated_range(scale).high;
        let mut choices = vec![(&place.is_inside, Choice::Secret(&inside))];
        if highest == saturating {
            choices.push((&place.is_above, Choice::Constant(top)));
        }
        let result = Number {
            secret: cx.engine.sum_of_choices(&choices).await,
            bounds: Bounds::ZERO,
            scale,
        };
        let bound = result.units(RELATIVE_SLACK * libm::exp(highest)) + ROUNDING_SLACK_UNITS;
        result.known_within(Bounds::new(0, bound.min(top)))
    })
}
