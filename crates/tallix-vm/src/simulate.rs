//! Runs a program with all parties as threads, on data that is in the clear. For tests and rehearsals.

use tallix_ir::Program;
use tallix_mpc::LinkError;
use tallix_mpc::local::Simulation;
use tallix_mpc::sharing::{decode, encode, result_width};
use tallix_tensor::{Literal, NumberFormat};

use crate::{Machine, MachineRing, Observer, Released, Value};

/// The results, and the bytes that all parties sent. The program must be compiled for the same `secret` flags.
pub fn simulate<R: MachineRing>(
    simulation: &mut Simulation,
    program: &Program,
    arguments: &[(Literal, bool)],
    format: NumberFormat,
    observer: &(dyn Observer<R> + Sync),
) -> Result<(Vec<Literal>, u64), LinkError> {
    let share = |(literal, is_secret): &(Literal, bool)| {
        is_secret.then(|| simulation.share(&encode::<R>(literal, 0..literal.cells.count(), format)))
    };
    let shares: Vec<_> = arguments.iter().map(share).collect();
    let outcomes = simulation.run(|party| {
        let argument = |((literal, _), shares): (&(Literal, bool), &Option<Vec<Vec<_>>>)| match shares {
            Some(shares) => Value::secret(&literal.tensor_type(), shares[party.index()].clone(), format),
            None => Value::Public(literal.clone()),
        };
        let machine = Machine::new(party, format, [0; 32], observer);
        let results = machine.run(program, arguments.iter().zip(&shares).map(argument).collect())?;
        Ok((
            results.iter().map(|result| machine.release(result, 0..result.count())).collect::<Vec<_>>(),
            party.traffic().bytes,
        ))
    });
    let outcomes = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
    let result = |(i, declared): (usize, tallix_tensor::TensorType)| {
        let cells = match &outcomes[0].0[i] {
            Released::Public(literal) => literal.cells.to_vec(),
            &Released::Shares { may_be_infinite, .. } => {
                let bytes = outcomes.iter().filter_map(|(released, _)| {
                    if let Released::Shares { bytes, .. } = &released[i] { Some(&bytes[..]) } else { None }
                });
                let sums = Simulation::reconstruct::<R>(bytes, declared.count(), result_width::<R>(declared.element));
                decode(&sums, declared.element, format, may_be_infinite)
            }
        };
        Literal::new(declared.element, &declared.shape, cells)
    };
    Ok((
        program.result_types().into_iter().enumerate().map(result).collect(),
        outcomes.iter().map(|(_, bytes)| bytes).sum(),
    ))
}
