//! Runs a program with all parties as threads, on data that is in the clear. For tests and rehearsals.

use tallix_ir::Program;
use tallix_mpc::local::Simulation;
use tallix_mpc::sharing::{decode, encode, result_width};
use tallix_mpc::{LinkError, Traffic};
use tallix_tensor::{Literal, NumberFormat};

use crate::{Machine, MachineRing, Released, Value};

/// Each party's arguments. Those with a flag are secret.
pub fn share_all<R: MachineRing>(
    simulation: &mut Simulation,
    arguments: &[(Literal, bool)],
    format: NumberFormat,
) -> Vec<Vec<Value<R>>> {
    let mut parties = vec![Vec::new(); simulation.protocol().parties()];
    for (literal, is_secret) in arguments {
        let mut shares = is_secret
            .then(|| simulation.share(&encode::<R>(literal, 0..literal.cells.count(), format)))
            .into_iter()
            .flatten();
        for values in &mut parties {
            values.push(shares.next().map_or_else(
                || Value::Public(literal.clone()),
                |shares| Value::secret(&literal.tensor_type(), shares, format),
            ));
        }
    }
    parties
}

/// The results, and the traffic of all parties together. The program must be compiled for the same flags. `is_guarded`
/// treats the arguments as those of several owners.
pub fn simulate<R: MachineRing>(
    simulation: &mut Simulation,
    program: &Program,
    arguments: &[(Literal, bool)],
    format: NumberFormat,
    is_guarded: bool,
) -> Result<(Vec<Literal>, Traffic), LinkError> {
    let shares = share_all::<R>(simulation, arguments, format);
    let outcomes = simulation.run(|party| {
        let machine = Machine::new(party, format, [0; 32], &()).guarded(is_guarded);
        let admit = |value: &Value<R>| {
            if is_guarded {
                R::confine(&machine, value.clone())
            } else {
                Ok(value.clone())
            }
        };
        let results = machine.run(
            program,
            shares[party.index()].iter().map(admit).collect::<Result<_, _>>()?,
        )?;
        Ok((
            results
                .iter()
                .map(|result| machine.release(result, 0..result.count()))
                .collect::<Vec<_>>(),
            party.traffic(),
        ))
    });
    let outcomes = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
    let result = |(i, declared): (usize, tallix_tensor::TensorType)| {
        let cells = match &outcomes[0].0[i] {
            Released::Public(literal) => literal.cells.to_vec(),
            &Released::Shares { may_be_infinite, .. } => {
                let bytes = outcomes.iter().filter_map(|(released, _)| {
                    if let Released::Shares { bytes, .. } = &released[i] {
                        Some(&bytes[..])
                    } else {
                        None
                    }
                });
                let sums = Simulation::reconstruct::<R>(bytes, declared.count(), result_width::<R>(declared.element));
                decode(&sums, declared.element, format, may_be_infinite)
            }
        };
        Literal::new(declared.element, &declared.shape, cells)
    };
    Ok((
        program.result_types().into_iter().enumerate().map(result).collect(),
        outcomes.iter().fold(Traffic::default(), |all, (_, own)| Traffic {
            bytes: all.bytes + own.bytes,
            rounds: all.rounds.max(own.rounds),
        }),
    ))
}
