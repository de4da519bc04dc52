//! Sends each op to the code that runs it.
//!
//! Only public values choose the calls to the engine, and only `Op::Reveal` discloses a secret.

use tallix_engine::Engine;
use tallix_ir::Op;

use super::bisect::bisect;
use super::bitcast::bitcast;
use super::compact::{Operand, into_values};
use super::control::{Trips, branch, repeat};
use super::dot::{compact_dot, dot};
use super::elementwise::elementwise;
use super::gather::{Indices, compact_gather, gather};
use super::moments::{moment, normalise};
use super::random::draw;
use super::rearrange::rearrange;
use super::reduce::reduce;
use super::regions::{Body, map};
use super::reveal::reveal;
use super::scan::scan;
use super::scatter::scatter;
use super::slices::{dynamic_slice, dynamic_update};
use super::sort::sort;
use super::value::Value;
use super::windows::{reduce_window, select_and_scatter};
use crate::arithmetic::Context;
use crate::support::{only, unpack};

/// Only products and look-ups in a table can read a compact operand as it is.
pub async fn dispatch<E: Engine>(
    cx: &Context<E>,
    op: &Op,
    regions: &[&dyn Body<E>],
    operands: Vec<Operand<E>>,
    trips: &Trips,
) -> Vec<Value<E>> {
    let has_compact = operands.iter().any(|operand| matches!(operand, Operand::Compact(_)));
    match op {
        Op::Dot(axes) if has_compact => vec![Box::pin(compact_dot(cx, unpack(operands), axes)).await],
        Op::Gather { indexing, sizes } if has_compact => {
            vec![Box::pin(compact_gather(cx, unpack(operands), indexing, sizes)).await]
        }
        _ => on_values(cx, op, regions, into_values(operands), trips).await,
    }
}

/// Most ops are boxed, so that a waiting op takes only the room that its own kind needs.
async fn on_values<E: Engine>(
    cx: &Context<E>,
    op: &Op,
    regions: &[&dyn Body<E>],
    operands: Vec<Value<E>>,
    trips: &Trips,
) -> Vec<Value<E>> {
    match op {
        Op::Unary(_)
        | Op::Binary(_)
        | Op::Compare { .. }
        | Op::Select
        | Op::Convert(_)
        | Op::WholeFactor(_)
        | Op::SumOfProducts
        | Op::ReducePrecision { .. } => {
            vec![elementwise(cx, op, operands).await]
        }
        Op::Bitcast(to) => vec![Box::pin(bitcast(cx, only(operands), *to)).await],
        Op::Move(movement) => vec![rearrange(cx, movement, operands)],
        Op::DynamicSlice(sizes) => vec![Box::pin(dynamic_slice(cx, operands, sizes)).await],
        Op::DynamicUpdateSlice => vec![Box::pin(dynamic_update(cx, operands)).await],
        Op::Dot(axes) => vec![Box::pin(dot(cx, unpack(operands), axes)).await],
        Op::Moment {
            axes,
            affine,
            is_rooted,
        } => vec![Box::pin(moment(cx, operands, axes, *affine, *is_rooted)).await],
        Op::Normalise { axes, affine } => vec![Box::pin(normalise(cx, operands, axes, *affine)).await],
        Op::Gather { indexing, sizes } => {
            vec![Box::pin(gather(cx, unpack(operands), indexing, sizes, Indices::Any)).await]
        }
        Op::Reorder { indexing, sizes } => {
            vec![Box::pin(gather(cx, unpack(operands), indexing, sizes, Indices::Permutation)).await]
        }
        Op::Bisect(side) => vec![Box::pin(bisect(cx, unpack(operands), *side)).await],
        Op::Scatter(indexing) => Box::pin(scatter(cx, regions[0], operands, indexing)).await,
        Op::Map => Box::pin(map(cx, regions[0], operands)).await,
        Op::Reduce { axes, neutral_start } => Box::pin(reduce(cx, regions[0], operands, axes, *neutral_start)).await,
        Op::ReduceWindow(window) => Box::pin(reduce_window(cx, regions[0], operands, window)).await,
        Op::SelectAndScatter(window) => {
            vec![Box::pin(select_and_scatter(cx, regions[0], regions[1], unpack(operands), window)).await]
        }
        Op::Scan { axis } => Box::pin(scan(cx, regions[0], operands, *axis)).await,
        Op::Sort { axis, keys } => Box::pin(sort(cx, regions[0], operands, *axis, keys.as_deref())).await,
        Op::While => repeat(regions[0], regions[1], operands, trips).await,
        Op::Case => Box::pin(branch(cx, regions, &operands[0])).await,
        Op::Reveal => vec![Box::pin(reveal(cx, only(operands))).await],
        Op::SecretRandom(result) => vec![Box::pin(draw(cx, result)).await],
        Op::Constant(_) | Op::Iota { .. } | Op::MultiplyAdd | Op::Random { .. } | Op::RandomBits { .. } => {
            unreachable!("the compiler keeps {op:?} public")
        }
    }
}
