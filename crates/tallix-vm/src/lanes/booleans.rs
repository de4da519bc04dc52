//! Logic on booleans.

use tallix_ir::{Binary, Direction};
use tallix_mpc::Bits;
use tallix_tensor::Ring;

use super::{Lane, truths};
use crate::Machine;

impl<R: Ring> Machine<'_, R> {
    /// It is free if either side is public.
    pub(super) async fn and(&self, x: Lane<R>, y: Lane<R>) -> Bits {
        match (x, y) {
            (Lane::Public(known), other) | (other, Lane::Public(known)) => self.bits(other).and_public(&truths(&known)),
            (x, y) => self.party.and(&self.bits(x), &self.bits(y)).await,
        }
    }

    pub(super) async fn logic(&self, op: Binary, x: Lane<R>, y: Lane<R>) -> Bits {
        let either = self.bits(x.clone()).xor(&self.bits(y.clone()));
        match op {
            Binary::Xor => either,
            Binary::And | Binary::Multiply | Binary::Minimum => self.and(x, y).await,
            _ => self.and(x, y).await.xor(&either),
        }
    }

    pub(super) async fn compare_booleans(&self, direction: Direction, x: Lane<R>, y: Lane<R>) -> Bits {
        let (left, right) = (self.bits(x.clone()), self.bits(y.clone()));
        let holds = match direction {
            Direction::Equal | Direction::NotEqual => left.xor(&right),
            Direction::Less | Direction::GreaterOrEqual => self.and(x, y).await.xor(&right),
            Direction::Greater | Direction::LessOrEqual => self.and(x, y).await.xor(&left),
        };
        if direction.holds(Some(std::cmp::Ordering::Equal)) {
            holds.not(self.party)
        } else {
            holds
        }
    }

    pub(super) async fn choose_bits(&self, bit: &Bits, x: &Bits, y: &Bits) -> Bits {
        self.party.and(bit, &x.clone().xor(y)).await.xor(y)
    }
}
