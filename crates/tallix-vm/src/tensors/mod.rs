//! Ops over whole tensors, of which at least one is secret.
//!
//! Element-wise work is cut into tiles, and handed to `arithmetic`. Everything else is built from element-wise ops,
//! matrix products and rearrangements that follow from shapes alone. So no op shows anything of a secret. The
//! exceptions each say why they are safe: `sort::quicksort`, `sort::radix` and `gather` show the parties a random
//! order. `reveal` shows them what the program asks it to.

pub mod bisect;
mod bitcast;
pub mod chains;
pub mod compact;
mod contests;
pub mod control;
pub mod dispatch;
mod divide;
mod dot;
pub mod elementwise;
mod factors;
mod floats;
pub mod gather;
pub mod guard;
mod hits;
pub mod indices;
mod lines;
mod merges;
mod moments;
mod permutations;
mod positions;
mod random;
mod rearrange;
mod reduce;
pub mod regions;
mod reveal;
mod rings;
mod row_powers;
mod scan;
pub mod scatter;
mod signals;
mod slices;
mod sort;
pub mod specials;
mod squares;
mod tiles;
mod updates;
pub mod value;
mod windows;
