//! Random shapes, types and data.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tallix_ir::{Builder, Domain, Fault, Op, Program, Region, Value};
use tallix_tensor::{CellType, ElementType, Literal, shape};

pub struct Draw {
    rng: ChaCha8Rng,
    /// Whether to make the plainest choices, on 32×32 operands, as the table of costs does.
    pub is_typical: bool,
    /// About how many elements a tensor has, if it is to be large.
    elements: Option<usize>,
}

/// A program and its inputs.
pub type Sample = (Program, Vec<Literal>);

pub fn sample(inputs: Vec<Literal>, body: impl FnOnce(&mut Builder, &[Value]) -> Result<Vec<Value>, Fault>) -> Sample {
    let mut builder = Builder::default();
    let parameters = builder.begin_region(inputs.iter().map(Literal::tensor_type));
    let results = body(&mut builder, &parameters).unwrap();
    let main = builder.end_region(results);
    (builder.finish(main, vec![None; inputs.len()]), inputs)
}

pub fn single(op: Op, inputs: Vec<Literal>) -> Sample {
    sample(inputs, |builder, operands| builder.emit(op, operands, Vec::new()))
}

/// Emits a region of another program again, and returns its results. `names` has the new name of each value so far.
pub fn inlined(
    builder: &mut Builder,
    program: &Program,
    region: &Region,
    names: &mut HashMap<Value, Value>,
) -> Result<Vec<Value>, Fault> {
    for instruction in &region.body {
        let mut regions = Vec::new();
        for inner in &instruction.regions {
            let parameters = builder.begin_region(program.types_of(&inner.parameters));
            names.extend(inner.parameters.iter().copied().zip(parameters));
            let results = inlined(builder, program, inner, names)?;
            regions.push(builder.end_region(results));
        }
        let operands: Vec<_> = instruction.operands.iter().map(|operand| names[operand]).collect();
        let results = builder.emit(instruction.op.clone(), &operands, regions)?;
        names.extend(instruction.results.iter().copied().zip(results));
    }
    Ok(region.results.iter().map(|result| names[result]).collect())
}

/// A region that applies an op to two scalars.
pub fn applying(builder: &mut Builder, op: Op, element: ElementType) -> Result<Region, Fault> {
    builder.scalar_region(&[element; 2], |builder, pair| Ok(vec![builder.op(op, pair)?]))
}

impl Draw {
    pub fn new(seed: u64, is_typical: bool) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            is_typical,
            elements: None,
        }
    }

    pub fn large(seed: u64, elements: usize) -> Self {
        Self {
            elements: Some(elements),
            ..Self::new(seed, false)
        }
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        if self.is_typical {
            *range.start()
        } else {
            self.rng.random_range(range)
        }
    }

    pub fn flag(&mut self) -> bool {
        self.within(0..=1) == 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.within(0..=options.len() - 1)].clone()
    }

    pub fn order(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        if !self.is_typical {
            order.shuffle(&mut self.rng);
        }
        order
    }

    pub fn size(&mut self) -> usize {
        match self.elements {
            Some(elements) => self.within(elements.isqrt() / 2..=elements.isqrt()),
            None if self.is_typical => 32,
            None => self.within(1..=5),
        }
    }

    /// The size of a window along an axis. Secret indices cost their windows times the operand, so large draws stay
    /// narrow.
    pub fn window(&mut self, length: usize) -> usize {
        let size = length - self.within(0..=length - 1);
        if self.elements.is_some() { size.min(2) } else { size }
    }

    /// How many indices a gather or a scatter has.
    pub fn index_count(&mut self) -> usize {
        self.size().min(32)
    }

    /// One to three axes, none of them empty.
    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.pick(&[2, 1, 3]);
        let Some(elements) = self.elements else {
            return (0..rank).map(|_| self.size()).collect();
        };
        let mut shape: Vec<_> = (1..rank).map(|_| self.pick(&[2, 5, 32])).collect();
        shape.push(elements.div_ceil(shape::count(&shape)));
        shape::pick(&shape, &self.order(rank))
    }

    pub fn any_shape(&mut self) -> Vec<usize> {
        match self.within(0..=11) {
            _ if self.elements.is_some() => self.shape(),
            10 => Vec::new(),
            11 => vec![0, 2],
            _ => self.shape(),
        }
    }

    pub fn element(&mut self, domain: Domain) -> ElementType {
        let names = [
            "f32", "f64", "f32", "i32", "i8", "i16", "i64", "ui8", "ui16", "ui32", "ui64", "i1",
        ];
        let types: Vec<_> = names
            .into_iter()
            .filter_map(ElementType::from_name)
            .filter(|&element| domain.contains(element))
            .collect();
        self.pick(&types)
    }

    /// Multiples of 2^-10, or often of a quarter, so that there are ties.
    pub fn floats(&mut self, element: ElementType, shape: &[usize], (low, high): (f64, f64)) -> Literal {
        let steps = self.pick(&[1024.0, 4.0]);
        let values: Vec<_> = (0..shape::count(shape))
            .map(|_| {
                f64::from(
                    self.rng
                        .random_range((low * steps).ceil() as i32..=(high * steps).floor() as i32),
                ) / steps
            })
            .collect();
        Literal::from_floats(element, shape, values)
    }

    pub fn integers(&mut self, element: ElementType, shape: &[usize], range: RangeInclusive<i128>) -> Literal {
        let values: Vec<_> = (0..shape::count(shape))
            .map(|_| self.rng.random_range(range.clone()))
            .collect();
        Literal::from_integers(element, shape, values)
    }

    /// Integers are small, at the ends of their type, or anywhere in it.
    pub fn data(&mut self, element: ElementType, shape: &[usize]) -> Literal {
        if element.is_float() {
            return self.floats(element, shape, (-8.0, 8.0));
        }
        let (low, high) = element.limits();
        let mut value = || {
            [
                low,
                high,
                self.rng.random_range(-3..=9),
                self.rng.random_range(-3..=9),
                self.rng.random_range(low..=high),
            ][self.rng.random_range(0..5)]
        };
        Literal::from_integers(
            element,
            shape,
            (0..shape::count(shape)).map(|_| value()).collect::<Vec<_>>(),
        )
    }

    pub fn tensor(&mut self, domain: Domain) -> Literal {
        let element = self.element(domain);
        let shape = self.shape();
        self.data(element, &shape)
    }

    pub fn alike(&mut self, domain: Domain, count: usize) -> Vec<Literal> {
        let element = self.element(domain);
        let shape = self.any_shape();
        (0..count).map(|_| self.data(element, &shape)).collect()
    }
}
