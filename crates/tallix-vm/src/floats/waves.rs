//! Sine and cosine, for an angle of any size.
//!
//! **Algebra.** The angle is M·2^e, for a whole M. In turns it is M·(2^e·c), where c is the turns in one unit of angle,
//! and whole turns do not matter. So only a window of c's digits counts, which is looked up by e. What is left beyond the
//! nearest half turn is r, and the sine is ±r·h(r) for a tabulated h.
//!
//! **Source.** The reduction of Payne and Hanek, "Radian Reduction for Trigonometric Functions" (SIGNUM Newsletter,
//! 1983).

use std::f64::consts::TAU;

use tallix_engine::{BitVector, Choice, Engine, join, join_all};

use super::curves::over_x;
use super::float::Float;
use super::rounding::ROUNDING_HEADROOM;
use crate::arithmetic::compare::{Extreme, below, extreme, is_negative};
use crate::arithmetic::fit::Interval;
use crate::arithmetic::products::{exact_product, rescale};
use crate::arithmetic::rounding::low_bits;
use crate::arithmetic::tables::entries;
use crate::arithmetic::{Context, Number};
use crate::bounds::Bounds;
use crate::support::{Boxed, power_of_two};

/// The turns in one unit of angle: the binary digits after the point, the highest first.
#[derive(Clone, Copy)]
pub struct Unit(&'static [u64]);

/// 1 / 2π, as far as the largest `f64` needs.
pub const RADIANS: Unit = Unit(&[
    0x28BE_60DB_9391_054A,
    0x7F09_D5F4_7D4D_3770,
    0x36D8_A566_4F10_E410,
    0x7F94_58EA_F7AE_F158,
    0x6DC9_1B8E_9093_74B8,
    0x0192_4BBA_8274_6487,
    0x3F87_7AC7_2C4A_69CF,
    0xBA20_8D7D_4BAE_D121,
    0x3A67_1C09_AD17_DF90,
    0x4E64_758E_60D4_CE7D,
    0x2721_17E2_EF7E_4A0E,
    0xC7FE_25FF_F781_6603,
    0xFBCB_C462_D682_9B47,
    0xDB4D_9FB3_C9F2_C26D,
    0xD3D1_8FD9_A797_FA8B,
    0x5D49_EEB1_FAF9_7C5E,
    0xCF41_CE7D_E294_A4BA,
    0x9AFE_D7EC_47E3_5742,
]);

/// For sin πx.
pub const HALF_TURNS: Unit = Unit(&[1 << 63]);

impl Unit {
    /// The low `width` bits of ⌊c·2^`power`⌋.
    fn window(self, power: i128, width: usize) -> i128 {
        let digit = |place: i128| {
            let word = usize::try_from(place).ok().and_then(|place| self.0.get(place / 64));
            word.map_or(0, |word| i128::from(word >> (63 - place % 64) & 1))
        };
        (power - width as i128..power).fold(0, |window, place| window << 1 | digit(place))
    }

    fn turns(self) -> f64 {
        self.0[0] as f64 * power_of_two(-64)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wave {
    Sine,
    Cosine,
}

/// The entry at `index` of a column that may be longer than a table. The index must be inside it.
async fn long_entry<E: Engine>(cx: &Context<E>, index: &Number<E>, column: &[i128]) -> Number<E> {
    let page_length = cx.ring_bits();
    let line = low_bits(cx, index, page_length.ilog2() as usize).await;
    let read = async |page: &[i128]| entries(cx, &line.secret, [page.to_vec()]).await;
    let starts: Vec<_> = (0..=column.len().next_multiple_of(page_length) as i128)
        .step_by(page_length)
        .collect();
    let (pages, are_above) = join(
        join_all(column.chunks(page_length).map(read)),
        below(cx, index, &starts),
    )
    .await;

    let is_on_page = |[start, end]: &[E::Bits; 2]| start.clone().xor(end);
    let are_on_pages: Vec<_> = are_above.array_windows().map(is_on_page).collect();
    let entries = pages.iter().map(|[entry]| Choice::Secret(&entry.secret));
    let choices: Vec<_> = are_on_pages.iter().zip(entries).collect();
    Number {
        secret: cx.engine.sum_of_choices(&choices).await,
        bounds: Bounds::of_values(column),
        scale: 0,
    }
}

/// |x| in turns. It is right modulo one turn, and what it has above that means nothing.
async fn turns<E: Engine>(cx: &Context<E>, x: &Float<E>, unit: Unit) -> Number<E> {
    // The window's error is multiplied by M. A float can come about as near to a half turn as it has bits, and the
    // distance needs its own precision.
    let scale = (3 * x.precision).min(cx.ring_bits() - ROUNDING_HEADROOM);
    // Below this exponent the square of the angle is lost, so the cosine and h are what they are at 0.
    let least_exponent = -(x.precision as i128) / 2 - 1;
    let least = x.exponent.constant(cx, least_exponent);
    let exponent = extreme(cx, Extreme::Larger, x.exponent.clone(), least).await;

    let window = |exponent: i128| unit.window(scale as i128 + exponent - x.mantissa.scale as i128, scale);
    let windows: Vec<_> = (least_exponent..=exponent.bounds.high).map(window).collect();
    let window = long_entry(cx, &exponent.plus_units(-least_exponent), &windows).await;
    exact_product(cx, &x.mantissa, &window).await.read_at(scale)
}

/// x is as it was unpacked.
pub fn wave<'a, E: Engine>(cx: &'a Context<E>, x: &'a Float<E>, unit: Unit, wave: Wave) -> Boxed<'a, Float<E>> {
    Box::pin(async move {
        let phase = if wave == Wave::Sine { 0.0 } else { 0.25 };
        let from_trough = turns(cx, x, unit).await.plus(phase + 0.25);
        let scale = from_trough.scale;
        let in_half_turn = low_bits(cx, &from_trough, scale - 1).await;
        let half_turns = from_trough - &in_half_turn;
        let fixed_rest = in_half_turn.plus(-0.25);

        let parts = join(
            Float::of_fixed(cx, fixed_rest.clone(), x.precision),
            rescale(cx, fixed_rest, x.table_scale()),
        );
        let ((mut rest, at), is_rising) = join(parts, cx.engine.is_zero(&half_turns.secret, scale)).await;
        let mut flips = is_rising.not();
        if wave == Wave::Sine {
            // An angle below a half needs no reduction, and keeps its relative precision without one.
            let is_small = is_negative(cx, &x.exponent.clone().plus_units(1)).await;
            let unreduced = x.size(cx).times(cx, &x.constant(cx, unit.turns())).await;
            rest = Float::chosen(cx, &is_small, &unreduced, &rest).await;
            flips = flips.xor(&x.class.is_negative);
        }

        let h = over_x(|turns| libm::sin(TAU * turns), TAU);
        let is_negative = flips.xor(&rest.class.is_negative);
        let size = rest
            .times_curve(cx, at, "sine / x", Interval::new(-0.25, 0.25), h)
            .await;
        size.with_sign(&is_negative)
    })
}
