//! Runs a program one op at a time under `plain`, beside the same program in floats.

use tallix_eval::Reference;
use tallix_ir::{Instruction, Op, Program, Region, Value as Name};
use tallix_mpc::local::Simulation;
use tallix_mpc::{LinkError, Protocol};
use tallix_tensor::units::{decode, result_width};
use tallix_tensor::{Cells, ElementType, FixedPoint, Literal, NumberFormat, Z64, Z128};
use tallix_vm::memory::Sizes;
use tallix_vm::{Options, Released, Value};

use super::analysis::Analysis;
use super::findings::Findings;
use super::ties::{Both, are_ties, decides};
use crate::machine::{Machine, MachineRing, PartyValue};
use crate::simulate::{Argument, receive_all, share_all};

/// The one party of `plain` that sees the data. The other only deals to it.
const SEER: usize = 0;

/// What becomes of a tie that the two runs decide differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ties {
    /// It is an error like any other.
    Count,
    /// The run in floats goes on with the other's decision.
    Forgiven,
}

pub(super) fn walk(
    program: &Program,
    arguments: &[Argument],
    format: NumberFormat,
    tolerance: f64,
    ties: Ties,
) -> Result<Findings, LinkError> {
    let walk = if format.ring_bits() == 64 {
        walk_in::<Z64>
    } else {
        walk_in::<Z128>
    };
    walk(program, arguments, format, tolerance, ties)
}

fn walk_in<R: MachineRing>(
    program: &Program,
    arguments: &[Argument],
    format: NumberFormat,
    tolerance: f64,
    ties: Ties,
) -> Result<Findings, LinkError> {
    let options = Options::new(format);
    let mut simulation = Simulation::new(Protocol::Plain, 0);
    let shared = share_all::<R>(&mut simulation, arguments, format);
    let mut outcomes = simulation.run(|party| {
        let machine = Machine::<R>::new(party, options, &());
        let values = receive_all(&machine, party, &shared);
        let comparison = (party.index() == SEER).then(|| Comparison {
            floats: Reference::new(options.public_seed),
            analysis: Analysis::new(program, format, tolerance),
        });
        let mut walk = Walk {
            sizes: machine.sizes(
                program,
                &Vec::from_iter(values.iter().map(|value| value.public().is_none())),
            ),
            machine,
            format,
            ties,
            fixed: vec![None; program.value_count()],
            comparison,
        };
        for (position, value) in values.into_iter().enumerate() {
            walk.argument(
                position,
                program.main.parameters[position],
                &arguments[position].0,
                value,
            )?;
        }
        walk.region(&program.main)?;
        walk.finish(&program.main.results)
    });
    Ok(outcomes
        .swap_remove(SEER)?
        .expect("the party that sees the data compares it"))
}

/// The run in floats, and where the two runs have parted so far.
struct Comparison<'a> {
    floats: Reference,
    analysis: Analysis<'a>,
}

struct Walk<'a, R: MachineRing> {
    sizes: Sizes<'a>,
    machine: Machine<'a, R>,
    format: NumberFormat,
    ties: Ties,
    /// The run in fixed point, by the index of each name.
    fixed: Vec<Option<PartyValue<R>>>,
    comparison: Option<Comparison<'a>>,
}

impl<R: MachineRing> Walk<'_, R> {
    fn fixed(&self, name: Name) -> PartyValue<R> {
        self.fixed[name.index()]
            .clone()
            .expect("values are defined before they are used")
    }

    /// What a secret holds, at the party that sees it. Both parties must call this, to keep in step.
    fn in_the_clear(&self, value: &PartyValue<R>) -> Result<Option<Literal>, LinkError> {
        let value = self.machine.clear(value.clone())?;
        let Released::Shares { bytes, may_be_infinite } = self.machine.release(&value, 0..value.count()) else {
            return Ok(None);
        };
        if self.comparison.is_none() {
            return Ok(None);
        }
        let mut element = value.element();
        let mut units = Simulation::reconstruct::<R>([&bytes[..]], value.count(), result_width(element, self.format));
        if let Value::Secret(x) = &value
            && self.format.is_fixed(element)
        {
            // A whole factor has no fraction bits.
            let lacking = self.format.fraction_bits() as usize - x.scale();
            units = units.into_iter().map(|units| units << lacking).collect();
            element = ElementType::F64;
        }
        Ok(Some(Literal::new(
            element,
            value.shape(),
            decode(&units, element, self.format, may_be_infinite),
        )))
    }

    /// Those of the values that are secret, at the party that sees them. A public one counts too if the runs differ in
    /// it: fixed point knows without looking that most secrets are not NaN.
    fn both_ways(&self, names: &[Name]) -> Result<Vec<(Name, Both)>, LinkError> {
        let mut compared = Vec::new();
        for &name in names {
            let value = self.fixed(name);
            let secret = self.in_the_clear(&value)?;
            let Some(Comparison { floats, .. }) = &self.comparison else {
                continue;
            };
            let float = floats.value(name).clone();
            let differing = value.public().filter(|&public| *public != float);
            if let Some(fixed) = secret.or_else(|| differing.cloned()) {
                compared.push((name, Both { float, fixed }));
            }
        }
        Ok(compared)
    }

    fn argument(
        &mut self,
        position: usize,
        name: Name,
        float: &Literal,
        value: PartyValue<R>,
    ) -> Result<(), LinkError> {
        let fixed = self.in_the_clear(&value)?;
        if let Some(Comparison { floats, analysis }) = &mut self.comparison {
            floats.bind(name, float.clone());
            if let Some(fixed) = fixed {
                analysis.argument(position, float, &fixed);
            }
        }
        self.fixed[name.index()] = Some(value);
        Ok(())
    }

    /// Gives the values of `from` the names `to` as well. All are read before any is written.
    fn pass(&mut self, from: &[Name], to: &[Name]) {
        let values: Vec<_> = from.iter().map(|&name| self.fixed(name)).collect();
        for (name, value) in to.iter().zip(values) {
            self.fixed[name.index()] = Some(value);
        }
        if let Some(Comparison { floats, analysis }) = &mut self.comparison {
            let values: Vec<_> = from.iter().map(|&name| floats.value(name).clone()).collect();
            for (&name, value) in to.iter().zip(values) {
                floats.bind(name, value);
            }
            analysis.pass(from, to);
        }
    }

    /// Loops, and branches on a public index, are entered, so that the ops inside them are compared one by one.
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
                _ => self.alone(&Region {
                    parameters: Vec::new(),
                    body: vec![instruction.clone()],
                    results: results.clone(),
                })?,
            }
        }
        Ok(())
    }

    fn goes_on(&mut self, condition: &Region, carried: &[Name]) -> Result<bool, LinkError> {
        self.pass(carried, &condition.parameters);
        self.region(condition)?;
        Ok(self.fixed(condition.results[0]).public().and_then(Literal::uniform) == Some(1.0))
    }

    /// Gives the plain run what this one has drawn, since drawing again would give other numbers.
    fn share_draws(&mut self, names: &[Name], draws: &[PartyValue<R>]) -> Result<(), LinkError> {
        for (&name, draw) in names.iter().zip(draws) {
            let literal = self.in_the_clear(draw)?.or_else(|| draw.public().cloned());
            if let (Some(Comparison { floats, .. }), Some(literal)) = (&mut self.comparison, literal) {
                floats.bind(name, literal.convert(draw.element()));
            }
        }
        Ok(())
    }

    /// Runs a region of one instruction both ways.
    fn alone(&mut self, region: &Region) -> Result<(), LinkError> {
        let inputs = region.captures().into_iter().map(|name| self.fixed(name)).collect();
        let results = self.machine.run_region(&self.sizes, region, inputs)?;
        let mut is_random = false;
        region.walk(&mut |instruction| is_random |= instruction.op.is_random());
        if is_random {
            self.share_draws(&region.results, &results)?;
        } else if let Some(Comparison { floats, .. }) = &mut self.comparison {
            floats.region(region, Vec::new());
        }
        for (&name, result) in region.results.iter().zip(results) {
            self.fixed[name.index()] = Some(result);
        }

        let instruction = &region.body[0];
        let (names, mut results): (Vec<_>, Vec<_>) = self.both_ways(&region.results)?.into_iter().unzip();
        let may_be_tied = self.ties == Ties::Forgiven && decides(instruction);
        let (_, operands): (Vec<_>, Vec<_>) = self
            .both_ways(if may_be_tied { &instruction.operands } else { &[] })?
            .into_iter()
            .unzip();
        let Some(Comparison { floats, analysis }) = &mut self.comparison else {
            return Ok(());
        };
        let has_floats = operands.iter().any(|operand| operand.float.element.is_float());
        if has_floats && !results.is_empty() {
            analysis.has_decisions = true;
            if are_ties(&instruction.op, &operands, &results) {
                for (&name, result) in names.iter().zip(&mut results) {
                    result.float = result.fixed.convert(result.float.element);
                    floats.bind(name, result.float.clone());
                }
            }
        }
        for (name, Both { float, fixed }) in names.into_iter().zip(results) {
            analysis.result(instruction, name, &float, &fixed);
        }
        Ok(())
    }

    fn finish(self, results: &[Name]) -> Result<Option<Findings>, LinkError> {
        let mut fixed = Vec::new();
        for &name in results {
            let value = self.fixed(name);
            fixed.push(self.in_the_clear(&value)?.or_else(|| value.public().cloned()));
        }
        let Some(Comparison { floats, analysis }) = self.comparison else {
            return Ok(None);
        };
        let both = |(&name, fixed): (&Name, Option<Literal>)| {
            let float = floats.value(name).clone();
            Both {
                fixed: fixed.expect("a result is secret or public"),
                float,
            }
        };
        Ok(Some(
            analysis.finish(&results.iter().zip(fixed).map(both).collect::<Vec<_>>()),
        ))
    }
}
