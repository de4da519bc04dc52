//! The interpreter that every party runs, on any engine.
//!
//! Which calls it makes depends only on the program and on public values. So it is as private as its engine.
//!
//! Each layer uses only those below it:
//!
//! | Module | Its job |
//! | --- | --- |
//! | `interpreter` | runs a program's steps as dataflow, and measures them |
//! | `memory` | how much memory each step needs |
//! | `tensors` | each op, on whole tensors |
//! | `plan` | a region's steps, numbered and fused |
//! | `floats` | floats that keep their own exponents, on one tile |
//! | `arithmetic` | fixed-point and integer functions, on one tile |

mod arithmetic;
mod bounds;
mod floats;
mod forecast;
mod interpreter;
pub mod memory;
mod plan;
mod prices;
mod stand_ins;
mod support;
mod tensors;
mod weight;

pub use bounds::Bounds;
pub use forecast::forecast;
pub use interpreter::{Interpreter, Observer, OpCost, Options, Released};
pub use prices::Prices;
pub use stand_ins::StandIns;
pub use tensors::compact::{Operand, Source};
pub use tensors::value::Value;
