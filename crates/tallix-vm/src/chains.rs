//! Fused element-wise chains. A sum that only the next op reads is computed in that op's tiles, and never stored.
//!
//! Only ops that send nothing are put off, so the rounds are the same, and every op keeps its own bytes in the report.

use std::collections::{HashMap, HashSet};

use tallix_ir::{Binary, Instruction, Op, Program, Region, Unary};
use tallix_tensor::{ElementType, Movement, Ring};

use crate::tiles::TILE;
use crate::weight::Weight;
use crate::{Machine, Value};

/// The values of a region that the next op computes for itself. Nothing else is computed in between, so putting them
/// off keeps no buffer alive for long.
pub(crate) fn fused_values(program: &Program, region: &Region) -> HashSet<tallix_ir::Value> {
    let is_large_sum = |instruction: &Instruction| {
        matches!(
            instruction.op,
            Op::Binary(Binary::Add | Binary::Subtract) | Op::Unary(Unary::Negate)
        ) && {
            let result = program.type_of(instruction.results[0]);
            result.element != ElementType::Bool && result.count() > TILE
        }
    };
    let works_on_tiles_alone = |op: &Op| match op {
        Op::Unary(Unary::IsFinite) | Op::Binary(Binary::Divide) => false,
        op => matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Compare { .. }),
    };
    let is_free = |op: &Op| {
        matches!(
            op,
            Op::Constant(_) | Op::Move(Movement::Broadcast { .. } | Movement::Reshape(_) | Movement::Slice(_))
        )
    };
    let mut uses = HashMap::<_, usize>::new();
    let inputs = region
        .body
        .iter()
        .flat_map(|step| step.operands.iter().copied().chain(step.captures()));
    inputs
        .chain(region.results.iter().copied())
        .for_each(|value| *uses.entry(value).or_default() += 1);
    let work: Vec<_> = region
        .body
        .iter()
        .filter(|instruction| !is_free(&instruction.op))
        .collect();
    work.array_windows()
        .filter(|[sum, next]| {
            is_large_sum(sum) && works_on_tiles_alone(&next.op) && next.operands.contains(&sum.results[0])
        })
        .map(|[sum, _]| sum.results[0])
        .filter(|value| uses[value] == 1)
        .collect()
}

/// Runs `links` in turn. Each reads the result of the one before, and takes its other operands from `inputs`.
async fn follow<T>(links: &[&Instruction], inputs: Vec<T>, run: impl AsyncFn(&Instruction, Vec<T>) -> T) -> T {
    let (mut inputs, mut carried) = (inputs.into_iter(), None);
    for link in links {
        let operand = |value| {
            carried
                .take_if(|(own, _)| own == value)
                .map(|(_, x)| x)
                .or_else(|| inputs.next())
        };
        let operands = link.operands.iter().filter_map(operand).collect();
        carried = Some((link.results[0], run(link, operands).await));
    }
    carried.expect("a chain has a link").1
}

impl<R: Ring> Machine<'_, R> {
    pub(crate) async fn chain(&self, links: &[&Instruction], inputs: Vec<Value<R>>) -> Vec<Value<R>> {
        // Public sums keep their own type's arithmetic, and a guard looks at every result.
        if self.is_guarded || Value::all_public(&inputs[..links[0].operands.len()]).is_some() {
            let alone = async |link: &Instruction, operands| self.dispatch(link, &[], operands).await.swap_remove(0);
            return vec![follow(links, inputs, alone).await];
        }
        let element = inputs[0].element();
        let on_tile = async |link: &Instruction, lanes| self.on_lanes(&link.op, element, lanes).await;
        let last = links[links.len() - 1];
        let weight = Weight::of(&last.op, element, last.operands.len());
        self.tiled(inputs, element, weight, async |lanes| {
            vec![follow(links, lanes, on_tile).await]
        })
        .await
    }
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
