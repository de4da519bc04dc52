//! What a program will cost. It runs as a job would, on an engine that has no data and only counts.

use tallix_engine::counting::{Counter, Forecast};
use tallix_ir::Program;
use tallix_tensor::{Literal, TensorType};

use crate::interpreter::{Interpreter, OpCost, Options};
use crate::tensors::compact::Operand;
use crate::tensors::value::Value;

/// The traffic of a whole job, and of each op. `public` has the value of each argument that is not secret.
///
/// Whatever is revealed is taken to be zero, and a loop that it ends makes one trip.
pub fn forecast(
    counter: &Counter,
    program: &Program,
    public: &[Option<Literal>],
    options: Options,
) -> (Forecast, Vec<OpCost>) {
    let secret: Vec<_> = public.iter().map(Option::is_none).collect();
    // Only a program at the limit of ops cannot be rewritten. Nothing is known of its cost.
    let Ok(rehearsed) = tallix_compiler::for_rehearsal(program, &secret) else {
        return (counter.forecast(), Vec::new());
    };
    let program = rehearsed.as_ref().unwrap_or(program);
    let interpreter = Interpreter::new(counter.clone(), options, &());
    let argument = |(declared, public): (&TensorType, &Option<Literal>)| match public {
        Some(literal) => Value::Public(literal.clone()),
        None => interpreter.input(declared, declared.count()),
    };
    let types = program.argument_types();
    let arguments = types.iter().zip(public).map(argument);
    let arguments = arguments.map(Operand::Ready).collect();
    counter.run(interpreter.run(program, arguments));
    (counter.forecast(), interpreter.costs())
}
