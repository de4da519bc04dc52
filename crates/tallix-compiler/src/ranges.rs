//! Declared ranges. Each becomes a clamp at the start of the program.
//!
//! So a range is part of what an owner approves, every party enforces it, and the bounds that it proves shorten later
//! comparisons as those of any `clip` do.

use std::sync::Arc;

use tallix_ir::{Binary, Builder, Diagnostic, Direction, Fault, Program, Site, Value};
use tallix_tensor::{CellType, ElementType, FloatFields};

use crate::rewrite::rewrite_with;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// Of the argument.
    pub position: usize,
    pub low: f64,
    pub high: f64,
}

/// The largest finite float of a type.
pub fn largest_float(element: ElementType) -> f64 {
    let ElementType::Float(float) = element else {
        unreachable!("{element} is not a float")
    };
    let (exponent_bits, mantissa_bits) = float.fields();
    let highest_exponent = (1 << (exponent_bits - 1)) - 1;
    (2.0 - 0.5f64.powi(mantissa_bits as i32)) * 2.0f64.powi(highest_exponent)
}

impl Range {
    /// Its ends as the type holds them: the nearest finite floats, or the integers just inside.
    pub fn ends(self, element: ElementType) -> Result<[f64; 2], Fault> {
        let Self { low, high, .. } = self;
        if !(low.is_finite() && high.is_finite() && low <= high) {
            return Err(format!("a range has two finite ends, the lower one first, and not {low} and {high}").into());
        }
        if element.is_float() {
            let largest = largest_float(element);
            return Ok([low, high].map(|end| element.float(element.cell(end.clamp(-largest, largest)))));
        }
        let (least, most) = element.limits();
        let ends = [low.ceil().max(least as f64), high.floor().min(most as f64)];
        if ends[0] > ends[1] {
            return Err(format!("the range from {low} to {high} holds no {element}").into());
        }
        Ok(ends)
    }

    /// A NaN becomes the upper end.
    fn clamp(self, builder: &mut Builder, mut x: Value) -> Result<Value, Fault> {
        let element = builder.element(x);
        let [low, high] = self.ends(element)?;
        if element.is_float() {
            let is_nan = builder.compare(Direction::NotEqual, x, x)?;
            let highest = builder.full(x, high)?;
            x = builder.select(is_nan, highest, x)?;
        }
        let raised = builder.binary_constant(Binary::Maximum, x, low)?;
        builder.binary_constant(Binary::Minimum, raised, high)
    }
}

/// The program with its arguments clamped. `secret` has a flag for each argument.
pub fn with_ranges(program: &Program, secret: &[bool], ranges: &[Range]) -> Result<Program, Diagnostic> {
    let prologue = |builder: &mut Builder, mut arguments: Vec<Value>| {
        builder.site = Arc::new(Site {
            op: "clamp".into(),
            offset: 0,
            source: Some("the declared ranges".into()),
            gives_pivots: false,
        });
        for range in ranges {
            let Some(argument) = arguments.get_mut(range.position) else {
                return Err(Diagnostic::new(0, "a range is for an argument that does not exist"));
            };
            let refusal =
                |Fault(fault)| Diagnostic::new(0, format!("{}: {fault}", program.describe_argument(range.position)));
            *argument = range.clamp(builder, *argument).map_err(refusal)?;
        }
        Ok(arguments)
    };
    rewrite_with(program, secret, prologue, &|_, _| Ok(None))
}
