//! Products with public numbers.
//!
//! A factor c is not rounded to the job's fraction bits, which would ruin `x / 86400`. It is written as C / 2^s, with a
//! whole mantissa C that is as long as the product has room for. The secret is multiplied by C, and truncated by s
//! bits. Both follow from c and from the secret's bounds, which are public.

use tallix_engine::{Engine, SecretVector};
use tallix_tensor::{Cells, ElementType, Literal, Ring, Word};

use super::TRUNCATION_HEADROOM;
use super::context::Context;
use super::number::Number;
use crate::bounds::Bounds;
use crate::support::{exponent_of, power_of_two};

/// Bounds pass through floats here. This is far more than their rounding can lose.
const BOUNDS_SLACK: f64 = 1.0 + 1e-5;
/// Bounds are `i128`s, and a unit is added to them afterwards.
const MOST_BOUND_BITS: usize = 126;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Every factor is a whole number, so nothing is truncated.
    Whole,
    /// Mantissas have this many bits.
    Direct { mantissa_bits: i32 },
    /// The secret leaves too little room for a mantissa, so it is cut in two first.
    Split,
}

/// c = `mantissa` / 2^`shift`.
#[derive(Clone, Copy)]
struct Factor {
    mantissa: f64,
    shift: usize,
}

impl Factor {
    fn new(value: f64, method: Method, ring_bits: usize) -> Self {
        let product_bits = (ring_bits - TRUNCATION_HEADROOM) as i32;
        let shift = match method {
            Method::Whole => 0,
            Method::Direct { mantissa_bits } => (mantissa_bits - exponent_of(value)).clamp(1, product_bits),
            // The low part has s bits, and the mantissa s more than the factor. One bit is for its rounding.
            Method::Split => ((product_bits - 1 - exponent_of(value)) / 2).clamp(1, product_bits),
        };
        Self {
            mantissa: (value * power_of_two(shift)).round_ties_even(),
            shift: shift as usize,
        }
    }

    fn rounded(self) -> f64 {
        self.mantissa / power_of_two(self.shift as i32)
    }
}

pub async fn times_real<E: Engine>(cx: &Context<E>, x: Number<E>, factor: f64) -> Number<E> {
    let factors = Literal::splat(ElementType::F64, &[x.count()], factor);
    times_public(cx, x, &factors).await
}

pub async fn times_public<E: Engine>(cx: &Context<E>, x: Number<E>, factors: &Literal) -> Number<E> {
    if !factors.element.is_float() {
        let (units, bounds) = cx.encode(factors);
        return Number {
            secret: x.secret.times_each(&units.elements()),
            bounds: x.bounds.times(bounds),
            scale: 0,
        };
    }

    // There is one distinct factor, or one for each element.
    let values = Literal::from_cells(factors.element, factors.cells().distinct()).floats();
    // A huge factor's products are replaced afterwards. See `tensors::specials`.
    let huge = cx.stand_in();
    let values: Vec<_> = values.into_iter().map(|value| value.clamp(-huge, huge)).collect();
    let method = method(cx, x.bounds, &values);
    let factors: Vec<_> = values
        .into_iter()
        .map(|value| Factor::new(value, method, cx.ring_bits()))
        .collect();

    let bounds = product_bounds(x.bounds, &factors);
    let mantissas = for_each_element(&factors, x.count(), |factor| E::Ring::from_float(factor.mantissa));
    let secret = match method {
        Method::Whole => x.secret.times_each(&mantissas),
        Method::Direct { .. } => shift_down(cx, x.secret.times_each(&mantissas), &factors).await,
        Method::Split => {
            // With x = 2^s·high + low, the product is C·high + C·low / 2^s.
            let high = shift_down(cx, x.secret.clone(), &factors).await;
            let steps = for_each_element(&factors, x.count(), |factor| E::Ring::ONE << factor.shift);
            let low = x.secret - &high.times_each(&steps);
            drop(steps);
            shift_down(cx, low.times_each(&mantissas), &factors).await + &high.times_each(&mantissas)
        }
    };
    Number {
        secret,
        bounds,
        scale: x.scale,
    }
}

fn method<E: Engine>(cx: &Context<E>, secret: Bounds, values: &[f64]) -> Method {
    let room = (cx.ring_bits() - TRUNCATION_HEADROOM) as i32 - secret.magnitude_bits() as i32;
    let mantissa_bits = room.min(f64::MANTISSA_DIGITS as i32);
    if values.iter().all(|value| value.fract() == 0.0) {
        Method::Whole
    } else if mantissa_bits < cx.fraction_bits() as i32 {
        Method::Split
    } else {
        Method::Direct { mantissa_bits }
    }
}

/// For the factors as they are rounded, and with a unit more for the truncation.
fn product_bounds(secret: Bounds, factors: &[Factor]) -> Bounds {
    let rounded = || factors.iter().map(|factor| factor.rounded());
    let extremes = [rounded().fold(f64::MAX, f64::min), rounded().fold(f64::MIN, f64::max)];
    let corner = |bound: i128, factor: f64| (bound as f64 * factor * BOUNDS_SLACK) as i128;
    let corners = extremes.map(|factor| [corner(secret.low, factor), corner(secret.high, factor)]);
    let products = Bounds::of_values(corners.as_flattened()).clamped(Bounds::within(MOST_BOUND_BITS));
    products.union(Bounds::ZERO).plus(Bounds::new(-1, 1))
}

fn for_each_element<R: Ring>(factors: &[Factor], count: usize, word: impl Fn(&Factor) -> R) -> Vec<R> {
    if factors.len() == count {
        factors.iter().map(word).collect()
    } else {
        vec![word(&factors[0]); count]
    }
}

async fn shift_down<E: Engine>(cx: &Context<E>, x: E::Secret, factors: &[Factor]) -> E::Secret {
    if let [factor] = factors {
        return cx.engine.shift_down(x, factor.shift).await;
    }
    let shifts: Vec<_> = factors.iter().map(|factor| factor.shift).collect();
    cx.engine.shift_down(x, &shifts[..]).await
}
