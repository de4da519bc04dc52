//! The IR: single assignment, with nested regions that may use the values around them.

use std::collections::HashSet;
use std::sync::Arc;

use tallix_tensor::TensorType;

use crate::{Binary, Direction, Op, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    /// Values are numbered from 0 up to [`Program::value_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The op of the program text that an instruction stands for.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// As StableHLO spells it.
    pub op: String,
    /// Where it starts in the text, in bytes.
    pub offset: usize,
    /// The file and line that it was traced from, or its layer in an imported model, if the text has locations.
    pub source: Option<Arc<str>>,
    /// Whether the instruction gives an LU's pivots. JAX indexes by them, which the user did not ask for.
    pub gives_pivots: bool,
}

/// Tells sites apart, in the order of the text. An op of a function has a site for each layer that calls the function.
pub type SiteKey = (usize, Option<Arc<str>>);

impl Site {
    pub fn key(&self) -> SiteKey {
        (self.offset, self.source.clone())
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Value>,
    pub regions: Vec<Region>,
    pub results: Vec<Value>,
    pub site: Arc<Site>,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub parameters: Vec<Value>,
    pub body: Vec<Arc<Instruction>>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) types: Vec<TensorType>,
    pub main: Region,
    /// Each argument's own name, where the text gives one.
    pub argument_names: Vec<Option<String>>,
    /// Whether each is complex in the text. Here it is real, and its last axis has the two parts. Only a program that was
    /// parsed has these.
    pub complex_arguments: Vec<bool>,
    pub complex_results: Vec<bool>,
}

impl Program {
    pub fn type_of(&self, value: Value) -> &TensorType {
        &self.types[value.index()]
    }

    pub fn value_count(&self) -> usize {
        self.types.len()
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<TensorType> {
        values.iter().map(|&value| self.type_of(value).clone()).collect()
    }

    pub fn argument_types(&self) -> Vec<TensorType> {
        self.types_of(&self.main.parameters)
    }

    pub fn result_types(&self) -> Vec<TensorType> {
        self.types_of(&self.main.results)
    }

    /// Each `tallix.reveal`, in the order of the program.
    pub fn reveals(&self) -> Vec<&Instruction> {
        let mut reveals = Vec::new();
        self.main
            .walk(&mut |instruction| reveals.extend((instruction.op == Op::Reveal).then_some(instruction)));
        reveals
    }

    /// `arg0`, or `arg0 (x)` if it has a name of its own.
    pub fn describe_argument(&self, position: usize) -> String {
        self.argument_names[position]
            .as_ref()
            .map_or(format!("arg{position}"), |name| format!("arg{position} ({name})"))
    }
}

impl Instruction {
    /// All that it reads: its operands, and then its captures.
    pub fn inputs(&self) -> Vec<Value> {
        [self.operands.clone(), self.captures()].concat()
    }

    /// The values from outside that the regions use, each once.
    pub fn captures(&self) -> Vec<Value> {
        let mut seen = HashSet::new();
        self.regions
            .iter()
            .flat_map(Region::captures)
            .filter(|&value| seen.insert(value))
            .collect()
    }
}

impl Region {
    /// The values from outside that the region uses, each once.
    pub fn captures(&self) -> Vec<Value> {
        let mut known: HashSet<_> = self.parameters.iter().copied().collect();
        let mut captures = Vec::new();
        for instruction in &self.body {
            let used = instruction.inputs().into_iter();
            captures.extend(used.filter(|&value| known.insert(value)));
            known.extend(&instruction.results);
        }
        captures.extend(self.results.iter().filter(|&&value| known.insert(value)));
        captures
    }

    /// Calls `visit` on every instruction, those of nested regions before their owner.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Instruction)) {
        for instruction in &self.body {
            instruction.regions.iter().for_each(|region| region.walk(visit));
            visit(instruction);
        }
    }

    /// The op, if the region does nothing but apply a reorderable one to its two parameters.
    pub fn as_reorderable(&self) -> Option<Binary> {
        let ([instruction], &[a, b]) = (&self.body[..], &self.parameters[..]) else {
            return None;
        };
        let Op::Binary(op) = instruction.op else { return None };
        let applies =
            (instruction.operands == [a, b] || instruction.operands == [b, a]) && instruction.results == self.results;
        (applies && op.is_reorderable()).then_some(op)
    }

    /// The comparison by which the region keeps its left candidate, if it only picks the larger or the smaller of two
    /// numbers, perhaps with an index. A tie goes to the left. This says nothing of NaN.
    pub fn as_contest(&self) -> Option<Direction> {
        match self.as_reorderable() {
            Some(Binary::Maximum) => return Some(Direction::GreaterOrEqual),
            Some(Binary::Minimum) => return Some(Direction::LessOrEqual),
            _ => {}
        }
        let &[left, left_index, right, right_index] = &self.parameters[..] else {
            return None;
        };
        let [compare, between @ .., value, index] = &self.body[..] else {
            return None;
        };
        let Op::Compare {
            direction: direction @ (Direction::GreaterOrEqual | Direction::LessOrEqual),
            total_order: false,
        } = compare.op
        else {
            return None;
        };
        let is = |step: &Instruction, op: Op, operands: &[Value]| step.op == op && step.operands == operands;
        let keep = match between {
            [] => compare.results[0],
            [is_nan, either]
                if is(is_nan, Op::Unary(Unary::IsNan), &[left])
                    && is(either, Op::Binary(Binary::Or), &[compare.results[0], is_nan.results[0]]) =>
            {
                either.results[0]
            }
            _ => return None,
        };
        let picks = compare.operands == [left, right]
            && is(value, Op::Select, &[keep, left, right])
            && is(index, Op::Select, &[keep, left_index, right_index])
            && self.results == [value.results[0], index.results[0]];
        picks.then_some(direction)
    }
}
