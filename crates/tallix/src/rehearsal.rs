//! Limits for `explain` and `check`, which run a program in this process.

use tallix_client::{Error, NumberFormat, Program, Protocol};
use tallix_runtime::Setting;
use tallix_wire::Limits;

/// Holds a rehearsal to the memory that a party allows by default.
pub fn check_memory(program: &Program, protocol: Protocol, format: NumberFormat) -> Result<(), Error> {
    let bytes = Setting::unguarded(protocol, format).memory_to_run(program.ir(), program.secret());
    Limits::default()
        .memory_for(bytes)
        .map(drop)
        .map_err(|error| Error::Program(error.to_string()))
}
