//! One op of the text as instructions.

use tallix_tensor::{ElementType, Literal, Movement, TensorType};

use super::dimensions;
use crate::expand::{self, Cumulative, Solve};
use crate::syntax::{Attribute, Attributes};
use crate::verify::require;
use crate::{Binary, BitAlgorithm, Builder, Direction, Distribution, DotAxes, Fault, Op, Region, Unary, Value};

pub(super) struct Call<'b, 'a> {
    pub builder: &'b mut Builder,
    pub attributes: &'b Attributes<'a>,
    pub operands: Vec<Value>,
    pub regions: Vec<Region>,
    /// The types that the text declares.
    pub results: Vec<TensorType>,
}

/// Why an op that XLA has is left out.
fn reason_for_refusing(name: &str) -> &'static str {
    match name {
        "complex" | "real" | "imag" | "fft" => "complex numbers, which this op needs, are not supported",
        "infeed" | "outfeed" | "send" | "recv" | "after_all" | "create_token" => {
            "it exchanges data with the host, which would open a secret"
        }
        "replica_id" | "partition_id" | "reduce_scatter" | "cross_replica_sum" | "async_start" | "async_done" => {
            COLLECTIVE
        }
        "uniform_quantize" | "uniform_dequantize" => "quantized types are not supported: use integers and a scale",
        _ if name.starts_with("collective_") || name.starts_with("all_") => COLLECTIVE,
        _ if name.contains("dynamic") || name == "set_dimension_size" => "dynamic shapes are not supported",
        _ => "this op is not supported",
    }
}

const COLLECTIVE: &str = "collectives are not supported: lower the program for one device";

impl Call<'_, '_> {
    pub fn exactly<const N: usize>(&self) -> Result<[Value; N], Fault> {
        self.operands[..]
            .try_into()
            .map_err(|_| format!("it takes {N} operands, not {}", self.operands.len()).into())
    }

    fn result(&self) -> Result<TensorType, Fault> {
        Ok(self.results.last().ok_or("it needs a result")?.clone())
    }

    fn rank(&self) -> Result<usize, Fault> {
        Ok(self
            .builder
            .type_of(*self.operands.first().ok_or("it needs an operand")?)
            .rank())
    }

    pub fn lower(mut self, name: &str) -> Result<Vec<Value>, Fault> {
        match self.composition(name)? {
            Some(results) => Ok(results),
            None => {
                let op = self.primitive(name)?;
                self.builder.emit(op, &self.operands, self.regions)
            }
        }
    }

    /// The op of the IR for an op that has one, with the operands put in the form that it takes.
    fn primitive(&mut self, name: &str) -> Result<Op, Fault> {
        let attributes = self.attributes;
        Ok(match name {
            "constant" => Op::Constant(attributes.read("value", None, |value| {
                if let Attribute::Dense(literal) = value {
                    Some(literal.clone())
                } else {
                    None
                }
            })?),
            "iota" => Op::Iota {
                result: self.result()?,
                axis: attributes.size("iota_dimension dim", None)?,
            },
            "compare" => Op::Compare {
                direction: *Direction::ALL
                    .iter()
                    .find(|direction| attributes.says("comparison_direction direction", direction.name()))
                    .ok_or("it lacks a direction")?,
                total_order: attributes.says("compare_type type", "TOTALORDER"),
            },
            "select" => {
                let [condition, when_true, _] = self.exactly()?;
                self.operands[0] = self.stretch_scalar(condition, when_true)?;
                Op::Select
            }
            "fma" => Op::MultiplyAdd,
            "convert" => Op::Convert(self.result()?.element),
            "bitcast_convert" => Op::Bitcast(self.result()?.element),
            "reduce_precision" => {
                let format = attributes
                    .text("format")
                    .ok()
                    .and_then(|format| format.strip_prefix('e')?.split_once('m'));
                let field = |name, digits: Option<&str>| {
                    attributes
                        .size(name, digits.and_then(|digits| digits.parse().ok()))
                        .map(|bits| bits.min(64) as u32)
                };
                Op::ReducePrecision {
                    exponent_bits: field("exponent_bits", format.map(|format| format.0))?,
                    mantissa_bits: field("mantissa_bits", format.map(|format| format.1))?,
                }
            }
            "reshape" => Op::Move(Movement::Reshape(self.result()?.shape)),
            "broadcast_in_dim" => Op::Move(Movement::Broadcast {
                shape: self.result()?.shape,
                axes: attributes.sizes("broadcast_dimensions dims dimensions")?,
            }),
            "broadcast" => {
                let shape = self.result()?.shape;
                Op::Move(Movement::Broadcast {
                    axes: (shape.len().saturating_sub(self.rank()?)..shape.len()).collect(),
                    shape,
                })
            }
            "transpose" => Op::Move(Movement::Transpose(attributes.sizes("permutation dims dimensions")?)),
            "reverse" => Op::Move(Movement::Reverse(attributes.sizes("dimensions dims")?)),
            "concatenate" => Op::Move(Movement::Concatenate(
                attributes.size("dimension dim dimensions", None)?,
            )),
            "slice" => Op::Move(Movement::Slice(dimensions::spans(attributes)?)),
            "pad" => Op::Move(Movement::Pad(dimensions::padding(attributes, self.rank()?)?)),
            "dynamic_slice" => Op::DynamicSlice(attributes.sizes("slice_sizes sizes dynamic_slice_sizes")?),
            "dynamic_update_slice" => Op::DynamicUpdateSlice,
            "gather" => Op::Gather {
                indexing: dimensions::indexing(attributes)?,
                sizes: attributes.sizes("slice_sizes")?,
            },
            "scatter" => self
                .promoted(1)
                .and(dimensions::indexing(attributes).map(Op::Scatter))?,
            "map" => Op::Map,
            "reduce" => {
                self.promoted(0)?;
                if let Ok(name) = attributes.text("applies") {
                    let (op, element) = (
                        Binary::from_name(name).ok_or("it applies an op that is not binary")?,
                        self.result()?.element,
                    );
                    self.regions = vec![self.builder.scalar_region(&[element; 2], |builder, pair| {
                        Ok(vec![builder.binary(op, pair[0], pair[1])?])
                    })?];
                }
                Op::Reduce {
                    axes: attributes.sizes("dimensions")?,
                    neutral_start: false,
                }
            }
            "reduce_window" => self
                .promoted(0)
                .and(dimensions::window(attributes, self.rank()?).map(Op::ReduceWindow))?,
            "select_and_scatter" => Op::SelectAndScatter(dimensions::window(attributes, self.rank()?)?),
            "sort" => {
                let axis = attributes.integer("dimension dimensions", Some(-1))?;
                Op::Sort {
                    axis: (axis + if axis < 0 { self.rank()? as i64 } else { 0 }) as usize,
                    keys: None,
                }
            }
            "while" => Op::While,
            "rng" => {
                self.operands.truncate(2);
                let is_normal = ["NORMAL", "rng_normal"]
                    .iter()
                    .any(|word| attributes.says("rng_distribution distribution", word));
                Op::Random {
                    distribution: if is_normal {
                        Distribution::Normal
                    } else {
                        Distribution::Uniform
                    },
                    shape: self.result()?.shape,
                }
            }
            "rng_bit_generator" => {
                let is_three_fry = ["THREE_FRY", "rng_three_fry"]
                    .iter()
                    .any(|word| attributes.says("rng_algorithm algorithm", word));
                Op::RandomBits {
                    algorithm: if is_three_fry {
                        BitAlgorithm::ThreeFry
                    } else {
                        BitAlgorithm::Philox
                    },
                    result: self.result()?,
                }
            }
            _ => Unary::from_name(name)
                .map(Op::Unary)
                .or(Binary::from_name(name).map(Op::Binary))
                .ok_or(reason_for_refusing(name))?,
        })
    }

    /// Converts the two runs of operands that a combiner reads, which have `gap` others between them, to the results' types.
    fn promoted(&mut self, gap: usize) -> Result<(), Fault> {
        let count = self.results.len();
        require(
            self.operands.len() == 2 * count + gap,
            "the numbers of its operands and results do not match",
        )?;
        for (i, result) in self.results.iter().enumerate() {
            for position in [i, count + gap + i] {
                self.operands[position] = self.builder.convert(self.operands[position], result.element)?;
            }
        }
        Ok(())
    }

    fn stretch_scalar(&mut self, x: Value, like: Value) -> Result<Value, Fault> {
        if self.builder.type_of(x).rank() == 0 {
            self.builder.stretch(x, &self.builder.shape(like))
        } else {
            Ok(x)
        }
    }

    /// Runs a bilinear op on both operands in the type that its result accumulates in.
    fn bilinear(
        &mut self,
        op: impl FnOnce(&mut Builder, Value, Value) -> Result<Value, Fault>,
    ) -> Result<Value, Fault> {
        let ([left, right], result) = (self.exactly()?, self.result()?.element);
        let operand = self.builder.element(left);
        let element = match result {
            ElementType::Bool => ElementType::I32,
            _ if operand.is_float() && (!result.is_float() || operand.bits() > result.bits()) => operand,
            _ => result,
        };
        let (left, right) = (
            self.builder.convert(left, element)?,
            self.builder.convert(right, element)?,
        );
        let product = op(self.builder, left, right)?;
        self.builder.convert(product, result)
    }

    /// The results of an op that the IR spells as several.
    fn composition(&mut self, name: &str) -> Result<Option<Vec<Value>>, Fault> {
        let attributes = self.attributes;
        let result = match name {
            "custom_call" => return self.custom_call().map(Some),
            "square" => self
                .exactly()
                .and_then(|[x]| self.builder.binary(Binary::Multiply, x, x))?,
            "mulhi" => self
                .exactly()
                .and_then(|[x, y]| expand::high_product(self.builder, x, y))?,
            "scan" => {
                let [x, start] = self.exactly()?;
                let how = Cumulative {
                    axis: attributes.size("dimension dimensions", None)?,
                    is_reverse: attributes.flag("is_reverse", false)?,
                    step: self.regions.first().ok_or("it needs a body")?,
                };
                return expand::cumulative(self.builder, &how, x, start).map(Some);
            }
            "clamp" => {
                let [low, x, high] = self.exactly()?;
                let (low, high) = (self.stretch_scalar(low, x)?, self.stretch_scalar(high, x)?);
                let raised = self.builder.binary(Binary::Maximum, x, low)?;
                self.builder.binary(Binary::Minimum, raised, high)?
            }
            "get_dimension_size" => {
                let ([x], axis) = (self.exactly()?, attributes.size("dimension dim dimensions", None)?);
                let size = *self.builder.shape(x).get(axis).ok_or("its axis is out of range")?;
                self.builder
                    .constant(Literal::splat(ElementType::I32, &[], size as f64))?
            }
            "dot" => {
                let axes = DotAxes {
                    summed: [vec![self.rank()?.saturating_sub(1)], vec![0]],
                    ..DotAxes::default()
                };
                self.bilinear(|builder, left, right| builder.dot(left, right, axes))?
            }
            "dot_general" => {
                self.bilinear(|builder, left, right| builder.dot(left, right, dimensions::dot_axes(attributes)?))?
            }
            "einsum" => self.bilinear(|builder, left, right| {
                expand::einsum(builder, attributes.text("einsum_config config")?, &[left, right])
            })?,
            "unary_einsum" => expand::einsum(self.builder, attributes.text("einsum_config config")?, &self.operands)?,
            "convolution" => self.bilinear(|builder, input, kernel| {
                let convolution = dimensions::convolution(attributes, &builder.shape(kernel))?;
                expand::convolution(builder, &convolution, input, kernel)
            })?,
            "torch_index_select" => {
                let [operand, indices] = self.exactly()?;
                expand::index_select(
                    self.builder,
                    operand,
                    indices,
                    attributes.integer("dim", None)?,
                    attributes.integer("batch_dims", Some(0))?,
                )?
            }
            "top_k" => {
                let [x] = self.exactly()?;
                return expand::top_k(
                    self.builder,
                    x,
                    attributes.size("k", None)?,
                    attributes.flag("largest", true)?,
                )
                .map(Some);
            }
            "batch_norm_inference" | "batch_norm_training" | "batch_norm_grad" => {
                let epsilon = attributes.read("epsilon", None, |epsilon| epsilon.text()?.parse().ok())?;
                return expand::batch_norm(
                    self.builder,
                    name,
                    &self.operands,
                    attributes.size("feature_index", None)?,
                    epsilon,
                )
                .map(Some);
            }
            "cholesky" => self
                .exactly()
                .and_then(|[x]| expand::cholesky(self.builder, x, attributes.flag("lower", false)?))?,
            "triangular_solve" => {
                let [matrix, right_side] = self.exactly()?;
                let solve = Solve {
                    left_side: attributes.flag("left_side", false)?,
                    lower: attributes.flag("lower", false)?,
                    unit_diagonal: attributes.flag("unit_diagonal", false)?,
                    transposed: attributes
                        .text("transpose_a")
                        .is_ok_and(|transpose| transpose != "NO_TRANSPOSE"),
                };
                expand::triangular_solve(self.builder, matrix, right_side, solve)?
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }
}
