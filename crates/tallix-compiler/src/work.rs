//! A limit on what one op computes. A job can be cancelled between ops and rounds, and not within a local product.

use std::collections::HashSet;

use tallix_ir::{Diagnostic, Fault, Instruction, Op, Program, Value};
use tallix_tensor::Cells;
use tallix_tensor::shape::{count, pick};

/// Minutes of one core's time.
const MOST_MULTIPLY_ADDS: usize = 1 << 40;
/// What running an op once costs, in multiply-adds.
const STEP: usize = 64;

fn work(program: &Program, instruction: &Instruction) -> usize {
    let Instruction {
        op,
        operands,
        regions,
        results,
        ..
    } = instruction;
    let size = |&value: &Value| program.type_of(value).count();
    let largest = |values: &[Value]| values.iter().map(size).max().unwrap_or(0);
    let inner_ops = regions.iter().flat_map(|region| &region.body);
    let each = inner_ops
        .map(|inner| work(program, inner))
        .fold(STEP, usize::saturating_add);
    match op {
        Op::Dot(axes) | Op::Moment { axes, .. } => {
            let depth = count(&pick(&program.type_of(operands[0]).shape, &axes.summed[0]));
            depth.saturating_mul(largest(results))
        }
        Op::ReduceWindow(window) => {
            let sizes: Vec<_> = window.slides.iter().map(|slide| slide.size).collect();
            count(&sizes).saturating_mul(largest(results)).saturating_mul(each)
        }
        // These stop between their own ops.
        Op::While | Op::Case => each.min(MOST_MULTIPLY_ADDS),
        // Views compute nothing.
        Op::Move(tallix_tensor::Movement::Windows(_)) => 0,
        // Tensors are limited in size, so only a region can make these long.
        _ => each.saturating_mul(largest(operands).max(largest(results))),
    }
}

fn is_endless(Instruction { op, regions, .. }: &Instruction, truths: &HashSet<Value>) -> bool {
    *op == Op::While && truths.contains(&regions[0].results[0])
}

pub(crate) fn check(program: &Program) -> Result<(), Diagnostic> {
    let mut truths = HashSet::new();
    let mut refusal = None;
    program.main.walk(&mut |instruction| {
        let fault = match &instruction.op {
            Op::Constant(literal) if literal.shape().is_empty() && literal.uniform() == Some(1.0) => {
                return truths.extend(&instruction.results);
            }
            _ if is_endless(instruction, &truths) => "its condition is always true, so it would run past any limit",
            _ if work(program, instruction) > MOST_MULTIPLY_ADDS => {
                "its work is past the limit of 2^40 multiply-adds for one op; split it, or use smaller batches"
            }
            _ => return,
        };
        refusal.get_or_insert_with(|| Fault::from(fault).at(&instruction.site));
    });
    refusal.map_or(Ok(()), Err)
}
