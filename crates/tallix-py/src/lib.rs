//! `tallix._native`: the Rust SDK for the Python package, which adds only what concerns JAX.

mod client;
mod program;
mod wait;

use pyo3::prelude::*;
use tallix_client::{ElementType, Error, Literal, NumberFormat, Protocol, Refusal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

mod exceptions {
    pyo3::import_exception!(tallix._errors, ConfigError);
    pyo3::import_exception!(tallix._errors, ProgramError);
    pyo3::import_exception!(tallix._errors, InputError);
    pyo3::import_exception!(tallix._errors, RefusedError);
    pyo3::import_exception!(tallix._errors, JobError);
}

/// Marks an exception after which the same call may succeed later.
const TRANSIENT: bool = true;

fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Lost { .. } | Error::Aborted { .. } => exceptions::JobError::new_err((message, TRANSIENT)),
        Error::Refused {
            kind: Refusal::Exhausted,
            ..
        } => exceptions::RefusedError::new_err((message, TRANSIENT)),
        Error::Config(_) => exceptions::ConfigError::new_err(message),
        Error::Program(_) => exceptions::ProgramError::new_err(message.trim_start_matches("error: ").to_owned()),
        Error::Input(_) => exceptions::InputError::new_err(message),
        Error::Refused { .. } => exceptions::RefusedError::new_err(message),
        _ => exceptions::JobError::new_err(message),
    }
}

/// The bits of the ring, and the fraction bits.
type Format = (u32, u32);

fn number_format((ring_bits, fraction_bits): Format) -> PyResult<NumberFormat> {
    NumberFormat::new(ring_bits, fraction_bits).map_err(|error| raise(Error::Config(error.to_string())))
}

/// A protocol's name, and the evaluators of semi2k.
type ProtocolChoice = (String, Option<usize>);

fn protocol((name, parties): &ProtocolChoice) -> PyResult<Protocol> {
    Protocol::from_name(name, *parties).ok_or_else(|| {
        raise(Error::Config(
            "the protocol is aby3, plain or semi2k, and only semi2k takes `parties`, from 2 to 8".into(),
        ))
    })
}

/// A tensor in the clear, from and to little-endian bytes.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
struct Tensor(Literal);

#[pymethods]
impl Tensor {
    #[new]
    fn new(py: Python, element: &str, shape: Vec<usize>, bytes: &[u8]) -> PyResult<Self> {
        let literal = py.detach(|| Literal::from_bytes(ElementType::from_name(element)?, &shape, bytes));
        literal
            .map(Self)
            .ok_or_else(|| raise(Error::Input(format!("arrays of {element} are not supported"))))
    }

    fn parts(&self, py: Python) -> (String, Vec<usize>, Vec<u8>) {
        py.detach(|| (self.0.element.to_string(), self.0.shape().to_vec(), self.0.to_bytes()))
    }
}

/// Runs the `tallix` command, and returns its exit status.
#[pyfunction]
fn main(py: Python, launcher: Vec<std::ffi::OsString>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| tallix::main(launcher, arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Tensor, client::Client, main, program::Program};
}
