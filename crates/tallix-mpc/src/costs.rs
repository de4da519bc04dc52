//! The sizes that a kernel's cost depends on.

use tallix_engine::RoundPrice;

use crate::Protocol;

/// Each kernel's file adds a method that declares what the kernel sends, from all parties together.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub protocol: Protocol,
    pub ring_bits: usize,
    pub round_price: RoundPrice,
    pub count: usize,
}

impl Costs {
    /// For another number of elements.
    pub fn of(self, count: usize) -> Self {
        Self { count, ..self }
    }
}
