//! Why the command failed, and the exit status for it.

use tallix_client::{Error, Refusal};
use thiserror::Error;

pub const EXIT_STATUSES: &str = "Exit status:
  0  done
  1  the job failed, its results could not be written, or a check found a problem
  2  wrong usage
  3  the program is malformed, unsupported or against the rules
  4  an input is unreadable, mismatched or out of range";

#[derive(Debug, Error)]
pub enum Failure {
    #[error("{0}")]
    Job(String),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Program(String),
    #[error("{0}")]
    Input(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = match error {
            Error::Config(_) => Self::Usage,
            Error::Program(_)
            | Error::Refused {
                kind: Refusal::TooLarge,
                ..
            } => Self::Program,
            Error::Input(_) => Self::Input,
            _ => Self::Job,
        };
        failure(error.to_string())
    }
}

impl Failure {
    pub fn job(error: impl ToString) -> Self {
        Self::Job(error.to_string())
    }

    pub fn usage(error: impl ToString) -> Self {
        Self::Usage(error.to_string())
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Job(_) => 1,
            Self::Usage(_) => 2,
            Self::Program(_) => 3,
            Self::Input(_) => 4,
        }
    }
}
