//! Which values are secret, and which argument makes each so.

use tallix_ir::{Instruction, Op, Program, Region, Value};

/// For each value, an argument that it depends on and that is secret.
pub struct Visibility {
    origins: Vec<Option<usize>>,
    changed: bool,
}

impl Visibility {
    pub fn infer(program: &Program, secret: &[bool]) -> Self {
        let mut visibility = Self { origins: vec![None; program.value_count()], changed: true };
        for (position, &argument) in program.main.parameters.iter().enumerate() {
            visibility.mark(argument, secret[position].then_some(position));
        }
        // Values only turn secret, so this ends.
        while std::mem::take(&mut visibility.changed) {
            visibility.region(&program.main);
        }
        visibility
    }

    pub fn origin(&self, value: Value) -> Option<usize> {
        self.origins[value.index()]
    }

    pub fn is_secret(&self, value: Value) -> bool {
        self.origin(value).is_some()
    }

    fn mark(&mut self, value: Value, origin: Option<usize>) {
        if origin.is_some() && !self.is_secret(value) {
            (self.origins[value.index()], self.changed) = (origin, true);
        }
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.mark(to, self.origin(from)));
    }

    fn taint(&mut self, from: &[Value], to: &[Value]) {
        let origin = from.iter().find_map(|&value| self.origin(value));
        to.iter().for_each(|&to| self.mark(to, origin));
    }

    fn region(&mut self, region: &Region) {
        region.body.iter().for_each(|instruction| self.instruction(instruction));
    }

    fn instruction(&mut self, Instruction { op, operands, regions, results, .. }: &Instruction) {
        match op {
            Op::While => {
                let carried = &regions[1].parameters;
                self.flow(operands, carried);
                self.flow(&regions[1].results, carried);
                self.flow(carried, &regions[0].parameters);
                self.flow(carried, results);
                regions.iter().for_each(|region| self.region(region));
            }
            Op::Case => {
                self.taint(operands, results);
                for branch in regions {
                    self.region(branch);
                    self.flow(&branch.results, results);
                }
            }
            Op::Map => {
                self.flow(operands, &regions[0].parameters);
                self.region(&regions[0]);
                self.flow(&regions[0].results, results);
            }
            // A region that combines elements sees its own results, so everything in it mixes.
            _ => {
                self.taint(operands, results);
                for region in regions {
                    self.taint(results, &region.parameters);
                    self.region(region);
                    self.taint(&region.results, results);
                }
            }
        }
    }
}
