//! `tallix jobs` and `cancel`.

use tallix_client::JobStatus;
use tallix_text::table;

use crate::failure::Failure;
use crate::options::{Connection, WithId};
use crate::print::show;

pub fn list(connection: &Connection) -> Result<(), Failure> {
    let row = |JobStatus {
                   id,
                   kind,
                   state,
                   seconds,
                   progress,
                   reason,
                   ..
               }| {
        let is_underway = state == "running" && progress.total > 0;
        let detail = if is_underway {
            format!("{}/{} ops, {} rounds", progress.done, progress.total, progress.rounds)
        } else {
            reason
        };
        [id, kind, state, format!("{seconds:.2}"), detail]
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
