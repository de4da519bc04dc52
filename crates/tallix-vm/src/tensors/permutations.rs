//! Whole tensors under a secret permutation, and the exact sums that carry values along a sorted row.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, Rows, SecretVector, join};
use tallix_tensor::{ElementType, Literal, Tensor, shape};

use super::specials::marks::{marked, may_be_nan, unmarked};
use super::value::Value;
use crate::arithmetic::Context;
use crate::support::Boxed;

#[derive(Clone, Copy)]
enum Way {
    There,
    Back,
}

/// The leading axes of x are the permutation's places. What follows them moves as one.
pub fn permuted<'a, E: Engine>(cx: &'a Context<E>, by: &'a E::Permutation, x: Value<E>) -> Boxed<'a, Value<E>> {
    moved(cx, by, x, Way::There)
}

/// Undoes [`permuted`].
pub fn unpermuted<'a, E: Engine>(cx: &'a Context<E>, by: &'a E::Permutation, x: Value<E>) -> Boxed<'a, Value<E>> {
    moved(cx, by, x, Way::Back)
}

fn moved<'a, E: Engine>(cx: &'a Context<E>, by: &'a E::Permutation, x: Value<E>, way: Way) -> Boxed<'a, Value<E>> {
    Box::pin(async move {
        if may_be_nan(cx, &x) {
            let (numbers, nans) = unmarked(cx, x);
            let (numbers, nans) = join(moved(cx, by, numbers, way), moved(cx, by, nans, way)).await;
            return marked(cx, numbers, nans);
        }
        let mut x = x.into_secret(cx);
        let shape = x.shares.shape().to_vec();
        // The shares are let go of while their copy moves.
        let loaded = load(cx, &std::mem::replace(&mut x.shares, Tensor::blank(&[0])));
        let result = match way {
            Way::There => cx.engine.permute(by, &loaded).await,
            Way::Back => cx.engine.unpermute(by, &loaded).await,
        };
        drop(loaded);
        x.shares = stored::<E>(&result, &shape);
        match x.element {
            ElementType::Bool => Value::SecretBits(x.shares.map(E::lowest_bit)),
            _ => Value::Secret(x),
        }
    })
}

pub fn load<E: Engine>(cx: &Context<E>, shares: &Tensor<E::Share>) -> E::Secret {
    cx.engine.load(&shares.elements())
}

pub fn stored<E: Engine>(secret: &E::Secret, shape: &[usize]) -> Tensor<E::Share> {
    let mut shares = Vec::with_capacity(shape::count(shape));
    secret.store(&mut shares, 0);
    Tensor::new(shape, shares)
}

/// x − y in the ring, whatever they stand for. A difference may wrap, and a later sum undoes that exactly.
pub fn differences<E: Engine>(cx: &Context<E>, x: &Tensor<E::Share>, y: &Tensor<E::Share>) -> Tensor<E::Share> {
    stored::<E>(&(load(cx, x) - &load(cx, y)), x.shape())
}

/// 0, 1, 2 and so on in each row.
pub fn counting<E: Engine>(rows: Rows) -> Value<E> {
    let row = Literal::from_integers(ElementType::I64, &[1, rows.length], 0..rows.length as i128);
    Value::Public(row).stretch(&[rows.count, rows.length])
}
