//! Means of products, variances, lengths and normalisations in fixed point. The sums and their roots are computed in the
//! wide ring, so only the operands and the results need be in range.
//!
//! Only public values choose the calls to the engine, and those calls reveal nothing.

use tallix_engine::{Engine, join, join_all};
use tallix_ir::{Affine, Binary, DotAxes, Unary};
use tallix_tensor::shape::{self, collapsed, pick};
use tallix_tensor::{ElementType, FixedPoint};

use super::dot::{dot, secret_dot};
use super::elementwise::{binary, unary};
use super::rings::{narrowed, widened};
use super::row_powers::{self, Power};
use super::specials::marks::{any, may_be_nan, unmarked, with_more_marks};
use super::specials::{may_be_special, nans_of_product};
use super::squares::{Cut, Halves, sums_of_wide_squares};
use super::tiles::{tiled, tiled_numbers};
use super::value::Value;
use crate::arithmetic::factors::times_real;
use crate::arithmetic::products::{Products, rescale};
use crate::arithmetic::roots::root;
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::support::{only, unpack};
use crate::weight::Weight;

/// A reciprocal must have this many significant bits even for the largest size in the range.
const LEAST_RECIPROCAL_BITS: usize = 8;

/// Floats have the range, and infinities need their rules. So those take the program's own steps.
fn takes_plain_steps<E: Engine>(cx: &Context<E>, operands: &[Value<E>]) -> bool {
    operands
        .iter()
        .any(|x| cx.is_pattern(x.element()) || may_be_special(cx, x) || x.count() == 0)
}

/// As for any constant, only zero becomes zero, so that an epsilon still does its job.
fn plus_epsilon<E: Engine>(x: Number<E>, epsilon: f64) -> Number<E> {
    let units = match x.units(epsilon) {
        0 => (epsilon > 0.0).into(),
        units => units,
    };
    x.plus_units(units)
}

async fn applied<E: Engine>(cx: &Context<E>, affine: Affine, sum: Number<E>) -> Number<E> {
    plus_epsilon(times_real(cx, sum, affine.factor()).await, affine.addend())
}

pub async fn moment<E: Engine>(
    cx: &Context<E>,
    operands: Vec<Value<E>>,
    axes: &DotAxes,
    affine: Affine,
    is_rooted: bool,
) -> Value<E> {
    let sides = |operands: &[Value<E>]| [operands[0].clone(), operands[operands.len() - 1].clone()];
    if operands.iter().any(|x| may_be_nan(cx, x)) {
        let (numbers, nans): (Vec<_>, Vec<_>) = operands.into_iter().map(|x| unmarked(cx, x)).unzip();
        let (result, nans) = join(
            Box::pin(moment(cx, numbers, axes, affine, is_rooted)),
            nans_of_product(cx, sides(&nans), axes),
        )
        .await;
        return with_more_marks(cx, result, nans).await;
    }
    let [x, y] = sides(&operands);
    let element = x.element();
    if takes_plain_steps(cx, &operands) {
        let mut result = dot(cx, [x, y], axes).await;
        if affine.factor() != 1.0 {
            result = binary(cx, Binary::Multiply, &result, &Value::float(element, affine.factor())).await;
        }
        if affine.addend() != 0.0 {
            result = binary(cx, Binary::Add, &result, &Value::float(element, affine.addend())).await;
        }
        return if is_rooted {
            unary(cx, Unary::Sqrt, &result).await
        } else {
            result
        };
    }

    let wide = cx.wide();
    let shape = axes.result_shape(x.shape(), y.shape());
    let terms = shape::count(&pick(x.shape(), &axes.summed[0]));
    let sums = if operands.len() == 1 && *axes == DotAxes::elementwise(x.shape().len(), &axes.summed[0]) {
        let cut = Cut::new(cx, terms);
        Halves::of(cx, &x, cut)
            .await
            .sums_of_squares(cx, &wide, axes, cut)
            .await
    } else {
        let [x, y] = [x, y].map(|x| widened(cx, &wide, Value::Secret(x.into_secret(cx)), 0));
        let (x, y) = join(x, y).await;
        let [x, y] = [x, y].map(|x| x.into_secret(&wide));
        let bounds = x.bounds.times(y.bounds).scaled(terms as i128);
        secret_dot(&wide, x, y, axes, bounds).await
    };

    // A variance that is past the stated range is still right, as far as a sum would be.
    let scale = cx.fraction_bits();
    let threshold = cx.format.infinity_threshold();
    let finish = async move |wide: &Context<E::Wide>, [sum]: [Number<E::Wide>; 1]| {
        let moment = applied(wide, affine, sum).await;
        let result = if is_rooted {
            root(wide, moment, 0.5, scale).await
        } else {
            rescale(wide, moment, scale).await
        };
        let bounds = result.bounds.clamped(Bounds::new(-threshold, threshold));
        result.known_within(bounds)
    };
    narrowed::<E>(tiled_numbers(&wide, [sums], element, Weight::TWO_FUNCTIONS, finish).await).reshape(&shape)
}

pub async fn normalise<E: Engine>(
    cx: &Context<E>,
    operands: Vec<Value<E>>,
    axes: &[usize],
    affine: Affine,
) -> Value<E> {
    let shape = operands[0].shape().to_vec();
    let along_rows = DotAxes::elementwise(shape.len(), axes);
    let spread = |x: Value<E>| x.reshape(&collapsed(&shape, axes)).stretch(&shape);
    if operands.iter().any(|x| may_be_nan(cx, x)) {
        let (numbers, mut nans): (Vec<_>, Vec<_>) = operands.into_iter().map(|x| unmarked(cx, x)).unzip();
        let nans = async {
            let never = Value::scalar(ElementType::Bool, 0).stretch(&shape);
            let of_rows = nans_of_product(cx, [nans.remove(0), never], &along_rows).await;
            any(cx, nans.into_iter().chain([spread(of_rows)])).await
        };
        let (result, nans) = join(Box::pin(normalise(cx, numbers, axes, affine)), nans).await;
        return with_more_marks(cx, result, nans).await;
    }

    let y = &operands[operands.len() - 1];
    let suits_a_reciprocal =
        |cut: &Cut| cut.bits <= cx.fraction_bits() && 2 * cut.bits >= cx.range_bits() + LEAST_RECIPROCAL_BITS;
    let terms = shape::count(&pick(&shape, axes));
    let cut = (!takes_plain_steps(cx, &operands)).then(|| Cut::new(cx, terms));
    let Some(cut) = cut.filter(suits_a_reciprocal) else {
        let sizes = moment(cx, operands[..1].to_vec(), &along_rows, affine, true).await;
        return binary(cx, Binary::Divide, y, &spread(sizes)).await;
    };

    let is_epsilon_in_range = affine.addend() / affine.factor() <= cx.format.limit();
    if cut.drops_nothing(cx) && is_epsilon_in_range && row_powers::pays(cx, y.count()) {
        return Box::pin(normalise_few(cx, &operands, axes, affine, cut)).await;
    }

    let mut halves = join_all(operands.iter().map(|x| Halves::of(cx, x, cut))).await;
    let y_high = halves[halves.len() - 1].high.clone();
    let wide = cx.wide();
    let sums = halves.swap_remove(0).sums_of_squares(cx, &wide, &along_rows, cut);
    drop(halves);
    let invert = async move |wide: &Context<E::Wide>, [sum]: [Number<E::Wide>; 1]| {
        root(wide, applied(wide, affine, sum).await, -0.5, 2 * cut.bits).await
    };
    let reciprocals = tiled_numbers(&wide, [sums.await], y.element(), Weight::TWO_FUNCTIONS, invert).await;
    times_precise(cx, y, y_high, narrowed(reciprocals), cut, spread).await
}

/// All in the wide ring. The affine's factor moves out of the root, where it needs no round of its own.
async fn normalise_few<E: Engine>(
    cx: &Context<E>,
    operands: &[Value<E>],
    axes: &[usize],
    affine: Affine,
    cut: Cut,
) -> Value<E> {
    let shape = operands[0].shape();
    let wide = cx.wide();
    let widen = |x: &Value<E>| widened(cx, &wide, Value::Secret(x.clone().into_secret(cx)), 0);
    let operands = join_all(operands.iter().map(widen)).await;
    let y = operands[operands.len() - 1].clone();

    let along_rows = DotAxes::elementwise(shape.len(), axes);
    let sums = sums_of_wide_squares(&wide, operands[0].clone(), &along_rows, cut).await;
    let epsilon = affine.addend() / affine.factor();
    let add = async move |_: &Context<E::Wide>, [sum]: [Number<E::Wide>; 1]| plus_epsilon(sum, epsilon);
    let bases = tiled_numbers(&wide, [sums], y.element(), Weight::PRODUCT, add).await;

    let inverse_root = Power {
        factor: affine.factor(),
        exponent: -0.5,
        precision: cx.fine_scale(),
    };
    let spread = |of_rows: Value<E::Wide>| of_rows.reshape(&collapsed(shape, axes)).stretch(shape);
    row_powers::times_power(cx, y, bases, inverse_root, spread).await
}

/// y times a factor for each row that has 2s fraction bits, for a cut at s. The factor's first s meet y, and the rest only
/// y's high half. So one truncation by s bits is enough.
async fn times_precise<E: Engine>(
    cx: &Context<E>,
    y: &Value<E>,
    y_high: Value<E>,
    factors: Value<E>,
    cut: Cut,
    spread: impl Fn(Value<E>) -> Value<E>,
) -> Value<E> {
    let split = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let factor = only(tiles).into_number(cx);
        let head = rescale(cx, factor.clone(), cut.bits).await;
        let rest = (factor - &head).known_within(Bounds::within(cut.bits));
        vec![Tile::Number(head), Tile::Number(rest)]
    };
    let [head, rest] = unpack(tiled(cx, vec![factors], y.element(), Weight::PRODUCT, split).await).map(spread);
    let product = async move |cx: &Context<E>, [y, y_high, head, rest]: [Number<E>; 4]| {
        let scale = y.scale;
        let y_high = y_high.read_at(scale - cut.bits);
        let products = Products::of(cx, &y, &head).plus(&Products::of(cx, &y_high, &rest));
        drop((y, y_high, head, rest));
        products.settle(cx, scale).await
    };
    tiled_numbers(
        cx,
        [y.clone(), y_high, head, rest],
        y.element(),
        Weight::PRODUCT,
        product,
    )
    .await
}
