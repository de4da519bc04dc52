//! Sums and matrix products of numbers that may be special. The numbers are added as usual, and then the results that a
//! special value decides are replaced.

use tallix_engine::{BitVector, Engine, join};
use tallix_ir::{Binary, DotAxes};
use tallix_tensor::{ElementType, FixedPoint, Literal};

use super::cases::cases_of;
use super::cheap::{drifted, has_room};
use super::marks::{any, is_never, may_be_nan, unmarked, with_more_marks};
use super::{stand_ins, taken_as_finite};
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::below;
use crate::arithmetic::{Context, Tile};
use crate::stand_ins::Drift;
use crate::support::{only, unpack};
use crate::tensors;
use crate::tensors::elementwise::{binary, select};
use crate::tensors::lines::{DEPTH_AXIS, LINE_AXIS, added_along, along, in_lines};
use crate::tensors::signals::{Signals, infinities_of_product};
use crate::tensors::tiles::tiled;
use crate::tensors::value::Value;
use crate::weight::Weight;

const TERM_AXIS: usize = 1;

/// `finite` where a sum has met neither infinity, that infinity where it has met one, and NaN where it has met both.
pub async fn with_infinities<E: Engine>(
    cx: &Context<E>,
    finite: &Value<E>,
    [has_positive, has_negative]: [Value<E>; 2],
) -> Value<E> {
    let constant = |value| Value::float(finite.element(), value);
    let mut result = select(cx, &has_positive, &constant(f64::INFINITY), finite).await;
    result = select(cx, &has_negative, &constant(f64::NEG_INFINITY), &result).await;
    if is_never(&has_positive) || is_never(&has_negative) {
        return result;
    }
    let has_both = binary(cx, Binary::And, &has_positive, &has_negative).await;
    select(cx, &has_both, &constant(f64::NAN), &result).await
}

/// From secret [row, term] to [row, 1]. Rows are not empty.
pub async fn sum<E: Engine>(cx: &Context<E>, rows: Value<E>) -> Value<E> {
    let (numbers, nans) = unmarked(cx, rows);
    let (sums, nans) = join(sum_of_numbers(cx, numbers), along(cx, Binary::Or, &nans, TERM_AXIS)).await;
    with_more_marks(cx, sums, nans).await
}

async fn sum_of_numbers<E: Engine>(cx: &Context<E>, rows: Value<E>) -> Value<E> {
    let sums = added_along(cx, rows.clone(), TERM_AXIS);
    let Some(own) = stand_ins(cx, &rows) else {
        return sums;
    };
    let fits = sums.numbers().is_some_and(|sums| has_room(cx, sums.bounds));
    if fits && own.has_positive != own.has_negative {
        return drifted(sums, own, Drift::AddedTo);
    }

    let cases = cases_of(cx, &rows, false).await;
    let meets = async |is_possible: bool, case: usize| {
        if is_possible {
            along(cx, Binary::Or, &cases[case].holds, TERM_AXIS).await
        } else {
            Value::scalar(ElementType::Bool, 0)
        }
    };
    let (has_positive, has_negative) = join(meets(own.has_positive, cases.len() - 1), meets(own.has_negative, 0)).await;
    let finite = added_along(cx, taken_as_finite(cx, rows), TERM_AXIS);
    with_infinities(cx, &finite, [has_positive, has_negative]).await
}

/// Whether each element of a product has a NaN in its row or its column.
pub async fn nans_of_product<E: Engine>(cx: &Context<E>, [left, right]: [Value<E>; 2], axes: &DotAxes) -> Value<E> {
    let shape = axes.result_shape(left.shape(), right.shape());
    let (left, right) = (in_lines(&left, axes, 0), in_lines(&right, axes, 1));
    let (left, right) = join(
        along(cx, Binary::Or, &left, DEPTH_AXIS),
        along(cx, Binary::Or, &right, DEPTH_AXIS),
    )
    .await;
    let grid = [left.shape()[0], left.shape()[LINE_AXIS], right.shape()[LINE_AXIS]];
    let across = right.transpose(&[0, DEPTH_AXIS, LINE_AXIS]);
    any(cx, [left.stretch(&grid), across.stretch(&grid)])
        .await
        .stretch(&grid)
        .reshape(&shape)
}

/// Some operand is secret, and some may be special.
pub async fn dot<E: Engine>(cx: &Context<E>, [left, right]: [Value<E>; 2], axes: &DotAxes) -> Value<E> {
    let shape = axes.result_shape(left.shape(), right.shape());
    if left.count() == 0 || right.count() == 0 {
        return Value::Public(Literal::splat(right.element(), &shape, 0.0));
    }
    if may_be_nan(cx, &left) || may_be_nan(cx, &right) {
        let (left, left_nans) = unmarked(cx, left);
        let (right, right_nans) = unmarked(cx, right);
        let product = tensors::dot::dot(cx, [left, right], axes);
        let (product, nans) = join(product, nans_of_product(cx, [left_nans, right_nans], axes)).await;
        return with_more_marks(cx, product, nans).await;
    }

    let infinities = async {
        let (left, right) = join(
            signals(cx, in_lines(&left, axes, 0)),
            signals(cx, in_lines(&right, axes, 1)),
        )
        .await;
        infinities_of_product(cx, left, right)
            .await
            .map(|bits| bits.reshape(&shape))
    };
    let finite = [&left, &right].map(|x| taken_as_finite(cx, x.clone()));
    let (finite, infinities) = join(tensors::dot::dot(cx, finite, axes), infinities).await;
    with_infinities(cx, &finite, infinities).await
}

async fn signals<E: Engine>(cx: &Context<E>, x: Value<E>) -> Signals<Value<E>> {
    let threshold = cx.format.infinity_threshold();
    let may_be_infinite = stand_ins(cx, &x).is_some();
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let x = only(tiles).into_number(cx);
        let [is_far_below, is_negative, is_not_positive, is_not_far_above] =
            unpack(below(cx, &x, &[1 - threshold, 0, 1, threshold]).await);
        let never = cx.constant_bits(x.count(), false);
        let class = Class {
            is_zero: is_not_positive.xor(&is_negative),
            is_negative,
            is_infinite: if may_be_infinite {
                is_not_far_above.not().xor(&is_far_below)
            } else {
                never.clone()
            },
            is_nan: never,
        };
        let Signals { signal, count } = Signals::of(cx, &class).await;
        vec![Tile::Number(signal), Tile::Number(count)]
    };
    let [signal, count] = unpack(tiled(cx, vec![x], ElementType::I64, Weight::FUNCTION, kernel).await);
    Signals { signal, count }
}
