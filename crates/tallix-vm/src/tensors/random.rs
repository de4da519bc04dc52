//! `tallix.random`: integers that no party knows.
//!
//! Only the shape chooses the calls to the engine.

use std::ops::Range;

use tallix_engine::Engine;
use tallix_tensor::TensorType;

use super::tiles::{Tiling, generate};
use super::value::Value;
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::support::only;
use crate::weight::{TILE, Weight};

/// A number that is uniform in the ring has uniform low bits. As after a product, it is wrapped to its type when read.
pub async fn draw<E: Engine>(cx: &Context<E>, result: &TensorType) -> Value<E> {
    let tiling = Tiling {
        shape: &result.shape,
        element: result.element,
        weight: Weight::PRODUCT,
        tile_length: TILE,
        are_alike: true,
    };
    let kernel = async |cx: &Context<E>, range: Range<usize>| {
        let number = Number {
            secret: cx.engine.random(range.len()).await,
            bounds: Bounds::within(cx.ring_bits()),
            scale: 0,
        };
        vec![Tile::Number(number)]
    };
    only(generate(cx, tiling, kernel).await)
}
