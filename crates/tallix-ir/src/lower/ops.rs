//! One op of the text as instructions.

use tallix_tensor::{Movement, TensorType};

use super::dimensions;
use crate::syntax::{Attribute, Attributes};
use crate::verify::require;
use crate::{Binary, BitAlgorithm, Builder, Direction, Distribution, Fault, Op, Region, Unary, Value};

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

/// The pretty form gives both widths as one word, such as `e5m10`.
fn reduce_precision(attributes: &Attributes) -> Result<Op, Fault> {
    let word = attributes.text("format").unwrap_or_default();
    let (exponent, mantissa) = word
        .strip_prefix('e')
        .and_then(|rest| rest.split_once('m'))
        .unwrap_or_default();
    let width = |name, digits: &str| {
        let bits = attributes.size(name, digits.parse().ok())?;
        Ok::<_, Fault>(bits.min(u64::BITS as usize) as u32)
    };
    Ok(Op::ReducePrecision {
        exponent_bits: width("exponent_bits", exponent)?,
        mantissa_bits: width("mantissa_bits", mantissa)?,
    })
}

impl Call<'_, '_> {
    pub fn exactly<const N: usize>(&self) -> Result<[Value; N], Fault> {
        self.operands[..]
            .try_into()
            .map_err(|_| format!("it takes {N} operands, not {}", self.operands.len()).into())
    }

    pub fn result(&self) -> Result<TensorType, Fault> {
        Ok(self.results.last().ok_or("it needs a result")?.clone())
    }

    pub fn rank(&self) -> Result<usize, Fault> {
        Ok(self
            .builder
            .type_of(*self.operands.first().ok_or("it needs an operand")?)
            .rank())
    }

    pub fn lower(mut self, name: &str) -> Result<Vec<Value>, Fault> {
        if let Some(results) = self.composition(name)? {
            return Ok(results);
        }
        let op = self.primitive(name)?;
        self.builder.emit(op, &self.operands, self.regions)
    }

    /// The op of the IR for an op that has one, with the operands put in the form that it takes.
    fn primitive(&mut self, name: &str) -> Result<Op, Fault> {
        let attributes = self.attributes;
        Ok(match name {
            "constant" => Op::Constant(attributes.read("value", None, Attribute::literal)?),
            "iota" => Op::Iota {
                result: self.result()?,
                axis: attributes.size("iota_dimension dim", None)?,
            },
            "compare" => {
                let is_named =
                    |direction: &Direction| attributes.says("comparison_direction direction", direction.name());
                Op::Compare {
                    direction: Direction::ALL
                        .iter()
                        .copied()
                        .find(is_named)
                        .ok_or("it lacks a direction")?,
                    total_order: attributes.says("compare_type type", "TOTALORDER"),
                }
            }
            "select" => {
                let [condition, when_true, _] = self.exactly()?;
                self.operands[0] = self.stretch_scalar(condition, when_true)?;
                Op::Select
            }
            "fma" => Op::MultiplyAdd,
            "convert" => Op::Convert(self.result()?.element),
            "bitcast_convert" => Op::Bitcast(self.result()?.element),
            "reduce_precision" => reduce_precision(attributes)?,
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
            "scatter" => {
                self.promoted(1)?;
                Op::Scatter(dimensions::indexing(attributes)?)
            }
            "map" => Op::Map,
            "reduce" => {
                self.promoted(0)?;
                if let Ok(name) = attributes.text("applies") {
                    let op = Binary::from_name(name).ok_or("it applies an op that is not binary")?;
                    let element = self.result()?.element;
                    self.regions = vec![self.builder.binary_region(op, element)?];
                }
                Op::Reduce {
                    axes: attributes.sizes("dimensions")?,
                    neutral_start: false,
                }
            }
            "reduce_window" => {
                self.promoted(0)?;
                Op::ReduceWindow(dimensions::window(attributes, self.rank()?)?)
            }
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
                let says = |word| attributes.says("rng_distribution distribution", word);
                let distribution = if says("NORMAL") || says("rng_normal") {
                    Distribution::Normal
                } else {
                    Distribution::Uniform
                };
                let shape = self.result()?.shape;
                Op::Random { distribution, shape }
            }
            "rng_bit_generator" => {
                let says = |word| attributes.says("rng_algorithm algorithm", word);
                let algorithm = if says("THREE_FRY") || says("rng_three_fry") {
                    BitAlgorithm::ThreeFry
                } else {
                    BitAlgorithm::Philox
                };
                let result = self.result()?;
                Op::RandomBits { algorithm, result }
            }
            _ => Unary::from_name(name)
                .map(Op::Unary)
                .or(Binary::from_name(name).map(Op::Binary))
                .ok_or(reason_for_refusing(name))?,
        })
    }

    /// Converts the two runs of operands that a combiner reads, which have `gap` others between them, to the results'
    /// types.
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

    pub fn stretch_scalar(&mut self, x: Value, like: Value) -> Result<Value, Fault> {
        if self.builder.type_of(x).rank() == 0 {
            self.builder.stretch(x, &self.builder.shape(like))
        } else {
            Ok(x)
        }
    }
}
