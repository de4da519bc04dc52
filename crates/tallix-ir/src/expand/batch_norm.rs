//! The three batch norm ops.

use tallix_tensor::shape::{count, other_axes, pick};

use crate::Binary::{self, Add, Divide, Multiply, Subtract};
use crate::verify::require;
use crate::{Builder, Fault, Unary, Value};

struct Features<'b> {
    builder: &'b mut Builder,
    shape: Vec<usize>,
    axis: usize,
    epsilon: f64,
}

impl Features<'_> {
    /// `op` between a whole tensor and one value for each feature.
    fn apply(&mut self, op: Binary, x: Value, per_feature: Value) -> Result<Value, Fault> {
        let spread = self.builder.broadcast(per_feature, &self.shape, &[self.axis])?;
        self.builder.binary(op, x, spread)
    }

    fn sum(&mut self, x: Value) -> Result<Value, Fault> {
        self.builder.sum(x, &other_axes(self.shape.len(), &[self.axis]))
    }

    fn averaged(&mut self, sum: Value) -> Result<Value, Fault> {
        let others = other_axes(self.shape.len(), &[self.axis]);
        let terms = count(&pick(&self.shape, &others));
        self.builder.binary_constant(Divide, sum, terms as f64)
    }

    fn over_deviation(&mut self, x: Value, variance: Value) -> Result<Value, Fault> {
        let padded = self.builder.binary_constant(Add, variance, self.epsilon)?;
        let deviation = self.builder.unary(Unary::Sqrt, padded)?;
        self.apply(Divide, x, deviation)
    }

    fn normalised(&mut self, centred: Value, variance: Value, scale: Value, offset: Value) -> Result<Value, Fault> {
        let unit = self.over_deviation(centred, variance)?;
        let scaled = self.apply(Multiply, unit, scale)?;
        self.apply(Add, scaled, offset)
    }
}

pub(crate) fn batch_norm(
    builder: &mut Builder,
    name: &str,
    operands: &[Value],
    axis: usize,
    epsilon: f64,
) -> Result<Vec<Value>, Fault> {
    let shape = builder.shape(*operands.first().ok_or("it needs an operand")?);
    require(axis < shape.len(), "its feature axis is out of range")?;
    let mut features = Features {
        builder,
        shape,
        axis,
        epsilon,
    };
    match (name, operands) {
        ("batch_norm_inference", &[x, scale, offset, mean, variance]) => {
            let centred = features.apply(Subtract, x, mean)?;
            Ok(vec![features.normalised(centred, variance, scale, offset)?])
        }
        ("batch_norm_training", &[x, scale, offset]) => {
            let mean = features.sum(x).and_then(|sum| features.averaged(sum))?;
            let centred = features.apply(Subtract, x, mean)?;
            let squares = features.builder.binary(Multiply, centred, centred)?;
            let variance = features.sum(squares).and_then(|sum| features.averaged(sum))?;
            let normalised = features.normalised(centred, variance, scale, offset)?;
            Ok(vec![normalised, mean, variance])
        }
        ("batch_norm_grad", &[x, scale, mean, variance, gradient]) => {
            let centred = features.apply(Subtract, x, mean)?;
            let unit = features.over_deviation(centred, variance)?;
            let aligned = features.builder.binary(Multiply, gradient, unit)?;
            let to_scale = features.sum(aligned)?;
            let to_offset = features.sum(gradient)?;
            let mean_aligned = features.averaged(to_scale)?;
            let mean_gradient = features.averaged(to_offset)?;
            let along_unit = features.apply(Multiply, unit, mean_aligned)?;
            let centred_gradient = features.apply(Subtract, gradient, mean_gradient)?;
            let projected = features.builder.binary(Subtract, centred_gradient, along_unit)?;
            let scaled = features.apply(Multiply, projected, scale)?;
            Ok(vec![features.over_deviation(scaled, variance)?, to_scale, to_offset])
        }
        _ => Err("the number of its operands is wrong".into()),
    }
}
