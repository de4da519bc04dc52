//! Eigenvalues of symmetric matrices, and singular values. Nothing here squares the matrix, so fixed point keeps its range
//! and its small values. The vectors are products of rotations, and so are orthogonal even if the matrix is singular.

use tallix_tensor::{Literal, Movement};

use super::householder::Packed;
use super::jacobi::{Diagonalised, Problem, diagonalise};
use super::matrices::{
    Built, COLUMNS, ROWS, block, identity_like, largest_magnitude, matrices, places_where, transposed, unbatched,
};
use super::selection::{index_select, top_k};
use crate::Binary::{Divide, Maximum, Multiply};
use crate::verify::require;
use crate::{Builder, Direction, Fault, Unary, Value};

/// A matrix is scaled to about this norm at most. That gives fixed point more digits, and a few times it still fits the
/// narrowest range of any format, ±4096.
const NORM: f64 = 512.0;
/// Keeps a matrix of zeros from dividing by zero. Fixed point takes it as one unit.
const LEAST_SCALE: f64 = 1e-30;

/// A matrix over its scale, and the scale.
fn scaled(builder: &mut Builder, matrix: Value) -> Result<(Value, Value), Fault> {
    let shape = builder.shape(matrix);
    let norm_of_ones = (shape[ROWS] * shape[COLUMNS]).isqrt().next_power_of_two() as f64;
    let largest = largest_magnitude(builder, matrix)?;
    let scale = builder.binary_constant(Multiply, largest, (norm_of_ones / NORM).min(1.0))?;
    let scale = builder.binary_constant(Maximum, scale, LEAST_SCALE)?;
    Ok((builder.binary_stretched(Divide, matrix, scale)?, scale))
}

/// The values in order and times the scale, and each matrix with its columns in the same order.
fn sorted(builder: &mut Builder, found: &Diagonalised, scale: Value, descending: bool) -> Result<Diagonalised, Fault> {
    let shape = builder.shape(found.values);
    let ranked = top_k(builder, found.values, shape[COLUMNS], descending)?;
    let order = builder.reshape(ranked[1], &[shape[0], shape[COLUMNS]])?;
    let values = builder.binary_stretched(Multiply, ranked[0], scale)?;
    let in_order = |&vectors: &Value| match shape.contains(&0) {
        true => Ok(vectors),
        false => index_select(builder, vectors, order, COLUMNS as i64, 1),
    };
    let products = found.products.iter().map(in_order).collect::<Result<_, _>>()?;
    Ok(Diagonalised { values, products })
}

/// The eigenvectors, and the ascending eigenvalues. Only one triangle of the matrix is read.
pub(crate) fn eigh(builder: &mut Builder, operand: Value, lower: bool) -> Result<[Value; 2], Fault> {
    let (matrix, shape) = matrices(builder, operand, !lower)?;
    require(shape[ROWS] == shape[COLUMNS], "its operand is not square")?;
    let is_lower = places_where(builder, &shape, Direction::GreaterOrEqual)?;
    let mirrored = transposed(builder, matrix)?;
    let symmetric = builder.select(is_lower, matrix, mirrored)?;
    let (symmetric, scale) = scaled(builder, symmetric)?;
    let found = diagonalise(builder, symmetric, Problem::Symmetric)?;
    let Diagonalised { values, products } = sorted(builder, &found, scale, false)?;
    Ok([
        unbatched(builder, products[0], &[ROWS, COLUMNS], operand)?,
        unbatched(builder, values, &[COLUMNS], operand)?,
    ])
}

/// Which singular vectors are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vectors {
    None,
    /// One pair for each value.
    Thin,
    /// Two square matrices.
    Full,
}

/// The descending singular values, and then U and Vᵀ if they are wanted.
pub(crate) fn svd(builder: &mut Builder, operand: Value, wanted: Vectors) -> Result<Vec<Value>, Fault> {
    let is_wide = matches!(builder.shape(operand)[..], [.., rows, columns] if rows < columns);
    let (tall, [_, _, columns]) = matrices(builder, operand, is_wide)?;
    let (tall, scale) = scaled(builder, tall)?;

    // The square R of a QR has the same values.
    let packed = Packed::of(builder, tall)?;
    let square = block(builder, packed.factors, 0..columns, 0..columns)?;
    let is_below = places_where(builder, &builder.shape(square), Direction::Greater)?;
    let triangle = builder.constant_if(is_below, 0.0, square)?;
    let problem = if wanted == Vectors::None {
        Problem::ValuesOnly
    } else {
        Problem::General
    };
    let mut found = diagonalise(builder, triangle, problem)?;

    // A negative value gives its sign to one of its vectors.
    let is_negative = builder.compare_constant(Direction::Less, found.values, 0.0)?;
    found.values = builder.unary(Unary::Abs, found.values)?;
    if let Some(right) = found.products.first_mut() {
        let is_negative = builder.stretch(is_negative, &builder.shape(*right))?;
        *right = builder.negate_if(is_negative, *right)?;
    }
    let Diagonalised { values, products } = sorted(builder, &found, scale, true)?;
    let mut results = vec![unbatched(builder, values, &[COLUMNS], operand)?];
    if let [right, left] = products[..] {
        let left = left_vectors(builder, &packed, left, wanted)?;
        let [u, v] = if is_wide { [right, left] } else { [left, right] };
        let v = transposed(builder, v)?;
        results.push(unbatched(builder, u, &[ROWS, COLUMNS], operand)?);
        results.push(unbatched(builder, v, &[ROWS, COLUMNS], operand)?);
    }
    Ok(results)
}

/// Q times the left vectors of R, which an identity completes.
fn left_vectors(builder: &mut Builder, packed: &Packed, of_square: Value, wanted: Vectors) -> Built {
    let mut shape = builder.shape(packed.factors);
    if wanted == Vectors::Full {
        shape[COLUMNS] = shape[ROWS];
    }
    let zeros = builder.constant(Literal::splat(builder.element(of_square), &shape, 0.0))?;
    let identity = identity_like(builder, zeros)?;
    let completed = builder.movement(Movement::Update(vec![0; 3]), &[identity, of_square])?;
    packed.times(builder, completed)
}
