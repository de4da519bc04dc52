//! A client of a real cluster, or of parties that run in this process. Records cross to Python as JSON.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use pyo3::prelude::*;
use serde_json::{Value, json};
use tallix_client::{Allowance, Argument, Error, Grant, Job, Keep, Progress, Protocol, Put, StoredValue};
use tallix_node::LocalCluster;

use crate::program::Program;
use crate::wait::{ticking, wait};
use crate::{Format, ProtocolChoice, Tensor, number_format, raise};

#[derive(FromPyObject)]
enum Operand {
    Input(Tensor),
    Stored(String, String),
}

/// A value's name, its results with their labels, its recipients and its note.
type Kept = (String, Vec<(usize, String)>, Vec<String>, String);

fn value_record(value: StoredValue) -> Value {
    let tensors: Vec<_> = value
        .tensors
        .iter()
        .map(|(label, declared)| json!([label, declared.element.to_string(), declared.shape]))
        .collect();
    json!({"name": value.name, "tensors": tensors, "note": value.note})
}

fn grant_record(
    Grant {
        id,
        owner,
        value,
        client,
        recipients,
        runs_left,
        ..
    }: Grant,
) -> Value {
    json!({"id": id, "owner": owner, "value": value, "client": client, "recipients": recipients, "runs_left": runs_left})
}

#[pyclass(frozen)]
pub struct Client {
    client: tallix_client::Client,
    trial: Mutex<Option<LocalCluster>>,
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
        let trial = LocalCluster::start(crate::protocol(&protocol)?)
            .map_err(|error| raise(Error::Config(error.to_string())))?;
        Ok(Self {
            client: tallix_client::Client::from_config(trial.client.clone()),
            trial: Mutex::new(Some(trial)),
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

    /// The results, and the report as JSON. `progress` is called with the ops done, all ops, and the rounds.
    fn run(
        &self,
        program: &Program,
        arguments: Vec<Operand>,
        keep: Vec<Kept>,
        format: Format,
        compile_seconds: f64,
        progress: Bound<PyAny>,
    ) -> PyResult<(Vec<Option<Tensor>>, String)> {
        let argument = |operand| match operand {
            Operand::Input(tensor) => Argument::Input(tensor.0),
            Operand::Stored(value, label) => Argument::Stored { value, label },
        };
        let (start, mut job) = (
            Instant::now(),
            Job::new(&program.0, arguments.into_iter().map(argument).collect()),
        );
        job.format = number_format(format)?;
        for (name, results, recipients, note) in keep {
            let mut keep = Keep::new(&name, results);
            (keep.recipients, keep.note) = (recipients, note);
            job.keep.push(keep);
        }
        let (py, progress, (sender, latest)) = (
            progress.py(),
            progress.unbind(),
            tokio::sync::watch::channel(Progress::default()),
        );
        let show = move |py: Python| {
            let Progress {
                done, total, rounds, ..
            } = *latest.borrow();
            progress.call1(py, (done, total, rounds)).map(drop)
        };
        let outcome = ticking(py, self.client.run(job, |news| _ = sender.send(news)), show)?;
        let report = tallix::report::json(
            program.0.source(),
            &outcome.report,
            compile_seconds,
            compile_seconds + start.elapsed().as_secs_f64(),
        );
        Ok((
            outcome.results.into_iter().map(|result| result.map(Tensor)).collect(),
            report.to_string(),
        ))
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
        (put.format, put.note) = (number_format(format)?, note);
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

    /// `terms` are the client, the recipients and the runs.
    fn allow(
        &self,
        py: Python,
        value: &str,
        program: &Program,
        bindings: Vec<(usize, String)>,
        format: Format,
        terms: (String, Vec<String>, Option<u64>),
    ) -> PyResult<String> {
        let mut allowance = Allowance::new(value, &terms.0, &program.0, bindings);
        (allowance.format, allowance.recipients, allowance.runs) = (number_format(format)?, terms.1, terms.2);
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
