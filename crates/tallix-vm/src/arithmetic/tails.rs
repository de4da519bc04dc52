//! Functions that flatten out: the sigmoid, `tanh`, `erf` and `erfc`, which have a constant at each end, and SiLU,
//! softplus and the GELUs, which are 0 on the left and x on the right.
//!
//! One table covers the middle. Two comparisons run beside it, and their secret bits pick the table's result or a tail.
//! Outside the middle the table gives a meaningless secret, which reveals nothing and is not picked. Where the middle
//! ends depends only on the function and the number format.

use tallix_engine::{Choice, Engine, join};
use tallix_eval::functions::real;
use tallix_ir::Unary;

use super::compare::place;
use super::context::Context;
use super::fit::Interval;
use super::number::Number;
use super::tables::tabulated;
use crate::bounds::Bounds;

/// Every one of these functions equals its tail here, as far as an `f64` can tell.
const FAR: f64 = 1e3;
/// The middle ends at a multiple of a half, from 2 to 100. Past 2, each function only gets nearer to its tails. SiLU is
/// the slowest, and needs 37 at 48 fraction bits.
const REACH_IN_HALVES: std::ops::RangeInclusive<u32> = 4..=200;
/// A tail takes over once it is within this part of a unit, the step of fixed point. So it errs less than a product.
const TAIL_ERROR: f64 = 0.9;

struct Tails {
    /// The whole number far to the left.
    left: f64,
    /// The constant far to the right, or `None` if the function is x there.
    right: Option<f64>,
    /// The middle is ±`reach`.
    reach: f64,
}

impl Tails {
    fn of(op: Unary, unit: f64) -> Self {
        let left = real(op, -FAR).round();
        let right = Some(real(op, FAR)).filter(|&right| right != FAR);
        assert!(right.is_some() || left == 0.0, "a function that ends as x starts as 0");
        let is_enough = |&reach: &f64| {
            let left_gap = (real(op, -reach) - left).abs();
            let right_gap = (real(op, reach) - right.unwrap_or(reach)).abs();
            left_gap.max(right_gap) < TAIL_ERROR * unit
        };
        let halves = |halves| f64::from(halves) / 2.0;
        let reach = REACH_IN_HALVES
            .map(halves)
            .find(is_enough)
            .expect("the widest middle is enough");
        Self { left, right, reach }
    }
}

/// x has the job's fraction bits, and so has the table's result.
pub async fn with_straight_tails<E: Engine>(cx: &Context<E>, op: Unary, x: Number<E>) -> Number<E> {
    let Tails { left, right, reach } = Tails::of(op, cx.format.unit());
    let middle = tabulated(cx, x.clone(), op.name(), Interval::new(-reach, reach), move |x| {
        real(op, x)
    });
    let (middle, place) = join(middle, place(cx, &x, x.units(-reach), x.units(reach))).await;

    // The left tail is taken off and added back at the end, so that it needs no choice of its own.
    let middle = middle.plus(-left);
    // A table's bounds reach several units past its values, so they hold the constant tails too.
    let (right_tail, bounds) = match right {
        Some(right) => (Choice::Constant(x.units(right - left)), middle.bounds),
        None => (
            Choice::Secret(&x.secret),
            middle.bounds.union(Bounds::new(0, x.bounds.high.max(0))),
        ),
    };
    let choices = [
        (&place.is_inside, Choice::Secret(&middle.secret)),
        (&place.is_above, right_tail),
    ];
    Number {
        secret: cx.engine.sum_of_choices(&choices).await,
        bounds,
        scale: x.scale,
    }
    .plus(left)
}
