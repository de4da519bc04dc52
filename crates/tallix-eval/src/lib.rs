//! What each op means on public values. This is the reference that folding, the interpreter and the tests share.
//!
//! Where StableHLO leaves a result open, it follows XLA's CPU back end. Floats go through `libm`, so every party gets
//! the same bits on any platform.

pub mod functions;
pub mod indexing;
mod random;
mod regions;
pub mod scalar;

use std::collections::HashMap;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use tallix_ir::{Binary, DotAxes, Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::gemm::{Layout, Matrices, multiply_add};
use tallix_tensor::{CellType, Cells, ElementType, Literal, Tensor, Word, Z64, shape};

/// A strided operand is copied out in pieces of this size, and never whole.
const CELLS_AT_ONCE: usize = 8192;

/// Evaluates instructions, and holds the values that their regions may use.
pub struct Evaluator {
    values: HashMap<Value, Literal>,
    rng: ChaCha20Rng,
}

impl Evaluator {
    /// `seed` determines what `rng` draws.
    pub fn new(seed: [u8; 32]) -> Self {
        Self {
            values: HashMap::new(),
            rng: ChaCha20Rng::from_seed(seed),
        }
    }

    pub fn bind(&mut self, value: Value, literal: Literal) {
        self.values.insert(value, literal);
    }

    /// The value that was last bound or computed.
    pub fn value(&self, value: Value) -> &Literal {
        &self.values[&value]
    }

    pub fn run(&mut self, program: &Program, arguments: Vec<Literal>) -> Vec<Literal> {
        self.region(&program.main, arguments)
    }

    pub fn region(&mut self, region: &Region, arguments: Vec<Literal>) -> Vec<Literal> {
        self.values.extend(region.parameters.iter().copied().zip(arguments));
        for instruction in &region.body {
            let operands = instruction
                .operands
                .iter()
                .map(|operand| self.values[operand].clone())
                .collect();
            let results = self.instruction(instruction, operands);
            self.values.extend(instruction.results.iter().copied().zip(results));
        }
        region
            .results
            .iter()
            .map(|result| self.values[result].clone())
            .collect()
    }

    /// The values that the instruction's regions capture must be bound.
    pub fn instruction(&mut self, instruction: &Instruction, mut operands: Vec<Literal>) -> Vec<Literal> {
        let regions = &instruction.regions;
        match &instruction.op {
            Op::Map => vec![self.map(&regions[0], &operands)],
            Op::Reduce { axes, .. } => self.reduce(&regions[0], &operands, axes),
            Op::ReduceWindow(window) => self.reduce_window(&regions[0], &operands, window),
            Op::Scan { axis } => self.scan(&regions[0], &operands, *axis),
            Op::SelectAndScatter(window) => vec![self.select_and_scatter(regions, &operands, window)],
            Op::Scatter(indexing) => self.scatter(&regions[0], &operands, indexing),
            Op::Sort { axis, .. } => self.sort(&regions[0], &operands, *axis),
            Op::While => {
                while self.region(&regions[0], operands.clone())[0].integers()[0] != 0 {
                    operands = self.region(&regions[1], operands);
                }
                operands
            }
            Op::Case => self.region(&regions[branch(&operands[0], regions.len())], Vec::new()),
            Op::Random { distribution, shape } => vec![random::draw(&mut self.rng, *distribution, &operands, shape)],
            Op::RandomBits { algorithm, result } => random::bits(*algorithm, &operands[0], result),
            op => vec![evaluate(op, operands).expect("the other ops have no region and one result")],
        }
    }
}

/// The branch that `case` takes. An index out of range picks the last.
pub fn branch(index: &Literal, branches: usize) -> usize {
    usize::try_from(index.integers()[0]).map_or(branches - 1, |index| index.min(branches - 1))
}

/// The shape that covers the distinct elements of views, and the full one. A scalar fits any shape.
pub fn common_shapes<'a>(views: impl IntoIterator<Item = (Vec<usize>, &'a [usize])>) -> (Vec<usize>, Vec<usize>) {
    views
        .into_iter()
        .fold((Vec::new(), Vec::new()), |(distinct, full), (own, shape)| {
            match full.len() {
                0 => (own, shape.to_vec()),
                _ if own.is_empty() => (distinct, full),
                _ => (distinct.iter().zip(own).map(|(&a, b)| a.max(b)).collect(), full),
            }
        })
}

/// Applies `f` element-wise, and only once along axes where all operands are broadcast.
fn zip<const N: usize>(operands: &[Literal], element: ElementType, f: impl Fn([u64; N]) -> u64) -> Literal {
    let (distinct, full) = common_shapes(operands.iter().map(|x| (x.cells().distinct_shape(), x.shape())));
    let views: [_; N] = std::array::from_fn(|i| operands[i].cells().stretch(&distinct));
    let count = shape::count(&distinct);
    let mut results = Vec::with_capacity(count);
    for start in (0..count).step_by(CELLS_AT_ONCE) {
        let cells = views
            .each_ref()
            .map(|view| view.read(start..count.min(start + CELLS_AT_ONCE)));
        results.extend((0..cells[0].len()).map(|at| f(std::array::from_fn(|i| cells[i][at]))));
    }
    Literal::from_cells(element, Tensor::new(&distinct, results).stretch(&full))
}

/// The result of an op that has no region and is not random.
pub fn evaluate(op: &Op, mut operands: Vec<Literal>) -> Option<Literal> {
    let element = operands.last().map_or(ElementType::Bool, |operand| operand.element);
    Some(match *op {
        Op::Constant(ref literal) => literal.clone(),
        Op::Iota { ref result, axis } => {
            let along = shape::resized(&vec![1; result.rank()], axis, result.shape[axis]);
            let cells = (0..result.shape[axis] as u64).map(|i| ElementType::I64.convert(i, result.element));
            Literal::from_cells(
                result.element,
                Tensor::new(&along, cells.collect()).stretch(&result.shape),
            )
        }
        Op::Unary(op) => {
            let result = if op == Unary::IsFinite {
                ElementType::Bool
            } else {
                element
            };
            zip(&operands, result, |[x]| scalar::unary(op, element, x))
        }
        Op::Binary(op) => zip(&operands, element, |[x, y]| scalar::binary(op, element, x, y)),
        Op::Compare { direction, total_order } => zip(&operands, ElementType::Bool, |[x, y]| {
            direction.holds(scalar::order(element, x, y, total_order)).into()
        }),
        Op::Select => zip(
            &operands,
            element,
            |[condition, x, y]| if condition == 1 { x } else { y },
        ),
        Op::MultiplyAdd => zip(&operands, element, |cells| scalar::multiply_add(element, cells)),
        Op::Convert(to) | Op::WholeFactor(to) => operands[0].convert(to),
        Op::SumOfProducts => {
            let products = operands
                .chunks(2)
                .filter_map(|pair| evaluate(&Op::Binary(Binary::Multiply), pair.to_vec()));
            products.reduce(|sum, product| {
                zip(&[sum, product], element, |[x, y]| {
                    scalar::binary(Binary::Add, element, x, y)
                })
            })?
        }
        Op::Bitcast(to) => bitcast(&operands[0], to),
        Op::ReducePrecision {
            exponent_bits,
            mantissa_bits,
        } => zip(&operands, element, |[x]| {
            scalar::reduce_precision(element, x, exponent_bits, mantissa_bits)
        }),
        Op::Move(ref movement) => Literal::rearrange(movement, operands),
        Op::DynamicSlice(ref sizes) => {
            let starts = operands.split_off(1);
            Literal::rearrange(&indexing::dynamic_slice(operands[0].shape(), sizes, &starts), operands)
        }
        Op::DynamicUpdateSlice => {
            let starts = operands.split_off(2);
            Literal::rearrange(
                &indexing::dynamic_update(operands[0].shape(), operands[1].shape(), &starts),
                operands,
            )
        }
        Op::Dot(ref axes) => dot(axes, &operands[0], &operands[1]),
        Op::Gather {
            ref indexing,
            ref sizes,
        } => {
            let indices = operands.pop()?;
            Literal::rearrange(
                &indexing::gather(indexing, operands[0].shape(), sizes, &indices),
                operands,
            )
        }
        _ => return None,
    })
}

fn bitcast(x: &Literal, to: ElementType) -> Literal {
    let (cells, mut shape, from) = (x.cells().elements(), x.shape().to_vec(), x.element.bits());
    let cells = if to.bits() < from {
        shape.push((from / to.bits()) as usize);
        cells
            .iter()
            .flat_map(|cell| (0..from).step_by(to.bits() as usize).map(move |at| to.wrap(cell >> at)))
            .collect()
    } else {
        let parts = if to.bits() > from { shape.pop().unwrap_or(1) } else { 1 };
        let join = |whole: u64, part: &u64| whole.wrapping_shl(from) | ElementType::Unsigned(from).wrap(*part);
        cells
            .chunks(parts)
            .map(|parts| to.wrap(parts.iter().rev().fold(0, join)))
            .collect()
    };
    Literal::new(to, &shape, cells)
}

/// One side of a `dot_general` as matrices.
pub fn matrices<T: tallix_tensor::Element>(tensor: Tensor<T>, axes: &DotAxes, side: usize) -> Matrices<T> {
    Matrices {
        layout: Layout::of_axes(tensor.shape(), tensor.strides(), &axes.batch[side], &axes.summed[side]),
        tensor,
    }
}

fn dot(axes: &DotAxes, left: &Literal, right: &Literal) -> Literal {
    let (element, shape) = (left.element, axes.result_shape(left.shape(), right.shape()));
    let (left, right) = (
        matrices(left.cells().clone(), axes, 0),
        matrices(right.cells().clone(), axes, 1),
    );
    if !element.is_float() {
        let mut product = vec![Z64::ZERO; shape::count(&shape)];
        multiply_add(&mut product, (&left, std::num::Wrapping), (&right, std::num::Wrapping));
        return Literal::new(
            element,
            &shape,
            product.into_iter().map(|sum| element.wrap(sum.0)).collect(),
        );
    }
    let line = |side: &Matrices<u64>, batch: usize, start: isize| -> Vec<f64> {
        let (cells, origin) = side.tensor.storage();
        let first = origin + side.layout.batches[batch] + start;
        side.layout
            .depth
            .iter()
            .map(|step| element.float(cells[(first + step) as usize]))
            .collect()
    };
    let mut sums = Vec::with_capacity(shape::count(&shape));
    for batch in 0..left.layout.batches.len() {
        let columns: Vec<_> = right
            .layout
            .lines
            .iter()
            .map(|&start| line(&right, batch, start))
            .collect();
        for row in left.layout.lines.iter().map(|&start| line(&left, batch, start)) {
            sums.extend(
                columns
                    .iter()
                    .map(|column| row.iter().zip(column).fold(0.0, |sum, (x, y)| sum + x * y)),
            );
        }
    }
    Literal::from_floats(element, &shape, sums)
}
