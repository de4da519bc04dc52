//! The most memory that a party needs for a job, from the program's shapes alone.
//!
//! It has three parts. `lifetimes` finds the peak if the steps ran one at a time, in order. `working` says what each
//! step holds meanwhile. Steps that run ahead of their turn get an allowance, which the interpreter holds them to.

mod lifetimes;
mod sizes;
mod structured;
mod work;
mod working;

use tallix_ir::{Program, Region};

use self::sizes::CELL;
pub use self::sizes::{Setting, Sizes};
use crate::plan::{Bytes, Plan};

pub(crate) fn plan<'p>(sizes: &Sizes, region: &'p Region) -> Plan<'p> {
    Plan::new(sizes.program, region, &|plan| lifetimes::needs(sizes, plan))
}

/// For a compiled program with its arguments and results. `secret` has a flag for each argument.
pub fn to_run(program: &Program, secret: &[bool], setting: Setting) -> u64 {
    let sizes = Sizes::new(program, secret, setting);
    let main = &program.main;
    let running = plan(&sizes, main).needs.peak;

    let secret_arguments = main.parameters.iter().filter(|&&value| sizes.is_secret(value));
    let largest_secret = secret_arguments.map(|&value| sizes.count(value)).max().unwrap_or(0);
    let entering = sizes.total_bytes(&main.parameters) + setting.confining(largest_secret);

    // A result that is kept is written out as shares, so a public one or a boolean one is converted first.
    let in_cells = main.results.iter().filter(|&&value| sizes.element_bytes(value) == CELL);
    let converted: Bytes = in_cells.map(|&value| sizes.count(value) * setting.share()).sum();
    let leaving = sizes.total_bytes(&main.results) + converted;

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
