//! Comparisons, on as few bits as the bounds allow.
//!
//! Every answer is a secret bit. A test is narrowed or left out only because of its bounds, which are public.

use tallix_engine::{BitVector, Engine, join, join_all};
use tallix_ir::Direction;
use tallix_tensor::FixedPoint;

use super::context::Context;
use super::number::Number;
use super::select::{choose, negate_if, weigh};
use crate::bounds::Bounds;
use crate::stand_ins::StandIns;
use crate::support::{only, unpack};

/// For each threshold, in units, whether x is below it.
pub async fn below<E: Engine>(cx: &Context<E>, x: &Number<E>, thresholds: &[i128]) -> Vec<E::Bits> {
    let is_undecided = |threshold: &i128| x.bounds.low < *threshold && *threshold <= x.bounds.high;
    let undecided: Vec<_> = thresholds.iter().copied().filter(is_undecided).collect();
    let width = x
        .bounds
        .minus(Bounds::of_values(&undecided))
        .width()
        .min(cx.ring_bits());
    let tested = if undecided.is_empty() {
        Vec::new()
    } else {
        cx.engine.below(&x.secret, width, &undecided).await
    };

    let mut tested = tested.into_iter();
    let answer = |threshold: &i128| {
        if is_undecided(threshold) {
            tested.next().expect("each undecided threshold was tested")
        } else {
            cx.constant_bits(x.count(), x.bounds.high < *threshold)
        }
    };
    thresholds.iter().map(answer).collect()
}

/// Where x lies with respect to an interval. If neither bit is set, it is below.
pub struct Place<E: Engine> {
    pub is_inside: E::Bits,
    pub is_above: E::Bits,
}

/// The interval is `low..high`, in units.
pub async fn place<E: Engine>(cx: &Context<E>, x: &Number<E>, low: i128, high: i128) -> Place<E> {
    let [below_low, below_high] = unpack(below(cx, x, &[low, high]).await);
    Place {
        is_inside: below_low.xor(&below_high),
        is_above: below_high.not(),
    }
}

pub async fn is_negative<E: Engine>(cx: &Context<E>, x: &Number<E>) -> E::Bits {
    only(below(cx, x, &[0]).await)
}

pub async fn is_zero<E: Engine>(cx: &Context<E>, x: &Number<E>) -> E::Bits {
    if !x.bounds.contains(Bounds::ZERO) {
        return cx.constant_bits(x.count(), false);
    }
    cx.engine.is_zero(&x.secret, x.bounds.width().min(cx.ring_bits())).await
}

pub async fn less<E: Engine>(cx: &Context<E>, x: &Number<E>, y: &Number<E>) -> E::Bits {
    let difference = x.clone() - y;
    // Floats are promised to be far smaller than the ring, whatever their bounds say.
    let cannot_wrap = difference.bounds.width() <= cx.ring_bits() || (x.scale > 0 && !cx.is_guarded);
    if cannot_wrap {
        return is_negative(cx, &difference).await;
    }

    // The difference can wrap only if the top bits of x and y differ, and then they decide by themselves.
    let top_bit = async |z: &Number<E>| only(cx.engine.below(&z.secret, cx.ring_bits(), &[0]).await);
    let [of_x, of_y, of_difference] = unpack(join_all([x, y, &difference].map(top_bit)).await);
    let is_signed = x.bounds.union(y.bounds).low < 0;
    let deciding = if is_signed { of_x.clone() } else { of_y.clone() };
    let tops_differ = of_x.xor(&of_y);
    let correction = cx.engine.and(&tops_differ, &deciding.xor(&of_difference)).await;
    of_difference.xor(&correction)
}

pub async fn compare<E: Engine>(cx: &Context<E>, direction: Direction, x: &Number<E>, y: &Number<E>) -> E::Bits {
    let (holds, opposite) = match direction {
        Direction::Equal | Direction::NotEqual => (is_zero(cx, &(x.clone() - y)).await, Direction::NotEqual),
        Direction::Less | Direction::GreaterOrEqual => (less(cx, x, y).await, Direction::GreaterOrEqual),
        Direction::Greater | Direction::LessOrEqual => (less(cx, y, x).await, Direction::LessOrEqual),
    };
    if direction == opposite { holds.not() } else { holds }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extreme {
    Smaller,
    Larger,
}

pub async fn extreme<E: Engine>(cx: &Context<E>, wanted: Extreme, x: Number<E>, y: Number<E>) -> Number<E> {
    let wants_larger = wanted == Extreme::Larger;
    if x.bounds.high <= y.bounds.low {
        return if wants_larger { y } else { x };
    }
    if y.bounds.high <= x.bounds.low {
        return if wants_larger { x } else { y };
    }

    let pick = if wants_larger { i128::max } else { i128::min };
    let bounds = Bounds::new(pick(x.bounds.low, y.bounds.low), pick(x.bounds.high, y.bounds.high))
        .with(StandIns::union(x.bounds.stand_ins, y.bounds.stand_ins))
        .pruned(cx.format.infinity_threshold());

    let is_less = less(cx, &x, &y).await;
    let (when_less, otherwise) = if wants_larger { (y, x) } else { (x, y) };
    choose(cx, &is_less, when_less, otherwise).await.known_within(bounds)
}

pub async fn clamp<E: Engine>(cx: &Context<E>, x: Number<E>, to: Bounds) -> Number<E> {
    let low = x.constant(cx, to.low);
    let raised = extreme(cx, Extreme::Larger, x, low).await;
    let high = raised.constant(cx, to.high);
    extreme(cx, Extreme::Smaller, raised, high).await
}

/// x = ±`size`.
pub struct Magnitude<E: Engine> {
    pub size: Number<E>,
    pub is_negative: E::Bits,
}

pub async fn magnitude<E: Engine>(cx: &Context<E>, x: Number<E>) -> Magnitude<E> {
    if x.bounds.low >= 0 {
        return Magnitude {
            is_negative: cx.constant_bits(x.count(), false),
            size: x,
        };
    }
    let bounds = x.bounds.absolute();
    let is_negative = is_negative(cx, &x).await;
    let size = negate_if(cx, &is_negative, x).await.known_within(bounds);
    Magnitude { size, is_negative }
}

/// 1 − 2·[x < 0] − [x = 0].
pub async fn sign<E: Engine>(cx: &Context<E>, x: Number<E>) -> Number<E> {
    let one = x.units(1.0);
    let (is_negative, is_zero) = join(is_negative(cx, &x), is_zero(cx, &x)).await;
    let shortfall = weigh(cx, &[is_negative, is_zero], &[-2 * one, -one], x.scale).await;
    shortfall.plus_units(one).known_within(Bounds::new(-one, one))
}
