//! Rebuilds a program one instruction at a time, which verifies it again. On the way it shares common subexpressions
//! and drops what nothing uses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tallix_ir::{Binary, Builder, Diagnostic, Direction, Fault, Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::shape::pick;
use tallix_tensor::{Cells, Literal, Movement};

use crate::dead_code::without_dead_code;
use crate::single_trips;
use crate::visibility::Visibility;

/// How far a match looks through broadcasts and reshapes. A program may chain more than the stack holds.
const MOST_VIEWS: usize = 16;

/// An instruction whose operands and regions are already in the new program.
pub(crate) struct Candidate<'a> {
    pub op: &'a Op,
    /// The operands and the results as the old program numbers them.
    pub old_operands: &'a [Value],
    pub old_results: &'a [Value],
    pub operands: Vec<Value>,
    pub regions: Vec<Region>,
}

/// The results that replace an instruction's, if a rewrite applies.
pub(crate) type Replacement = Result<Option<Vec<Value>>, Fault>;

/// What a pass returns to replace an instruction of one result.
pub(crate) fn replaced_by(value: Value) -> Replacement {
    Ok(Some(vec![value]))
}

pub(crate) type Pass<'p> = &'p dyn Fn(&mut Rewriter, &Candidate) -> Replacement;

#[derive(Default)]
pub(crate) struct Rewriter {
    pub builder: Builder,
    secret: HashSet<Value>,
    /// How often the old program used what each new value stands for.
    uses: HashMap<Value, usize>,
}

struct Walk<'p> {
    program: &'p Program,
    visibility: Visibility,
    old_uses: Vec<usize>,
    renamed: Vec<Option<Value>>,
    pass: Pass<'p>,
    rewriter: Rewriter,
}

fn count_uses(program: &Program) -> Vec<usize> {
    let mut uses = vec![0; program.value_count()];
    let mut count = |values: &[Value]| values.iter().for_each(|value| uses[value.index()] += 1);
    program.main.walk(&mut |instruction| {
        count(&instruction.operands);
        instruction.regions.iter().for_each(|region| count(&region.results));
    });
    count(&program.main.results);
    uses
}

/// Offers each instruction to `pass`, and keeps those that it does not replace.
pub(crate) fn rewrite(program: &Program, secret: &[bool], pass: Pass) -> Result<Program, Diagnostic> {
    rewrite_with(program, secret, |_, arguments| Ok(arguments), pass)
}

/// Without dead code and repeats. A pass that limits its tries starts from this, so that neither can use them up. A
/// plan's review could otherwise see other code than its job runs, which is tidied as its ranges are put in.
pub(crate) fn tidied(program: &Program, secret: &[bool]) -> Result<Program, Diagnostic> {
    rewrite(program, secret, &|_, _| Ok(None))
}

/// The same as [`rewrite`], where the program reads what `prologue` makes of its arguments.
pub(crate) fn rewrite_with(
    program: &Program,
    secret: &[bool],
    prologue: impl FnOnce(&mut Builder, Vec<Value>) -> Result<Vec<Value>, Diagnostic>,
    pass: Pass,
) -> Result<Program, Diagnostic> {
    let mut walk = Walk {
        program,
        visibility: Visibility::infer(program, secret),
        old_uses: count_uses(program),
        renamed: vec![None; program.value_count()],
        pass,
        rewriter: Rewriter::default(),
    };
    let builder = &mut walk.rewriter.builder;
    let arguments = builder.begin_region(program.argument_types());
    let arguments = prologue(builder, arguments)?;
    let main = walk.finish_region(&program.main, &arguments)?;
    Ok(walk.rewriter.builder.finish(main, program.argument_names.clone()))
}

impl Walk<'_> {
    fn rename(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.renamed[old.index()] = Some(new);
            // A value that was there before keeps its own visibility.
            let is_new = !self.rewriter.uses.contains_key(&new);
            if is_new && self.visibility.is_secret(old) && self.rewriter.literal(new).is_none() {
                self.rewriter.secret.insert(new);
            }
            *self.rewriter.uses.entry(new).or_default() += self.old_uses[old.index()];
        }
    }

    fn renamed(&self, old: &[Value]) -> Vec<Value> {
        old.iter()
            .map(|value| self.renamed[value.index()].expect("values are defined before they are used"))
            .collect()
    }

    fn region(&mut self, region: &Region) -> Result<Region, Diagnostic> {
        let types = self.program.types_of(&region.parameters);
        let parameters = self.rewriter.builder.begin_region(types);
        self.finish_region(region, &parameters)
    }

    /// For a region that has been begun.
    fn finish_region(&mut self, region: &Region, parameters: &[Value]) -> Result<Region, Diagnostic> {
        self.rename(&region.parameters, parameters);
        self.instructions(region)?;
        let results = self.renamed(&region.results);
        Ok(without_dead_code(self.rewriter.builder.end_region(results)))
    }

    fn instructions(&mut self, region: &Region) -> Result<(), Diagnostic> {
        let mut seen: HashMap<(&Op, Vec<Value>), Vec<Value>> = HashMap::new();
        for instruction in &region.body {
            let operands = self.renamed(&instruction.operands);
            let is_zero = |position: usize| self.rewriter.uniform(operands[position]) == Some(0.0);
            if let Some(body) = single_trips::body(instruction, is_zero) {
                self.rename(&body.parameters, &operands);
                self.instructions(body)?;
                self.rename(&instruction.results, &self.renamed(&body.results));
                continue;
            }
            let regions = instruction.regions.iter().map(|region| self.region(region));
            let regions = regions.collect::<Result<_, _>>()?;
            let candidate = Candidate {
                op: &instruction.op,
                old_operands: &instruction.operands,
                old_results: &instruction.results,
                operands,
                regions,
            };
            let is_pure = candidate.regions.is_empty() && !candidate.op.is_random();
            let key = is_pure.then(|| (&instruction.op, candidate.operands.clone()));
            let results = match key.as_ref().and_then(|key| seen.get(key)) {
                Some(results) => results.clone(),
                None => self
                    .emit(instruction, candidate)
                    .map_err(|fault| fault.at(&instruction.site))?,
            };
            self.rename(&instruction.results, &results);
            seen.extend(key.map(|key| (key, results)));
        }
        Ok(())
    }

    fn emit(&mut self, instruction: &Instruction, candidate: Candidate) -> Result<Vec<Value>, Fault> {
        self.rewriter.builder.site = instruction.site.clone();
        if let Some(results) = (self.pass)(&mut self.rewriter, &candidate)? {
            return Ok(results);
        }
        let builder = &mut self.rewriter.builder;
        builder.emit(candidate.op.clone(), &candidate.operands, candidate.regions)
    }
}

impl Rewriter {
    pub fn is_secret(&self, value: Value) -> bool {
        self.secret.contains(&value)
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses.get(&value) == Some(&1)
    }

    pub fn definition(&self, value: Value) -> Option<Arc<Instruction>> {
        self.builder.definition(value).cloned()
    }

    /// The operands of `value`, if `op` gives it.
    pub fn operands<const N: usize>(&self, value: Value, op: &Op) -> Option<[Value; N]> {
        let definition = self.builder.definition(value).filter(|found| found.op == *op)?;
        definition.operands[..].try_into().ok()
    }

    /// The operand of `value`, if `op` gives it.
    pub fn argument(&self, value: Value, op: Unary) -> Option<Value> {
        self.operands(value, &Op::Unary(op)).map(|[x]| x)
    }

    /// The two sides, if `value` compares them in this direction, and not in the total order.
    pub fn compared(&self, value: Value, direction: Direction) -> Option<[Value; 2]> {
        let total_order = false;
        self.operands(value, &Op::Compare { direction, total_order })
    }

    /// The operand beside the constant, if `value` is a commutative `op` of the two.
    pub fn beside(&self, value: Value, op: Binary, constant: f64) -> Option<Value> {
        let [x, y] = self.operands(value, &Op::Binary(op))?;
        if self.uniform(x) == Some(constant) {
            Some(y)
        } else {
            (self.uniform(y) == Some(constant)).then_some(x)
        }
    }

    pub fn literal(&self, value: Value) -> Option<&Literal> {
        if let Op::Constant(literal) = &self.builder.definition(value)?.op {
            Some(literal)
        } else {
            None
        }
    }

    /// The one value of a constant.
    pub fn uniform(&self, value: Value) -> Option<f64> {
        self.literal(value)?.uniform()
    }

    /// What `value` is a broadcast or a reshape of, and the axis of `value` for each of its axes that is longer than 1.
    pub fn before_broadcast(&self, value: Value) -> (Value, Vec<usize>) {
        self.before_views(value, MOST_VIEWS)
    }

    pub fn long_axes(&self, value: Value) -> Vec<usize> {
        let shape = self.builder.shape(value);
        (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
    }

    fn before_views(&self, value: Value, most: usize) -> (Value, Vec<usize>) {
        let Some(definition) = self.builder.definition(value).filter(|_| most > 0) else {
            return (value, self.long_axes(value));
        };
        let long_sizes = |value| pick(&self.builder.shape(value), &self.long_axes(value));
        match (&definition.op, &definition.operands[..]) {
            (Op::Move(Movement::Broadcast { axes, .. }), &[input]) => {
                let (source, in_input) = self.before_views(input, most - 1);
                (source, pick(axes, &in_input))
            }
            // This reshape only adds or drops axes of size 1.
            (Op::Move(Movement::Reshape(_)), &[input]) if long_sizes(input) == long_sizes(value) => {
                let (source, in_input) = self.before_views(input, most - 1);
                let moves: HashMap<_, _> = std::iter::zip(self.long_axes(input), self.long_axes(value)).collect();
                let in_value = in_input.iter().map(|axis| moves[axis]);
                (source, in_value.collect())
            }
            _ => (value, self.long_axes(value)),
        }
    }
}
