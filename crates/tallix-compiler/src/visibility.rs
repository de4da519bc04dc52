//! Which values are secret, and what makes each so.

use tallix_ir::{Instruction, Op, Program, Value};

/// Where a secret comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// By position.
    Argument(usize),
    /// `tallix.random`.
    Draw,
}

/// For each value, the first secret argument that it depends on, or else a secret draw.
pub struct Visibility {
    origins: Vec<Option<Origin>>,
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
        let mut sources: Vec<_> = positions
            .map(|position| (Origin::Argument(position), program.main.parameters[position]))
            .collect();
        program.main.walk(&mut |instruction| {
            if let Op::SecretRandom(_) = instruction.op {
                sources.push((Origin::Draw, instruction.results[0]));
            }
        });
        Self {
            origins: spread(program, sources, is_left_out),
        }
    }

    pub(crate) fn origin(&self, value: Value) -> Option<Origin> {
        self.origins[value.index()]
    }

    pub fn is_secret(&self, value: Value) -> bool {
        self.origin(value).is_some()
    }
}

/// By each value's index, the tag of the first of `sources` that it depends on.
pub(crate) fn spread<Tag: Copy>(
    program: &Program,
    sources: impl IntoIterator<Item = (Tag, Value)>,
    is_left_out: impl Fn(&Instruction) -> bool,
) -> Vec<Option<Tag>> {
    let mut flows = Flows(vec![Vec::new(); program.value_count()]);
    program.main.walk(&mut |instruction| {
        if !is_left_out(instruction) {
            flows.add(instruction);
        }
    });
    let mut tags = vec![None; flows.0.len()];
    for (tag, source) in sources {
        // Each flow is taken out as it is followed, so the work is linear.
        let mut reached = vec![source.index()];
        while let Some(node) = reached.pop() {
            tags[node].get_or_insert(tag);
            reached.append(&mut flows.0[node]);
        }
    }
    tags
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
