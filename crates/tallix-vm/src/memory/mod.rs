//! The most memory that a party needs for a job, from the program's shapes alone.
//!
//! It has three parts. `lifetimes` finds the peak if the steps ran one at a time, in order. `working` says what each step
//! holds meanwhile. Steps that run ahead of their turn get an allowance, which the scheduler holds them to.

mod lifetimes;
mod structured;
mod working;

use tallix_compiler::Visibility;
use tallix_ir::{Op, Program, Value};
use tallix_mpc::Protocol;
use tallix_tensor::{ElementType, NumberFormat};

pub(crate) use self::lifetimes::Needs;
use crate::schedule::Plan;
use crate::tiles::TILE;
use crate::weight::Weight;

/// Wide enough for any product of two counts and a size.
pub(crate) type Bytes = u128;

/// A public element, or a position in a list. A secret boolean is smaller, but it may turn out to be public.
const CELL: Bytes = 8;
/// A value's slot, its shape and its step in the plan.
const BOOKKEEPING: Bytes = 1 << 10;
/// The frames that are being filled for one peer, and the one that is being read.
const FRAMES: Bytes = 1 << 20;

/// How a job is run. It is the same at every party.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub protocol: Protocol,
    pub format: NumberFormat,
    pub is_guarded: bool,
}

/// For a compiled program with its arguments and results. `secret` has a flag for each argument.
pub fn to_run(program: &Program, secret: &[bool], setting: Setting) -> u64 {
    let sizes = Sizes::new(program, secret, setting);
    let running = Plan::new(&sizes, &program.main).needs.peak;

    let arguments = program.main.parameters.iter();
    let largest_secret = arguments
        .clone()
        .filter(|&&value| sizes.is_secret(value))
        .map(|&value| sizes.count(value));
    let confining = setting.confining(largest_secret.max().unwrap_or(0));
    let entering = arguments.map(|&value| sizes.bytes(value)).sum::<Bytes>() + confining;

    // A result that is kept is written out as shares, so a public one or a boolean one is converted first.
    let as_shares = |value| {
        if sizes.element_bytes(value) == CELL {
            sizes.count(value) * setting.share()
        } else {
            0
        }
    };
    let leaving = program
        .main
        .results
        .iter()
        .map(|&value| sizes.bytes(value) + as_shares(value))
        .sum();

    saturated(running.max(entering).max(leaving) + sizes.throughout())
}

/// For storing tensors with these numbers of elements.
pub fn to_store(counts: &[usize], setting: Setting) -> u64 {
    let all: Bytes = counts.iter().map(|&count| count as Bytes).sum();
    let largest = counts.iter().max().map_or(0, |&count| count as Bytes);
    // One tensor at a time is confined, or copied on its way to the disk.
    saturated((all + largest) * setting.share() + setting.confining(largest))
}

fn saturated(bytes: Bytes) -> u64 {
    bytes.try_into().unwrap_or(u64::MAX)
}

impl Setting {
    fn share(self) -> Bytes {
        self.format.share_bytes(1).into()
    }

    /// What the tiles of an op on `count` elements hold while they wait.
    fn waiting(self, count: Bytes, weight: Weight) -> Bytes {
        /// However short a tile is, its vectors and futures cost as much as this many elements.
        const OVERHEAD: Bytes = 256;
        let elements = count.min((weight.wave() + TILE) as Bytes) + OVERHEAD;
        // In the large ring a function's table has up to twice the coefficients, and a number twice the digits.
        let growth = if weight > Weight::COMPARISON {
            self.format.ring_bits() / 64
        } else {
            1
        };
        let shares = elements * weight.0 as Bytes * Bytes::from(growth);
        /// What is opened is queued once for each peer. With this many more than two, an evaluator holds twice as much.
        const DOUBLING_EVALUATORS: Bytes = 6;
        let further_evaluators = self.protocol.evaluators().saturating_sub(2) as Bytes;
        shares * self.share() * (DOUBLING_EVALUATORS + further_evaluators) / DOUBLING_EVALUATORS
    }

    /// What a guard holds while it confines a value of `count` elements.
    fn confining(self, count: Bytes) -> Bytes {
        if self.is_guarded {
            count * self.share() + self.waiting(count, Weight::COMPARISON)
        } else {
            0
        }
    }

    /// What the one tile that is being computed holds for each element, and gives up before it waits.
    fn scratch(self) -> Bytes {
        const INTERMEDIATES: Bytes = 32;
        // Unless there are two evaluators, a look-up deals a word for each entry of its table, and holds four copies.
        let one_hot = if self.protocol.evaluators() == 2 {
            0
        } else {
            2 * Bytes::from(self.format.ring_bits())
        };
        (INTERMEDIATES + one_hot) * self.share()
    }
}

/// The sizes of a program's values in one job.
pub struct Sizes<'p> {
    pub(crate) program: &'p Program,
    visibility: Visibility,
    setting: Setting,
}

impl<'p> Sizes<'p> {
    pub(crate) fn new(program: &'p Program, secret: &[bool], setting: Setting) -> Self {
        Self {
            program,
            visibility: Visibility::infer(program, secret),
            setting,
        }
    }

    fn is_secret(&self, value: Value) -> bool {
        self.visibility.is_secret(value)
    }

    fn shape(&self, value: Value) -> &'p [usize] {
        &self.program.type_of(value).shape
    }

    fn count(&self, value: Value) -> Bytes {
        self.program.type_of(value).count() as Bytes
    }

    fn element_bytes(&self, value: Value) -> Bytes {
        let is_number = self.program.type_of(value).element != ElementType::Bool;
        if is_number && self.is_secret(value) {
            self.setting.share()
        } else {
            CELL
        }
    }

    fn bytes(&self, value: Value) -> Bytes {
        self.count(value) * self.element_bytes(value)
    }

    /// What the job holds whichever step runs.
    fn throughout(&self) -> Bytes {
        let mut constants = 0;
        let mut largest_tile = 0;
        self.program.main.walk(&mut |instruction| {
            if let Op::Constant(literal) = &instruction.op {
                constants += literal.cells.distinct().count() as Bytes * CELL;
            }
            let values = instruction.operands.iter().chain(&instruction.results);
            let counts = values
                .filter(|&&value| self.is_secret(value))
                .map(|&value| self.count(value));
            largest_tile = counts.fold(largest_tile, Bytes::max).min(TILE as Bytes);
        });
        let plan = self.program.value_count() as Bytes * BOOKKEEPING;
        let frames = self.setting.protocol.evaluators() as Bytes * FRAMES;
        constants + plan + frames + largest_tile * self.setting.scratch()
    }
}
