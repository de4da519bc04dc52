//! `tallix.reveal`. **Every party learns the value**, just as the recipient of a result would, and no more.

use tallix_engine::Engine;
use tallix_tensor::units::{decode, result_width};
use tallix_tensor::{Cells, Literal};

use super::permutations::load;
use super::specials::cleared;
use super::value::Value;
use crate::arithmetic::Context;

pub async fn reveal<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    let x = cleared(cx, x).await.into_secret(cx);
    let units = cx
        .engine
        .publish(&load(cx, &x.shares), result_width(x.element, cx.format))
        .await;
    let cells = decode(&units, x.element, cx.format, x.bounds.stand_ins.is_some());
    Value::Public(Literal::new(x.element, x.shares.shape(), cells))
}
