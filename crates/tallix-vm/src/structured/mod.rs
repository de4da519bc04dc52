//! Ops over whole secret tensors. All are oblivious, except that a sort may reveal a random order.

mod dot;
mod indexing;
mod reduce;
mod scatter;
mod sort;

pub(crate) use indexing::PAIRS_AT_ONCE;
pub(crate) use scatter::adds_numbers;
