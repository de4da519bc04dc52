//! Fourier transforms, as products with public matrices. In fixed point they send nothing but truncations.
//!
//! A long transform is split into two of about its square root (Cooley and Tukey, Mathematics of Computation, 1965). One
//! of a long prime length is a convolution, which is padded to a power of two (Bluestein, NEREM 1968).

use std::f64::consts::TAU;

use tallix_tensor::shape::{count, inverse, other_axes, pick, resized};
use tallix_tensor::{ElementType, Literal, Movement, Padding, TensorType};

use super::complex::Complex;
use crate::Binary::{Multiply, Remainder};
use crate::verify::require;
use crate::{Builder, DotAxes, Fault, Op, Unary, Value};

type Built = Result<Complex, Fault>;

/// Up to this length, a product's local work is less than that of the two truncations that a split would add.
const LONGEST_UNSPLIT: usize = 128;
/// A convolution takes three transforms of up to four times the length.
const LONGEST_PRIME: usize = 512;

/// Tensors here are [row, sample].
const SAMPLES: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Forward,
    /// It also divides by the length.
    Inverse,
}

impl Way {
    fn factor(self, length: usize) -> f64 {
        match self {
            Self::Forward => 1.0,
            Self::Inverse => (length as f64).recip(),
        }
    }
}

/// Public powers of the root of unity that a transform uses.
struct Roots {
    element: ElementType,
    order: usize,
    way: Way,
    factor: f64,
}

impl Roots {
    /// They are worked out in `f64`, from exact exponents.
    fn to_the(&self, builder: &mut Builder, exponents: Value) -> Built {
        let sign = if self.way == Way::Forward { -1.0 } else { 1.0 };
        let reduced = builder.binary_constant(Remainder, exponents, self.order as f64)?;
        let reduced = builder.convert(reduced, ElementType::F64)?;
        let angles = builder.binary_constant(Multiply, reduced, sign * TAU / self.order as f64)?;
        let roots = Complex {
            re: builder.unary(Unary::Cos, angles)?,
            im: builder.unary(Unary::Sin, angles)?,
        };
        roots.map(|part| {
            let scaled = builder.binary_constant(Multiply, part, self.factor)?;
            builder.convert(scaled, self.element)
        })
    }

    /// To the power of row times column.
    fn matrix(&self, builder: &mut Builder, shape: [usize; 2]) -> Built {
        let rows = counting(builder, &shape, 0)?;
        let columns = counting(builder, &shape, 1)?;
        let exponents = builder.multiply(rows, columns)?;
        self.to_the(builder, exponents)
    }
}

fn counting(builder: &mut Builder, shape: &[usize], axis: usize) -> Result<Value, Fault> {
    let result = TensorType::new(ElementType::I64, shape);
    builder.op(Op::Iota { result, axis }, &[])
}

/// x times factors that have its last axes.
fn times_each_row(builder: &mut Builder, x: Complex, factors: Complex) -> Built {
    let shape = builder.shape(x.re);
    let axes: Vec<_> = (shape.len() - builder.type_of(factors.re).rank()..shape.len()).collect();
    let factors = factors.map(|part| builder.broadcast(part, &shape, &axes))?;
    x.times(builder, factors)
}

pub(crate) fn along(builder: &mut Builder, x: Complex, axis: usize, way: Way) -> Built {
    let shape = builder.shape(x.re);
    require(builder.element(x.re).is_float(), "its operand is not of floats")?;
    if shape.contains(&0) {
        return Ok(x);
    }
    let axis_last = [other_axes(shape.len(), &[axis]), vec![axis]].concat();
    let rows = x.map(|part| {
        let transposed = builder.transpose(part, &axis_last)?;
        builder.reshape(transposed, &[count(&shape) / shape[axis], shape[axis]])
    })?;
    of_rows(builder, rows, way)?.map(|part| {
        let transposed = builder.reshape(part, &pick(&shape, &axis_last))?;
        builder.transpose(transposed, &inverse(&axis_last))
    })
}

fn of_rows(builder: &mut Builder, x: Complex, way: Way) -> Built {
    let length = builder.shape(x.re)[SAMPLES];
    match (2..=length.isqrt()).rfind(|&factor| length.is_multiple_of(factor)) {
        Some(factor) if length > LONGEST_UNSPLIT => split(builder, x, factor, way),
        None if length > LONGEST_PRIME => by_convolution(builder, x, way),
        _ => by_matrix(builder, x, way),
    }
}

/// The two parts lie side by side, so that each part of the result is one product, and is truncated once.
fn by_matrix(builder: &mut Builder, x: Complex, way: Way) -> Built {
    let length = builder.shape(x.re)[SAMPLES];
    let roots = Roots {
        element: builder.element(x.re),
        order: length,
        way,
        factor: way.factor(length),
    };
    let matrix = roots.matrix(builder, [length; 2])?;
    let negative_im = builder.unary(Unary::Negate, matrix.im)?;
    let side_by_side = builder.concatenate(&x.parts(), SAMPLES)?;
    let mut times = |of_re, of_im| {
        let stacked = builder.concatenate(&[of_re, of_im], 0)?;
        let axes = DotAxes {
            summed: [vec![SAMPLES], vec![0]],
            ..DotAxes::default()
        };
        builder.dot(side_by_side, stacked, axes)
    };
    Ok(Complex {
        re: times(matrix.re, negative_im)?,
        im: times(matrix.im, matrix.re)?,
    })
}

/// Each row becomes a matrix of `height` rows. Its columns are transformed, twisted, and then its rows are transformed.
fn split(builder: &mut Builder, x: Complex, height: usize, way: Way) -> Built {
    let shape = builder.shape(x.re);
    let width = shape[SAMPLES] / height;
    let roots = Roots {
        element: builder.element(x.re),
        order: shape[SAMPLES],
        way,
        factor: 1.0,
    };
    let matrices = x.map(|part| builder.reshape(part, &[shape[0], height, width]))?;
    let by_columns = along(builder, matrices, 1, way)?;
    let twists = roots.matrix(builder, [height, width])?;
    let twisted = times_each_row(builder, by_columns, twists)?;
    along(builder, twisted, 2, way)?.map(|part| {
        let transposed = builder.transpose(part, &[0, 2, 1])?;
        builder.reshape(transposed, &shape)
    })
}

fn with_zeros_after(builder: &mut Builder, x: Complex, length: usize) -> Built {
    let mut padding = vec![Padding::default(); 2];
    padding[SAMPLES].high = (length - builder.shape(x.re)[SAMPLES]) as i64;
    let zero = builder.constant(Literal::splat(builder.element(x.re), &[], 0.0))?;
    x.map(|part| builder.movement(Movement::Pad(padding.clone()), &[part, zero]))
}

/// j·k = (j² + k² − (k − j)²) / 2. So with the *chirp* c_j = root^(j²/2), bin k is c_k·Σ x_j·c_j / c_(k−j).
fn by_convolution(builder: &mut Builder, x: Complex, way: Way) -> Built {
    let length = builder.shape(x.re)[SAMPLES];
    let padded = (2 * length - 1).next_power_of_two();
    let roots = Roots {
        element: builder.element(x.re),
        order: 2 * length,
        way,
        factor: 1.0,
    };
    let counts = counting(builder, &[length], 0)?;
    let squares = builder.multiply(counts, counts)?;
    let chirp = roots.to_the(builder, squares)?;

    // The filter is even, and wraps round. Its spectrum has a size of about √length, which is put off to the end so that
    // the signal's does not grow.
    let gain = (length as f64).sqrt();
    let forward = chirp.conjugate(builder)?.map(|part| {
        let damped = builder.binary_constant(Multiply, part, gain.recip())?;
        builder.reshape(damped, &[1, length])
    })?;
    let backward = forward.map(|part| {
        let later = builder.slice(part, SAMPLES, 1, length)?;
        builder.movement(Movement::Reverse(vec![SAMPLES]), &[later])
    })?;
    let forward = with_zeros_after(builder, forward, padded - (length - 1))?;
    let filter = forward.zip(backward, |forward, backward| {
        builder.concatenate(&[forward, backward], SAMPLES)
    })?;
    let response = of_rows(builder, filter, Way::Forward)?.map(|part| builder.reshape(part, &[padded]))?;

    let chirped = times_each_row(builder, x, chirp)?;
    let chirped = with_zeros_after(builder, chirped, padded)?;
    let spectrum = of_rows(builder, chirped, Way::Forward)?;
    let filtered = times_each_row(builder, spectrum, response)?;
    let convolved = of_rows(builder, filtered, Way::Inverse)?.map(|part| builder.slice(part, SAMPLES, 0, length))?;
    let factor = gain * way.factor(length);
    let last_chirp = Roots { factor, ..roots }.to_the(builder, squares)?;
    times_each_row(builder, convolved, last_chirp)
}

/// The spectrum of real samples, along the last axis, up to half of their length.
pub(crate) fn of_real(builder: &mut Builder, x: Value) -> Built {
    let shape = builder.shape(x);
    let axis = shape.len() - 1;
    let bins = (shape[axis] / 2 + 1).min(shape[axis]);
    let x = Complex::from_real(builder, x)?;
    along(builder, x, axis, Way::Forward)?.map(|part| builder.slice(part, axis, 0, bins))
}

/// Undoes [`of_real`], for so many samples. The later bins are the conjugates of the earlier ones.
pub(crate) fn to_real(builder: &mut Builder, bins: Complex, length: usize) -> Result<Value, Fault> {
    let shape = builder.shape(bins.re);
    let axis = shape.len() - 1;
    if length == 0 {
        return builder.constant(Literal::splat(builder.element(bins.re), &resized(&shape, axis, 0), 0.0));
    }
    require(shape[axis] == length / 2 + 1, "its length does not fit its operand")?;
    let mirrored = bins.conjugate(builder)?.map(|part| {
        let inner = builder.slice(part, axis, 1, length.div_ceil(2))?;
        builder.movement(Movement::Reverse(vec![axis]), &[inner])
    })?;
    let whole = bins.zip(mirrored, |earlier, later| builder.concatenate(&[earlier, later], axis))?;
    Ok(along(builder, whole, axis, Way::Inverse)?.re)
}
