//! Runs a program with all parties as threads, on data that is in the clear. For tests and rehearsals.

use tallix_engine::Traffic;
use tallix_ir::Program;
use tallix_mpc::local::{SharedInput, Simulation};
use tallix_mpc::{LinkError, Party};
use tallix_tensor::units::{decode, encode, result_width};
use tallix_tensor::{Cells, Literal, NumberFormat, Ring, TensorType, Z64, Z128};
use tallix_vm::{Options, Released, Value};

use crate::machine::{Machine, MachineRing, PartyValue};

/// An argument, and whether it is secret.
pub type Argument = (Literal, bool);

/// All that a client sends of one argument.
pub enum SharedArgument {
    Public(Literal),
    Secret(TensorType, SharedInput),
}

pub fn share_all<R: Ring>(
    simulation: &mut Simulation,
    arguments: &[Argument],
    format: NumberFormat,
) -> Vec<SharedArgument> {
    let share = |(literal, is_secret): &Argument| {
        if !is_secret {
            return SharedArgument::Public(literal.clone());
        }
        let units = encode::<R>(literal, 0..literal.cells().count(), format);
        SharedArgument::Secret(literal.tensor_type(), simulation.share_input(&units))
    };
    arguments.iter().map(share).collect()
}

/// One party's side of the arguments.
pub fn receive_all<R: Ring>(machine: &Machine<R>, party: &Party, arguments: &[SharedArgument]) -> Vec<PartyValue<R>> {
    let receive = |argument: &SharedArgument| match argument {
        SharedArgument::Public(literal) => Value::Public(literal.clone()),
        SharedArgument::Secret(declared, input) => machine.input(declared, input.for_party(party.index())),
    };
    arguments.iter().map(receive).collect()
}

/// The results, and the traffic of all parties together. The program must be compiled for the same secret arguments.
pub fn simulate(
    simulation: &mut Simulation,
    program: &Program,
    arguments: &[Argument],
    options: Options,
) -> Result<(Vec<Literal>, Traffic), LinkError> {
    let simulate = if options.format.ring_bits() == 64 {
        simulate_in::<Z64>
    } else {
        simulate_in::<Z128>
    };
    simulate(simulation, program, arguments, options)
}

fn simulate_in<R: MachineRing>(
    simulation: &mut Simulation,
    program: &Program,
    arguments: &[Argument],
    options: Options,
) -> Result<(Vec<Literal>, Traffic), LinkError> {
    let arguments = share_all::<R>(simulation, arguments, options.format);
    let outcomes = simulation.run(|party| {
        let machine = Machine::<R>::new(party, options, &());
        let mut values = receive_all(&machine, party, &arguments);
        if options.is_guarded {
            values = values
                .into_iter()
                .map(|value| machine.confine(value))
                .collect::<Result<_, _>>()?;
        }
        let results = machine.run(program, values)?;
        let released = results.iter().map(|result| machine.release(result, 0..result.count()));
        Ok((released.collect::<Vec<_>>(), party.traffic()))
    });
    let (released, traffic): (Vec<_>, Vec<_>) = outcomes.into_iter().collect::<Result<_, _>>()?;

    let result = |(index, declared)| reconstruct::<R>(declared, released.iter().map(|own| &own[index]), options.format);
    let results = program.result_types().iter().enumerate().map(result).collect();
    Ok((results, Traffic::of_all(traffic)))
}

/// A result, from every party's message about it.
fn reconstruct<'a, R: Ring>(
    declared: &TensorType,
    parties: impl Iterator<Item = &'a Released>,
    format: NumberFormat,
) -> Literal {
    let TensorType { element, shape } = declared;
    let mut messages = Vec::new();
    let mut is_unbounded = false;
    for released in parties {
        match released {
            Released::Public(literal) => return Literal::new(*element, shape, literal.cells().to_vec()),
            Released::Shares { bytes, may_be_infinite } => {
                messages.push(&bytes[..]);
                is_unbounded = *may_be_infinite;
            }
        }
    }
    let units = Simulation::reconstruct::<R>(messages, declared.count(), result_width(*element, format));
    Literal::new(*element, shape, decode(&units, *element, format, is_unbounded))
}
