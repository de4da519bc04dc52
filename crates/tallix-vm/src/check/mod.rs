//! Runs sample data in the clear, op by op, both in floats and in fixed point, and says where the two part.

mod analysis;
mod findings;

use tallix_eval::Evaluator;
use tallix_ir::{Instruction, Op, Program, Region};
use tallix_mpc::local::Simulation;
use tallix_mpc::sharing::decode;
use tallix_mpc::{LinkError, Protocol};
use tallix_tensor::{Literal, NumberFormat, Z64, Z128};

use self::analysis::Analysis;
pub use self::findings::{Findings, ResultError};
use crate::memory::Sizes;
use crate::{Machine, MachineRing, Value};

pub const DEFAULT_TOLERANCE: f64 = 0.01;
const CURES_TRIED: usize = 4;

/// `arguments` have a flag for being secret, for which the program must have been compiled. `tolerance` is the error
/// that counts as a loss, relative to the size of a tensor.
pub fn check(
    program: &Program,
    arguments: &[(Literal, bool)],
    format: NumberFormat,
    tolerance: f64,
) -> Result<Findings, LinkError> {
    let check = |format: NumberFormat| {
        (if format.ring_bits() == 64 {
            check_in::<Z64>
        } else {
            check_in::<Z128>
        })(program, arguments, format, tolerance)
    };
    let mut findings = check(format)?;
    // One cure may uncover the next loss, so each is tried.
    for _ in 0..CURES_TRIED {
        let Some(cure) = findings.cure else { break };
        let cured = check(cure)?;
        if cured.problem.is_none() {
            return Ok(findings);
        }
        findings.cure = cured.cure;
    }
    // No format is more exact than the finest one with room for the sample, so that one decides whether there is a cure.
    findings.cure = None;
    if let Some(finest) = findings.finest_format().filter(|&finest| finest != format) {
        let at_finest = check(finest)?;
        if at_finest.results.iter().all(|result| result.relative <= tolerance) {
            findings.cure = Some(finest);
            findings.is_cure_partial = at_finest.problem.is_some();
        }
    }
    Ok(findings)
}

fn check_in<R: MachineRing>(
    program: &Program,
    arguments: &[(Literal, bool)],
    format: NumberFormat,
    tolerance: f64,
) -> Result<Findings, LinkError> {
    let mut simulation = Simulation::new(Protocol::Plain, 0);
    let shares = crate::simulate::share_all::<R>(&mut simulation, arguments, format);
    let secret: Vec<_> = arguments.iter().map(|(_, is_secret)| *is_secret).collect();
    let mut outcomes = simulation.run(|party| {
        let analysis =
            (!party.is_helper()).then(|| (Evaluator::new([0; 32]), Analysis::new(program, format, tolerance)));
        let machine = Machine::new(party, format, [0; 32], &());
        let mut walk = Walk {
            program,
            sizes: machine.sizes(program, &secret),
            machine,
            fixed: vec![None; program.value_count()],
            analysis,
        };
        for (position, (&parameter, value)) in program.main.parameters.iter().zip(&shares[party.index()]).enumerate() {
            if let Some((floats, analysis)) = &mut walk.analysis {
                floats.bind(parameter, arguments[position].0.clone());
                walk.machine
                    .in_the_clear(value)
                    .iter()
                    .for_each(|fixed| analysis.argument(position, &arguments[position].0, fixed));
            }
            walk.fixed[parameter.index()] = Some(value.clone());
        }
        walk.region(&program.main)?;
        Ok(walk.finish())
    });
    Ok(outcomes.swap_remove(0)?.expect("the evaluator does the analysis"))
}

impl<R: MachineRing> Machine<'_, R> {
    /// What a secret holds, at the one evaluator of `plain`.
    fn in_the_clear(&self, value: &Value<R>) -> Option<Literal> {
        let (sums, may_be_infinite) = match value {
            Value::Public(_) => return None,
            Value::Numbers(x) => {
                let lacking = self.scale_of(x.element) - x.scale;
                (
                    self.party
                        .peek(&x.shares.elements())
                        .into_iter()
                        .map(|units| units << lacking)
                        .collect(),
                    x.bounds.infinite,
                )
            }
            Value::Booleans(x) => (self.party.peek(&x.map(|bit| bit.widen()).elements()), false),
        };
        let element = if value.element().is_float() {
            tallix_tensor::ElementType::F64
        } else {
            value.element()
        };
        Some(Literal::new(
            element,
            value.shape(),
            decode(&sums, element, self.format, may_be_infinite),
        ))
    }
}

struct Walk<'a, R> {
    program: &'a Program,
    sizes: Sizes<'a>,
    machine: Machine<'a, R>,
    fixed: Vec<Option<Value<R>>>,
    /// The run in floats. The dealer has none.
    analysis: Option<(Evaluator, Analysis<'a>)>,
}

impl<R: MachineRing> Walk<'_, R> {
    fn fixed(&self, value: tallix_ir::Value) -> Value<R> {
        self.fixed[value.index()]
            .clone()
            .expect("values are defined before they are used")
    }

    fn pass(&mut self, from: &[tallix_ir::Value], to: &[tallix_ir::Value]) {
        let values: Vec<_> = from.iter().map(|&value| self.fixed(value)).collect();
        to.iter()
            .zip(values)
            .for_each(|(to, value)| self.fixed[to.index()] = Some(value));
        if let Some((floats, analysis)) = &mut self.analysis {
            let values: Vec<_> = from.iter().map(|&value| floats.value(value).clone()).collect();
            to.iter().zip(values).for_each(|(&to, value)| floats.bind(to, value));
            analysis.pass(from, to);
        }
    }

    fn region(&mut self, region: &Region) -> Result<(), LinkError> {
        for instruction in &region.body {
            let Instruction {
                op,
                operands,
                regions,
                results,
                ..
            } = &**instruction;
            match op {
                Op::While => {
                    self.pass(operands, results);
                    while self.goes_on(&regions[0], results)? {
                        self.pass(results, &regions[1].parameters);
                        self.region(&regions[1])?;
                        self.pass(&regions[1].results, results);
                    }
                }
                Op::Case if let Some(index) = self.fixed(operands[0]).public() => {
                    let branch = &regions[tallix_eval::branch(index, regions.len())];
                    self.region(branch)?;
                    self.pass(&branch.results, results);
                }
                _ => self.alone(Region {
                    parameters: Vec::new(),
                    body: vec![instruction.clone()],
                    results: results.clone(),
                })?,
            }
        }
        Ok(())
    }

    fn goes_on(&mut self, condition: &Region, carried: &[tallix_ir::Value]) -> Result<bool, LinkError> {
        self.pass(carried, &condition.parameters);
        self.region(condition)?;
        Ok(self.fixed(condition.results[0]).public().and_then(Literal::uniform) == Some(1.0))
    }

    /// Runs a region of one instruction both ways.
    fn alone(&mut self, region: Region) -> Result<(), LinkError> {
        let inputs = region.captures().into_iter().map(|value| self.fixed(value)).collect();
        let results = R::run(&self.machine, &self.sizes, &region, inputs)?;
        if let Some((floats, analysis)) = &mut self.analysis {
            match Value::all_public(&results) {
                Some(public) => region
                    .results
                    .iter()
                    .zip(public)
                    .for_each(|(&value, literal)| floats.bind(value, literal)),
                None => drop(floats.region(&region, Vec::new())),
            }
            for (&value, result) in region.results.iter().zip(&results) {
                self.machine
                    .in_the_clear(result)
                    .iter()
                    .for_each(|fixed| analysis.result(&region.body[0], value, floats.value(value), fixed));
            }
        }
        region
            .results
            .iter()
            .zip(results)
            .for_each(|(value, result)| self.fixed[value.index()] = Some(result));
        Ok(())
    }

    fn finish(mut self) -> Option<Findings> {
        let (floats, analysis) = self.analysis.take()?;
        let both = |&value: &tallix_ir::Value| {
            let float = floats.value(value).clone();
            (
                self.machine
                    .in_the_clear(&self.fixed(value))
                    .unwrap_or_else(|| float.clone()),
                float,
            )
        };
        Some(analysis.finish(&self.program.main.results.iter().map(both).collect::<Vec<_>>()))
    }
}
