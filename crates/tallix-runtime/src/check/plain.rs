//! A program's plain answer, if it takes no more than a stated amount of work.

use tallix_eval::{Budget, elements};
use tallix_ir::Program;
use tallix_tensor::Literal;

/// The elements that all ops together may read or write, as a power of two. That takes a few seconds.
pub const MOST_ELEMENT_BITS: u32 = 25;

/// Whether the program is past the limit even if no loop runs.
pub fn is_too_large(program: &Program) -> bool {
    let each = program
        .main
        .body
        .iter()
        .map(|instruction| elements(&|value| program.type_of(value), instruction));
    each.fold(0, usize::saturating_add) > 1 << MOST_ELEMENT_BITS
}

/// Nothing if it is past the limit.
pub fn results(program: &Program, arguments: Vec<Literal>) -> Option<Vec<Literal>> {
    Budget::new(1 << MOST_ELEMENT_BITS).run(&|value| program.type_of(value), &program.main, arguments)
}
