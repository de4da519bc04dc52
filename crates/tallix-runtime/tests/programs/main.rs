//! Whole programs, compiled and run under every protocol.

mod catalogue;
mod check;
mod compositions;
mod differential;
mod draw;
mod float_accuracy;
mod functions;
mod guard;
mod harness;
mod indices;
mod large;
mod memory;
mod meter;
mod numbers;
mod random;
mod rewrites;
mod specials;
mod trial;
mod xla;
