//! A limit on what one op computes. A job can be cancelled between ops and rounds, and not within a local product.

use tallix_ir::{Diagnostic, Fault, Instruction, Op, Program};
use tallix_tensor::shape::{count, pick};

const MOST_MULTIPLY_ADDS: usize = 1 << 40;
/// What running an op once costs, in multiply-adds.
const STEP: usize = 64;

fn work(program: &Program, instruction: &Instruction) -> usize {
    let Instruction { op, operands, regions, results, .. } = instruction;
    let largest = |values: &[_]| values.iter().map(|&value| program.type_of(value).count()).max().unwrap_or(0);
    let inner = regions.iter().flat_map(|region| &region.body).map(|inner| work(program, inner));
    let each = inner.fold(STEP, usize::saturating_add);
    match op {
        Op::Dot(axes) => {
            count(&pick(&program.type_of(operands[0]).shape, &axes.summed[0])).saturating_mul(largest(results))
        }
        Op::ReduceWindow(window) => {
            window.slides.iter().map(|slide| slide.size).chain([largest(results), each]).fold(1, usize::saturating_mul)
        }
        // These stop between their own ops.
        Op::While | Op::Case => each.min(MOST_MULTIPLY_ADDS),
        // Views compute nothing.
        Op::Move(tallix_tensor::Movement::Windows(_)) => 0,
        // Tensors are limited in size, so only a region can make these long.
        _ => each.saturating_mul(largest(operands).max(largest(results))),
    }
}

pub(crate) fn check(program: &Program) -> Result<(), Diagnostic> {
    let mut too_long = None;
    program.main.walk(&mut |instruction| {
        if too_long.is_none() && work(program, instruction) > MOST_MULTIPLY_ADDS {
            too_long = Some(&instruction.site);
        }
    });
    let advice = "its work is past the limit of 2^40 multiply-adds for one op; split it, or use smaller batches";
    too_long.map_or(Ok(()), |site| Err(Fault::from(advice).at(site)))
}
