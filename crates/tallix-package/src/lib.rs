//! `tallix._native`. It only puts two things in one file: the classes of `tallix-py`, and the command, which pip
//! installs too.

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `tallix` command, and returns its exit status.
#[pyfunction]
fn main(py: Python, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| tallix::main(launcher, arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use tallix_py::{Client, Plan, Program, Tensor};

    #[pymodule_export]
    use super::main;
}
