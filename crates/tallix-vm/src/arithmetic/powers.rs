//! x to the power y. The method depends only on whether y is public, and on its value if it is.

use tallix_engine::{BitVector, Engine, join};
use tallix_tensor::{Cells, ElementType, Literal};

use super::compare::{Magnitude, is_negative, is_zero, magnitude};
use super::context::Context;
use super::division::divide;
use super::exponential::exp;
use super::number::Number;
use super::products::{exact_product, multiply};
use super::roots::{log, root};
use super::rounding::exact;
use super::select::{choose, negate_if, only_if};
use super::tile::Tile;

/// Up to this exponent, the products of repeated squaring cost no more than a logarithm and an exponential.
const MOST_SQUARED_EXPONENT: f64 = 64.0;

pub async fn float_power<E: Engine>(cx: &Context<E>, x: Number<E>, y: Tile<E>) -> Number<E> {
    let scale = x.scale;
    match y.public().and_then(Literal::uniform) {
        Some(whole) if whole.fract() == 0.0 && whole.abs() <= MOST_SQUARED_EXPONENT => {
            by_squaring(cx, x, whole as i32).await
        }
        Some(exponent) if exponent.abs() < 1.0 => root(cx, x, exponent, scale).await,
        _ => by_logarithm(cx, x, y.into_number(cx)).await,
    }
}

async fn by_squaring<E: Engine>(cx: &Context<E>, x: Number<E>, exponent: i32) -> Number<E> {
    let scale = x.scale;
    let one = |like: &Number<E>| like.constant(cx, like.units(1.0));
    let mut square = if exponent < 0 { divide(cx, one(&x), x).await } else { x };
    let mut power = None;
    let mut rest = exponent.unsigned_abs();
    while rest > 0 {
        if rest & 1 == 1 {
            power = Some(match power {
                Some(power) => multiply(cx, power, square.clone(), scale).await,
                None => square.clone(),
            });
        }
        rest >>= 1;
        if rest > 0 {
            square = multiply(cx, square.clone(), square, scale).await;
        }
    }
    power.unwrap_or_else(|| one(&square))
}

/// |x|^y is e^(y·ln |x|). It is negated for a negative x and an odd y, and cleared for 0^y unless y is 0 too.
async fn by_logarithm<E: Engine>(cx: &Context<E>, x: Number<E>, y: Number<E>) -> Number<E> {
    let scale = x.scale;
    let zero_tests = join(is_zero(cx, &x), is_zero(cx, &y));
    let (Magnitude { size, is_negative }, (x_is_zero, y_is_zero)) = join(magnitude(cx, x.clone()), zero_tests).await;
    let logarithm = log(cx, size, cx.fine_scale()).await;
    let exponent = multiply(cx, logarithm, y.clone(), scale).await;
    let size = exp(cx, exponent).await;

    // y is odd if y + 1 is a multiple of 2.
    let y_is_odd = cx.engine.is_zero(&y.plus(1.0).secret, scale + 1).await;
    let y_is_not_zero = y_is_zero.not();
    let (flips, vanishes) = join(
        cx.engine.and(&is_negative, &y_is_odd),
        cx.engine.and(&x_is_zero, &y_is_not_zero),
    )
    .await;
    let signed = negate_if(cx, &flips, size).await;
    only_if(cx, &vanishes.not(), &signed).await
}

/// Squares once for each bit that y can have, and multiplies by the square or by 1.
pub async fn integer_power<E: Engine>(cx: &Context<E>, element: ElementType, x: Number<E>, y: Number<E>) -> Number<E> {
    let (x, y) = join(exact(cx, x, element), exact(cx, y, element)).await;
    let mut power = x.constant(cx, 1);
    let mut square = x.clone();
    for bit in cx
        .engine
        .to_bits(&y.secret, y.bounds.width().min(element.bits() as usize))
        .await
    {
        let factor = choose(cx, &bit, square.clone(), x.constant(cx, 1)).await;
        (power, square) = join(exact_product(cx, &power, &factor), exact_product(cx, &square, &square)).await;
    }

    // A negative power of anything but ±1 is 0.
    let (y_is_negative, x) = join(is_negative(cx, &y), magnitude(cx, x)).await;
    let is_unit = is_zero(cx, &x.size.plus_units(-1)).await;
    let vanishes = cx.engine.and(&y_is_negative, &is_unit.not()).await;
    only_if(cx, &vanishes.not(), &power).await
}
