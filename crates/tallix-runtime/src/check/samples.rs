//! The data that a check runs on.

use tallix_tensor::Literal;

use crate::simulate::Argument;

/// A program's arguments. A check asks for each when an op first reads it and drops it after the last, so it never holds
/// all of a model's weights.
pub trait Samples: Sync {
    fn is_secret(&self, position: usize) -> bool;

    fn literal(&self, position: usize) -> Literal;
}

impl<T: AsRef<[Argument]> + Sync> Samples for T {
    fn is_secret(&self, position: usize) -> bool {
        self.as_ref()[position].1
    }

    fn literal(&self, position: usize) -> Literal {
        self.as_ref()[position].0.clone()
    }
}
