//! Takes a pattern apart, and puts one together.
//!
//! As on XLA's CPU back end, the narrow types compute in `f32`, and what is below the least normal `f32` or `f64` counts
//! as zero. So only `f16` has subnormal numbers.

use tallix_engine::{BitVector, Choice, Engine, join, join_all};
use tallix_tensor::{CellType, Cells, ElementType, Literal};

use super::float::Float;
use super::order::Sizes;
use super::whole::with_clamped_exponent;
use crate::arithmetic::booleans::{both, unless};
use crate::arithmetic::class::Class;
use crate::arithmetic::compare::below;
use crate::arithmetic::fields::Fields;
use crate::arithmetic::products::rescale;
use crate::arithmetic::rounding::{low_bits, round_even};
use crate::arithmetic::select::{choose, weigh};
use crate::arithmetic::{Context, Number, Tile};
use crate::bounds::Bounds;
use crate::support::{Boxed, exponent_of, power_of_two, unpack};

/// The significant bits with which a type computes.
pub fn precision(fields: Fields) -> usize {
    (fields.mantissa + 1).max(f32::MANTISSA_DIGITS as usize)
}

fn has_subnormals(fields: Fields) -> bool {
    fields.exponent < Fields::of_float(ElementType::F32).exponent
}

/// Records that x is a pattern.
pub fn as_pattern<E: Engine>(x: Number<E>, fields: Fields) -> Number<E> {
    x.read_at(0).known_within(Bounds::unsigned(fields.width() + 1))
}

/// The result is rounded. The exponent of a zero is below that of every regular float of the type, and the exponent of
/// an infinity or a NaN is above.
pub fn unpacked<E: Engine>(cx: &Context<E>, x: Tile<E>, fields: Fields) -> Boxed<'_, Float<E>> {
    Box::pin(async move {
        if let Tile::Public(literal) = x {
            return of_public(cx, &literal, fields);
        }
        let x = of_secret(cx, x.into_number(cx), fields).await;
        if has_subnormals(fields) {
            with_subnormals(cx, x).await
        } else {
            x
        }
    })
}

async fn of_secret<E: Engine>(cx: &Context<E>, pattern: Number<E>, fields: Fields) -> Float<E> {
    let (fraction, has_no_fraction) = join(
        low_bits(cx, &pattern, fields.mantissa),
        cx.engine.is_zero(&pattern.secret, fields.mantissa),
    )
    .await;
    // The sign and the exponent field, which are the pattern of a float with no mantissa.
    let head_fields = Fields { mantissa: 0, ..fields };
    let head = rescale(cx, (pattern - &fraction).read_at(fields.mantissa), 0).await;
    let head = as_pattern(head, head_fields);
    let Sizes { is_negative, are_below } = Sizes::of(cx, &head, head_fields, [1, head_fields.infinity()]).await;
    let [is_zero, is_finite] = are_below;
    let (is_infinite, sign) = join(
        unless(cx, &has_no_fraction, &is_finite),
        weigh(cx, std::slice::from_ref(&is_negative), &[head_fields.sign()], 0),
    )
    .await;
    let field = (head - &sign).known_within(Bounds::unsigned(fields.exponent));
    Float {
        class: Class {
            is_negative,
            is_zero,
            is_nan: is_finite.not().xor(&is_infinite),
            is_infinite,
        },
        mantissa: fraction.read_at(fields.mantissa).plus(1.0),
        exponent: field.plus_units(-fields.bias()),
        precision: precision(fields),
    }
}

/// Where the exponent field is 0, the number is the fraction alone, with the exponent of the field 1.
async fn with_subnormals<E: Engine>(cx: &Context<E>, x: Float<E>) -> Float<E> {
    let fraction = x.mantissa.clone().plus(-1.0);
    let subnormal = Float::of_fixed(cx, fraction, x.precision).await;
    let subnormal = subnormal
        .raised_by(x.exponent.bounds.low + 1)
        .with_sign(&x.class.is_negative);
    Float::chosen(cx, &x.class.is_zero, &subnormal, &x)
        .await
        .rounded(cx)
        .await
}

fn of_public<E: Engine>(cx: &Context<E>, literal: &Literal, fields: Fields) -> Float<E> {
    let subnormal_binades = if has_subnormals(fields) { fields.mantissa } else { 0 };
    let least_exponent = 1 - fields.bias() as i32 - subnormal_binades as i32;
    let least = power_of_two(least_exponent);
    let regular_size = |x: f64| Some(x.abs()).filter(|size| (least..f64::INFINITY).contains(size));
    let exponent = |x: f64| match regular_size(x) {
        Some(size) => exponent_of(size) - 1,
        None if x.is_finite() => least_exponent - 1,
        None => fields.bias() as i32 + 1,
    };
    let mantissa = |x: f64| regular_size(x).map_or(1.0, |size| libm::scalbn(size, -exponent(x)));

    let part = |element: ElementType, of: &dyn Fn(f64) -> f64| {
        let cells = literal
            .cells()
            .map(|cell| element.cell(of(literal.element.float(cell))));
        Tile::<E>::Public(Literal::from_cells(element, cells))
    };
    let test = |holds: &dyn Fn(f64) -> bool| part(ElementType::Bool, &|x| u8::from(holds(x)).into()).into_bits(cx);
    let mantissa = part(ElementType::I64, &|x| libm::scalbn(mantissa(x), fields.mantissa as i32));
    let mantissa = mantissa.into_number(cx).read_at(fields.mantissa);
    // The bounds of an empty tile are zero.
    let Bounds { low, high, .. } = mantissa.bounds;
    let one = 1 << fields.mantissa;
    Float {
        class: Class {
            is_negative: test(&f64::is_sign_negative),
            is_zero: test(&|x| x.abs() < least),
            is_infinite: test(&f64::is_infinite),
            is_nan: test(&f64::is_nan),
        },
        mantissa: mantissa.known_within(Bounds::new(low.max(one), high.max(one))),
        exponent: part(ElementType::I64, &|x| exponent(x).into()).into_number(cx),
        precision: precision(fields),
    }
}

/// The pattern of the nearest float of the type. **Every NaN gets the same pattern, and an infinity or a zero keeps only
/// its sign**, so nothing is left of the number that was computed beside them.
pub fn packed<E: Engine>(cx: &Context<E>, x: Float<E>, fields: Fields) -> Boxed<'_, Number<E>> {
    Box::pin(async move {
        let computed = x.with_precision(precision(fields)).rounded(cx).await;
        let x = computed.clone().with_precision(fields.mantissa + 1).rounded(cx).await;
        let least_exponent = 1 - fields.bias();
        let limits = [least_exponent, fields.bias() + 1];
        let [is_tiny, is_not_huge] = unpack(below(cx, &x.exponent, &limits).await);

        // The mantissa's leading 1 adds one to the exponent field, and a mantissa of 2 adds two.
        let field = x.exponent.plus_units(-least_exponent).times(1 << fields.mantissa);
        let mut size = field + &x.mantissa.refined(fields.mantissa).read_at(0);
        let mut has_size = is_not_huge.clone();
        if has_subnormals(fields) {
            let steps = computed.raised_by(fields.mantissa as i128 - least_exponent);
            size = choose(cx, &is_tiny, nearest_whole(cx, &steps, fields.mantissa).await, size).await;
        } else {
            has_size = has_size.xor(&is_tiny);
        }

        let class = x.class;
        let is_regular = class.is_regular();
        let tests = [
            (&is_regular, &has_size),
            (&is_regular, &is_not_huge.not()),
            (&class.is_negative, &class.is_nan.clone().not()),
        ];
        let [has_size, overflows, has_sign] = unpack(join_all(tests.map(|(x, y)| both(cx, x, y))).await);
        let is_infinite = overflows.xor(&class.is_infinite);
        let choices = [
            (&has_size, Choice::Secret(&size.secret)),
            (&is_infinite, Choice::Constant(fields.infinity())),
            (&class.is_nan, Choice::Constant(fields.nan())),
            (&has_sign, Choice::Constant(fields.sign())),
        ];
        let secret = cx.engine.sum_of_choices(&choices).await;
        as_pattern(Number { secret, ..size }, fields)
    })
}

/// For |x| ≤ 2^`most_bits`.
async fn nearest_whole<E: Engine>(cx: &Context<E>, x: &Float<E>, most_bits: usize) -> Number<E> {
    let size = with_clamped_exponent(cx, x, most_bits).await;
    let fraction_bits = size.scale;
    rescale(cx, round_even(cx, size, fraction_bits).await, 0).await
}
