//! Piecewise polynomials, fitted at run time from the function and the precision.

use std::f64::consts::PI;
use std::rc::Rc;

use tallix_mpc::Secret;
use tallix_tensor::Ring;

use super::{Number, power_of_two};
use crate::Machine;
use crate::bounds::Bounds;

const MOST_COEFFICIENTS: usize = 16;

/// The function's name, the bits of a parameter of it, and the scale of its results.
pub(crate) type TableName = (&'static str, u64, usize);

/// A smooth function on an interval whose ends are multiples of the cell.
pub(super) struct Curve<'a> {
    pub name: (&'static str, f64),
    pub domain: (f64, f64),
    /// Whether the domain is one period, which the table then covers exactly.
    pub is_periodic: bool,
    pub function: &'a dyn Fn(f64) -> f64,
}

pub(crate) struct Table<R> {
    /// A cell is 2^`cell_exponent` wide, and entry 0 is centred on cell `first`.
    cell_exponent: i32,
    first: i128,
    columns: Vec<Vec<R>>,
    coefficient_bits: usize,
    power_bits: usize,
    values: (f64, f64),
}

/// The polynomial through `f` at the Chebyshev points of an interval, by Newton's divided differences.
fn interpolate(f: impl Fn(f64) -> f64, (from, to): (f64, f64), count: usize) -> Vec<f64> {
    let points: Vec<_> = (0..count)
        .map(|k| (from + to + (to - from) * libm::cos(PI * (k as f64 + 0.5) / count as f64)) / 2.0)
        .collect();
    let mut coefficients: Vec<_> = points.iter().map(|&x| f(x)).collect();
    for order in 1..count {
        (order..count)
            .rev()
            .for_each(|k| coefficients[k] = (coefficients[k] - coefficients[k - 1]) / (points[k] - points[k - order]));
    }
    for order in (0..count - 1).rev() {
        (order..count - 1).for_each(|k| coefficients[k] -= points[order] * coefficients[k + 1]);
    }
    coefficients
}

impl<R: Ring> Table<R> {
    /// The lowest degree that is within a unit at `scale`, or as near as the ring's precision allows.
    fn fit(curve: &Curve, size: usize, scale: usize) -> Self {
        let (low, high) = curve.domain;
        // One more entry at each end serves inputs that rounding has pushed just outside.
        let margin = if curve.is_periodic { 0.0 } else { 1.0 };
        let cells = |exponent: i32| {
            (
                (low / power_of_two(exponent)).floor() - margin,
                (high / power_of_two(exponent)).ceil() + 2.0 * margin - 1.0,
            )
        };
        let cell_exponent = (-20..)
            .find(|&exponent| cells(exponent).1 - cells(exponent).0 < size as f64)
            .unwrap_or(0);
        let ((first, last), cell) = (cells(cell_exponent), power_of_two(cell_exponent));
        let samples = (0..=256).map(|i| (curve.function)(low + (high - low) * f64::from(i) / 256.0));
        let values = samples.fold((f64::MAX, f64::MIN), |(least, most), value| {
            (least.min(value), most.max(value))
        });
        let budget = R::BITS - 2 - libm::frexp(1.1 * values.1.max(-values.0)).1.max(1) as usize;
        let power_bits = budget * 5 / 16;
        let coefficient_bits = budget - 2 * power_bits;
        let tolerance = power_of_two(-(scale.min(coefficient_bits - 2).min(42) as i32));
        let entry = |index: i128, count: usize| {
            let centre = first + index as f64;
            let (from, to) = ((first + margin - centre).max(-1.0), (last - margin - centre).min(1.0));
            let reach = if curve.is_periodic {
                (-1.0, 1.0)
            } else {
                (
                    from.min(to - 1.0).max(first + margin - centre),
                    to.max(from + 1.0).min(last - margin - centre),
                )
            };
            let reach = if reach.0 < reach.1 {
                reach
            } else if index == 0 {
                (1.0, 2.0)
            } else {
                (-2.0, -1.0)
            };
            let f = |offset: f64| (curve.function)((centre + offset) * cell);
            let coefficients = interpolate(f, reach, count);
            let error =
                |offset: f64| (coefficients.iter().rev().fold(0.0, |sum, c| sum * offset + c) - f(offset)).abs();
            let error = [0.0, 0.15, 0.5, 0.85, 1.0]
                .into_iter()
                .map(|part| error(reach.0 + part * (reach.1 - reach.0)))
                .fold(0.0, f64::max);
            (coefficients, error)
        };
        let mut entries = Vec::new();
        for count in 2..=MOST_COEFFICIENTS {
            entries = (0..=(last - first) as i128).map(|index| entry(index, count)).collect();
            if entries.iter().all(|(_, error)| *error <= tolerance) {
                break;
            }
        }
        let column = |k: usize| {
            entries
                .iter()
                .map(|(coefficients, _)| R::from_float(coefficients[k] * power_of_two(coefficient_bits as i32)))
                .collect()
        };
        Self {
            cell_exponent,
            first: first as i128,
            columns: (0..entries[0].0.len()).map(column).collect(),
            coefficient_bits,
            power_bits,
            values,
        }
    }
}

impl<R: Ring> Machine<'_, R> {
    /// The curve at x, with `scale` fraction bits. Outside its domain the result is meaningless.
    pub(super) async fn curve(&self, x: Number<R>, curve: Curve<'_>, scale: usize) -> Number<R> {
        let fit = || Rc::new(Table::fit(&curve, self.party.table_size::<R>(), scale));
        let table = Rc::clone(
            self.tables
                .borrow_mut()
                .entry((curve.name.0, curve.name.1.to_bits(), scale))
                .or_insert_with(fit),
        );
        let shift = (x.scale as i32 + table.cell_exponent) as usize;
        let x = x.secret.plus(self.party, R::from_signed(-table.first) << shift);
        let terms = Box::pin(self.party.polynomial(&x, shift, &table.columns, table.power_bits)).await;
        drop(x);
        let result = self
            .settle(
                terms,
                Bounds::ZERO,
                table.coefficient_bits + 2 * table.power_bits,
                scale,
            )
            .await;
        let slack = 0.01 * (table.values.1 - table.values.0) + 4.0 * self.format.unit();
        let bounds = Bounds::new(
            result.units(table.values.0 - slack),
            result.units(table.values.1 + slack),
        );
        result.known_within(bounds)
    }

    /// Each column's entry at `index`, as a number at `scale`.
    pub(super) async fn entries(&self, index: &Secret<R>, columns: &[Vec<i128>], scale: usize) -> Vec<Number<R>> {
        let words: Vec<_> = columns
            .iter()
            .map(|column| column.iter().map(|&entry| R::from_signed(entry)).collect())
            .collect();
        let entries = Box::pin(self.party.entries(index, &words)).await;
        entries
            .into_iter()
            .zip(columns)
            .map(|(secret, column)| Number {
                secret,
                bounds: Bounds::of_values(column),
                scale,
            })
            .collect()
    }
}
