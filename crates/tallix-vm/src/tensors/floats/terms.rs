//! The ways from floats to aligned terms, and from their totals back to floats.

use tallix_engine::{Engine, join};
use tallix_tensor::ElementType;

use crate::arithmetic::class::Infinities;
use crate::arithmetic::fields::Fields;
use crate::arithmetic::{Context, Tile};
use crate::floats::Float;
use crate::floats::patterns::{packed, precision, unpacked};
use crate::floats::sums::Term;
use crate::support::{only, unpack};
use crate::tensors::tiles::tiled;
use crate::tensors::value::Value;
use crate::weight::Weight;

/// The tiles of a [`Term`], in the order in which [`aligned`] takes them.
pub fn term_tiles<E: Engine>(term: Term<E>) -> [Tile<E>; 3] {
    [
        Tile::Bits(term.is_positive),
        Tile::Bits(term.is_negative),
        Tile::Number(term.mantissa),
    ]
}

/// What a sum needs of each of its terms. All have one shape.
pub struct Addends<E: Engine> {
    /// As [`aligned`] takes them.
    pub terms: [Value<E>; 3],
    pub exponents: Value<E>,
    /// The two bits of [`Infinities`].
    pub infinities: [Value<E>; 2],
}

impl<E: Engine> Addends<E> {
    pub async fn of(cx: &Context<E>, floats: Value<E>) -> Self {
        let fields = Fields::of_float(floats.element());
        let take_apart = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
            let x = unpacked(cx, only(tiles), fields).await;
            let (term, infinities) = join(Term::of(cx, &x), x.class.infinities(cx)).await;
            let others = [
                Tile::Number(x.exponent),
                Tile::Bits(infinities.has_positive),
                Tile::Bits(infinities.has_negative),
            ];
            term_tiles(term).into_iter().chain(others).collect()
        };
        let parts = tiled(cx, vec![floats], ElementType::I64, Weight::FLOAT_PARTS, take_apart).await;
        let [
            is_positive,
            is_negative,
            mantissas,
            exponents,
            has_positive,
            has_negative,
        ] = unpack(parts);
        Self {
            terms: [is_positive, is_negative, mantissas],
            exponents,
            infinities: [has_positive, has_negative],
        }
    }
}

/// The bits by which a sum of so many terms can outgrow the largest. Each term gives up as many.
pub fn growth(terms: usize) -> usize {
    terms.next_power_of_two().ilog2() as usize
}

/// Each term as a multiple of 2^`top`, as long as the ring allows and less its lowest `dropped` bits.
pub async fn aligned<E: Engine>(
    cx: &Context<E>,
    terms: [Value<E>; 3],
    exponents: Value<E>,
    top: &Value<E>,
    dropped: usize,
) -> Value<E> {
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let [is_positive, is_negative, mantissa, exponent, top] = unpack(tiles);
        let gap = top.into_number(cx) - &exponent.into_number(cx);
        let term = Term {
            is_positive: is_positive.into_bits(cx),
            is_negative: is_negative.into_bits(cx),
            mantissa: mantissa.into_number(cx),
        };
        let product = term.aligned(cx, &gap, term.longest_reach(cx)).await;
        drop((term, gap));
        let scale = product.scale - dropped;
        vec![Tile::Number(product.settle(cx, scale).await)]
    };
    let top = top.stretch(exponents.shape());
    let operands = terms.into_iter().chain([exponents, top]).collect();
    only(tiled(cx, operands, ElementType::I64, Weight::FLOAT_PARTS, kernel).await)
}

/// Sums of aligned terms. All have one shape.
pub struct Totals<E: Engine> {
    /// Of the finite terms, in fixed point.
    pub sums: Value<E>,
    /// What the terms were aligned to.
    pub exponents: Value<E>,
    /// The two bits of [`Infinities`].
    pub infinities: [Value<E>; 2],
}

impl<E: Engine> Totals<E> {
    pub async fn rounded(self, cx: &Context<E>, element: ElementType) -> Value<E> {
        let fields = Fields::of_float(element);
        let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
            let [sum, exponent, has_positive, has_negative] = unpack(tiles);
            let infinities = Infinities {
                has_positive: has_positive.into_bits(cx),
                has_negative: has_negative.into_bits(cx),
            };
            let sum = Float::of_fixed(cx, sum.into_number(cx), precision(fields)).await;
            let class = sum.class.with(cx, &infinities).await;
            let sum = sum.with_class(class).raised(&exponent.into_number(cx));
            vec![Tile::Number(packed(cx, sum, fields).await)]
        };
        let operands = [self.sums, self.exponents].into_iter().chain(self.infinities).collect();
        only(tiled(cx, operands, element, Weight::FLOAT_ARITHMETIC, kernel).await)
    }
}
