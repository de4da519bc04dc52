//! Cholesky, triangular solve and LU, one row or column at a time. No step depends on the data.

use tallix_tensor::{ElementType, Literal, Movement};

use super::matrices::{Built, COLUMNS, ROWS, block, matrices, restore};
use crate::Binary::{Add, Divide, Multiply, Subtract};
use crate::verify::require;
use crate::{Builder, Direction, DotAxes, Fault, Op, Unary, Value};

#[derive(Clone, Copy)]
pub(crate) struct Solve {
    pub left_side: bool,
    pub lower: bool,
    pub transposed: bool,
    pub unit_diagonal: bool,
}

/// `from` less the product that sums over the columns of `left` and this axis of `right`.
fn less_product(builder: &mut Builder, from: Value, left: Value, right: Value, axis: usize) -> Built {
    if builder.shape(left)[COLUMNS] == 0 {
        return Ok(from);
    }
    let axes = DotAxes {
        batch: [vec![0], vec![0]],
        summed: [vec![COLUMNS], vec![axis]],
    };
    let product = builder.dot(left, right, axes)?;
    builder.binary(Subtract, from, product)
}

pub(crate) fn cholesky(builder: &mut Builder, operand: Value, lower: bool) -> Built {
    let (matrix, [_, size, columns]) = matrices(builder, operand, !lower)?;
    require(size == columns, "its operand is not square")?;
    let mut factor = builder.full(matrix, 0.0)?;
    for j in 0..size {
        let column = block(builder, matrix, j..size, j..j + 1)?;
        let known = block(builder, factor, j..size, 0..j)?;
        let row = builder.slice(known, ROWS, 0, 1)?;
        let column = less_product(builder, column, known, row, COLUMNS)?;
        let head = builder.slice(column, ROWS, 0, 1)?;
        let tail = builder.slice(column, ROWS, 1, size - j)?;
        let root = builder.unary(Unary::Sqrt, head)?;
        let tail = builder.binary_stretched(Divide, tail, root)?;
        let column = builder.concatenate(&[root, tail], ROWS)?;
        factor = builder.movement(Movement::Update(vec![0, j, j]), &[factor, column])?;
    }
    restore(builder, factor, !lower, operand)
}

pub(crate) fn triangular_solve(builder: &mut Builder, operand: Value, right_side: Value, solve: Solve) -> Built {
    // x·A = b is Aᵀ·xᵀ = bᵀ.
    let transposed = solve.transposed == solve.left_side;
    let (matrix, [batch, size, columns]) = matrices(builder, operand, transposed)?;
    let (mut solution, [right_batch, rows, _]) = matrices(builder, right_side, !solve.left_side)?;
    require(
        (batch, size, size) == (right_batch, rows, columns),
        "its matrix is not square, or does not fit the right side",
    )?;
    for step in 0..size {
        let is_forward = solve.lower != transposed;
        let i = if is_forward { step } else { size - 1 - step };
        let solved = if is_forward { 0..i } else { i + 1..size };
        let row = builder.slice(solution, ROWS, i, i + 1)?;
        let known = builder.slice(solution, ROWS, solved.start, solved.end)?;
        let coefficients = block(builder, matrix, i..i + 1, solved)?;
        let mut row = less_product(builder, row, coefficients, known, ROWS)?;
        if !solve.unit_diagonal {
            let diagonal = block(builder, matrix, i..i + 1, i..i + 1)?;
            row = builder.binary_stretched(Divide, row, diagonal)?;
        }
        solution = builder.movement(Movement::Update(vec![0, i, 0]), &[solution, row])?;
    }
    restore(builder, solution, !solve.left_side, right_side)
}

/// The position of the first largest magnitude in a column, with shape [batch, 1, 1].
fn pivot(builder: &mut Builder, column: Value) -> Built {
    let shape = builder.shape(column);
    let element = builder.element(column);
    let magnitudes = builder.unary(Unary::Abs, column)?;
    let positions = builder.iota(&shape, ROWS)?;
    let starts = [
        builder.constant(Literal::splat(element, &[], -1.0))?,
        builder.constant(Literal::splat(ElementType::I32, &[], 0.0))?,
    ];
    let larger = builder.winner_region(element, ElementType::I32, Direction::GreaterOrEqual)?;
    let reduce = Op::Reduce {
        axes: vec![ROWS],
        neutral_start: true,
    };
    let position = builder.emit(reduce, &[magnitudes, positions, starts[0], starts[1]], vec![larger])?[1];
    builder.reshape(position, &[shape[0], 1, 1])
}

/// Swaps row `k` with the row from there down that `chosen` marks, touching them all.
fn swap_rows(builder: &mut Builder, x: Value, k: usize, chosen: Value) -> Built {
    let rest = builder.slice(x, ROWS, k, builder.shape(x)[ROWS])?;
    let shape = builder.shape(rest);
    let top = builder.slice(rest, ROWS, 0, 1)?;
    let chosen = builder.stretch(chosen, &shape)?;
    let top = builder.stretch(top, &shape)?;
    let swapped = builder.select(chosen, top, rest)?;
    let zero = builder.full(rest, 0.0)?;
    let only_chosen = builder.select(chosen, rest, zero)?;
    let picked = builder.sum(only_chosen, &[ROWS])?;
    let picked = builder.reshape(picked, &[shape[0], 1, shape[COLUMNS]])?;
    let x = builder.movement(Movement::Update(vec![0, k, 0]), &[x, swapped])?;
    builder.movement(Movement::Update(vec![0, k, 0]), &[x, picked])
}

/// Puts the multipliers of row `k` below its pivot, and subtracts those multiples of it from the later rows.
fn eliminate(builder: &mut Builder, matrix: Value, k: usize) -> Built {
    let shape = builder.shape(matrix);
    let here = k..k + 1;
    let below = k + 1..shape[ROWS];
    let right = k + 1..shape[COLUMNS];

    // Below a zero pivot the column is all zeros, and stays so.
    let head = block(builder, matrix, here.clone(), here.clone())?;
    let zero = builder.full(head, 0.0)?;
    let one = builder.full(head, 1.0)?;
    let is_zero = builder.compare(Direction::Equal, head, zero)?;
    let divisor = builder.select(is_zero, one, head)?;
    let column = block(builder, matrix, below.clone(), here.clone())?;
    let multipliers = builder.binary_stretched(Divide, column, divisor)?;

    let row = block(builder, matrix, here, right.clone())?;
    let rest = block(builder, matrix, below, right)?;
    let spread = builder.stretch(multipliers, &builder.shape(rest))?;
    let multiples = builder.binary_stretched(Multiply, spread, row)?;
    let rest = builder.binary(Subtract, rest, multiples)?;
    let update = builder.concatenate(&[multipliers, rest], COLUMNS)?;
    builder.movement(Movement::Update(vec![0, k + 1, k]), &[matrix, update])
}

/// Both factors in one matrix, the row that each step swapped in (from 0), and the permutation of the rows.
pub(crate) fn lu(builder: &mut Builder, operand: Value) -> Result<[Value; 3], Fault> {
    let (mut matrix, [batch, rows, columns]) = matrices(builder, operand, false)?;
    let mut order = builder.iota(&[batch, rows, 1], ROWS)?;
    let mut pivots = vec![builder.iota(&[batch, 0, 1], ROWS)?];
    for k in 0..rows.min(columns) {
        let candidates = block(builder, matrix, k..rows, k..k + 1)?;
        let position = pivot(builder, candidates)?;
        let positions = builder.iota(&[batch, rows - k, 1], ROWS)?;
        let wanted = builder.stretch(position, &[batch, rows - k, 1])?;
        let chosen = builder.compare(Direction::Equal, positions, wanted)?;
        pivots.push(builder.binary_constant(Add, position, k as f64)?);
        matrix = swap_rows(builder, matrix, k, chosen)?;
        order = swap_rows(builder, order, k, chosen)?;
        matrix = eliminate(builder, matrix, k)?;
    }
    let shape = builder.shape(operand);
    let pivots = builder.concatenate(&pivots, ROWS)?;
    let vectors = |length| [&shape[..shape.len() - 2], &[length]].concat();
    Ok([
        builder.reshape(matrix, &shape)?,
        builder.reshape(pivots, &vectors(rows.min(columns)))?,
        builder.reshape(order, &vectors(rows))?,
    ])
}
