//! Ops of the text that take or give complex numbers. The IR has only their parts.

use super::custom_call::TARGET;
use super::ops::Call;
use crate::expand::Complex;
use crate::expand::fourier::{self, Way};
use crate::syntax::Attribute;
use crate::verify::require;
use crate::{Binary, Direction, Fault, Op, Region, Unary, Value};

/// A tensor of the text.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Real(Value),
    Complex(Complex),
}

impl Number {
    /// A real operand, such as an index or a condition, serves both parts.
    fn parts(self) -> Complex {
        match self {
            Self::Real(x) => Complex { re: x, im: x },
            Self::Complex(z) => z,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex(_))
    }
}

/// These are about complex numbers even if all their tensors are real.
pub(super) fn is_about_parts(name: &str) -> bool {
    matches!(name, "real" | "imag" | "conj" | "complex" | "fft")
}

/// Whether a combiner of two complex numbers adds them.
fn adds(region: &Region) -> bool {
    let (&[x_re, x_im, y_re, y_im], [re, im]) = (&region.parameters[..], &region.body[..]) else {
        return false;
    };
    let are_sums = re.op == Op::Binary(Binary::Add) && im.op == Op::Binary(Binary::Add);
    let are_of_parts = re.operands == [x_re, y_re] && im.operands == [x_im, y_im];
    are_sums && are_of_parts && region.results == [re.results[0], im.results[0]]
}

pub(super) struct ComplexCall<'b, 'a> {
    /// Its operands, results and regions have two values for each complex one.
    pub call: Call<'b, 'a>,
    pub numbers: Vec<Number>,
}

impl ComplexCall<'_, '_> {
    pub fn lower(mut self, name: &str) -> Result<Vec<Value>, Fault> {
        let result = match name {
            "real" | "imag" | "abs" | "compare" => return Ok(vec![self.with_real_result(name)?]),
            "convert" => return self.convert(),
            "conj" => match self.numbers[..] {
                [Number::Real(x)] => return Ok(vec![x]),
                _ => self.only()?.conjugate(self.call.builder)?,
            },
            "fft" => return self.fft(),
            "reduce" | "reduce_window" | "scatter" => return self.combine(name),
            "sort" => return self.sort(),
            "complex" => {
                let [re, im] = self.call.exactly()?;
                Complex { re, im }
            }
            "constant" => {
                let pairs = self.call.attributes.read("value", None, Attribute::pairs)?;
                let pairs = self.call.builder.constant(pairs)?;
                Complex::from_pairs(self.call.builder, pairs)?
            }
            "iota" => {
                let re = self.on_reals(name, Vec::new(), Vec::new())?;
                Complex::from_real(self.call.builder, re)?
            }
            "add"
            | "subtract"
            | "negate"
            | "select"
            | "reshape"
            | "broadcast_in_dim"
            | "broadcast"
            | "transpose"
            | "reverse"
            | "concatenate"
            | "slice"
            | "pad"
            | "dynamic_slice"
            | "dynamic_update_slice"
            | "gather" => self.on_each_part(name, None)?,
            "multiply" | "dot" | "dot_general" | "convolution" | "einsum" => self.bilinear(name)?,
            "square" => {
                let z = self.only()?;
                z.times(self.call.builder, z)?
            }
            "divide" => {
                let [x, y] = self.both()?;
                x.over(self.call.builder, y)?
            }
            "power" => {
                let [x, y] = self.both()?;
                x.power(self.call.builder, y)?
            }
            "custom_call" if self.call.attributes.says(TARGET, "Sharding") => self.only()?,
            "custom_call" => return Err(self.call.refusal()),
            "cholesky" | "triangular_solve" => return Err("it takes only real matrices".into()),
            _ => self.function(name)?.ok_or("it is not supported on complex numbers")?,
        };
        Ok(result.parts().into())
    }

    fn as_complex(&mut self, number: Number) -> Result<Complex, Fault> {
        match number {
            Number::Real(x) => Complex::from_real(self.call.builder, x),
            Number::Complex(z) => Ok(z),
        }
    }

    fn only(&mut self) -> Result<Complex, Fault> {
        require(self.numbers.len() == 1, "it takes one operand")?;
        self.as_complex(self.numbers[0])
    }

    fn both(&mut self) -> Result<[Complex; 2], Fault> {
        require(self.numbers.len() == 2, "it takes two operands")?;
        Ok([self.as_complex(self.numbers[0])?, self.as_complex(self.numbers[1])?])
    }

    /// The op with these operands, and the type of one part for its result.
    fn on_reals(&mut self, name: &str, operands: Vec<Value>, regions: Vec<Region>) -> Result<Value, Fault> {
        let call = Call {
            results: vec![self.call.result()?],
            builder: self.call.builder,
            attributes: self.call.attributes,
            operands,
            regions,
        };
        Ok(call.lower(name)?[0])
    }

    /// For an op that is linear in its complex operands, and so is its combiner if it has one.
    fn on_each_part(&mut self, name: &str, combiner: Option<Binary>) -> Result<Complex, Fault> {
        let parts = self.numbers.iter().map(|number| number.parts());
        let (res, ims): (Vec<_>, Vec<_>) = parts.map(|z| (z.re, z.im)).unzip();
        let mut on = |operands| {
            let element = self.call.result()?.element;
            let region = combiner
                .map(|op| self.call.builder.binary_region(op, element))
                .transpose()?;
            self.on_reals(name, operands, Vec::from_iter(region))
        };
        Ok(Complex {
            re: on(res)?,
            im: on(ims)?,
        })
    }

    fn bilinear(&mut self, name: &str) -> Result<Complex, Fault> {
        let [x, y] = self.both()?;
        let result = self.call.result()?;
        let attributes = self.call.attributes;
        x.bilinear(self.call.builder, y, |builder, x, y| {
            let call = Call {
                builder,
                attributes,
                operands: vec![x, y],
                regions: Vec::new(),
                results: vec![result.clone()],
            };
            Ok(call.lower(name)?[0])
        })
    }

    fn function(&mut self, name: &str) -> Result<Option<Complex>, Fault> {
        match Unary::from_name(name) {
            Some(function) => self.only()?.function(self.call.builder, function),
            None => Ok(None),
        }
    }

    fn with_real_result(&mut self, name: &str) -> Result<Value, Fault> {
        match name {
            "real" => Ok(self.only()?.re),
            "imag" => Ok(self.only()?.im),
            "abs" => self.only()?.abs(self.call.builder),
            _ => {
                let says = |direction: Direction| {
                    self.call
                        .attributes
                        .says("comparison_direction direction", direction.name())
                };
                let joiner = match (says(Direction::Equal), says(Direction::NotEqual)) {
                    (true, _) => Binary::And,
                    (_, true) => Binary::Or,
                    _ => return Err("complex numbers have no order".into()),
                };
                let Complex { re, im } = self.on_each_part(name, None)?;
                self.call.builder.binary(joiner, re, im)
            }
        }
    }

    /// To a real type, it takes the real part.
    fn convert(&mut self) -> Result<Vec<Value>, Fault> {
        let element = self.call.result()?.element;
        let converted = self.only()?.map(|part| self.call.builder.convert(part, element))?;
        Ok(converted.parts().into_iter().take(self.call.results.len()).collect())
    }

    /// A sum is one for each part, which keeps the fast forms of sums. Any other combiner takes the parts as two inputs.
    fn combine(mut self, name: &str) -> Result<Vec<Value>, Fault> {
        let applied = self.call.attributes.text("applies").ok();
        if applied == Some("add") || self.call.regions.first().is_some_and(adds) && self.call.results.len() == 2 {
            return Ok(self.on_each_part(name, Some(Binary::Add))?.parts().into());
        }
        let Some(applied) = applied else {
            return self.call.lower(name);
        };
        require(
            applied == "multiply",
            "it applies an op that complex numbers do not have",
        )?;
        let element = self.call.result()?.element;
        let builder = self.call.builder;
        let times = builder.scalar_region(&[element; 4], |builder, parts| {
            let [x, y] = [0, 2].map(|first| Complex {
                re: parts[first],
                im: parts[first + 1],
            });
            Ok(x.times(builder, y)?.parts().into())
        })?;
        let op = Op::Reduce {
            axes: self.call.attributes.sizes("dimensions")?,
            neutral_start: false,
        };
        builder.emit(op, &self.call.operands, vec![times])
    }

    /// A comparator has the left number's parts and then the right one's. A sort of the parts has a pair for each part.
    fn sort(mut self) -> Result<Vec<Value>, Fault> {
        let comparator = self.call.regions.first_mut().ok_or("it needs a comparator")?;
        let mut first = 0;
        for number in &self.numbers {
            if number.is_complex() {
                require(
                    first + 4 <= comparator.parameters.len(),
                    "its comparator does not fit its operands",
                )?;
                comparator.parameters.swap(first + 1, first + 2);
                first += 2;
            }
            first += 2;
        }
        self.call.lower("sort")
    }

    /// It transforms the last axes. A real transform has half of the bins along the very last.
    fn fft(mut self) -> Result<Vec<Value>, Fault> {
        let lengths = self.call.attributes.sizes("fft_length length")?;
        let kind = self.call.attributes.text("fft_type type")?;
        let mut x = self.only()?;
        let builder = self.call.builder;
        let rank = builder.type_of(x.re).rank();
        require(
            (1..=rank).contains(&lengths.len()),
            "its lengths do not fit its operand",
        )?;
        let (way, is_real) = match kind {
            "FFT" => (Way::Forward, false),
            "IFFT" => (Way::Inverse, false),
            "RFFT" => (Way::Forward, true),
            "IRFFT" => (Way::Inverse, true),
            _ => return Err("its type is none of FFT, IFFT, RFFT and IRFFT".into()),
        };
        if is_real && way == Way::Forward {
            x = fourier::of_real(builder, x.re)?;
        }
        for axis in rank - lengths.len()..rank - usize::from(is_real) {
            x = fourier::along(builder, x, axis, way)?;
        }
        if is_real && way == Way::Inverse {
            return Ok(vec![fourier::to_real(builder, x, lengths[lengths.len() - 1])?]);
        }
        Ok(x.parts().into())
    }
}
