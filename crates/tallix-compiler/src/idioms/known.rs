//! The functions whose spellings `expansions` knows.

use std::f64::consts::FRAC_1_SQRT_2;

use tallix_eval::functions::real;
use tallix_ir::Binary::Multiply;
use tallix_ir::{Builder, Direction, Fault, Unary, Value};

#[derive(Clone, Copy)]
pub(super) enum Known {
    Op(Unary),
    /// The logarithm of the normal distribution's CDF. JAX takes that of the CDF itself, which fixed point has lost.
    LogNdtr,
}

impl Known {
    pub const ALL: [Self; 9] = [
        Self::Op(Unary::Erfc),
        Self::Op(Unary::ErfInv),
        Self::Op(Unary::BesselI0e),
        Self::Op(Unary::BesselI1e),
        Self::Op(Unary::Gamma),
        Self::Op(Unary::Lgamma),
        Self::Op(Unary::Digamma),
        Self::Op(Unary::Dawson),
        Self::LogNdtr,
    ];

    pub fn value(self, x: f64) -> f64 {
        let y = x * FRAC_1_SQRT_2;
        match self {
            Self::Op(op) => real(op, x),
            Self::LogNdtr if x < 0.0 => real(Unary::Log, real(Unary::ScaledErfc, y) / 2.0) - y * y,
            Self::LogNdtr => real(Unary::Log1p, -real(Unary::Erfc, y) / 2.0),
        }
    }

    pub fn build(self, builder: &mut Builder, x: Value) -> Result<Value, Fault> {
        match self {
            Self::Op(op) => builder.unary(op, x),
            Self::LogNdtr => log_ndtr(builder, x),
        }
    }
}

fn log_ndtr(builder: &mut Builder, x: Value) -> Result<Value, Fault> {
    let y = builder.binary_constant(Multiply, x, FRAC_1_SQRT_2)?;
    let scaled_tail = builder.unary(Unary::ScaledErfc, y)?;
    let scaled_tail = builder.binary_constant(Multiply, scaled_tail, 0.5)?;
    let log_scaled_tail = builder.unary(Unary::Log, scaled_tail)?;
    let square = builder.multiply(y, y)?;
    let on_the_left = builder.subtract(log_scaled_tail, square)?;

    let tail = builder.unary(Unary::Erfc, y)?;
    let shortfall = builder.binary_constant(Multiply, tail, -0.5)?;
    let on_the_right = builder.unary(Unary::Log1p, shortfall)?;

    let is_left = builder.compare_constant(Direction::Less, x, 0.0)?;
    builder.select(is_left, on_the_left, on_the_right)
}
