//! Complex numbers, as pairs of real tensors. No formula squares a number that it does not have to, since fixed point has
//! little range.

use std::f64::consts::{FRAC_PI_2, LN_2};

use crate::Binary::{Add, Atan2, Maximum, Minimum, Multiply};
use crate::{Binary, Builder, Direction, Fault, Unary, Value};

#[derive(Clone, Copy)]
pub(crate) struct Complex {
    pub re: Value,
    pub im: Value,
}

type Built = Result<Complex, Fault>;

impl Builder {
    /// √(x² + y²), as the larger size times √(1 + ratio²).
    pub fn hypot(&mut self, x: Value, y: Value) -> Result<Value, Fault> {
        let x = self.unary(Unary::Abs, x)?;
        let y = self.unary(Unary::Abs, y)?;
        let larger = self.binary(Maximum, x, y)?;
        let smaller = self.binary(Minimum, x, y)?;
        // Two zeros or two infinities have no quotient.
        let are_equal = self.compare(Direction::Equal, smaller, larger)?;
        let ratio = self.divide(smaller, larger)?;
        let ratio = self.constant_if(are_equal, 1.0, ratio)?;
        let square = self.multiply(ratio, ratio)?;
        let sum = self.binary_constant(Add, square, 1.0)?;
        let stretch = self.unary(Unary::Sqrt, sum)?;
        self.multiply(larger, stretch)
    }
}

impl Complex {
    pub fn from_real(builder: &mut Builder, re: Value) -> Built {
        let im = builder.full(re, 0.0)?;
        Ok(Self { re, im })
    }

    /// From a tensor whose last axis has the two parts.
    pub fn from_pairs(builder: &mut Builder, pairs: Value) -> Built {
        let mut shape = builder.shape(pairs);
        shape.pop();
        let mut part = |index| {
            let part = builder.slice(pairs, shape.len(), index, index + 1)?;
            builder.reshape(part, &shape)
        };
        Ok(Self {
            re: part(0)?,
            im: part(1)?,
        })
    }

    pub fn to_pairs(self, builder: &mut Builder) -> Result<Value, Fault> {
        let mut shape = builder.shape(self.re);
        let axis = shape.len();
        shape.push(1);
        let parts = self.map(|part| builder.reshape(part, &shape))?;
        builder.concatenate(&parts.parts(), axis)
    }

    pub fn parts(self) -> [Value; 2] {
        [self.re, self.im]
    }

    /// The same for both parts.
    pub fn map(self, mut op: impl FnMut(Value) -> Result<Value, Fault>) -> Built {
        Ok(Self {
            re: op(self.re)?,
            im: op(self.im)?,
        })
    }

    pub fn zip(self, other: Self, mut op: impl FnMut(Value, Value) -> Result<Value, Fault>) -> Built {
        Ok(Self {
            re: op(self.re, other.re)?,
            im: op(self.im, other.im)?,
        })
    }

    /// Any product that is linear in each side.
    pub fn bilinear(
        self,
        builder: &mut Builder,
        other: Self,
        mut times: impl FnMut(&mut Builder, Value, Value) -> Result<Value, Fault>,
    ) -> Built {
        let negative_im = builder.unary(Unary::Negate, self.im)?;
        let mut sum = |of_re, of_im| {
            let first = times(builder, of_re, other.re)?;
            let second = times(builder, of_im, other.im)?;
            builder.add(first, second)
        };
        Ok(Self {
            re: sum(self.re, negative_im)?,
            im: sum(self.im, self.re)?,
        })
    }

    pub fn times(self, builder: &mut Builder, other: Self) -> Built {
        self.bilinear(builder, other, Builder::multiply)
    }

    pub fn conjugate(self, builder: &mut Builder) -> Built {
        let im = builder.unary(Unary::Negate, self.im)?;
        Ok(Self { im, ..self })
    }

    fn plus(self, builder: &mut Builder, constant: f64) -> Built {
        let re = builder.binary_constant(Add, self.re, constant)?;
        Ok(Self { re, ..self })
    }

    fn scaled(self, builder: &mut Builder, factor: f64) -> Built {
        self.map(|part| builder.binary_constant(Multiply, part, factor))
    }

    pub fn abs(self, builder: &mut Builder) -> Result<Value, Fault> {
        builder.hypot(self.re, self.im)
    }

    pub fn over(self, builder: &mut Builder, divisor: Self) -> Built {
        let size = divisor.abs(builder)?;
        let direction = divisor.map(|part| builder.divide(part, size))?;
        let turned_back = direction.conjugate(builder)?;
        self.times(builder, turned_back)?.map(|part| builder.divide(part, size))
    }

    fn reciprocal(self, builder: &mut Builder) -> Built {
        let one = builder.full(self.re, 1.0)?;
        Self::from_real(builder, one)?.over(builder, self)
    }

    pub fn power(self, builder: &mut Builder, exponent: Self) -> Built {
        let power = self.log(builder)?.times(builder, exponent)?.exp(builder)?;
        // Zero has no logarithm. To the power of 0 it is 1, and otherwise 0.
        let is_zero = self.is_zero(builder)?;
        let is_zeroth = exponent.is_zero(builder)?;
        let of_zero = builder.convert(is_zeroth, builder.element(self.re))?;
        Self::from_real(builder, of_zero)?.zip(power, |of_zero, power| builder.select(is_zero, of_zero, power))
    }

    fn is_zero(self, builder: &mut Builder) -> Result<Value, Fault> {
        let are_zero = self.map(|part| builder.compare_constant(Direction::Equal, part, 0.0))?;
        builder.binary(Binary::And, are_zero.re, are_zero.im)
    }

    /// Nothing if complex numbers have no such function.
    pub fn function(self, builder: &mut Builder, function: Unary) -> Result<Option<Self>, Fault> {
        let result = match function {
            Unary::Sign => self.sign(builder),
            Unary::Sqrt => self.sqrt(builder),
            Unary::Rsqrt => self.sqrt(builder)?.reciprocal(builder),
            Unary::Exp => self.exp(builder),
            Unary::Exp2 => self.scaled(builder, LN_2)?.exp(builder),
            Unary::Expm1 => self.exp(builder)?.plus(builder, -1.0),
            Unary::Log => self.log(builder),
            Unary::Log2 => self.log(builder)?.scaled(builder, LN_2.recip()),
            Unary::Log1p => self.plus(builder, 1.0)?.log(builder),
            Unary::Logistic => self
                .scaled(builder, 0.5)?
                .tanh(builder)?
                .plus(builder, 1.0)?
                .scaled(builder, 0.5),
            Unary::Sinh => self.hyperbolic(builder, Unary::Sinh, Unary::Cosh),
            Unary::Cosh => self.hyperbolic(builder, Unary::Cosh, Unary::Sinh),
            Unary::Tanh => self.tanh(builder),
            Unary::Asinh => self.asinh(builder),
            Unary::Acosh => self.acosh(builder),
            Unary::Atanh => self.atanh(builder),
            Unary::Sin => return self.circular(builder, Unary::Sinh),
            Unary::Tan => return self.circular(builder, Unary::Tanh),
            Unary::Asin => return self.circular(builder, Unary::Asinh),
            Unary::Atan => return self.circular(builder, Unary::Atanh),
            Unary::Cos => self
                .swapped()
                .hyperbolic(builder, Unary::Cosh, Unary::Sinh)?
                .conjugate(builder),
            Unary::Acos => self
                .swapped()
                .asinh(builder)?
                .swapped()
                .scaled(builder, -1.0)?
                .plus(builder, FRAC_PI_2),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    fn swapped(self) -> Self {
        Self {
            re: self.im,
            im: self.re,
        }
    }

    /// An odd circular function is its hyperbolic twin with the parts swapped before and after.
    fn circular(self, builder: &mut Builder, twin: Unary) -> Result<Option<Self>, Fault> {
        Ok(self.swapped().function(builder, twin)?.map(Self::swapped))
    }

    fn sign(self, builder: &mut Builder) -> Built {
        let size = self.abs(builder)?;
        let divisor = one_for_zero(builder, size)?;
        self.map(|part| builder.divide(part, divisor))
    }

    /// The larger part of the root is √((|z| + |re|) / 2), in which nothing cancels. Twice their product is im.
    fn sqrt(self, builder: &mut Builder) -> Built {
        let size = self.abs(builder)?;
        let re_size = builder.unary(Unary::Abs, self.re)?;
        let sum = builder.add(size, re_size)?;
        let mean = builder.binary_constant(Multiply, sum, 0.5)?;
        let larger = builder.unary(Unary::Sqrt, mean)?;
        let doubled = builder.add(larger, larger)?;
        let divisor = one_for_zero(builder, doubled)?;
        let smaller = builder.divide(self.im, divisor)?;

        let is_left = builder.compare_constant(Direction::Less, self.re, 0.0)?;
        let is_below = builder.compare_constant(Direction::Less, self.im, 0.0)?;
        let on_the_right = Self {
            re: larger,
            im: smaller,
        };
        let on_the_left = on_the_right.swapped().map(|part| builder.negate_if(is_below, part))?;
        on_the_left.zip(on_the_right, |left, right| builder.select(is_left, left, right))
    }

    /// cos(im) and sin(im).
    fn turn(self, builder: &mut Builder) -> Built {
        Ok(Self {
            re: builder.unary(Unary::Cos, self.im)?,
            im: builder.unary(Unary::Sin, self.im)?,
        })
    }

    fn exp(self, builder: &mut Builder) -> Built {
        let size = builder.unary(Unary::Exp, self.re)?;
        self.turn(builder)?.map(|part| builder.multiply(size, part))
    }

    fn log(self, builder: &mut Builder) -> Built {
        let size = self.abs(builder)?;
        Ok(Self {
            re: builder.unary(Unary::Log, size)?,
            im: builder.binary(Atan2, self.im, self.re)?,
        })
    }

    /// f(re)·cos(im) + i·f′(re)·sin(im), for sinh and cosh.
    fn hyperbolic(self, builder: &mut Builder, function: Unary, derivative: Unary) -> Built {
        let sizes = Self {
            re: builder.unary(function, self.re)?,
            im: builder.unary(derivative, self.re)?,
        };
        self.turn(builder)?
            .zip(sizes, |part, size| builder.multiply(size, part))
    }

    /// sinh over cosh, each divided by cosh(re) so that it cannot overflow.
    fn tanh(self, builder: &mut Builder) -> Built {
        let of_re = builder.unary(Unary::Tanh, self.re)?;
        let turn = self.turn(builder)?;
        let damped = turn.map(|part| builder.multiply(of_re, part))?;
        let sinh = Self { re: damped.re, ..turn };
        let cosh = Self { im: damped.im, ..turn };
        sinh.over(builder, cosh)
    }

    /// log(z + √(z² + 1)) on the right, where nothing cancels. It is odd.
    fn asinh(self, builder: &mut Builder) -> Built {
        let is_left = builder.compare_constant(Direction::Less, self.re, 0.0)?;
        let z = self.map(|part| builder.negate_if(is_left, part))?;
        let mut root_beside = |offset| {
            let im = builder.binary_constant(Add, z.im, offset)?;
            Self { im, ..z }.sqrt(builder)
        };
        let above = root_beside(1.0)?;
        let below = root_beside(-1.0)?;
        let sum = above.times(builder, below)?.zip(z, |root, z| builder.add(root, z))?;
        sum.log(builder)?.map(|part| builder.negate_if(is_left, part))
    }

    /// log(z + √(z + 1)·√(z − 1)).
    fn acosh(self, builder: &mut Builder) -> Built {
        let right = self.plus(builder, 1.0)?.sqrt(builder)?;
        let left = self.plus(builder, -1.0)?.sqrt(builder)?;
        let sum = right.times(builder, left)?.zip(self, |root, z| builder.add(root, z))?;
        sum.log(builder)
    }

    /// (log(1 + z) − log(1 − z)) / 2.
    fn atanh(self, builder: &mut Builder) -> Built {
        let of_sum = self.plus(builder, 1.0)?.log(builder)?;
        // On the cut, 1 − z has the imaginary part −0, which fixed point cannot hold. Its conjugate has +0.
        let re = builder.unary(Unary::Negate, self.re)?;
        let conjugate = Self { re, ..self }.plus(builder, 1.0)?;
        let of_difference = conjugate.log(builder)?.conjugate(builder)?;
        of_sum
            .zip(of_difference, |x, y| builder.subtract(x, y))?
            .scaled(builder, 0.5)
    }
}

fn one_for_zero(builder: &mut Builder, x: Value) -> Result<Value, Fault> {
    let is_zero = builder.compare_constant(Direction::Equal, x, 0.0)?;
    builder.constant_if(is_zero, 1.0, x)
}
