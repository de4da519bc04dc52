//! QR by Householder reflections, with LAPACK's signs and in its packed form. No step depends on the data.
//!
//! A reflection is H = I − τ·v·vᵀ, where v starts with 1. Step k leaves R's row on and after the diagonal, and the rest of
//! its v below it.

use tallix_tensor::Movement;

use super::matrices::{
    Built, COLUMNS, ROWS, block, identity_like, largest_magnitude, matrices, product, restore, unbatched,
};
use crate::Binary::{Add, Divide, Maximum, Multiply};
use crate::verify::require;
use crate::{Builder, Direction, Fault, Unary, Value};

struct Reflection {
    /// v without its leading 1.
    tail: Value,
    /// With the shape [batch, 1, 1].
    tau: Value,
}

impl Reflection {
    /// The one that takes a column to a multiple of its first axis, and that multiple.
    fn of_column(builder: &mut Builder, column: Value) -> Result<(Self, Value), Fault> {
        let length = builder.shape(column)[ROWS];
        let head = builder.slice(column, ROWS, 0, 1)?;
        let below = builder.slice(column, ROWS, 1, length)?;
        let largest_below = largest_magnitude(builder, below)?;
        let head_size = builder.unary(Unary::Abs, head)?;
        let largest = builder.binary(Maximum, head_size, largest_below)?;

        // Over its largest entry, the column has squares that neither overflow nor vanish. Its length is then at least 1,
        // which also keeps a column of zeros from dividing by zero.
        let is_zero = builder.compare_constant(Direction::Equal, largest, 0.0)?;
        let scale = builder.constant_if(is_zero, 1.0, largest)?;
        let scaled = builder.binary_stretched(Divide, column, scale)?;
        let squares = product(builder, scaled, ROWS, scaled)?;
        let squares = builder.binary_constant(Maximum, squares, 1.0)?;
        let norm = builder.unary(Unary::Sqrt, squares)?;

        // With the head's sign, the norm adds to it and nothing cancels.
        let is_negative = builder.compare_constant(Direction::Less, head, 0.0)?;
        let signed_norm = builder.negate_if(is_negative, norm)?;
        let scaled_head = builder.slice(scaled, ROWS, 0, 1)?;
        let scaled_below = builder.slice(scaled, ROWS, 1, length)?;
        let first = builder.add(scaled_head, signed_norm)?;
        let tail = builder.binary_stretched(Divide, scaled_below, first)?;
        let cosine = builder.divide(scaled_head, signed_norm)?;
        let tau = builder.binary_constant(Add, cosine, 1.0)?;
        let opposite = builder.multiply(signed_norm, scale)?;
        let image = builder.unary(Unary::Negate, opposite)?;

        // As in LAPACK, a column that is such a multiple already is left alone.
        let is_done = builder.compare_constant(Direction::Equal, largest_below, 0.0)?;
        let tau = builder.constant_if(is_done, 0.0, tau)?;
        Ok((Self { tail, tau }, builder.select(is_done, head, image)?))
    }

    fn apply(&self, builder: &mut Builder, x: Value) -> Built {
        let one = builder.full(self.tau, 1.0)?;
        let v = builder.concatenate(&[one, self.tail], ROWS)?;
        let along_v = product(builder, v, ROWS, x)?;
        let amounts = builder.binary_stretched(Multiply, along_v, self.tau)?;
        let spread = builder.stretch(v, &builder.shape(x))?;
        let change = builder.binary_stretched(Multiply, spread, amounts)?;
        builder.subtract(x, change)
    }
}

pub(super) struct Packed {
    pub factors: Value,
    /// With the shape [batch, step, 1].
    pub taus: Value,
}

impl Packed {
    pub fn of(builder: &mut Builder, mut matrix: Value) -> Result<Self, Fault> {
        let shape = builder.shape(matrix);
        let mut taus =
            vec![block(builder, matrix, 0..0, 0..0).and_then(|none| builder.reshape(none, &[shape[0], 0, 1]))?];
        for k in 0..shape[ROWS].min(shape[COLUMNS]) {
            let column = block(builder, matrix, k..shape[ROWS], k..k + 1)?;
            let (reflection, diagonal) = Reflection::of_column(builder, column)?;
            let column = builder.concatenate(&[diagonal, reflection.tail], ROWS)?;
            let rest = block(builder, matrix, k..shape[ROWS], k + 1..shape[COLUMNS])?;
            let rest = reflection.apply(builder, rest)?;
            let update = builder.concatenate(&[column, rest], COLUMNS)?;
            matrix = builder.movement(Movement::Update(vec![0, k, k]), &[matrix, update])?;
            taus.push(reflection.tau);
        }
        Ok(Self {
            factors: matrix,
            taus: builder.concatenate(&taus, ROWS)?,
        })
    }

    fn given(builder: &mut Builder, factors: Value, taus: Value) -> Result<Self, Fault> {
        let (factors, [batch, rows, columns]) = matrices(builder, factors, false)?;
        let steps = builder.shape(taus).last().copied().ok_or("its scales are a scalar")?;
        require(
            steps <= rows.min(columns),
            "it has more reflections than rows or columns",
        )?;
        let taus = builder.reshape(taus, &[batch, steps, 1])?;
        Ok(Self { factors, taus })
    }

    /// Q times x, which has Q's rows.
    pub fn times(&self, builder: &mut Builder, x: Value) -> Built {
        let steps = 0..builder.shape(self.taus)[ROWS];
        self.reflect(builder, x, steps.rev())
    }

    fn reflect(&self, builder: &mut Builder, mut x: Value, steps: impl Iterator<Item = usize>) -> Built {
        let rows = builder.shape(x)[ROWS];
        for k in steps {
            let reflection = Reflection {
                tail: block(builder, self.factors, k + 1..rows, k..k + 1)?,
                tau: builder.slice(self.taus, ROWS, k, k + 1)?,
            };
            let lower = builder.slice(x, ROWS, k, rows)?;
            let lower = reflection.apply(builder, lower)?;
            x = builder.movement(Movement::Update(vec![0, k, 0]), &[x, lower])?;
        }
        Ok(x)
    }
}

/// The packed factors, and the τ of each step.
pub(crate) fn qr(builder: &mut Builder, operand: Value) -> Result<[Value; 2], Fault> {
    let (matrix, _) = matrices(builder, operand, false)?;
    let Packed { factors, taus } = Packed::of(builder, matrix)?;
    Ok([
        unbatched(builder, factors, &[ROWS, COLUMNS], operand)?,
        unbatched(builder, taus, &[ROWS], operand)?,
    ])
}

/// As many of Q's columns as the packed factors have.
pub(crate) fn householder_product(builder: &mut Builder, operand: Value, taus: Value) -> Built {
    let packed = Packed::given(builder, operand, taus)?;
    let identity = identity_like(builder, packed.factors)?;
    let q = packed.times(builder, identity)?;
    unbatched(builder, q, &[ROWS, COLUMNS], operand)
}

/// Q or Qᵀ times x, or x times one of them.
pub(crate) fn times_q(
    builder: &mut Builder,
    [factors, taus, x]: [Value; 3],
    is_left: bool,
    is_transposed: bool,
) -> Built {
    let packed = Packed::given(builder, factors, taus)?;
    // x·Q is (Qᵀ·xᵀ)ᵀ, and each reflection is its own transpose.
    let (matrix, _) = matrices(builder, x, !is_left)?;
    let product = if is_transposed == is_left {
        let steps = 0..builder.shape(packed.taus)[ROWS];
        packed.reflect(builder, matrix, steps)?
    } else {
        packed.times(builder, matrix)?
    };
    restore(builder, product, !is_left, x)
}
