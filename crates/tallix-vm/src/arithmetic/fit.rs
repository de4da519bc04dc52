//! Fits piecewise polynomials to a function, for the job's precision. All of this is public.
//!
//! The domain is cut into *cells* whose width is a power of two. An engine may round a point to the cell boundary on
//! either side of it, so each piece is centred on a boundary and holds for one cell in both directions.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::sync::{Arc, Mutex};

use tallix_tensor::Ring;

use super::TRUNCATION_HEADROOM;
use crate::support::{exponent_of, lock, power_of_two};

/// A line has two. Past sixteen, more of them only add rounding errors.
const COEFFICIENT_COUNTS: std::ops::RangeInclusive<usize> = 2..=16;
/// The search for a cell's width starts here. It is narrower than any table's.
const LEAST_CELL_EXPONENT: i32 = -20;
/// A function's least and greatest values are taken from this many steps across its domain.
const SAMPLE_STEPS: u32 = 256;
/// The samples may miss the very top, and a piece may overshoot it.
const OVERSHOOT: f64 = 1.1;
/// The fit is computed in `f64`, whose 52 bits are not all left after divided differences.
const MOST_FITTED_BITS: usize = 42;
/// Rounding the coefficients costs a few of their units, so fitting to within four of them is enough.
const COEFFICIENT_NOISE_BITS: usize = 2;
/// Where a piece's error is measured, as parts of its interval. Interpolation at Chebyshev points errs most at the
/// ends, and about as much at the peaks between its points.
const PROBES: [f64; 5] = [0.0, 0.15, 0.5, 0.85, 1.0];

#[derive(Clone, Copy)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const UNIT: Self = Self::new(0.0, 1.0);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub fn length(self) -> f64 {
        self.high - self.low
    }

    fn at(self, part: f64) -> f64 {
        self.low + part * self.length()
    }
}

/// A smooth function on an interval.
pub struct Curve<'a> {
    /// With `parameter`, it tells this curve from all others.
    pub name: &'static str,
    pub parameter: f64,
    pub domain: Interval,
    /// Whether the domain is one period, which the table then covers exactly.
    pub is_periodic: bool,
    pub function: &'a dyn Fn(f64) -> f64,
}

pub struct Table<R> {
    /// A cell is 2^`cell_exponent` wide, and piece 0 is centred `first` cells from zero.
    pub cell_exponent: i32,
    pub first: i128,
    /// `columns[k][i]` is the coefficient of degree k in piece i.
    pub columns: Vec<Vec<R>>,
    pub coefficient_bits: usize,
    pub power_bits: usize,
    pub values: Interval,
}

/// The centres of a curve's pieces, counted in cells from zero.
#[derive(Clone, Copy)]
struct Centres {
    first: f64,
    last: f64,
}

impl Curve<'_> {
    fn centres(&self, cell_exponent: i32) -> Centres {
        let cell = power_of_two(cell_exponent);
        let first = (self.domain.low / cell).floor();
        let last = (self.domain.high / cell).ceil();
        if self.is_periodic {
            Centres {
                first,
                last: last - 1.0,
            }
        } else {
            // One more piece at each end serves inputs that rounding has pushed just outside.
            Centres {
                first: first - 1.0,
                last: last + 1.0,
            }
        }
    }

    /// Where a piece is fitted, in cells from its centre. It is at least one cell, and never outside the domain.
    fn reach(&self, centre: f64, centres: Centres) -> Interval {
        if self.is_periodic {
            return Interval::new(-1.0, 1.0);
        }
        let start = centres.first + 1.0 - centre;
        let end = centres.last - 1.0 - centre;
        Interval::new(start.max(-1.0).min(end - 1.0), end.min(1.0).max(start + 1.0))
    }

    fn values(&self) -> Interval {
        let sample = |step| (self.function)(self.domain.at(f64::from(step) / f64::from(SAMPLE_STEPS)));
        let samples: Vec<_> = (0..=SAMPLE_STEPS).map(sample).collect();
        Interval::new(
            samples.iter().copied().fold(f64::MAX, f64::min),
            samples.iter().copied().fold(f64::MIN, f64::max),
        )
    }
}

struct Piece {
    /// From degree 0 on.
    coefficients: Vec<f64>,
    error: f64,
}

impl Piece {
    /// The polynomial through `f` at `count` Chebyshev points of `reach`.
    fn fit(f: impl Fn(f64) -> f64, reach: Interval, count: usize) -> Self {
        let point = |k: usize| {
            let cosine = libm::cos(PI * (k as f64 + 0.5) / count as f64);
            (reach.low + reach.high + reach.length() * cosine) / 2.0
        };
        let points: Vec<_> = (0..count).map(point).collect();

        // Newton's divided differences.
        let mut coefficients: Vec<_> = points.iter().map(|&x| f(x)).collect();
        for order in 1..count {
            for k in (order..count).rev() {
                coefficients[k] = (coefficients[k] - coefficients[k - 1]) / (points[k] - points[k - order]);
            }
        }
        // From Newton's form to powers of x.
        for order in (0..count - 1).rev() {
            for k in order..count - 1 {
                coefficients[k] -= points[order] * coefficients[k + 1];
            }
        }

        let fitted = |x: f64| {
            coefficients
                .iter()
                .rev()
                .fold(0.0, |sum, coefficient| sum * x + coefficient)
        };
        let errors = PROBES.map(|part| (fitted(reach.at(part)) - f(reach.at(part))).abs());
        Self {
            error: errors.into_iter().fold(0.0, f64::max),
            coefficients,
        }
    }
}

/// What a table is fitted for.
#[derive(Clone, Copy)]
pub struct Precision {
    pub ring_bits: usize,
    pub most_pieces: usize,
    /// The fraction bits of the results.
    pub scale: usize,
}

impl<R: Ring> Table<R> {
    /// The narrowest cells, and the lowest degree that is within a unit, or as near as the ring allows.
    fn fit(curve: &Curve, precision: Precision) -> Self {
        let has_room = |&exponent: &i32| {
            let Centres { first, last } = curve.centres(exponent);
            last - first < precision.most_pieces as f64
        };
        let cell_exponent = (LEAST_CELL_EXPONENT..).find(has_room).expect("wide enough cells fit");
        let centres = curve.centres(cell_exponent);

        // A result is a coefficient times two powers, and the three share the bits that its whole part leaves. A power
        // is multiplied by a slope over one cell, which is small. So it gets 5/16 of them, and the coefficient 6/16.
        let values = curve.values();
        let whole_bits = exponent_of(OVERSHOOT * values.high.max(-values.low)).max(1) as usize;
        let fraction_bits = precision.ring_bits - TRUNCATION_HEADROOM - whole_bits;
        let power_bits = fraction_bits * 5 / 16;
        let coefficient_bits = fraction_bits - 2 * power_bits;
        let fitted_bits = precision
            .scale
            .min(coefficient_bits - COEFFICIENT_NOISE_BITS)
            .min(MOST_FITTED_BITS);

        let piece = |index: usize, count: usize| {
            let centre = centres.first + index as f64;
            let f = |offset: f64| (curve.function)((centre + offset) * power_of_two(cell_exponent));
            Piece::fit(f, curve.reach(centre, centres), count)
        };
        let mut pieces = Vec::new();
        for count in COEFFICIENT_COUNTS {
            pieces = (0..=(centres.last - centres.first) as usize)
                .map(|index| piece(index, count))
                .collect();
            if pieces
                .iter()
                .all(|piece| piece.error <= power_of_two(-(fitted_bits as i32)))
            {
                break;
            }
        }

        let in_units = |coefficient: f64| R::from_float(coefficient * power_of_two(coefficient_bits as i32));
        let column = |k: usize| pieces.iter().map(|piece| in_units(piece.coefficients[k])).collect();
        let columns = (0..pieces[0].coefficients.len()).map(column).collect();
        Self {
            cell_exponent,
            first: centres.first as i128,
            columns,
            coefficient_bits,
            power_bits,
            values,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct TableName {
    curve: &'static str,
    parameter_bits: u64,
    scale: usize,
}

/// The tables that one job has fitted so far.
#[derive(Default)]
pub struct Tables<R>(Mutex<HashMap<TableName, Arc<Table<R>>>>);

impl<R: Ring> Tables<R> {
    pub fn get(&self, curve: &Curve, precision: Precision) -> Arc<Table<R>> {
        let name = TableName {
            curve: curve.name,
            parameter_bits: curve.parameter.to_bits(),
            scale: precision.scale,
        };
        let mut tables = lock(&self.0);
        Arc::clone(
            tables
                .entry(name)
                .or_insert_with(|| Arc::new(Table::fit(curve, precision))),
        )
    }
}
