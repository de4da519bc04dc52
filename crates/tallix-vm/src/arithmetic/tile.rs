//! A run of a tensor's elements that is small enough to stay in the cache.

use tallix_engine::Engine;
use tallix_tensor::{Cells, Literal};

use super::context::Context;
use super::number::Number;

pub enum Tile<E: Engine> {
    Public(Literal),
    Number(Number<E>),
    Bits(E::Bits),
}

impl<E: Engine> Clone for Tile<E> {
    fn clone(&self) -> Self {
        match self {
            Self::Public(literal) => Self::Public(literal.clone()),
            Self::Number(number) => Self::Number(number.clone()),
            Self::Bits(bits) => Self::Bits(bits.clone()),
        }
    }
}

impl<E: Engine> Tile<E> {
    /// Public numbers take the form of secrets.
    pub fn into_number(self, cx: &Context<E>) -> Number<E> {
        match self {
            Self::Number(number) => number,
            Self::Public(literal) => {
                let (units, bounds) = cx.encode(&literal);
                Number {
                    secret: cx.engine.constants(units.into_vec()),
                    bounds,
                    scale: cx.scale_of(literal.element),
                }
            }
            Self::Bits(_) => unreachable!("booleans are converted before arithmetic"),
        }
    }

    /// Public booleans take the form of secrets.
    pub fn into_bits(self, cx: &Context<E>) -> E::Bits {
        match self {
            Self::Bits(bits) => bits,
            Self::Public(literal) => cx.engine.constant_bits(&truths(&literal)),
            Self::Number(_) => unreachable!("numbers are compared before logic"),
        }
    }

    pub fn public(&self) -> Option<&Literal> {
        if let Self::Public(literal) = self {
            Some(literal)
        } else {
            None
        }
    }
}

pub(super) fn truths(literal: &Literal) -> Vec<bool> {
    literal.cells().elements().iter().map(|&cell| cell != 0).collect()
}
