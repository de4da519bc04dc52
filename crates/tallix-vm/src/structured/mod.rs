//! Ops over whole secret tensors. All are oblivious, except that a sort may reveal a random order.

mod dot;
mod indexing;
mod reduce;
mod scatter;
mod sort;
