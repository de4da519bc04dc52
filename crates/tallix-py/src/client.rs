//! A client of a real cluster, or of parties that run in this process. Records cross to Python as JSON.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use pyo3::prelude::*;
use serde_json::{Value, json};
use tallix_client::{
    Allowance, Argument, Comparison, Grant, Job, Keep, Progress, Protocol, Put, StoredValue, Trial, Wording,
};

use crate::convert::{self, Format, ProtocolChoice, Tensor, number_format, raise};
use crate::program::Program;
use crate::wait::{ticking, wait};

#[derive(FromPyObject)]
enum Operand {
    Input(Tensor),
    Stored(String, String),
}

/// Python's `_Keep`.
#[derive(FromPyObject)]
struct Kept {
    name: String,
    results: Vec<(usize, String)>,
    recipients: Vec<String>,
    note: String,
}

/// Python's `_Settings`.
#[derive(FromPyObject)]
struct Settings {
    format: Format,
    compile_seconds: f64,
    compares: bool,
}

/// What a run gives.
#[pyclass(frozen, get_all)]
pub struct Outcome {
    results: Vec<Option<Tensor>>,
    /// As JSON.
    report: String,
    /// Why the results differ from the plain ones.
    warning: Option<String>,
    /// Why they were not compared, though that was asked for.
    note: Option<String>,
}

/// Python's `_Terms`.
#[derive(FromPyObject)]
struct Terms {
    client: String,
    recipients: Vec<String>,
    runs: Option<u64>,
}

fn value_record(value: StoredValue) -> Value {
    let tensors: Vec<_> = value
        .tensors
        .iter()
        .map(|(label, declared)| json!([label, declared.element.to_string(), declared.shape]))
        .collect();
    json!({"name": value.name, "tensors": tensors, "note": value.note})
}

fn grant_record(grant: Grant) -> Value {
    json!({
        "id": grant.id,
        "owner": grant.owner,
        "value": grant.value,
        "client": grant.client,
        "recipients": grant.recipients,
        "runs_left": grant.runs_left,
    })
}

#[pyclass(frozen)]
pub struct Client {
    client: tallix_client::Client,
    trial: Mutex<Option<Arc<Trial>>>,
}

#[pymethods]
impl Client {
    #[staticmethod]
    fn from_file(path: PathBuf) -> PyResult<Self> {
        Ok(Self {
            client: tallix_client::Client::from_file(path).map_err(raise)?,
            trial: Mutex::default(),
        })
    }

    #[staticmethod]
    fn embedded(protocol: ProtocolChoice) -> PyResult<Self> {
        let trial = Trial::start(convert::protocol(&protocol)?).map_err(raise)?;
        Ok(Self {
            client: trial.client().clone(),
            trial: Mutex::new(Some(Arc::new(trial))),
        })
    }

    /// Stops embedded parties, and removes what they stored.
    fn close(&self) {
        drop(self.trial.lock().map(|mut trial| trial.take()));
    }

    fn protocol(&self) -> ProtocolChoice {
        match self.client.protocol() {
            Protocol::Semi2k(evaluators) => ("semi2k".into(), Some(evaluators)),
            other => (other.to_string(), None),
        }
    }

    /// `progress` is called with the ops done, all ops, and the rounds.
    fn run(
        &self,
        program: &Program,
        arguments: Vec<Operand>,
        keep: Vec<Kept>,
        settings: Settings,
        progress: Bound<PyAny>,
    ) -> PyResult<Outcome> {
        let Settings {
            format,
            compile_seconds,
            compares,
        } = settings;
        let argument = |operand| match operand {
            Operand::Input(tensor) => Argument::Input(tensor.0),
            Operand::Stored(value, label) => Argument::Stored { value, label },
        };
        let start = Instant::now();
        let mut job = Job::new(&program.0, arguments.into_iter().map(argument).collect());
        job.format = number_format(format)?;
        for kept in keep {
            let mut keep = Keep::new(&kept.name, kept.results);
            keep.recipients = kept.recipients;
            keep.note = kept.note;
            job.keep.push(keep);
        }

        let py = progress.py();
        let progress = progress.unbind();
        let (sender, latest) = tokio::sync::watch::channel(Progress::default());
        let show = move |py: Python| {
            let Progress {
                done, total, rounds, ..
            } = *latest.borrow();
            progress.call1(py, (done, total, rounds)).map(drop)
        };
        let trial = self
            .trial
            .lock()
            .ok()
            .and_then(|trial| trial.clone())
            .filter(|_| compares);
        let tell = |news| _ = sender.send(news);
        let outcome = match &trial {
            Some(trial) => ticking(py, trial.run(job, tell), show)?,
            None => ticking(py, self.client.run(job, tell), show)?,
        };

        let total_seconds = compile_seconds + start.elapsed().as_secs_f64();
        let report = outcome
            .report
            .to_json(program.0.source(), compile_seconds, total_seconds);
        let results = outcome.results.into_iter().map(|result| result.map(Tensor));
        let (warning, note) = match outcome.report.comparison {
            Some(Comparison::Disagrees(warning)) => (Some(warning), None),
            Some(Comparison::TooLarge(note)) => (None, Some(note)),
            _ => (None, None),
        };
        Ok(Outcome {
            results: results.collect(),
            report,
            warning,
            note,
        })
    }

    fn put(
        &self,
        py: Python,
        name: &str,
        tensors: Vec<(String, Tensor)>,
        format: Format,
        note: String,
    ) -> PyResult<()> {
        let mut put = Put::new(
            name,
            tensors.into_iter().map(|(label, tensor)| (label, tensor.0)).collect(),
        );
        put.format = number_format(format)?;
        put.note = note;
        put.wording = Wording::Keywords;
        wait(py, self.client.put(put)).map(drop)
    }

    fn get(&self, py: Python, name: &str) -> PyResult<Vec<(String, Tensor)>> {
        let tensors = wait(py, async { self.client.get(&self.client.describe(name).await?).await })?;
        Ok(tensors
            .into_iter()
            .map(|(label, tensor)| (label, Tensor(tensor)))
            .collect())
    }

    fn describe(&self, py: Python, name: &str) -> PyResult<String> {
        Ok(value_record(wait(py, self.client.describe(name))?).to_string())
    }

    fn names(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(wait(py, self.client.list())?
            .into_iter()
            .map(|value| value.name)
            .collect())
    }

    fn remove(&self, py: Python, name: &str) -> PyResult<()> {
        wait(py, self.client.remove(name))
    }

    fn allow(
        &self,
        py: Python,
        value: &str,
        program: &Program,
        bindings: Vec<(usize, String)>,
        format: Format,
        terms: Terms,
    ) -> PyResult<String> {
        let mut allowance = Allowance::new(value, &terms.client, &program.0, bindings);
        allowance.format = number_format(format)?;
        allowance.recipients = terms.recipients;
        allowance.runs = terms.runs;
        Ok(grant_record(wait(py, self.client.allow(&allowance))?).to_string())
    }

    fn grants(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(wait(py, self.client.grants())?
            .into_iter()
            .map(|grant| grant_record(grant).to_string())
            .collect())
    }

    fn revoke(&self, py: Python, grant_id: &str) -> PyResult<()> {
        wait(py, self.client.revoke(grant_id))
    }
}
