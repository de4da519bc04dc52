//! Runs a chain of element-wise ops that `plan::fusion` has found, without storing the values between them.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use std::borrow::Borrow;

use tallix_engine::Engine;
use tallix_ir::Instruction;

use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::elementwise::apply;
use crate::arithmetic::{Context, Tile};
use crate::weight::Weight;

/// Runs `links` in turn. Each reads the result of the one before, and takes its other operands from `inputs`.
pub async fn follow<T>(
    links: &[impl Borrow<Instruction>],
    inputs: Vec<T>,
    run: impl AsyncFn(&Instruction, Vec<T>) -> T,
) -> T {
    let mut inputs = inputs.into_iter();
    let mut carried_name = None;
    let mut carried = None;
    for link in links.iter().map(Borrow::borrow) {
        let operand = |&name| {
            if Some(name) == carried_name {
                carried.take()
            } else {
                inputs.next()
            }
        };
        let operands = link.operands.iter().filter_map(operand).collect();
        carried = Some(run(link, operands).await);
        carried_name = Some(link.results[0]);
    }
    carried.expect("a chain has a link")
}

/// Takes each tile through the whole chain.
pub async fn fused<E: Engine>(cx: &Context<E>, links: &[&Instruction], inputs: Vec<Value<E>>) -> Vec<Value<E>> {
    let element = inputs[0].element();
    // Only the last link sends anything.
    let last = links[links.len() - 1];
    let weight = Weight::of(&last.op, element, last.operands.len(), cx.format);
    let links: Vec<Instruction> = links.iter().copied().cloned().collect();
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        vec![
            follow(&links, tiles, async |link, tiles| {
                apply(cx, &link.op, element, tiles).await
            })
            .await,
        ]
    };
    tiled(cx, inputs, element, weight, kernel).await
}
