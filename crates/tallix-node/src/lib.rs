//! The server that a party or a dealer runs.

mod admission;
mod audit;
mod daemon;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grants;
mod job;
mod ledger;
mod link;
mod local;
mod mesh;
mod metrics;
mod node;
mod policy;
mod programs;
mod queue;
mod service;
mod start;
mod store;
mod support;
#[cfg(test)]
mod tests;

pub use daemon::serve;
pub use local::LocalCluster;
pub use start::DaemonError;

use support::seconds;

macro_rules! into_status {
    ($($error:ty),*) => {$(
        impl From<$error> for tonic::Status {
            fn from(error: $error) -> Self {
                error.cause().status(error.to_string())
            }
        }

        impl From<$error> for job::Failure {
            fn from(error: $error) -> Self {
                tonic::Status::from(error).into()
            }
        }
    )*};
}

into_status!(
    store::StoreError,
    grants::GrantError,
    programs::ProgramError,
    admission::Overload,
    node::NodeError,
    ledger::LedgerError
);
