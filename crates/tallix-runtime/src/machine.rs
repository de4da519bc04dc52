//! One party's interpreter, with the driver that ends its rounds.

use std::ops::Deref;

use tallix_ir::{Program, Region};
use tallix_mpc::{LinkError, Party, PartyEngine};
use tallix_tensor::{Ring, Z64, Z128};
use tallix_vm::memory::Sizes;
use tallix_vm::{Interpreter, Observer, Options, Value};

pub type PartyValue<R> = Value<PartyEngine<R>>;
type Outcome<R> = Result<Vec<PartyValue<R>>, LinkError>;

/// The interpreter's methods that need no other party are reached through `Deref`.
pub struct Machine<'a, R: Ring> {
    party: &'a Party,
    interpreter: Interpreter<'a, PartyEngine<R>>,
}

impl<'a, R: Ring> Deref for Machine<'a, R> {
    type Target = Interpreter<'a, PartyEngine<R>>;

    fn deref(&self) -> &Self::Target {
        &self.interpreter
    }
}

impl<'a, R: MachineRing> Machine<'a, R> {
    pub fn new(party: &'a Party, options: Options, observer: &'a dyn Observer) -> Self {
        assert_eq!(
            options.format.ring_bits() as usize,
            R::BITS,
            "the format names the ring"
        );
        Self {
            party,
            interpreter: Interpreter::new(party.engine(), options, observer),
        }
    }

    /// See [`Interpreter::run`].
    pub fn run(&self, program: &Program, arguments: Vec<PartyValue<R>>) -> Outcome<R> {
        self.run_region(&self.sizes(program, &arguments), &program.main, arguments)
    }

    /// See [`Interpreter::run_region`].
    pub fn run_region(&self, sizes: &Sizes, region: &Region, inputs: Vec<PartyValue<R>>) -> Outcome<R> {
        R::run_region(self, sizes, region, inputs)
    }

    /// See [`Interpreter::confine`].
    pub fn confine(&self, value: PartyValue<R>) -> Result<PartyValue<R>, LinkError> {
        R::confine(self, value)
    }
}

/// The rings that the interpreter is compiled for: once, here, and not again in every crate that runs it.
pub trait MachineRing: Ring {
    fn run_region(
        machine: &Machine<Self>,
        sizes: &Sizes,
        region: &Region,
        inputs: Vec<PartyValue<Self>>,
    ) -> Outcome<Self>;
    fn confine(machine: &Machine<Self>, value: PartyValue<Self>) -> Result<PartyValue<Self>, LinkError>;
}

macro_rules! compile_for {
    ($ring:ty) => {
        impl MachineRing for $ring {
            #[inline(never)]
            fn run_region(
                machine: &Machine<Self>,
                sizes: &Sizes,
                region: &Region,
                inputs: Vec<PartyValue<Self>>,
            ) -> Outcome<Self> {
                machine
                    .party
                    .run(machine.interpreter.run_region(sizes, region, inputs))
            }

            #[inline(never)]
            fn confine(machine: &Machine<Self>, value: PartyValue<Self>) -> Result<PartyValue<Self>, LinkError> {
                machine.party.run(machine.interpreter.confine(value))
            }
        }
    };
}

compile_for!(Z64);
compile_for!(Z128);
