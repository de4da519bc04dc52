//! The interpreter that every party runs, and fixed-point and integer arithmetic on secrets.
//!
//! What it sends depends only on the program and on public values. In particular, the bounds that narrow comparisons
//! follow from types, constants and the stated range, and never from secret data.

mod arithmetic;
mod bounds;
mod chains;
pub mod check;
mod dispatch;
pub mod explain;
mod guard;
mod lanes;
pub mod memory;
mod plan;
mod schedule;
pub mod simulate;
mod structured;
mod support;
mod tensors;
mod tiles;
mod value;
mod weight;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tallix_eval::Evaluator;
use tallix_ir::{Program, Region, Site};
use tallix_mpc::{LinkError, Party};
use tallix_tensor::{NumberFormat, Ring};

use crate::memory::{Setting, Sizes};

pub use bounds::Bounds;
pub use value::{Released, Value};

/// What one party spent on one op of the program text.
#[derive(Clone, Default)]
pub struct OpCost {
    pub site: Arc<Site>,
    pub time: Duration,
    pub bytes: u64,
    pub rounds: u64,
}

/// Follows a run.
pub trait Observer {
    /// `done` of the `total` instructions of the main function have finished.
    fn progress(&self, _done: usize, _total: usize) {}
}

impl Observer for () {}

type Outcome<R> = Result<Vec<Value<R>>, LinkError>;

/// The rings that the interpreter is compiled for: once, here, and not again in every crate that runs it.
pub trait MachineRing: Ring {
    /// `inputs` are the region's arguments and then its captures.
    fn run(machine: &Machine<Self>, sizes: &Sizes, region: &Region, inputs: Vec<Value<Self>>) -> Outcome<Self>;

    /// Forces a value into its bounds, whatever its owner shared.
    fn confine(machine: &Machine<Self>, value: Value<Self>) -> Result<Value<Self>, LinkError>;
}

macro_rules! compile_for {
    ($($ring:ty),*) => {$(
        impl MachineRing for $ring {
            #[inline(never)]
            fn run(machine: &Machine<Self>, sizes: &Sizes, region: &Region, inputs: Vec<Value<Self>>) -> Outcome<Self> {
                machine.party.run(machine.run_plan(&schedule::Plan::new(sizes, region), inputs, true))
            }

            #[inline(never)]
            fn confine(machine: &Machine<Self>, value: Value<Self>) -> Result<Value<Self>, LinkError> {
                machine.party.run(machine.confine(value))
            }
        }
    )*};
}

compile_for!(tallix_tensor::Z64, tallix_tensor::Z128);

pub struct Machine<'p, R> {
    party: &'p Party,
    format: NumberFormat,
    observer: &'p dyn Observer,
    is_guarded: bool,
    evaluator: RefCell<Evaluator>,
    tables: RefCell<HashMap<lanes::TableName, Rc<lanes::Table<R>>>>,
    costs: RefCell<HashMap<usize, OpCost>>,
    /// Whether an op's cost is being measured, which then covers the ops in its regions.
    measuring: Cell<bool>,
    /// Of all loops together.
    trips: Cell<usize>,
}

impl<'p, R: Ring> Machine<'p, R> {
    /// All parties must pass the same `public_seed`, which `rng` draws from.
    pub fn new(party: &'p Party, format: NumberFormat, public_seed: [u8; 32], observer: &'p dyn Observer) -> Self {
        assert_eq!(format.ring_bits() as usize, R::BITS, "the format names the ring");
        let evaluator = RefCell::new(Evaluator::new(public_seed));
        Self {
            party,
            format,
            observer,
            evaluator,
            tables: RefCell::default(),
            costs: RefCell::default(),
            measuring: Cell::new(false),
            trips: Cell::new(0),
            is_guarded: false,
        }
    }

    /// For a job that mixes owners. Its arguments must have been through [`MachineRing::confine`].
    pub fn guarded(self, is_guarded: bool) -> Self {
        Self { is_guarded, ..self }
    }

    /// Runs a compiled program on arguments of its types.
    pub fn run(&self, program: &Program, arguments: Vec<Value<R>>) -> Outcome<R>
    where
        R: MachineRing,
    {
        let secret: Vec<_> = arguments.iter().map(|argument| argument.public().is_none()).collect();
        R::run(self, &self.sizes(program, &secret), &program.main, arguments)
    }

    fn sizes<'a>(&self, program: &'a Program, secret: &[bool]) -> Sizes<'a> {
        let setting = Setting {
            protocol: self.party.protocol(),
            format: self.format,
            is_guarded: self.is_guarded,
        };
        Sizes::new(program, secret, setting)
    }

    /// In the order of the program text.
    pub fn costs(&self) -> Vec<OpCost> {
        let mut costs: Vec<_> = self.costs.borrow().values().cloned().collect();
        costs.sort_by_key(|cost| cost.site.offset);
        costs
    }

    fn fraction_bits(&self) -> usize {
        self.format.fraction_bits() as usize
    }

    fn range_bits(&self) -> usize {
        self.format.range_bits() as usize
    }
}
