//! Finds which elements of a matrix product are infinite or NaN, without looking at each term.
//!
//! **Algebra.** Give each element the *signal* σ·(1 + H·i), where σ is its sign or 0 for a zero, i is 1 for an infinity,
//! and H = 2^(k/2). Since H² is 0 in the ring, the product of the signals' matrices is
//!
//! ```text
//! P = Σ σσ′ + H·T        where T = Σ σσ′·(i + i′)
//! ```
//!
//! and the first sum is too small to disturb T. Let C count the infinities of the row and of the column, and each NaN
//! twice. If C is 0, the result is finite. It is +∞ if T = C, since then every infinity has met a partner that is not
//! zero and gives a positive term. It is −∞ if T = −C, and otherwise NaN. H is far above any depth that fits in memory.
//!
//! **Cost.** Two weighings for each element of an operand, a product of whole numbers, and three tests for each result.

use tallix_engine::{BitVector, Engine, join};
use tallix_ir::Binary;
use tallix_tensor::ElementType;

use super::dot::secret_dot;
use super::lines::{DEPTH_AXIS, added_along, line_axes, outer};
use super::tiles::tiled;
use super::value::Value;
use crate::arithmetic::booleans::both;
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::{below, is_zero};
use crate::arithmetic::select::weigh;
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::support::{only, unpack};
use crate::weight::Weight;

/// Of one operand, as [batch, line, depth].
pub struct Signals<T> {
    pub signal: T,
    /// What the element adds to C.
    pub count: T,
}

fn infinite_weight<E: Engine>(cx: &Context<E>) -> i128 {
    1 << (cx.ring_bits() / 2)
}

impl<E: Engine> Signals<Number<E>> {
    pub async fn of(cx: &Context<E>, class: &Class<E>) -> Self {
        let is_regular = class.is_regular();
        let (is_negative, is_negative_infinity) = join(
            both(cx, &class.is_negative, &is_regular),
            both(cx, &class.is_negative, &class.is_infinite),
        )
        .await;
        let kinds = [
            is_regular.xor(&is_negative),
            is_negative,
            is_negative_infinity.clone().xor(&class.is_infinite),
            is_negative_infinity,
        ];
        let infinite = 1 + infinite_weight(cx);
        let (signal, count) = join(
            weigh(cx, &kinds, &[1, -1, infinite, -infinite], 0),
            weigh(cx, &[class.is_infinite.clone(), class.is_nan.clone()], &[1, 2], 0),
        )
        .await;
        Self { signal, count }
    }
}

/// The two bits of `Infinities` for each element of the product, as [batch, left line, right line].
pub async fn infinities_of_product<E: Engine>(
    cx: &Context<E>,
    left: Signals<Value<E>>,
    right: Signals<Value<E>>,
) -> [Value<E>; 2] {
    let depth = left.signal.shape()[DEPTH_AXIS] as i128;
    let [left_counts, right_counts] = [left.count, right.count].map(|count| added_along(cx, count, DEPTH_AXIS));
    let counts = outer(cx, Binary::Add, &left_counts, &right_counts).await;
    let [left, right] = [left.signal, right.signal].map(|signal| signal.into_secret(cx));
    let wrapping = Bounds::within(cx.ring_bits());
    let product = secret_dot(cx, left, right, &line_axes(), wrapping).await;

    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let [product, count] = unpack(tiles).map(|tile| tile.into_number(cx));
        let most = depth * (1 + 2 * infinite_weight(cx));
        let product = product.known_within(Bounds::new(-most, most));
        let all = count.times(infinite_weight(cx));
        let falls_short = async |sum: Number<E>| only(below(cx, &(sum - &all), &[-depth]).await);
        let tests = join(falls_short(-&product), falls_short(product));
        let ((is_not_all_negative, is_not_all_positive), is_finite) = join(tests, is_zero(cx, &count)).await;
        let is_special = is_finite.not();
        let (has_positive, has_negative) = join(
            both(cx, &is_special, &is_not_all_negative),
            both(cx, &is_special, &is_not_all_positive),
        )
        .await;
        vec![Tile::Bits(has_positive), Tile::Bits(has_negative)]
    };
    unpack(tiled(cx, vec![product, counts], ElementType::Bool, Weight::FUNCTION, kernel).await)
}
