//! The IR as text, for people and for tests.

use std::fmt::{self, Formatter};

use crate::{Op, Program, Region, Value};
use tallix_tensor::Cells;

fn list(values: &[Value]) -> String {
    values
        .iter()
        .map(|value| format!("%{}", value.index()))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Program {
    fn write_region(&self, f: &mut Formatter, region: &Region, indent: usize) -> fmt::Result {
        writeln!(f, "{:indent$}({}) {{", "", list(&region.parameters))?;
        for instruction in &region.body {
            write!(f, "{:indent$}  {} = ", "", list(&instruction.results))?;
            match &instruction.op {
                Op::Unary(op) => write!(f, "{}", op.name())?,
                Op::Binary(op) => write!(f, "{}", op.name())?,
                Op::Constant(literal) => write!(f, "constant {:?}", literal.uniform())?,
                op => write!(f, "{op:?}")?,
            }
            write!(f, " {} :", list(&instruction.operands))?;
            instruction
                .results
                .iter()
                .try_for_each(|&result| write!(f, " {}", self.type_of(result)))?;
            writeln!(f)?;
            instruction
                .regions
                .iter()
                .try_for_each(|region| self.write_region(f, region, indent + 4))?;
        }
        writeln!(f, "{:indent$}}} -> {}", "", list(&region.results))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_region(f, &self.main, 0)
    }
}
