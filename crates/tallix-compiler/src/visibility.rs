//! Which values are secret, and which argument makes each so.

use tallix_ir::{Instruction, Op, Program, Value};

/// For each value, the first secret argument that it depends on.
pub struct Visibility {
    origins: Vec<Option<usize>>,
}

/// For each value, and then for each op that mixes its inputs, what it passes secrecy on to.
struct Flows(Vec<Vec<usize>>);

impl Visibility {
    pub fn infer(program: &Program, secret: &[bool]) -> Self {
        Self::infer_around(program, secret, |_| false)
    }

    /// As if the instructions that `is_left_out` picks gave public results.
    pub(crate) fn infer_around(program: &Program, secret: &[bool], is_left_out: impl Fn(&Instruction) -> bool) -> Self {
        let positions = (0..secret.len()).filter(|&position| secret[position]);
        let sources = positions.map(|position| (position, program.main.parameters[position]));
        Self::spread(program, sources, is_left_out)
    }

    /// From these values, each with the origin that it stands for.
    pub(crate) fn spread(
        program: &Program,
        sources: impl Iterator<Item = (usize, Value)>,
        is_left_out: impl Fn(&Instruction) -> bool,
    ) -> Self {
        let mut flows = Flows(vec![Vec::new(); program.value_count()]);
        program.main.walk(&mut |instruction| {
            if !is_left_out(instruction) {
                flows.add(instruction);
            }
        });
        let mut origins = vec![None; flows.0.len()];
        for (origin, source) in sources {
            // Each flow is taken out as it is followed, so the work is linear.
            let mut reached = vec![source.index()];
            while let Some(node) = reached.pop() {
                origins[node].get_or_insert(origin);
                reached.append(&mut flows.0[node]);
            }
        }
        Self { origins }
    }

    pub fn origin(&self, value: Value) -> Option<usize> {
        self.origins[value.index()]
    }

    pub fn is_secret(&self, value: Value) -> bool {
        self.origin(value).is_some()
    }
}

impl Flows {
    fn each_to_each(&mut self, from: &[Value], to: &[Value]) {
        from.iter()
            .zip(to)
            .for_each(|(from, to)| self.0[from.index()].push(to.index()));
    }

    fn any_to_all(&mut self, from: &[Value], to: &[Value]) {
        let mixer = self.0.len();
        from.iter().for_each(|from| self.0[from.index()].push(mixer));
        self.0.push(to.iter().map(|to| to.index()).collect());
    }

    fn add(&mut self, instruction: &Instruction) {
        let Instruction {
            op,
            operands,
            regions,
            results,
            ..
        } = instruction;
        match op {
            Op::While => {
                let carried = &regions[1].parameters;
                self.each_to_each(operands, carried);
                self.each_to_each(&regions[1].results, carried);
                self.each_to_each(carried, &regions[0].parameters);
                self.each_to_each(carried, results);
                self.any_to_all(&regions[0].results, results);
            }
            Op::Case => {
                self.any_to_all(operands, results);
                regions
                    .iter()
                    .for_each(|branch| self.each_to_each(&branch.results, results));
            }
            Op::Reveal => {}
            Op::Map => {
                self.each_to_each(operands, &regions[0].parameters);
                self.each_to_each(&regions[0].results, results);
            }
            // A region that combines elements sees its own results, so everything in it mixes.
            _ => {
                self.any_to_all(operands, results);
                for region in regions {
                    self.any_to_all(results, &region.parameters);
                    self.any_to_all(&region.results, results);
                }
            }
        }
    }
}
