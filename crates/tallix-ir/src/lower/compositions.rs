//! Reads the ops of the text that the IR spells as several. `expand` has most of the spellings.

use tallix_tensor::{ElementType, Literal};

use super::dimensions;
use super::ops::Call;
use crate::expand::{self, Cumulative, Solve};
use crate::{Binary, Builder, DotAxes, Fault, Value};

impl Call<'_, '_> {
    /// Runs a bilinear op on both operands in the type that its result accumulates in.
    fn bilinear(
        &mut self,
        op: impl FnOnce(&mut Builder, Value, Value) -> Result<Value, Fault>,
    ) -> Result<Value, Fault> {
        let [left, right] = self.exactly()?;
        let result = self.result()?.element;
        let operand = self.builder.element(left);
        let element = match result {
            ElementType::Bool => ElementType::I32,
            _ if operand.is_float() && (!result.is_float() || operand.bits() > result.bits()) => operand,
            _ => result,
        };
        let left = self.builder.convert(left, element)?;
        let right = self.builder.convert(right, element)?;
        let product = op(self.builder, left, right)?;
        self.builder.convert(product, result)
    }

    /// None if the op is no composition.
    pub fn composition(&mut self, name: &str) -> Result<Option<Vec<Value>>, Fault> {
        let attributes = self.attributes;
        let results = match name {
            "custom_call" => self.custom_call()?,
            "scan" => {
                let [x, start] = self.exactly()?;
                let how = Cumulative {
                    axis: attributes.size("dimension dimensions", None)?,
                    is_reverse: attributes.flag("is_reverse", false)?,
                    step: self.regions.first().ok_or("it needs a body")?,
                };
                expand::cumulative(self.builder, &how, x, start)?
            }
            "top_k" => {
                let [x] = self.exactly()?;
                let kept = attributes.size("k", None)?;
                let largest = attributes.flag("largest", true)?;
                expand::top_k(self.builder, x, kept, largest)?
            }
            "batch_norm_inference" | "batch_norm_training" | "batch_norm_grad" => {
                let epsilon = attributes.read("epsilon", None, |epsilon| epsilon.text()?.parse().ok())?;
                let axis = attributes.size("feature_index", None)?;
                expand::batch_norm(self.builder, name, &self.operands, axis, epsilon)?
            }
            _ => return Ok(self.with_one_result(name)?.map(|result| vec![result])),
        };
        Ok(Some(results))
    }

    fn with_one_result(&mut self, name: &str) -> Result<Option<Value>, Fault> {
        let attributes = self.attributes;
        let result = match name {
            "square" => {
                let [x] = self.exactly()?;
                self.builder.binary(Binary::Multiply, x, x)
            }
            "mulhi" => {
                let [x, y] = self.exactly()?;
                expand::high_product(self.builder, x, y)
            }
            "zeta" => {
                let [s, q] = self.exactly()?;
                expand::zeta(self.builder, s, q)
            }
            "polygamma" => {
                let [n, x] = self.exactly()?;
                expand::polygamma(self.builder, n, x)
            }
            "clamp" => {
                let [low, x, high] = self.exactly()?;
                let low = self.stretch_scalar(low, x)?;
                let high = self.stretch_scalar(high, x)?;
                let raised = self.builder.binary(Binary::Maximum, x, low)?;
                self.builder.binary(Binary::Minimum, raised, high)
            }
            "get_dimension_size" => {
                let [x] = self.exactly()?;
                let axis = attributes.size("dimension dim dimensions", None)?;
                let size = *self.builder.shape(x).get(axis).ok_or("its axis is out of range")?;
                self.builder
                    .constant(Literal::splat(ElementType::I32, &[], size as f64))
            }
            "dot" => {
                let last = self.rank()?.saturating_sub(1);
                let axes = DotAxes {
                    summed: [vec![last], vec![0]],
                    ..DotAxes::default()
                };
                self.bilinear(|builder, left, right| builder.dot(left, right, axes))
            }
            "dot_general" => {
                let axes = dimensions::dot_axes(attributes)?;
                self.bilinear(|builder, left, right| builder.dot(left, right, axes))
            }
            "einsum" => {
                let equation = attributes.text("einsum_config config")?;
                self.bilinear(|builder, left, right| expand::einsum(builder, equation, &[left, right]))
            }
            "unary_einsum" => expand::einsum(self.builder, attributes.text("einsum_config config")?, &self.operands),
            "convolution" => self.bilinear(|builder, input, kernel| {
                let convolution = dimensions::convolution(attributes, &builder.shape(kernel))?;
                expand::convolution(builder, &convolution, input, kernel)
            }),
            "torch_index_select" => {
                let [operand, indices] = self.exactly()?;
                let axis = attributes.integer("dim", None)?;
                let batch_axes = attributes.integer("batch_dims", Some(0))?;
                expand::index_select(self.builder, operand, indices, axis, batch_axes)
            }
            "cholesky" => {
                let [x] = self.exactly()?;
                expand::cholesky(self.builder, x, attributes.flag("lower", false)?)
            }
            "triangular_solve" => {
                let [matrix, right_side] = self.exactly()?;
                let solve = Solve {
                    left_side: attributes.flag("left_side", false)?,
                    lower: attributes.flag("lower", false)?,
                    unit_diagonal: attributes.flag("unit_diagonal", false)?,
                    transposed: attributes.text("transpose_a").is_ok_and(|word| word != "NO_TRANSPOSE"),
                };
                expand::triangular_solve(self.builder, matrix, right_side, solve)
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }
}
