//! What a program will cost, with no secret data.

use tallix_ir::Program;
use tallix_mpc::{Forecast, LinkError, Party, Protocol};
use tallix_tensor::{Literal, NumberFormat, Z64, Z128};

use crate::{Machine, MachineRing, OpCost, Value};

/// The traffic of a whole job and of each op. `public` has the value of each argument that is not secret.
pub fn forecast(
    program: &Program,
    public: &[Option<Literal>],
    protocol: Protocol,
    format: NumberFormat,
) -> Result<(Forecast, Vec<OpCost>), LinkError> {
    let forecast = if format.ring_bits() == 64 {
        forecast_in::<Z64>
    } else {
        forecast_in::<Z128>
    };
    let thread = std::thread::Builder::new().stack_size(Party::STACK_BYTES);
    std::thread::scope(|scope| {
        let thread = thread
            .spawn_scoped(scope, || forecast(program, public, protocol, format))
            .expect("a thread starts");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn forecast_in<R: MachineRing>(
    program: &Program,
    public: &[Option<Literal>],
    protocol: Protocol,
    format: NumberFormat,
) -> Result<(Forecast, Vec<OpCost>), LinkError> {
    let (party, types) = (Party::forecasting(protocol), program.argument_types());
    let arguments = types.iter().zip(public).map(|(declared, value)| match value {
        Some(literal) => Value::Public(literal.clone()),
        None => Value::<R>::secret(declared, bytemuck::zeroed_vec(declared.count()), format),
    });
    let machine = Machine::new(&party, format, [0; 32], &());
    machine.run(program, arguments.collect())?;
    let costs = machine.costs();
    Ok((party.into_forecast().expect("the party forecasts"), costs))
}
