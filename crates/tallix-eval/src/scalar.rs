//! Element-wise ops on single cells.

use std::cmp::Ordering;

use tallix_ir::{Binary, Unary};
use tallix_tensor::{CellType, ElementType, FloatFields};

use crate::functions;

pub fn unary(op: Unary, element: ElementType, cell: u64) -> u64 {
    if element.is_float() {
        let x = element.float(cell);
        return match op {
            Unary::IsFinite => x.is_finite().into(),
            Unary::IsNan => x.is_nan().into(),
            _ => element.cell(functions::real(op, x)),
        };
    }
    let x = element.integer(cell);
    let bits = ElementType::Unsigned(element.bits()).wrap(cell);
    element.wrap(match op {
        Unary::Abs => x.unsigned_abs() as u64,
        Unary::Negate => -x as u64,
        Unary::Sign => x.signum() as u64,
        Unary::Not => !cell,
        Unary::Popcnt => bits.count_ones().into(),
        Unary::CountLeadingZeros => (bits.leading_zeros() + element.bits() - 64).into(),
        _ => unreachable!("the verifier gives the other ops only floats"),
    })
}

pub fn binary(op: Binary, element: ElementType, x: u64, y: u64) -> u64 {
    if op == Binary::NextAfter {
        return next_after(element, x, y);
    }
    if element.is_float() {
        return element.cell(float_binary(op, element.float(x), element.float(y)));
    }
    let unsigned = |cell| ElementType::Unsigned(element.bits()).wrap(cell);
    let a = element.integer(x);
    let b = element.integer(y);
    let amount = unsigned(y).min(64) as u32;
    element.wrap(match op {
        Binary::Add if element == ElementType::Bool => x | y,
        Binary::Add => x.wrapping_add(y),
        Binary::Subtract => x.wrapping_sub(y),
        Binary::Multiply => x.wrapping_mul(y),
        Binary::Divide => a.checked_div(b).unwrap_or(-1) as u64,
        Binary::Remainder => a.checked_rem(b).unwrap_or(a) as u64,
        Binary::Power if b < 0 && a.abs() != 1 => 0,
        Binary::Power => wrapping_power(x, y),
        Binary::Maximum => a.max(b) as u64,
        Binary::Minimum => a.min(b) as u64,
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::ShiftLeft => x.unbounded_shl(amount),
        Binary::ShiftRightLogical => unsigned(x).unbounded_shr(amount),
        Binary::ShiftRightArithmetic => {
            (ElementType::Signed(element.bits()).wrap(x) as i64).unbounded_shr(amount) as u64
        }
        Binary::Atan2 | Binary::NextAfter | Binary::SubtractMaximum => {
            unreachable!("the verifier gives {op:?} only floats")
        }
    })
}

/// By squaring. The standard library's takes only a 32-bit exponent.
fn wrapping_power(base: u64, exponent: u64) -> u64 {
    let mut power = 1u64;
    for bit in (0..u64::BITS).rev() {
        power = power.wrapping_mul(power);
        if exponent >> bit & 1 == 1 {
            power = power.wrapping_mul(base);
        }
    }
    power
}

/// x·y + z with one rounding. Like XLA, it takes the narrow types through f32.
pub fn multiply_add(element: ElementType, cells: [u64; 3]) -> u64 {
    let [x, y, z] = cells.map(|cell| element.float(cell));
    element.cell(match element {
        ElementType::F64 => libm::fma(x, y, z),
        _ => libm::fmaf(x as f32, y as f32, z as f32).into(),
    })
}

/// Neighbouring floats of one sign have neighbouring bit patterns.
fn next_after(element: ElementType, cell: u64, toward: u64) -> u64 {
    let x = element.float(cell);
    let y = element.float(toward);
    match x.partial_cmp(&y) {
        None => element.cell(f64::NAN),
        Some(Ordering::Equal) => toward,
        Some(_) if x == 0.0 => element.cell(0f64.copysign(y)) + 1,
        Some(order) if order.is_lt() == (x > 0.0) => cell + 1,
        Some(_) => cell - 1,
    }
}

fn float_binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Subtract | Binary::SubtractMaximum => x - y,
        Binary::Multiply => x * y,
        Binary::Divide => x / y,
        Binary::Remainder => libm::fmod(x, y),
        Binary::Power => libm::pow(x, y),
        Binary::Atan2 => libm::atan2(x, y),
        Binary::Maximum => libm::fmaximum(x, y),
        Binary::Minimum => libm::fminimum(x, y),
        _ => unreachable!("the verifier gives the other ops no floats"),
    }
}

pub fn order(element: ElementType, x: u64, y: u64, total: bool) -> Option<Ordering> {
    match element {
        ElementType::Float(_) if total => Some(element.float(x).total_cmp(&element.float(y))),
        ElementType::Float(_) => element.float(x).partial_cmp(&element.float(y)),
        _ => Some(element.integer(x).cmp(&element.integer(y))),
    }
}

pub fn reduce_precision(element: ElementType, cell: u64, exponent_bits: u32, mantissa_bits: u32) -> u64 {
    let ElementType::Float(float) = element else {
        return cell;
    };
    let (own_exponent_bits, _) = float.fields();
    let x = element.float(cell);
    if !x.is_finite() || x == 0.0 {
        return cell;
    }
    let shift = mantissa_bits as i32 - libm::ilogb(x);
    let rounded = libm::scalbn(libm::scalbn(x, shift).round_ties_even(), -shift);
    if exponent_bits >= own_exponent_bits {
        return element.cell(rounded);
    }
    let bias = (1 << (exponent_bits - 1)) - 1;
    element.cell(match libm::ilogb(rounded) {
        exponent if exponent > bias => f64::INFINITY.copysign(x),
        exponent if exponent <= -bias => 0f64.copysign(x),
        _ => rounded,
    })
}
