//! Clears a value of what its infinities and NaNs have absorbed, before it leaves the job or is sorted.
//!
//! Each special element is replaced by a constant. The engine releases a number and nothing of how it was computed, so a
//! recipient learns only which kind of special value it is.

use tallix_engine::{BitVector, Choice, Engine};
use tallix_ir::Op;
use tallix_tensor::{ElementType, FixedPoint, Literal};

use super::cases::replaced;
use super::marks::{marked, unmarked};
use super::{stand_ins, taken_as_finite};
use crate::arithmetic::booleans::not;
use crate::arithmetic::compare::{below, place};
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::stand_ins::{Drift, StandIns};
use crate::support::only;
use crate::tensors;
use crate::tensors::elementwise::{ordinary, select};
use crate::tensors::tiles::{tiled, tiled_numbers};
use crate::tensors::value::Value;
use crate::weight::Weight;

/// x, which has no marks, with the exact stand-in for each infinity.
pub(super) async fn without_drift<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    let Some(own) = stand_ins(cx, &x).filter(|own| own.drift != Drift::None) else {
        return x;
    };
    let threshold = cx.format.infinity_threshold();
    let infinity = cx.format.infinity();
    let kernel = async move |cx: &Context<E>, [x]: [Number<E>; 1]| {
        let place = place(cx, &x, 1 - threshold, threshold).await;
        let is_below = not(&place.is_inside).xor(&place.is_above);
        let choices = [
            (&place.is_inside, Choice::Secret(&x.secret)),
            (&place.is_above, Choice::Constant(infinity)),
            (&is_below, Choice::Constant(-infinity)),
        ];
        let saturated = |bound: i128| {
            if bound.abs() < threshold {
                bound
            } else {
                bound.signum() * infinity
            }
        };
        let exact = StandIns {
            drift: Drift::None,
            halvings: 0,
            ..own
        };
        Number {
            secret: cx.engine.sum_of_choices(&choices).await,
            bounds: Bounds::new(saturated(x.bounds.low), saturated(x.bounds.high)).with(Some(exact)),
            scale: x.scale,
        }
    };
    let element = x.element();
    tiled_numbers(cx, [x], element, Weight::FUNCTION, kernel).await
}

pub fn is_cleared<E: Engine>(x: &Value<E>) -> bool {
    match x {
        Value::Marked(_) => false,
        Value::Secret(x) => x.bounds.stand_ins.is_none_or(|own| own.drift == Drift::None),
        _ => true,
    }
}

/// With the exact stand-in for each infinity, and the number for NaN in place of marks. Only [`with_marks`] makes that a
/// value to compute on again.
pub async fn cleared<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    if !matches!(x, Value::Marked(_)) {
        return without_drift(cx, x).await;
    }
    let nan = Value::float(x.element(), f64::NAN);
    let (numbers, nans) = unmarked(cx, x);
    ordinary(cx, &Op::Select, vec![nans, nan, without_drift(cx, numbers).await]).await
}

/// A cleared or stored value, with a mark for each NaN.
pub async fn with_marks<E: Engine>(cx: &Context<E>, x: Value<E>) -> Value<E> {
    let threshold = cx.format.infinity_threshold();
    let Some(bounds) = x.numbers().map(|x| x.bounds.pruned(threshold)) else {
        return x;
    };
    let Some(own) = bounds.stand_ins.filter(|own| own.has_nan) else {
        return x.within(bounds);
    };
    let kernel = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let is_number = below(cx, &only(tiles).into_number(cx), &[cx.format.not_a_number()]).await;
        vec![Tile::Bits(only(is_number).not())]
    };
    let nans = only(tiled(cx, vec![x.clone()], ElementType::Bool, Weight::COMPARISON, kernel).await);
    let highest = if own.has_positive {
        cx.format.infinity()
    } else {
        threshold
    };
    let of_numbers = Bounds::new(bounds.low.min(highest), highest).with(StandIns { has_nan: false, ..own }.if_any());
    marked(cx, x.within(of_numbers), nans)
}

/// Of floats that may be special. Each special value has its own pattern, and every NaN the same.
pub async fn bitcast<E: Engine>(cx: &Context<E>, x: Value<E>, to: ElementType) -> Value<E> {
    let from = x.element();
    let patterns = ElementType::Unsigned(from.bits());
    let op = Op::Bitcast(patterns);
    let nan = tallix_eval::evaluate(&op, vec![Literal::splat(from, &[], f64::NAN)]).expect("a bitcast has a result");
    let (numbers, nans) = unmarked(cx, x);
    let of_finite = async |_| tensors::bitcast::bitcast(cx, taken_as_finite(cx, numbers.clone()), patterns).await;
    let of_numbers = replaced(cx, &op, std::slice::from_ref(&numbers), of_finite).await;
    tensors::bitcast::bitcast(cx, select(cx, &nans, &Value::Public(nan), &of_numbers).await, to).await
}
