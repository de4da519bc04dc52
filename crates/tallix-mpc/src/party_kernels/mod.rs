//! The kernels. Each sends only through `deal` and `open`, so every view is uniform by the argument in `exchange`.

mod bits;
pub(crate) mod carry;
pub(crate) mod compare;
pub(crate) mod lookup;
mod matrix;
pub(crate) mod monomials;
mod product;
pub(crate) mod select;
