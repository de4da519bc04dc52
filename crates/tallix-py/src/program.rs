//! A compiled program, and what can be said of it without a cluster.

use pyo3::prelude::*;
use tallix::explanation::{self, Link};
use tallix::rehearsal::check_memory;
use tallix_client::{Error, Protocol, Rules, Source, check_range};

use crate::wait::compute;
use crate::{Format, ProtocolChoice, Tensor, number_format};

#[pyclass(frozen)]
pub struct Program(pub tallix_client::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, text: String, name: String, secret: Vec<bool>, is_extended: bool) -> PyResult<Self> {
        compute(py, move || {
            Source::parse(text, &name)?.compile(&secret, if is_extended { Rules::Extended } else { Rules::Strict })
        })
        .map(Self)
    }

    /// The explanation as JSON, and as tables.
    fn explain(
        &self,
        py: Python,
        public: Vec<Option<Tensor>>,
        protocol: ProtocolChoice,
        format: Format,
        link: (f64, f64),
    ) -> PyResult<(String, String)> {
        let (program, protocol, format) = (self.0.clone(), crate::protocol(&protocol)?, number_format(format)?);
        let (public, link): (Vec<_>, _) = (
            public.into_iter().map(|tensor| Some(tensor?.0)).collect(),
            Link {
                round_trip_ms: link.0,
                megabits: link.1,
            },
        );
        let explained = compute(py, move || {
            check_memory(&program, protocol, format)?;
            explanation::explain(&program, &public, protocol, format, link).map_err(Error::Config)
        })?;
        Ok((explained.to_string(), explanation::text(&explained, false)))
    }

    /// The summary, and the first problem.
    fn check(&self, py: Python, arguments: Vec<Tensor>, format: Format) -> PyResult<(String, Option<String>)> {
        let (program, format) = (self.0.clone(), number_format(format)?);
        compute(py, move || {
            check_memory(&program, Protocol::Plain, format)?;
            let arguments: Vec<_> = arguments
                .into_iter()
                .map(|tensor| tensor.0)
                .zip(program.secret().iter().copied())
                .collect();
            for (position, (value, _)) in arguments.iter().enumerate().filter(|(_, (_, is_secret))| *is_secret) {
                check_range(value, format).map_err(|problem| {
                    Error::Input(format!("{} {problem}", program.ir().describe_argument(position)))
                })?;
            }
            let findings = tallix_runtime::check::check(
                program.ir(),
                &arguments,
                format,
                tallix_runtime::check::DEFAULT_TOLERANCE,
            )
            .map_err(|error| Error::Config(error.to_string()))?;
            Ok((
                findings.summary(),
                findings.problem().map(|problem| program.source().render(&problem)),
            ))
        })
    }
}
