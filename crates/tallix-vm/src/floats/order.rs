//! Ops that read only a float's pattern: its sign, its tests, and its order.

use tallix_engine::{BitVector, Choice, Engine, join, join_all};
use tallix_ir::Direction;

use super::patterns::as_pattern;
use crate::arithmetic::booleans::{both, either, not, pick, unless};
use crate::arithmetic::compare::{Extreme, below, less};
use crate::arithmetic::fields::Fields;
use crate::arithmetic::select::{choose, weigh};
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::unpack;

/// A pattern's sign, and how the rest of it compares with some limits.
pub struct Sizes<E: Engine, const N: usize> {
    pub is_negative: E::Bits,
    pub are_below: [E::Bits; N],
}

impl<E: Engine, const N: usize> Sizes<E, N> {
    /// The size is below t if the pattern is, or if the pattern is from the sign up to the sign plus t.
    pub async fn of(cx: &Context<E>, x: &Number<E>, fields: Fields, limits: [i128; N]) -> Self {
        let signed_limits = limits.map(|limit| fields.sign() + limit);
        let tests = below(cx, x, &[&limits[..], &signed_limits, &[fields.sign()]].concat()).await;
        let is_positive = &tests[2 * N];
        Self {
            is_negative: not(is_positive),
            are_below: std::array::from_fn(|i| tests[i].clone().xor(&tests[N + i]).xor(is_positive)),
        }
    }
}

/// What comparisons need to know of one side.
struct Kind<E: Engine> {
    is_negative: E::Bits,
    is_zero: E::Bits,
    is_nan: E::Bits,
}

impl<E: Engine> Kind<E> {
    async fn of(cx: &Context<E>, x: &Number<E>, fields: Fields) -> Self {
        let Sizes { is_negative, are_below } = Sizes::of(cx, x, fields, [1, fields.infinity() + 1]).await;
        let [is_zero, is_number] = are_below;
        Self {
            is_negative,
            is_zero,
            is_nan: is_number.not(),
        }
    }
}

pub async fn is_negative<E: Engine>(cx: &Context<E>, x: &Number<E>, fields: Fields) -> E::Bits {
    Sizes::of(cx, x, fields, []).await.is_negative
}

/// Whether the pattern without its sign is below `limit`.
pub async fn is_smaller<E: Engine>(cx: &Context<E>, x: &Number<E>, fields: Fields, limit: i128) -> E::Bits {
    let [is_below] = Sizes::of(cx, x, fields, [limit]).await.are_below;
    is_below
}

pub async fn without_sign<E: Engine>(
    cx: &Context<E>,
    x: Number<E>,
    is_negative: &E::Bits,
    fields: Fields,
) -> Number<E> {
    let sign = weigh(cx, std::slice::from_ref(is_negative), &[fields.sign()], 0).await;
    (x - &sign).known_within(Bounds::unsigned(fields.width()))
}

pub async fn abs<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Number<E> {
    let is_negative = is_negative(cx, &x, fields).await;
    without_sign(cx, x, &is_negative, fields).await
}

pub async fn negate<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Number<E> {
    // With s for what the sign adds to x, this is (x − s) + (sign − s).
    let size = abs(cx, x.clone(), fields).await;
    as_pattern((size.times(2) - &x).plus_units(fields.sign()), fields)
}

/// ±1, or x itself if it is a zero or NaN.
pub async fn sign<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Number<E> {
    let kind = Kind::of(cx, &x, fields).await;
    let unit = weigh(cx, &[kind.is_negative], &[fields.sign()], 0).await;
    choose(cx, &kind.is_zero.xor(&kind.is_nan), x, unit.plus_units(fields.one())).await
}

/// x, with +0 for either zero and one pattern for every NaN.
pub async fn canonical<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Number<E> {
    let kind = Kind::of(cx, &x, fields).await;
    let stays = kind.is_zero.xor(&kind.is_nan).not();
    let choices = [
        (&stays, Choice::Secret(&x.secret)),
        (&kind.is_nan, Choice::Constant(fields.nan())),
    ];
    let secret = cx.engine.sum_of_choices(&choices).await;
    as_pattern(Number { secret, ..x }, fields)
}

/// A signed integer that has the float's place in IEEE 754's total order. It needs no more bits than the pattern has.
pub async fn rank<E: Engine>(cx: &Context<E>, x: Number<E>, fields: Fields) -> Number<E> {
    let is_negative = less(cx, &x, &x.constant(cx, fields.sign())).await.not();
    let mirrored = x.times(-1).plus_units(fields.sign() - 1);
    let rank = choose(cx, &is_negative, mirrored, x).await;
    rank.known_within(Bounds::new(-fields.sign(), fields.sign() - 1))
}

/// Where NaN is, neither of these is set.
struct Order<E: Engine> {
    is_less: E::Bits,
    is_equal: E::Bits,
    is_greater: E::Bits,
}

/// Patterns have the floats' order if both are positive, and otherwise the opposite one.
async fn total_order<E: Engine>(cx: &Context<E>, x: &Number<E>, y: &Number<E>, fields: Fields) -> Order<E> {
    let difference = x.clone() - y;
    let signs = join(is_negative(cx, x, fields), is_negative(cx, y, fields));
    let ((x_is_negative, y_is_negative), tests) = join(signs, below(cx, &difference, &[0, 1])).await;
    let is_reversed = either(cx, &x_is_negative, &y_is_negative).await;
    oriented(cx, unpack(tests), &is_reversed).await
}

async fn oriented<E: Engine>(cx: &Context<E>, [is_below, is_at_most]: [E::Bits; 2], is_reversed: &E::Bits) -> Order<E> {
    let is_less = pick(cx, is_reversed, &not(&is_at_most), &is_below).await;
    let is_equal = is_at_most.xor(&is_below);
    Order {
        is_greater: not(&is_less).xor(&is_equal),
        is_less,
        is_equal,
    }
}

/// The total order, except that the zeros are equal and NaN has no place.
async fn order<E: Engine>(cx: &Context<E>, x: &Number<E>, y: &Number<E>, fields: Fields) -> Order<E> {
    let difference = x.clone() - y;
    let kinds = join(Kind::of(cx, x, fields), Kind::of(cx, y, fields));
    let ((x, y), tests) = join(kinds, below(cx, &difference, &[0, 1])).await;
    let exceptions = join(both(cx, &x.is_zero, &y.is_zero), either(cx, &x.is_nan, &y.is_nan));
    let ((are_zeros, has_nan), is_reversed) = join(exceptions, either(cx, &x.is_negative, &y.is_negative)).await;
    let total = oriented(cx, unpack(tests), &is_reversed).await;

    let is_exception = has_nan.xor(&are_zeros);
    let answers = [&total.is_less, &total.is_equal, &total.is_greater].map(|holds| unless(cx, holds, &is_exception));
    let [is_less, is_equal, is_greater] = unpack(join_all(answers).await);
    Order {
        is_less,
        is_equal: is_equal.xor(&are_zeros),
        is_greater,
    }
}

pub async fn compare<E: Engine>(
    cx: &Context<E>,
    direction: Direction,
    is_total: bool,
    [x, y]: [Number<E>; 2],
    fields: Fields,
) -> E::Bits {
    let order = if is_total {
        total_order(cx, &x, &y, fields).await
    } else {
        order(cx, &x, &y, fields).await
    };
    match direction {
        Direction::Less => order.is_less,
        Direction::LessOrEqual => order.is_less.xor(&order.is_equal),
        Direction::Equal => order.is_equal,
        Direction::NotEqual => order.is_equal.not(),
        Direction::GreaterOrEqual => order.is_greater.xor(&order.is_equal),
        Direction::Greater => order.is_greater,
    }
}

/// A NaN on either side wins.
pub async fn extreme<E: Engine>(cx: &Context<E>, wanted: Extreme, [x, y]: [Number<E>; 2], fields: Fields) -> Number<E> {
    let side = |x| Sizes::of(cx, x, fields, [fields.infinity() + 1]);
    let ((of_x, of_y), is_below) = join(join(side(&x), side(&y)), less(cx, &x, &y)).await;
    let [x_is_number] = of_x.are_below;
    let [y_is_number] = of_y.are_below;
    let (is_reversed, are_numbers) = join(
        either(cx, &of_x.is_negative, &of_y.is_negative),
        both(cx, &x_is_number, &y_is_number),
    )
    .await;
    // Between equal patterns the choice does not matter.
    let is_less = is_below.xor(&is_reversed);
    let y_is_better = if wanted == Extreme::Larger {
        is_less
    } else {
        is_less.not()
    };
    let takes_y = pick(cx, &are_numbers, &y_is_better, &x_is_number).await;
    choose(cx, &takes_y, y, x).await
}

/// The neighbour of x toward y. Neighbouring floats of one sign have neighbouring patterns.
pub async fn next_after<E: Engine>(cx: &Context<E>, [x, y]: [Number<E>; 2], fields: Fields) -> Number<E> {
    let kinds = join(Kind::of(cx, &x, fields), is_negative(cx, &y, fields));
    let ((of_x, y_is_negative), order) = join(kinds, order(cx, &x, &y, fields)).await;
    let differ = order.is_less.clone().xor(&order.is_greater);
    let has_nan = not(&differ).xor(&order.is_equal);

    let grows = order.is_less.xor(&of_x.is_negative);
    let neighbour = weigh(cx, &[grows], &[2], 0).await.plus_units(-1) + &x;
    let least = weigh(cx, &[y_is_negative], &[fields.sign()], 0).await.plus_units(1);
    let moved = choose(cx, &of_x.is_zero, least, neighbour).await;
    let choices = [
        (&differ, Choice::Secret(&moved.secret)),
        (&order.is_equal, Choice::Secret(&y.secret)),
        (&has_nan, Choice::Constant(fields.nan())),
    ];
    let secret = cx.engine.sum_of_choices(&choices).await;
    as_pattern(Number { secret, ..x }, fields)
}
