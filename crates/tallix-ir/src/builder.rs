//! Builds programs, verifying each instruction as it is added.

use std::sync::Arc;

use tallix_tensor::shape::other_axes;
use tallix_tensor::{ElementType, Literal, Movement, Span, TensorType};

use crate::verify::{Signature, check_size, infer, require};
use crate::{
    Binary, Direction, DotAxes, Fault, Instruction, MAX_INSTRUCTIONS, Op, Program, Region, Site, Unary, Value,
};

#[derive(Default)]
pub struct Builder {
    types: Vec<TensorType>,
    definitions: Vec<Option<Arc<Instruction>>>,
    /// The regions being built, the innermost last.
    open: Vec<Region>,
    instructions: usize,
    /// What the next instructions stand for.
    pub site: Arc<Site>,
}

type Built = Result<Value, Fault>;

impl Builder {
    pub fn type_of(&self, value: Value) -> &TensorType {
        &self.types[value.index()]
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<TensorType> {
        values.iter().map(|&value| self.type_of(value).clone()).collect()
    }

    pub fn shape(&self, value: Value) -> Vec<usize> {
        self.type_of(value).shape.clone()
    }

    pub fn element(&self, value: Value) -> ElementType {
        self.type_of(value).element
    }

    /// The instruction that gives `value`, unless it is a parameter.
    pub fn definition(&self, value: Value) -> Option<&Arc<Instruction>> {
        self.definitions[value.index()].as_ref()
    }

    fn new_values(&mut self, types: impl IntoIterator<Item = TensorType>) -> Vec<Value> {
        let first = self.types.len();
        self.types.extend(types);
        self.definitions.resize(self.types.len(), None);
        (first..self.types.len()).map(|index| Value(index as u32)).collect()
    }

    /// Starts a region, and returns its parameters.
    pub fn begin_region(&mut self, parameters: impl IntoIterator<Item = TensorType>) -> Vec<Value> {
        let parameters = self.new_values(parameters);
        self.open.push(Region {
            parameters: parameters.clone(),
            ..Region::default()
        });
        parameters
    }

    pub fn end_region(&mut self, results: Vec<Value>) -> Region {
        Region {
            results,
            ..self.open.pop().expect("a region was begun")
        }
    }

    /// A region whose parameters are scalars of these types.
    pub fn scalar_region(
        &mut self,
        parameters: &[ElementType],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>, Fault>,
    ) -> Result<Region, Fault> {
        let parameters = self.begin_region(parameters.iter().map(|&element| TensorType::new(element, &[])));
        body(self, &parameters).map(|results| self.end_region(results))
    }

    /// The region that applies `op` to two scalars.
    pub fn binary_region(&mut self, op: Binary, element: ElementType) -> Result<Region, Fault> {
        self.scalar_region(&[element; 2], |builder, pair| {
            Ok(vec![builder.binary(op, pair[0], pair[1])?])
        })
    }

    pub fn finish(self, main: Region, argument_names: Vec<Option<String>>) -> Program {
        Program {
            types: self.types,
            main,
            argument_names,
            complex_arguments: Vec::new(),
            complex_results: Vec::new(),
        }
    }

    pub fn emit(&mut self, op: Op, operands: &[Value], regions: Vec<Region>) -> Result<Vec<Value>, Fault> {
        let types = |values: &[Value]| values.iter().map(|&value| self.type_of(value).clone()).collect();
        let signature = |region: &Region| Signature {
            parameters: types(&region.parameters),
            results: types(&region.results),
        };
        let operand_types: Vec<_> = operands.iter().map(|&value| self.type_of(value)).collect();
        let results = infer(&op, &operand_types, &regions.iter().map(signature).collect::<Vec<_>>())?;
        self.count_instruction(operands.len(), &results)?;
        // A convolution's windows are a view that is never copied.
        if !matches!(op, Op::Move(Movement::Windows(_))) {
            results.iter().try_for_each(|result| check_size(&result.shape))?;
        }
        let results = self.new_values(results);
        let instruction = Arc::new(Instruction {
            op,
            operands: operands.to_vec(),
            regions,
            results: results.clone(),
            site: self.site.clone(),
        });
        results
            .iter()
            .for_each(|result| self.definitions[result.index()] = Some(instruction.clone()));
        self.open.last_mut().expect("a region was begun").body.push(instruction);
        Ok(results)
    }

    /// An instruction counts as several if it takes the memory of several.
    fn count_instruction(&mut self, operands: usize, results: &[TensorType]) -> Result<(), Fault> {
        /// In units of an operand's memory: a result, each of its axes, and a small instruction.
        const RESULT: usize = 4;
        const AXIS: usize = 2;
        const INSTRUCTION: usize = 32;
        let for_results: usize = results.iter().map(|result| RESULT + AXIS * result.rank()).sum();
        self.instructions += 1 + (operands + for_results) / INSTRUCTION;
        if self.instructions > MAX_INSTRUCTIONS {
            let message =
                format!("the program is past the limit of {MAX_INSTRUCTIONS} ops; use a loop such as lax.scan");
            return Err(message.into());
        }
        Ok(())
    }

    /// Adds an op with one result and no regions.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Built {
        Ok(self.emit(op, operands, Vec::new())?[0])
    }

    pub fn constant(&mut self, literal: Literal) -> Built {
        self.op(Op::Constant(literal), &[])
    }

    /// A constant of the type of `like`.
    pub fn full(&mut self, like: Value, value: f64) -> Built {
        self.constant(Literal::splat(self.element(like), &self.shape(like), value))
    }

    pub fn iota(&mut self, shape: &[usize], axis: usize) -> Built {
        let result = TensorType::new(ElementType::I32, shape);
        self.op(Op::Iota { result, axis }, &[])
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Built {
        self.op(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: Binary, x: Value, y: Value) -> Built {
        self.op(Op::Binary(op), &[x, y])
    }

    pub fn add(&mut self, x: Value, y: Value) -> Built {
        self.binary(Binary::Add, x, y)
    }

    pub fn subtract(&mut self, x: Value, y: Value) -> Built {
        self.binary(Binary::Subtract, x, y)
    }

    pub fn multiply(&mut self, x: Value, y: Value) -> Built {
        self.binary(Binary::Multiply, x, y)
    }

    pub fn divide(&mut self, x: Value, y: Value) -> Built {
        self.binary(Binary::Divide, x, y)
    }

    /// −x where the condition holds, and x elsewhere.
    pub fn negate_if(&mut self, condition: Value, x: Value) -> Built {
        let negated = self.unary(Unary::Negate, x)?;
        self.select(condition, negated, x)
    }

    /// A binary op whose second operand is stretched to the shape of the first.
    pub fn binary_stretched(&mut self, op: Binary, x: Value, y: Value) -> Built {
        let y = self.stretch(y, &self.shape(x))?;
        self.binary(op, x, y)
    }

    pub fn binary_constant(&mut self, op: Binary, x: Value, constant: f64) -> Built {
        let constant = self.full(x, constant)?;
        self.binary(op, x, constant)
    }

    pub fn compare(&mut self, direction: Direction, x: Value, y: Value) -> Built {
        let total_order = false;
        self.op(Op::Compare { direction, total_order }, &[x, y])
    }

    pub fn compare_constant(&mut self, direction: Direction, x: Value, constant: f64) -> Built {
        let constant = self.full(x, constant)?;
        self.compare(direction, x, constant)
    }

    /// The constant where the condition holds, and x elsewhere.
    pub fn constant_if(&mut self, condition: Value, constant: f64, x: Value) -> Built {
        let constant = self.full(x, constant)?;
        self.select(condition, constant, x)
    }

    pub fn select(&mut self, condition: Value, when_true: Value, when_false: Value) -> Built {
        self.op(Op::Select, &[condition, when_true, when_false])
    }

    pub fn convert(&mut self, x: Value, to: ElementType) -> Built {
        if self.element(x) == to {
            Ok(x)
        } else {
            self.op(Op::Convert(to), &[x])
        }
    }

    pub fn movement(&mut self, movement: Movement, inputs: &[Value]) -> Built {
        self.op(Op::Move(movement), inputs)
    }

    pub fn reshape(&mut self, x: Value, shape: &[usize]) -> Built {
        self.movement(Movement::Reshape(shape.to_vec()), &[x])
    }

    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Built {
        self.movement(Movement::Transpose(permutation.to_vec()), &[x])
    }

    pub fn broadcast(&mut self, x: Value, shape: &[usize], axes: &[usize]) -> Built {
        let shape = shape.to_vec();
        let axes = axes.to_vec();
        self.movement(Movement::Broadcast { shape, axes }, &[x])
    }

    /// Repeats a scalar, or axes of size 1, to fill `shape`.
    pub fn stretch(&mut self, x: Value, shape: &[usize]) -> Built {
        if self.type_of(x).shape == shape {
            Ok(x)
        } else {
            self.broadcast(x, shape, &other_axes(self.type_of(x).rank(), &[]))
        }
    }

    pub fn slice(&mut self, x: Value, axis: usize, start: usize, limit: usize) -> Built {
        require(axis < self.type_of(x).rank(), "an axis is out of range")?;
        self.movement(
            Movement::slice_axis(&self.shape(x), axis, Span::new(start, limit)),
            &[x],
        )
    }

    pub fn concatenate(&mut self, parts: &[Value], axis: usize) -> Built {
        self.movement(Movement::Concatenate(axis), parts)
    }

    pub fn dot(&mut self, left: Value, right: Value, axes: DotAxes) -> Built {
        self.op(Op::Dot(axes), &[left, right])
    }

    pub fn sum(&mut self, x: Value, axes: &[usize]) -> Built {
        self.reduce_from_zero(Binary::Add, x, axes)
    }

    /// Of numbers that are not negative.
    pub fn largest(&mut self, x: Value, axes: &[usize]) -> Built {
        self.reduce_from_zero(Binary::Maximum, x, axes)
    }

    fn reduce_from_zero(&mut self, op: Binary, x: Value, axes: &[usize]) -> Built {
        let element = self.element(x);
        let zero = self.constant(Literal::splat(element, &[], 0.0))?;
        let combiner = self.binary_region(op, element)?;
        let op = Op::Reduce {
            axes: axes.to_vec(),
            neutral_start: true,
        };
        Ok(self.emit(op, &[x, zero], vec![combiner])?[0])
    }

    /// A loop that makes so many trips.
    pub fn repeat(
        &mut self,
        trips: usize,
        start: &[Value],
        step: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>, Fault>,
    ) -> Result<Vec<Value>, Fault> {
        let zero = self.constant(Literal::splat(ElementType::I64, &[], 0.0))?;
        let carried = [&[zero], start].concat();
        let types = self.types_of(&carried);

        let counter = self.begin_region(types.clone())[0];
        let goes_on = self.compare_constant(Direction::Less, counter, trips as f64)?;
        let condition = self.end_region(vec![goes_on]);

        let parameters = self.begin_region(types);
        let mut next = vec![self.binary_constant(Binary::Add, parameters[0], 1.0)?];
        next.extend(step(self, &parameters[1..])?);
        let body = self.end_region(next);
        Ok(self.emit(Op::While, &carried, vec![condition, body])?.split_off(1))
    }

    /// The reducer over (value, index) pairs that keeps the left one if `keep_left` holds between the values.
    pub fn winner_region(
        &mut self,
        value: ElementType,
        index: ElementType,
        keep_left: Direction,
    ) -> Result<Region, Fault> {
        self.scalar_region(&[value, index, value, index], |builder, pairs| {
            let keep = builder.compare(keep_left, pairs[0], pairs[2])?;
            Ok(vec![
                builder.select(keep, pairs[0], pairs[2])?,
                builder.select(keep, pairs[1], pairs[3])?,
            ])
        })
    }
}
