//! The sizes that a kernel's cost depends on.

use crate::Protocol;

/// Each kernel's file adds a method that declares what the kernel sends, from all parties together.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub protocol: Protocol,
    pub ring_bits: usize,
    pub count: usize,
}

impl Costs {
    /// For another number of elements.
    pub fn of(self, count: usize) -> Self {
        Self { count, ..self }
    }
}
