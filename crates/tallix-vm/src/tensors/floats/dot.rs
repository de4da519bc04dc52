//! `dot_general`, as one product of fixed-point matrices in the wide ring.
//!
//! **Algebra.** Each line of each operand is aligned to its largest exponent, and a result gets the sum of the two. That
//! alone would lose a column that is in small units, and meets large weights. So the operands are first *balanced*: at
//! each depth, the operand with fewer lines hands its largest exponent to the other, which changes no term. If it has
//! one line, the other then holds the exponent of each term, and the product is as accurate as a sum.
//!
//! Zeros, infinities and NaN take no part in any of that. `signals` finds the results that they decide.
//!
//! **Source.** The alignment of whole sums is that of Rathee and others, "Secure Floating-Point Training" (USENIX
//! Security 2023).

use tallix_engine::{BitVector, Engine, Portable, join};
use tallix_ir::{Binary, DotAxes};
use tallix_tensor::{ElementType, Literal};

use super::terms::{Totals, aligned, term_tiles};
use crate::arithmetic::fields::Fields;
use crate::arithmetic::select::weigh;
use crate::arithmetic::{Context, Tile};
use crate::floats::ROUNDING_HEADROOM;
use crate::floats::elementwise::is_wide;
use crate::floats::patterns::unpacked;
use crate::floats::sums::Term;
use crate::support::{only, unpack};
use crate::tensors::dot::secret_dot;
use crate::tensors::elementwise::binary;
use crate::tensors::lines::{DEPTH_AXIS, LINE_AXIS, along, in_lines, line_axes, outer};
use crate::tensors::positions::Strided;
use crate::tensors::rings::{narrowed, widened};
use crate::tensors::signals::{Signals, infinities_of_product};
use crate::tensors::tiles::tiled;
use crate::tensors::value::{SecretTensor, Value};
use crate::weight::Weight;

/// An element that is not regular has its exponent lowered by 2^this times the type's span of exponents. That is below
/// any sum or difference of two others.
const LOWERING_BITS: usize = 2;

/// At least one operand is secret.
pub async fn dot<E: Engine>(cx: &Context<E>, [left, right]: [Value<E>; 2], axes: &DotAxes) -> Value<E> {
    let element = left.element();
    let shape = axes.result_shape(left.shape(), right.shape());
    if left.count() == 0 || right.count() == 0 {
        return Value::Public(Literal::splat(element, &shape, 0.0));
    }
    if !is_wide(element) {
        return Box::pin(in_ring(cx, [left, right], axes)).await.reshape(&shape);
    }
    let wide = cx.wide();
    let (left, right) = join(widened(cx, &wide, left, 0), widened(cx, &wide, right, 0)).await;
    narrowed::<E>(Box::pin(in_ring(&wide, [left, right], axes)).await).reshape(&shape)
}

/// What `kernel` makes of each element of the operand on `side`, as [batch, line, depth]. A convolution's windows overlap,
/// and each of their elements is worked on only once.
async fn in_parts<E: Engine>(
    cx: &Context<E>,
    x: Value<E>,
    axes: &DotAxes,
    side: usize,
    kernel: impl AsyncFn(&Context<E>, Vec<Tile<E>>) -> Vec<Tile<E>> + Portable,
) -> Vec<Value<E>> {
    let overlap = x.numbers().and_then(|x| {
        let windows = Strided {
            shape: x.shares.shape().to_vec(),
            strides: x.shares.strides().to_vec(),
        };
        Some((Value::Secret(x.with_shares(x.shares.overlapped()?)), windows))
    });
    let (source, windows) = match overlap {
        Some((source, windows)) => (source, Some(windows)),
        None => (in_lines(&x, axes, side), None),
    };
    drop(x);
    let parts = tiled(cx, vec![source], ElementType::I64, Weight::FLOAT_PARTS, kernel).await;
    match windows {
        Some(windows) => parts
            .iter()
            .map(|part| in_lines(&part.moved(&windows), axes, side))
            .collect(),
        None => parts,
    }
}

/// An operand's regular elements, as [batch, line, depth].
struct Operand<E: Engine> {
    terms: [Value<E>; 3],
    /// With the lowering. The operand that hands its exponents over also has them lowered twice.
    exponents: Vec<Value<E>>,
}

impl<E: Engine> Operand<E> {
    async fn of(
        cx: &Context<E>,
        x: Value<E>,
        axes: &DotAxes,
        side: usize,
        hands_over: bool,
    ) -> (Self, Signals<Value<E>>) {
        let fields = Fields::of_float(x.element());
        let take_apart = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
            let x = unpacked(cx, only(tiles), fields).await;
            let is_irregular = [x.class.is_regular().not()];
            let distance = [-1 << (fields.exponent + LOWERING_BITS)];
            let parts = join(Term::of(cx, &x), weigh(cx, &is_irregular, &distance, 0));
            let ((term, lowering), signals) = join(parts, Signals::of(cx, &x.class)).await;
            let lowered = x.exponent + &lowering;
            let twice = hands_over.then(|| lowering + &lowered);
            let numbers = [signals.signal, signals.count, lowered].into_iter().chain(twice);
            term_tiles(term).into_iter().chain(numbers.map(Tile::Number)).collect()
        };
        let mut parts = in_parts(cx, x, axes, side, take_apart).await;
        let exponents = parts.split_off(parts.len() - 1 - usize::from(hands_over));
        let [is_positive, is_negative, mantissas, signal, count] = unpack(parts);
        (
            Self {
                terms: [is_positive, is_negative, mantissas],
                exponents,
            },
            Signals { signal, count },
        )
    }

    /// Hands the largest exponent at each depth to `other`.
    async fn balance(&mut self, cx: &Context<E>, other: &mut Self) {
        // At a depth with no regular element, the subtraction undoes one lowering.
        let [once, twice] = unpack(std::mem::take(&mut self.exponents));
        let largest = along(cx, Binary::Maximum, &once, LINE_AXIS).await;
        self.exponents = vec![binary(cx, Binary::Subtract, &twice, &largest.stretch(twice.shape())).await];
        let own = other.exponents.remove(0);
        other.exponents = vec![binary(cx, Binary::Add, &own, &largest.stretch(own.shape())).await];
    }

    /// With at most `bits` bits each.
    async fn aligned(self, cx: &Context<E>, wide: &Context<E::Wide>, bits: usize) -> Aligned<E> {
        let exponents = only(self.exponents);
        let top = along(cx, Binary::Maximum, &exponents, DEPTH_AXIS).await;
        let terms = aligned(cx, self.terms, exponents, &top, 0).await;
        let dropped = (cx.ring_bits() - ROUNDING_HEADROOM).saturating_sub(bits);
        Aligned {
            terms: widened(cx, wide, terms, dropped).await.into_secret(wide),
            top,
        }
    }
}

struct Aligned<E: Engine> {
    terms: SecretTensor<E::Wide>,
    /// Each line's largest exponent.
    top: Value<E>,
}

/// The result is [batch, left line, right line].
async fn in_ring<E: Engine>(cx: &Context<E>, [left, right]: [Value<E>; 2], axes: &DotAxes) -> Value<E> {
    let left_hands_over = left.count() < right.count();
    let element = left.element();
    let ((left, left_signals), (right, right_signals)) = join(
        Operand::of(cx, left, axes, 0, left_hands_over),
        Operand::of(cx, right, axes, 1, !left_hands_over),
    )
    .await;
    let infinities = infinities_of_product(cx, left_signals, right_signals);
    let ((sums, exponents), infinities) = join(finite_product(cx, left, right), infinities).await;
    let totals = Totals {
        sums,
        exponents,
        infinities,
    };
    totals.rounded(cx, element).await
}

/// The sums in fixed point, and their exponents.
async fn finite_product<E: Engine>(
    cx: &Context<E>,
    mut left: Operand<E>,
    mut right: Operand<E>,
) -> (Value<E>, Value<E>) {
    let depth = left.exponents[0].shape()[DEPTH_AXIS];
    if left.exponents.len() > right.exponents.len() {
        left.balance(cx, &mut right).await;
    } else {
        right.balance(cx, &mut left).await;
    }

    // The two operands share the bits that the sum's growth leaves.
    let wide = cx.wide();
    let growth = depth.next_power_of_two().ilog2() as usize;
    let bits = (wide.ring_bits() - ROUNDING_HEADROOM - growth) / 2;
    let (left, right) = join(left.aligned(cx, &wide, bits), right.aligned(cx, &wide, bits)).await;
    let exponents = outer(cx, Binary::Add, &left.top, &right.top).await;

    // A product drops as many bits as its operands have fraction bits. So they are read at the scale that leaves what
    // this ring can round.
    let bounds = left.terms.bounds.times(right.terms.bounds).scaled(depth as i128);
    let dropped = bounds
        .magnitude_bits()
        .saturating_sub(cx.ring_bits() - ROUNDING_HEADROOM);
    let scale = left.terms.scale + right.terms.scale - dropped;
    let [left, right] = [left.terms, right.terms].map(|terms| SecretTensor {
        scale: dropped,
        ..terms
    });
    let sums = secret_dot(&wide, left, right, &line_axes(), bounds)
        .await
        .into_secret(&wide);
    (narrowed(Value::Secret(SecretTensor { scale, ..sums })), exponents)
}
