//! A compiled program, and what can be said of it without a cluster.

use pyo3::prelude::*;
use tallix_client::{DEFAULT_TOLERANCE, LinkSpeed, Rules, Source, Wording};

use crate::convert::{self, Format, ProtocolChoice, Ranges, Tensor, number_format};
use crate::wait::compute;

#[pyclass(frozen)]
pub struct Program(pub(crate) tallix_client::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(
        py: Python,
        text: String,
        name: String,
        secret: Vec<bool>,
        is_extended: bool,
        may_reveal: bool,
        ranges: Ranges,
    ) -> PyResult<Self> {
        let rules = if is_extended { Rules::Extended } else { Rules::Strict };
        let compile = move || {
            Source::parse(text, &name)?
                .with_wording(Wording::Keywords)
                .allowing_reveal(may_reveal)
                .compile_with_ranges(&secret, rules, &convert::ranges(ranges))
        };
        compute(py, compile).map(Self)
    }

    /// The explanation as JSON, and as tables.
    fn explain(
        &self,
        py: Python,
        public: Vec<Option<Tensor>>,
        protocol: ProtocolChoice,
        format: Format,
        round_trip_ms: f64,
        megabits: f64,
    ) -> PyResult<(String, String)> {
        let program = self.0.clone();
        let public: Vec<_> = public.into_iter().map(|tensor| Some(tensor?.0)).collect();
        let protocol = convert::protocol(&protocol)?;
        let format = number_format(format)?;
        let link = LinkSpeed {
            round_trip_ms,
            megabits,
        };
        let explanation = compute(py, move || program.explain(&public, protocol, format, link))?;
        Ok((explanation.to_json(), explanation.to_text(false)))
    }

    /// The summary, and the first problem. `argument` gives the tensor at a position, and has done so once before.
    fn check(&self, py: Python, argument: Py<PyAny>, format: Format) -> PyResult<(String, Option<String>)> {
        let program = self.0.clone();
        let literal = move |position: usize| {
            let tensor = Python::attach(|py| PyResult::Ok(argument.call1(py, (position,))?.extract::<Tensor>(py)?));
            tensor.expect("only a lack of memory fails the second time").0
        };
        let format = number_format(format)?;
        let findings = compute(py, move || program.check_lazily(&literal, format, DEFAULT_TOLERANCE))?;
        Ok((findings.summary, findings.problem))
    }
}
