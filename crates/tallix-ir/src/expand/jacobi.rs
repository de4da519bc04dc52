//! Makes a square matrix diagonal by plane rotations from both sides. The number of steps follows from its size.
//!
//! A step pairs each index of the first half with one of the second, and zeroes both entries between the two of each
//! pair. The indices then move one place round a ring, as in a round-robin tournament. A *sweep* meets every pair once.
//!
//! **Source.** Brent, Luk and Van Loan, "Computation of the Singular Value Decomposition Using Mesh-Connected Processors"
//! (Journal of VLSI and Computer Systems, 1985).

use tallix_tensor::{ElementType, Literal, Movement, Span};

use super::matrices::{Built, COLUMNS, identity_like, transposed};
use super::selection::index_select;
use crate::Binary::{Add, Atan2, Multiply};
use crate::{Builder, Direction, Fault, Unary, Value};

/// Which rotations to multiply up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Problem {
    /// Both sides are alike, and there is one product.
    Symmetric,
    /// There is a product for the right side, and then one for the left.
    General,
    /// As `General`, with no product.
    ValuesOnly,
}

/// The matrix is left·diag(values)·rightᵀ.
pub(super) struct Diagonalised {
    /// With the shape [batch, 1, index].
    pub values: Value,
    /// As the [`Problem`] lists them.
    pub products: Vec<Value>,
}

/// Graded and repeated values converge slowest. In trials on those up to size 128, these brought every entry off the
/// diagonal below 1e-6 of the largest, and below 1e-12 for an `f64`.
fn sweeps(size: usize, element: ElementType) -> usize {
    let for_each_doubling = if element == ElementType::F64 { 4 } else { 2 };
    2 + for_each_doubling * size.next_power_of_two().ilog2() as usize
}

/// The places that take turns: along the first half, and back along the second. Of an odd number, the last sits a step
/// out. Of an even number, the first stays.
fn ring(size: usize) -> Vec<usize> {
    let half = size / 2;
    let first_half = 1 - size % 2..half;
    first_half.chain((half..2 * half).rev()).chain(2 * half..size).collect()
}

/// For each place, where its index comes from in the next step.
fn sources(size: usize) -> Vec<usize> {
    let ring = ring(size);
    let mut sources: Vec<_> = (0..size).collect();
    for (turn, &place) in ring.iter().enumerate() {
        sources[place] = ring[(turn + ring.len() - 1) % ring.len()];
    }
    sources
}

pub(super) fn diagonalise(builder: &mut Builder, matrix: Value, problem: Problem) -> Result<Diagonalised, Fault> {
    let size = builder.shape(matrix)[COLUMNS];
    let identity = identity_like(builder, matrix)?;
    let mut state = match problem {
        Problem::Symmetric => vec![matrix, identity],
        Problem::General => vec![matrix, identity, identity],
        Problem::ValuesOnly => vec![matrix],
    };
    if size > 1 && builder.shape(matrix)[0] > 0 {
        let steps = sweeps(size, builder.element(matrix)) * ring(size).len();
        state = builder.repeat(steps, &state, |builder, state| step(builder, state, problem))?;
    }
    Ok(Diagonalised {
        values: diagonal(builder, state[0], [0, 0], size)?,
        products: state.split_off(1),
    })
}

/// So many entries along a diagonal from a row and a column on, with the shape [batch, 1, entry].
fn diagonal(builder: &mut Builder, matrix: Value, [row, column]: [usize; 2], count: usize) -> Built {
    let shape = builder.shape(matrix);
    let size = shape[COLUMNS];
    let flat = builder.reshape(matrix, &[shape[0], 1, size * size])?;
    let start = row * size + column;
    let span = Span {
        start,
        limit: (start + count * (size + 1)).saturating_sub(size),
        step: size + 1,
    };
    builder.movement(Movement::slice_axis(&builder.shape(flat), COLUMNS, span), &[flat])
}

/// Half of the angle whose tangent is y / x, within ±π/4. Small angles are what makes the sweeps converge.
fn half_angle(builder: &mut Builder, y: Value, x: Value) -> Built {
    let is_negative = builder.compare_constant(Direction::Less, x, 0.0)?;
    let y = builder.negate_if(is_negative, y)?;
    let x = builder.negate_if(is_negative, x)?;
    let angle = builder.binary(Atan2, y, x)?;
    builder.binary_constant(Multiply, angle, 0.5)
}

fn step(builder: &mut Builder, state: &[Value], problem: Problem) -> Result<Vec<Value>, Fault> {
    let matrix = state[0];
    let half = builder.shape(matrix)[COLUMNS] / 2;
    // Each pair's block is [[w, x], [y, z]].
    let w = diagonal(builder, matrix, [0, 0], half)?;
    let x = diagonal(builder, matrix, [0, half], half)?;
    let y = diagonal(builder, matrix, [half, 0], half)?;
    let z = diagonal(builder, matrix, [half, half], half)?;

    // The mean of the two sides' angles clears the block's symmetric part, and their difference clears the rest.
    let symmetric = builder.add(y, x)?;
    let gap = builder.subtract(z, w)?;
    let mean = half_angle(builder, symmetric, gap)?;
    let [right, left] = if problem == Problem::Symmetric {
        [Rotation::by(builder, mean)?; 2]
    } else {
        let skew = builder.subtract(y, x)?;
        let trace = builder.add(z, w)?;
        let offset = half_angle(builder, skew, trace)?;
        let right = builder.add(mean, offset)?;
        let left = builder.subtract(mean, offset)?;
        [Rotation::by(builder, right)?, Rotation::by(builder, left)?]
    };

    let turned = right.turn_columns(builder, matrix)?;
    let turned = transposed(builder, turned)?;
    let turned = left.turn_columns(builder, turned)?;
    let mut next = vec![transposed(builder, turned)?];
    for (&product, rotation) in state[1..].iter().zip([right, left]) {
        next.push(rotation.turn_columns(builder, product)?);
    }
    Ok(next)
}

/// One for each pair, with the shape [batch, 1, pair].
#[derive(Clone, Copy)]
struct Rotation {
    cosine: Value,
    sine: Value,
}

impl Rotation {
    /// The cosine is 1 − 2·sin²(angle / 2). That is exactly 1 for the tiny angles of most steps, where a table's own error
    /// would stretch the matrix a little every time.
    fn by(builder: &mut Builder, angle: Value) -> Result<Self, Fault> {
        let halved = builder.binary_constant(Multiply, angle, 0.5)?;
        let sine_of_half = builder.unary(Unary::Sin, halved)?;
        let doubled = builder.binary_constant(Multiply, sine_of_half, -2.0)?;
        let shortfall = builder.multiply(doubled, sine_of_half)?;
        Ok(Self {
            cosine: builder.binary_constant(Add, shortfall, 1.0)?,
            sine: builder.unary(Unary::Sin, angle)?,
        })
    }

    /// Rotates each pair of columns, and moves all columns to their places for the next step.
    fn turn_columns(self, builder: &mut Builder, x: Value) -> Built {
        let size = builder.shape(x)[COLUMNS];
        let half = size / 2;
        let first = builder.slice(x, COLUMNS, 0, half)?;
        let second = builder.slice(x, COLUMNS, half, 2 * half)?;
        let idle = builder.slice(x, COLUMNS, 2 * half, size)?;
        let negative_sine = builder.unary(Unary::Negate, self.sine)?;
        let mut mixed = |of_first, of_second| {
            let from_first = builder.binary_stretched(Multiply, first, of_first)?;
            let from_second = builder.binary_stretched(Multiply, second, of_second)?;
            builder.add(from_first, from_second)
        };
        let parts = [mixed(self.cosine, negative_sine)?, mixed(self.sine, self.cosine)?, idle];
        let turned = builder.concatenate(&parts, COLUMNS)?;
        let sources = sources(size).into_iter().map(|source| source as i128);
        let sources = builder.constant(Literal::from_integers(ElementType::I32, &[size], sources))?;
        index_select(builder, turned, sources, COLUMNS as i64, 0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_sweep_meets_every_pair_once() {
        for size in 2..20 {
            let mut indices: Vec<_> = (0..size).collect();
            let mut met = BTreeSet::new();
            for _ in ring(size) {
                for (&one, &other) in indices.iter().zip(&indices[size / 2..]).take(size / 2) {
                    assert!(met.insert((one.min(other), one.max(other))));
                }
                indices = sources(size).into_iter().map(|source| indices[source]).collect();
            }
            assert_eq!(met.len(), size * (size - 1) / 2);
        }
    }
}
