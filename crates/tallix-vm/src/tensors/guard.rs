//! Bounds that hold for any input, for jobs that mix owners.
//!
//! Comparisons read only as many bits as the bounds call for. A client who sent an oversized share, or made a product
//! overflow, could otherwise push anything through a `clip` that another owner had approved. So a guarded job
//! *confines* every value whose bounds rest on a promise: it keeps only as many low bits as they need. That changes no
//! honest value, and tells nobody whether it changed anything.

use tallix_engine::Engine;
use tallix_ir::{Binary, Op, Unary};

use super::compact::Operand;
use super::tiles::tiled_numbers;
use super::value::{Marked, SecretTensor, Value};
use crate::arithmetic::rounding::wrap;
use crate::arithmetic::{Context, Number, TRUNCATION_HEADROOM};
use crate::bounds::Bounds;
use crate::weight::Weight;

/// Keeps as many low bits of a value as its bounds need. One that is within them stays as it is.
pub async fn confine<E: Engine>(cx: &Context<E>, value: Value<E>) -> Value<E> {
    if let Value::Marked(Marked { numbers, nans }) = value {
        let numbers = Box::pin(confine(cx, Value::Secret(numbers))).await.into_secret(cx);
        return Value::Marked(Marked { numbers, nans });
    }
    let Value::Secret(SecretTensor { element, bounds, .. }) = value else {
        return value;
    };
    let Some(span) = bounds.high.checked_sub(bounds.low) else {
        return value;
    };
    let bits = Bounds::new(0, span).width() - 1;
    if bits >= cx.ring_bits() || bounds.width() > cx.ring_bits() {
        return value;
    }
    let kernel = async move |cx: &Context<E>, [x]: [Number<E>; 1]| {
        let mut wrapped = wrap(cx, x, bounds.low, bits).await;
        wrapped.bounds.stand_ins = bounds.stand_ins;
        wrapped
    };
    tiled_numbers(cx, [value], element, Weight::COMPARISON, kernel).await
}

/// What the bounds of an op's fixed-point results rest on. Whole numbers and patterns are exact for every input.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    /// The operands' bounds alone.
    Operands,
    /// The promise that a product stays in the stated range.
    ProductInRange,
    /// The promise that the operands are in the op's domain, and that its result is in the stated range.
    Domain,
    /// Other ops, in its regions, each of which is guarded itself. Or it only moves values around.
    Regions,
}

/// It has no catch-all arm, so a new op cannot pass unguarded.
fn basis(op: &Op, is_public: &[bool]) -> Basis {
    use {Binary::*, Unary::*};
    match op {
        // The product with a public factor is given all the room that the operand's bounds call for.
        Op::Binary(Multiply) if is_public.contains(&true) => Basis::Operands,
        Op::Binary(Divide) if is_public[1] => Basis::Operands,
        Op::Binary(Multiply) | Op::SumOfProducts | Op::Dot(_) => Basis::ProductInRange,
        Op::Binary(Divide | Remainder | Power | Atan2) | Op::ReducePrecision { .. } => Basis::Domain,
        Op::Moment { .. } | Op::Normalise { .. } => Basis::Domain,
        Op::Binary(Add | Subtract | SubtractMaximum | Maximum | Minimum | NextAfter) => Basis::Operands,

        Op::Unary(Negate | Abs | Sign | Canonical | Floor | Ceil | RoundAway | RoundEven) => Basis::Operands,
        // These test their operand, and use their table only inside its domain.
        Op::Unary(Logistic | Tanh | Erf | Erfc | Silu | Softplus | GeluTanh | GeluErf) => Basis::Operands,
        Op::Unary(Sqrt | Rsqrt | Cbrt | Log | Log2 | Log1p | Exp | ExpNonPositive | Exp2 | Expm1)
        | Op::Unary(Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh)
        | Op::Unary(ErfInv | Dawson | ScaledErfc | BesselI0e | BesselI1e | Gamma | Lgamma | Digamma) => Basis::Domain,

        // These give integers or booleans, whose arithmetic is exact.
        Op::Unary(Not | Popcnt | CountLeadingZeros | IsFinite | IsNan)
        | Op::Binary(And | Or | Xor | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical)
        | Op::Compare { .. } => Basis::Operands,

        Op::Select | Op::Convert(_) | Op::WholeFactor(_) | Op::Bitcast(_) => Basis::Operands,
        Op::Move(_) | Op::DynamicSlice(_) | Op::DynamicUpdateSlice | Op::Gather { .. } | Op::SelectAndScatter(_) => {
            Basis::Operands
        }
        Op::Reorder { .. } | Op::Bisect(_) | Op::Reveal | Op::SecretRandom(_) => Basis::Operands,
        Op::Scatter(_)
        | Op::Map
        | Op::Reduce { .. }
        | Op::ReduceWindow(_)
        | Op::Scan { .. }
        | Op::Sort { .. }
        | Op::While
        | Op::Case => Basis::Regions,

        // These never have a secret operand. If one ever does, it is not trusted.
        Op::Constant(_) | Op::Iota { .. } | Op::MultiplyAdd | Op::Random { .. } | Op::RandomBits { .. } => {
            Basis::Domain
        }
    }
}

/// Watches one run of one op.
pub struct Guard {
    basis: Basis,
    has_wrapped_operand: bool,
}

impl Guard {
    /// A float whose bounds come near the ring's size may have wrapped, so that not even its sign is known. Its bounds
    /// become the whole ring.
    pub fn before<E: Engine>(cx: &Context<E>, op: &Op, operands: &mut [Operand<E>]) -> Self {
        let highest = Bounds::unsigned(cx.ring_bits() - 1).high;
        let mut has_wrapped_operand = false;
        for operand in operands.iter_mut() {
            if let Some(x) = operand.outline_mut()
                && cx.is_fixed(x.element)
                && x.bounds.magnitude_bits() >= cx.ring_bits() - TRUNCATION_HEADROOM
            {
                x.bounds.low = (!highest).max(-i128::MAX);
                x.bounds.high = highest;
                has_wrapped_operand = true;
            }
        }
        let is_public: Vec<_> = operands.iter().map(|operand| operand.public().is_some()).collect();
        Self {
            basis: basis(op, &is_public),
            has_wrapped_operand,
        }
    }

    /// A result, with bounds that hold even if the operands were outside the op's domain, or it overflowed.
    pub async fn after<E: Engine>(&self, cx: &Context<E>, result: Value<E>) -> Value<E> {
        match (self.basis, result) {
            (Basis::Regions, result) => result,
            (_, result) if self.has_wrapped_operand => confine(cx, result).await,
            (_, result) if !cx.is_fixed(result.element()) => result,
            (Basis::Domain, result) => confine(cx, result).await,
            (Basis::ProductInRange, mut result) => {
                if let Some(x) = result.numbers_mut()
                    && x.bounds.absolute().high >= cx.stated_range(x.scale).high
                {
                    // Whatever a truncation is given, it leaves no more than the ring's bits less those that it drops,
                    // and a carry.
                    x.bounds = x.bounds.union(Bounds::within(cx.ring_bits() + 1 - x.scale));
                }
                result
            }
            (Basis::Operands, result) => result,
        }
    }
}
