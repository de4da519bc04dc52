//! `mulhi`: the upper half of the product of two integers.

use tallix_tensor::{CellType, ElementType};

use crate::Binary::{Add, And, Multiply, ShiftRightArithmetic, ShiftRightLogical};
use crate::verify::require;
use crate::{Builder, Fault, Value};

/// Long multiplication with two digits of half the width each, so that no partial product leaves the type.
pub(crate) fn high_product(builder: &mut Builder, x: Value, y: Value) -> Result<Value, Fault> {
    let element = builder.element(x);
    require(element.is_integer(), "it takes integers")?;
    let digit_bits = f64::from(element.bits() / 2);
    let digit_mask = ElementType::Unsigned(element.bits() / 2).limits().1 as f64;
    // An upper digit carries the sign, and a lower one has none.
    let shift = if element.is_signed() {
        ShiftRightArithmetic
    } else {
        ShiftRightLogical
    };
    let upper = |builder: &mut Builder, value| builder.binary_constant(shift, value, digit_bits);
    let lower = |builder: &mut Builder, value| builder.binary_constant(And, value, digit_mask);
    let multiply_add = |builder: &mut Builder, a, b, addend| {
        let product = builder.binary(Multiply, a, b)?;
        builder.binary(Add, product, addend)
    };

    let x_upper = upper(builder, x)?;
    let x_lower = lower(builder, x)?;
    let y_upper = upper(builder, y)?;
    let y_lower = lower(builder, y)?;
    let lowest = builder.binary(Multiply, x_lower, y_lower)?;
    let carry = builder.binary_constant(ShiftRightLogical, lowest, digit_bits)?;
    let first_middle = multiply_add(builder, x_upper, y_lower, carry)?;
    let middle_digit = lower(builder, first_middle)?;
    let second_middle = multiply_add(builder, x_lower, y_upper, middle_digit)?;
    let first_carry = upper(builder, first_middle)?;
    let second_carry = upper(builder, second_middle)?;
    let carries = builder.binary(Add, first_carry, second_carry)?;
    multiply_add(builder, x_upper, y_upper, carries)
}
