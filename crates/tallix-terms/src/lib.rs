//! What a plan says, and what follows from it. The parties and each owner's client work this out for themselves, from
//! public facts alone.

mod copies;
mod error;
mod overflow;
mod terms;

pub use copies::copied_results;
pub use error::Unsound;
pub use overflow::{Hazard, Interval, Proof, Risk, prove};
pub use terms::{Origin, STATE_SEPARATOR, Terms, ranges_of};
