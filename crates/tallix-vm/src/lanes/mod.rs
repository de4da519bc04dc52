//! Arithmetic on one tile of secrets.

mod bitwise;
mod booleans;
mod compare;
mod elementwise;
mod exponential;
mod factors;
mod functions;
mod ieee;
mod integers;
mod number;
mod powers;
mod table;

use tallix_mpc::Bits;
use tallix_tensor::{Literal, Ring};

pub(crate) use number::Number;
pub(crate) use table::{Table, TableName};

use crate::Machine;

/// A tile of a value.
#[derive(Clone)]
pub(crate) enum Lane<R> {
    Public(Literal),
    Number(Number<R>),
    Bits(Bits),
}

impl<R: Ring> Machine<'_, R> {
    pub(crate) fn number(&self, lane: Lane<R>) -> Number<R> {
        match lane {
            Lane::Number(number) => number,
            Lane::Public(literal) => {
                let (units, bounds) = self.encode(&literal);
                Number {
                    secret: self.party.constant(units.into_vec()),
                    bounds,
                    scale: self.scale_of(literal.element),
                }
            }
            Lane::Bits(_) => unreachable!("booleans are converted before arithmetic"),
        }
    }

    pub(crate) fn bits(&self, lane: Lane<R>) -> Bits {
        match lane {
            Lane::Bits(bits) => bits,
            Lane::Public(literal) => self.party.constant_bits(&truths(&literal)),
            Lane::Number(_) => unreachable!("numbers are compared before logic"),
        }
    }
}

fn truths(literal: &Literal) -> Vec<bool> {
    literal.cells.elements().iter().map(|&cell| cell != 0).collect()
}

/// The operands of an op, whose number the verifier has checked.
pub(crate) fn unpack<T, const N: usize>(lanes: Vec<T>) -> [T; N] {
    lanes
        .try_into()
        .unwrap_or_else(|_| unreachable!("the op has {N} operands"))
}

fn power_of_two(exponent: i32) -> f64 {
    libm::scalbn(1.0, exponent)
}
