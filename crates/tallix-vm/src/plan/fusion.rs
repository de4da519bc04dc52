//! Finds chains of element-wise ops. A sum that only the next op reads is computed in that op's tiles, and never
//! stored.
//!
//! Only ops that send nothing are put off, so the rounds are the same, and every op keeps its own bytes in the report.

use std::collections::{HashMap, HashSet};

use tallix_ir::{Binary, Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::{ElementType, Movement};

use crate::weight::TILE;

fn is_large_sum(program: &Program, instruction: &Instruction) -> bool {
    if !matches!(
        instruction.op,
        Op::Binary(Binary::Add | Binary::Subtract | Binary::SubtractMaximum) | Op::Unary(Unary::Negate)
    ) {
        return false;
    }
    let result = program.type_of(instruction.results[0]);
    result.element != ElementType::Bool && result.count() > TILE
}

fn works_on_tiles_alone(op: &Op) -> bool {
    match op {
        // These look at the whole tensor's bounds or broadcasts first.
        Op::Unary(Unary::IsFinite | Unary::IsNan | Unary::Canonical) | Op::Binary(Binary::Divide) => false,
        op => matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Compare { .. }),
    }
}

fn is_free(op: &Op) -> bool {
    matches!(
        op,
        Op::Constant(_) | Op::Move(Movement::Broadcast { .. } | Movement::Reshape(_) | Movement::Slice(_))
    )
}

/// The values of a region that the next op computes for itself. Nothing else is computed in between, so putting them
/// off keeps no buffer alive for long.
pub(super) fn fused_values(program: &Program, region: &Region) -> HashSet<Value> {
    let mut uses = HashMap::<Value, usize>::new();
    let inputs = region.body.iter().flat_map(|step| step.inputs());
    for value in inputs.chain(region.results.iter().copied()) {
        *uses.entry(value).or_default() += 1;
    }

    let work: Vec<_> = region
        .body
        .iter()
        .filter(|instruction| !is_free(&instruction.op))
        .collect();
    let mut fused = HashSet::new();
    for [sum, next] in work.array_windows() {
        if is_large_sum(program, sum) && works_on_tiles_alone(&next.op) {
            let value = sum.results[0];
            if next.operands.contains(&value) && uses[&value] == 1 {
                fused.insert(value);
            }
        }
    }
    fused
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fused(size: usize, body: &str, result: &str) -> usize {
        let text = format!("func.func @main(%x: T, %y: T) -> T {{\n{body}\nreturn {result} : T\n}}");
        let program = tallix_ir::parse(&text.replace('T', &format!("tensor<{size}xf32>"))).unwrap();
        fused_values(&program, &program.main).len()
    }

    #[test]
    fn only_a_large_sum_that_the_next_op_alone_reads_is_fused() {
        let chain = "%0 = stablehlo.add %x, %y : T\n%1 = stablehlo.subtract %y, %0 : T\n%2 = stablehlo.tanh %1 : T";
        assert_eq!(
            [
                fused(10_000, chain, "%2"),
                fused(10_000, chain, "%1"),
                fused(10, chain, "%2")
            ],
            [2, 1, 0]
        );
        assert_eq!(
            fused(
                10_000,
                &chain.replace("add", "multiply").replace("%y, %0", "%0, %0"),
                "%2"
            ),
            1
        );
        assert_eq!(fused(10_000, &chain.replace("subtract", "divide"), "%2"), 0);
    }
}
