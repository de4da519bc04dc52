//! `tallix jobs` and `cancel`.

use tallix_client::{JobStatus, Progress};
use tallix_text::table;

use crate::failure::Failure;
use crate::options::{Connection, WithId};
use crate::print::show;

pub fn list(connection: &Connection) -> Result<(), Failure> {
    let row = |job: JobStatus| {
        let Progress {
            done, total, rounds, ..
        } = job.progress;
        let is_underway = job.state == "running" && total > 0;
        let detail = if is_underway {
            format!("{done}/{total} ops, {rounds} rounds")
        } else {
            job.reason
        };
        [job.id, job.kind, job.state, format!("{:.2}", job.seconds), detail]
    };
    let jobs = connection.call(async |client| client.jobs().await)?;
    show(&table(
        ["id", "kind", "state", "seconds", ""],
        jobs.into_iter().map(row),
    ))
}

pub fn cancel(WithId { id, connection }: &WithId) -> Result<(), Failure> {
    connection.call(async |client| client.cancel(id).await)
}
