//! Division by public floats, in fixed point. As for a secret divisor, a quotient that fixed point can hold comes out
//! exactly.

use tallix_engine::{Engine, Operation, Profile};
use tallix_tensor::{CellType, Cells, ElementType, Literal};

use super::TRUNCATION_HEADROOM;
use super::context::Context;
use super::division::{GUARD_BITS, nearest};
use super::factors::times_public;
use super::number::Number;
use super::rings::{narrowed, widened};
use super::rounding::floor_shift;
use crate::bounds::Bounds;
use crate::support::power_of_two;

/// The truncations of [`in_two_digits`], if the first digit takes two.
const TRUNCATIONS_FOR_DIGITS: usize = 3;

/// No divisor may be zero.
pub async fn divide_by_public<E: Engine>(cx: &Context<E>, x: Number<E>, divisors: &Literal) -> Number<E> {
    match Reciprocal::of(&x, divisors).filter(|reciprocal| reciprocal.pays(cx, x.count())) {
        Some(reciprocal) => Box::pin(in_one_digit(cx, x, reciprocal)).await,
        None => in_two_digits(cx, x, divisors).await,
    }
}

/// ⌈2^`shift` / `divisor`⌉ is so precise that its product with x is off by less than 1 / (2·`divisor`). No quotient is
/// that near to a half without being one, so the product rounds to the nearest quotient.
#[derive(Clone, Copy)]
struct Reciprocal {
    divisor: u32,
    shift: usize,
}

impl Reciprocal {
    /// For a count, as in a mean, if the product fits the wide ring. A power of two needs only a truncation.
    fn of<E: Engine>(x: &Number<E>, divisors: &Literal) -> Option<Self> {
        let value = divisors.uniform()?;
        let divisor = value as u32;
        let is_count = f64::from(divisor) == value && !divisor.is_power_of_two();
        let magnitude_bits = x.bounds.magnitude_bits();
        let shift = magnitude_bits + divisor.checked_ilog2()? as usize + 2;
        // The reciprocal has two bits more than x, and adding a half takes another.
        let product_bits = 2 * magnitude_bits + 3;
        let fits = product_bits < u128::BITS as usize - TRUNCATION_HEADROOM;
        (is_count && fits).then_some(Self { divisor, shift })
    }

    /// It sends more bytes than two digits do, in fewer rounds. Few are saved unless its long rounding takes only one.
    fn pays<E: Engine>(self, cx: &Context<E>, count: usize) -> bool {
        let own = cx.engine.profile();
        let wide = own.wide();
        let price = |profile: &dyn Profile, operation| own.round_price().of(&profile.cost(&operation, count));
        let truncation = || Operation::ShiftDown {
            shift: cx.ring_bits() / 2,
        };
        let rounding = |shift| Operation::FloorShift { shift };
        let one_digit = price(&*wide, truncation()) + price(&*wide, rounding(self.shift));
        let two_digits = TRUNCATIONS_FOR_DIGITS as u64 * price(own, truncation()) + price(own, rounding(GUARD_BITS));
        let rounds_at_once = wide.cost(&rounding(self.shift), count).waits() == 1;
        rounds_at_once && one_digit < two_digits
    }
}

async fn in_one_digit<E: Engine>(
    cx: &Context<E>,
    x: Number<E>,
    Reciprocal { divisor, shift }: Reciprocal,
) -> Number<E> {
    let divisor = i128::from(divisor);
    let bounds = Bounds::new(x.bounds.low / divisor - 1, x.bounds.high / divisor + 1);
    let wide = cx.wide();
    let product = widened(cx, &wide, x).await.times((1 << shift) / divisor + 1);
    let quotient = floor_shift(&wide, product.plus_units(1 << (shift - 1)), shift).await;
    narrowed(cx, quotient).known_within(bounds)
}

/// The first digit is a product with the divisors' reciprocals.
async fn in_two_digits<E: Engine>(cx: &Context<E>, x: Number<E>, divisors: &Literal) -> Number<E> {
    /// That product has a mantissa of at least the job's fraction bits, and is truncated up to twice.
    const ERROR_BITS: usize = 2;
    let element = divisors.element;
    let each = |of: ElementType, f: &dyn Fn(f64) -> f64| {
        Literal::from_cells(of, divisors.cells().map(|cell| of.cell(f(element.float(cell)))))
    };
    let reciprocals = each(ElementType::F64, &f64::recip);
    let first = times_public(cx, x.clone(), &reciprocals).await;

    // A power of two needs no second digit. A divisor that fixed point cannot hold has no exact quotients.
    let values = Literal::from_cells(element, divisors.cells().distinct()).floats();
    let is_held_at = |scale: &usize| {
        values
            .iter()
            .all(|value| (value * power_of_two(*scale as i32)).fract() == 0.0)
    };
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let are_powers_of_two = values.iter().all(|value| libm::frexp(*value).0.abs() == 0.5);
    let is_worth_it = !are_powers_of_two && largest <= cx.format.limit().min(f64::from(u32::MAX));
    let Some(scale) = [0, cx.fraction_bits().min(u32::BITS as usize - 2)]
        .into_iter()
        .find(is_held_at)
        .filter(|_| is_worth_it)
    else {
        return first;
    };

    let units = each(ElementType::I64, &|divisor| divisor * power_of_two(scale as i32));
    let taken = times_public(cx, first.clone(), &units).await.read_at(x.scale + scale);
    let most_left = (x.bounds.absolute().high >> cx.fraction_bits()) + largest.ceil() as i128;
    let rest = (x - &taken).known_within(Bounds::new(-1, 1).scaled(most_left << (ERROR_BITS + scale)));
    let rest_scale = rest.scale.max(first.scale + GUARD_BITS);
    let second = times_public(cx, rest.refined(rest_scale), &reciprocals).await;
    let bounds = first.bounds;
    (nearest(cx, second).await + &first).known_within(bounds)
}
