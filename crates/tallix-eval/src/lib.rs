//! What each op means on public values. This is the reference that folding, the interpreter and the tests share.
//!
//! Where StableHLO leaves a result open, it follows XLA's CPU back end. Floats go through `libm`, so every party gets
//! the same bits on any platform.

mod budget;
mod dot;
mod elementwise;
pub mod functions;
pub mod indexing;
mod moments;
mod random;
mod regions;
pub mod scalar;

use std::collections::HashMap;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use tallix_ir::{Instruction, Op, Program, Region, Value};
use tallix_tensor::{CellType, Cells, ElementType, Literal, Tensor, TensorType, shape};

pub use self::budget::{Budget, elements};
pub use self::dot::matrices;
pub use self::elementwise::common_shapes;

/// Evaluates instructions, and holds the values that their regions may use.
pub struct Reference {
    values: HashMap<Value, Literal>,
    rng: ChaCha20Rng,
}

impl Reference {
    /// `seed` determines what the random ops draw.
    pub fn new(seed: [u8; 32]) -> Self {
        Self {
            values: HashMap::new(),
            rng: ChaCha20Rng::from_seed(seed),
        }
    }

    pub fn bind(&mut self, value: Value, literal: Literal) {
        self.values.insert(value, literal);
    }

    pub fn forget(&mut self, value: Value) {
        self.values.remove(&value);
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
            let operands = self.values_of(&instruction.operands);
            let results = self.instruction(instruction, operands);
            self.values.extend(instruction.results.iter().copied().zip(results));
        }
        self.values_of(&region.results)
    }

    fn values_of(&self, values: &[Value]) -> Vec<Literal> {
        values.iter().map(|value| self.values[value].clone()).collect()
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
            Op::SecretRandom(result) => vec![random::integers(&mut self.rng, result)],
            Op::RandomBits { algorithm, result } => random::bits(*algorithm, &operands[0], result),
            op => vec![evaluate(op, operands).expect("the other ops have no region and one result")],
        }
    }
}

/// The branch that `case` takes. An index out of range picks the last.
pub fn branch(index: &Literal, branches: usize) -> usize {
    usize::try_from(index.integers()[0]).map_or(branches - 1, |index| index.min(branches - 1))
}

/// The result of an op that has no region and is not random.
pub fn evaluate(op: &Op, mut operands: Vec<Literal>) -> Option<Literal> {
    Some(match op {
        Op::Constant(literal) => literal.clone(),
        Op::Iota { result, axis } => iota(result, *axis),
        Op::Reveal => operands.pop()?,
        Op::Bitcast(to) => bitcast(&operands[0], *to),
        Op::Dot(axes) => dot::dot(axes, &operands[0], &operands[1]),
        Op::Moment {
            axes,
            affine,
            is_rooted,
        } => moments::moment(&operands, axes, *affine, *is_rooted).convert(operands[0].element),
        Op::Normalise { axes, affine } => moments::normalise(&operands, axes, *affine),
        Op::Move(movement) => Literal::rearrange(movement, operands),
        Op::DynamicSlice(sizes) => {
            let starts = operands.split_off(1);
            let slice = indexing::dynamic_slice(operands[0].shape(), sizes, &starts);
            Literal::rearrange(&slice, operands)
        }
        Op::DynamicUpdateSlice => {
            let starts = operands.split_off(2);
            let update = indexing::dynamic_update(operands[0].shape(), operands[1].shape(), &starts);
            Literal::rearrange(&update, operands)
        }
        Op::Bisect(side) => indexing::bisect(&operands[0], &operands[1], *side),
        Op::Gather { indexing, sizes } | Op::Reorder { indexing, sizes } => {
            let indices = operands.pop()?;
            let take = indexing::gather(indexing, operands[0].shape(), sizes, &indices);
            Literal::rearrange(&take, operands)
        }
        _ => elementwise::evaluate(op, &operands)?,
    })
}

fn iota(result: &TensorType, axis: usize) -> Literal {
    let length = result.shape[axis];
    let along = shape::resized(&vec![1; result.rank()], axis, length);
    let counts = (0..length as u64).map(|count| ElementType::I64.convert(count, result.element));
    let cells = Tensor::new(&along, counts.collect()).stretch(&result.shape);
    Literal::from_cells(result.element, cells)
}

/// A wide element's parts lie along the last axis, the lowest first.
fn bitcast(x: &Literal, to: ElementType) -> Literal {
    let from_bits = x.element.bits();
    let mut shape = x.shape().to_vec();
    let mut cells = Vec::new();
    if to.bits() < from_bits {
        let parts = from_bits / to.bits();
        shape.push(parts as usize);
        for whole in x.cells().elements().iter() {
            cells.extend((0..parts).map(|part| to.wrap(whole >> (part * to.bits()))));
        }
    } else {
        let parts = if to.bits() > from_bits {
            shape.pop().unwrap_or(1)
        } else {
            1
        };
        let append =
            |whole: u64, part: &u64| whole.wrapping_shl(from_bits) | ElementType::Unsigned(from_bits).wrap(*part);
        for parts in x.cells().elements().chunks(parts) {
            cells.push(to.wrap(parts.iter().rev().fold(0, append)));
        }
    }
    Literal::new(to, &shape, cells)
}
