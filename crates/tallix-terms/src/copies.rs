//! Finds results that are plainly a copy of some arguments: moved, scaled, or shifted by something smaller.
//!
//! It catches mistakes. It cannot show that a result says little about an argument.

use tallix_ir::{Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::{ElementType, Movement};

#[derive(Clone, Copy, Default)]
struct Trace {
    /// Whether it depends on the watched arguments at all.
    depends: bool,
    is_copy: bool,
    /// How many of its elements can differ. A broadcast adds none.
    distinct: usize,
}

impl Trace {
    fn or(self, other: Self) -> Self {
        Self {
            depends: self.depends || other.depends,
            is_copy: self.is_copy || other.is_copy,
            distinct: self.distinct.max(other.distinct),
        }
    }
}

fn any(traces: &[Trace]) -> Trace {
    traces.iter().copied().fold(Trace::default(), Trace::or)
}

/// Whether an element-wise op shows one of its operands. Only something unknown that is as large can hide one.
fn shows_one(operands: &[Trace]) -> bool {
    let hides = |other: &Trace, copy: &Trace| other.depends && !other.is_copy && other.distinct >= copy.distinct;
    let is_shown = |copy: &Trace| copy.is_copy && !operands.iter().any(|other| hides(other, copy));
    operands.iter().any(is_shown)
}

struct Walk<'a> {
    program: &'a Program,
    traces: Vec<Trace>,
}

impl Walk<'_> {
    fn traces(&self, values: &[Value]) -> Vec<Trace> {
        values.iter().map(|value| self.traces[value.index()]).collect()
    }

    fn bind(&mut self, values: &[Value], traces: &[Trace]) {
        for (value, &trace) in values.iter().zip(traces) {
            self.traces[value.index()] = trace;
        }
    }

    fn region(&mut self, region: &Region, arguments: &[Trace]) -> Vec<Trace> {
        self.bind(&region.parameters, arguments);
        for instruction in &region.body {
            let results = self.instruction(instruction);
            self.bind(&instruction.results, &results);
        }
        self.traces(&region.results)
    }

    fn instruction(&mut self, instruction: &Instruction) -> Vec<Trace> {
        let operands = self.traces(&instruction.operands);
        let each_or = |left: Vec<Trace>, right: Vec<Trace>| left.into_iter().zip(right).map(|(x, y)| x.or(y)).collect();
        match instruction.op {
            // One trip shows what a loop passes on or collects.
            Op::While => self.region(&instruction.regions[1], &operands),
            Op::Case => {
                let branches = instruction.regions.iter().map(|branch| self.region(branch, &[]));
                branches.reduce(each_or).unwrap_or_default()
            }
            Op::Sort { .. } => operands,
            _ => (0..instruction.results.len())
                .map(|result| self.result(instruction, &operands, result))
                .collect(),
        }
    }

    /// Whether a scatter reduces its updates to fewer numbers, as a sum by groups does.
    fn is_grouping(&self, scatter: &Instruction) -> bool {
        let count = |value: &Value| self.program.type_of(*value).count();
        scatter.regions[0].as_reorderable().is_some()
            && scatter.results.first().map(count) < scatter.operands.last().map(count)
    }

    fn result(&self, instruction: &Instruction, operands: &[Trace], result: usize) -> Trace {
        let declared = self.program.type_of(instruction.results[result]);
        let all = any(operands);
        let keeps_count = || declared.count() >= self.program.type_of(instruction.operands[0]).count();
        let is_copy = match &instruction.op {
            Op::Compare { .. } | Op::Unary(Unary::Sign | Unary::IsFinite | Unary::IsNan) => false,
            Op::Convert(ElementType::Bool) => false,
            Op::Select => any(&operands[1..]).is_copy,
            op if op.is_elementwise() => shows_one(operands),
            Op::Scatter(_) if self.is_grouping(instruction) => operands[0].is_copy,
            Op::Move(_) | Op::Bitcast(_) | Op::DynamicUpdateSlice | Op::Scatter(_) => all.is_copy,
            Op::DynamicSlice(_) | Op::Gather { .. } | Op::Reorder { .. } | Op::Reveal => operands[0].is_copy,
            Op::Reduce { .. } | Op::ReduceWindow(_) | Op::Scan { .. } | Op::Map => all.is_copy && keeps_count(),
            _ => false,
        };
        let only_repeats =
            instruction.op.is_elementwise() || matches!(instruction.op, Op::Move(Movement::Broadcast { .. }));
        Trace {
            depends: all.depends || any(&self.traces(&instruction.captures())).depends,
            is_copy,
            distinct: if only_repeats { all.distinct } else { declared.count() },
        }
    }
}

/// For each result, whether it is plainly a copy of one of the `watched` arguments.
pub fn copied_results(program: &Program, watched: &[bool]) -> Vec<bool> {
    let argument = |(declared, &is_watched): (tallix_tensor::TensorType, &bool)| Trace {
        depends: is_watched,
        // A lone flag says no more than a comparison does. Every table has one, which it hands on.
        is_copy: is_watched && (declared.element != ElementType::Bool || declared.rank() > 0),
        distinct: declared.count(),
    };
    let arguments: Vec<_> = program
        .argument_types()
        .into_iter()
        .zip(watched)
        .map(argument)
        .collect();
    let mut walk = Walk {
        program,
        traces: vec![Trace::default(); program.value_count()],
    };
    walk.region(&program.main, &arguments)
        .iter()
        .map(|trace| trace.is_copy)
        .collect()
}
