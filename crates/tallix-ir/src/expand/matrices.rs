//! Batches of matrices, with the axes [batch, row, column].

use std::ops::Range;

use tallix_tensor::shape::{count, pick};

use crate::verify::require;
use crate::{Builder, Direction, DotAxes, Fault, Unary, Value};

pub(super) type Built = Result<Value, Fault>;

pub(super) const ROWS: usize = 1;
pub(super) const COLUMNS: usize = 2;

/// The matrices of `x` along one batch axis, transposed if asked, and their size.
pub(super) fn matrices(builder: &mut Builder, x: Value, transposed: bool) -> Result<(Value, [usize; 3]), Fault> {
    let shape = builder.shape(x);
    let [ref batch @ .., rows, columns] = shape[..] else {
        return Err("its operand is not a matrix".into());
    };
    require(builder.element(x).is_float(), "its operand is not of floats")?;
    let x = builder.reshape(x, &[count(batch), rows, columns])?;
    if transposed {
        Ok((builder.transpose(x, &[0, 2, 1])?, [count(batch), columns, rows]))
    } else {
        Ok((x, [count(batch), rows, columns]))
    }
}

/// Undoes [`matrices`].
pub(super) fn restore(builder: &mut Builder, x: Value, transposed: bool, like: Value) -> Built {
    let x = if transposed {
        builder.transpose(x, &[0, 2, 1])?
    } else {
        x
    };
    builder.reshape(x, &builder.shape(like))
}

pub(super) fn block(builder: &mut Builder, x: Value, rows: Range<usize>, columns: Range<usize>) -> Built {
    let x = builder.slice(x, ROWS, rows.start, rows.end)?;
    builder.slice(x, COLUMNS, columns.start, columns.end)
}

pub(super) fn transposed(builder: &mut Builder, x: Value) -> Built {
    builder.transpose(x, &[0, COLUMNS, ROWS])
}

/// The product that sums over this axis of `left`, and the rows of `right`.
pub(super) fn product(builder: &mut Builder, left: Value, axis: usize, right: Value) -> Built {
    let axes = DotAxes {
        batch: [vec![0], vec![0]],
        summed: [vec![axis], vec![ROWS]],
    };
    builder.dot(left, right, axes)
}

/// Whether each place's row is in this relation to its column.
pub(super) fn places_where(builder: &mut Builder, shape: &[usize], direction: Direction) -> Built {
    let rows = builder.iota(shape, ROWS)?;
    let columns = builder.iota(shape, COLUMNS)?;
    builder.compare(direction, rows, columns)
}

pub(super) fn identity_like(builder: &mut Builder, like: Value) -> Built {
    let is_diagonal = places_where(builder, &builder.shape(like), Direction::Equal)?;
    builder.convert(is_diagonal, builder.element(like))
}

/// Of each matrix, with the shape [batch, 1, 1].
pub(super) fn largest_magnitude(builder: &mut Builder, x: Value) -> Built {
    let magnitudes = builder.unary(Unary::Abs, x)?;
    let largest = builder.largest(magnitudes, &[ROWS, COLUMNS])?;
    builder.reshape(largest, &[builder.shape(x)[0], 1, 1])
}

/// Gives a result the batch axes of `operand`, and then these of its own axes.
pub(super) fn unbatched(builder: &mut Builder, x: Value, axes: &[usize], operand: Value) -> Built {
    let mut shape = builder.shape(operand);
    shape.truncate(shape.len() - 2);
    shape.extend(pick(&builder.shape(x), axes));
    builder.reshape(x, &shape)
}
