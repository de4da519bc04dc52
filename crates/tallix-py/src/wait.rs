//! Waiting without the GIL, and without going deaf to Ctrl-C.

use std::time::Duration;

use pyo3::prelude::*;
use tallix_client::Error;

use crate::convert::raise;
use crate::runtime::ThreadRuntime;

const TICK: Duration = Duration::from_millis(100);

/// Calls `tick` now and then. A signal, or an exception from `tick`, drops the task, which cancels its job.
pub fn ticking<T: Send>(
    py: Python,
    task: impl Future<Output = Result<T, Error>> + Send,
    tick: impl Fn(Python) -> PyResult<()> + Send,
) -> PyResult<T> {
    py.detach(move || {
        let runtime = ThreadRuntime::take()?;
        let outcome = runtime.block_on(async {
            let mut task = std::pin::pin!(task);
            loop {
                match tokio::time::timeout(TICK, &mut task).await {
                    Ok(outcome) => return outcome.map_err(raise),
                    Err(_) => Python::attach(|py| py.check_signals().and_then(|()| tick(py)))?,
                }
            }
        });
        // A runtime that stands still would not tell the parties that a job was given up.
        if outcome.is_ok() {
            runtime.keep();
        }
        outcome
    })
}

pub fn wait<T: Send>(py: Python, task: impl Future<Output = Result<T, Error>> + Send) -> PyResult<T> {
    ticking(py, task, |_| Ok(()))
}

/// For work in this process. After Ctrl-C it runs on in the background, to its end.
pub fn compute<T: Send + 'static>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> PyResult<T> {
    wait(py, async {
        tokio::task::spawn_blocking(work)
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    })
}
