//! Why the command failed, and the exit status for it.

use tallix_client::{Error, Refusal};

pub const EXIT_STATUSES: &str = "Exit status:
  0  done
  1  the job failed, its results could not be written, or a check found a problem
  2  wrong usage
  3  the program is malformed, unsupported or against the rules
  4  an input is unreadable, mismatched or out of range";

pub enum Failure {
    Job(String),
    Usage(String),
    Program(String),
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

    pub fn report(self) -> u8 {
        let (status, message) = match self {
            Self::Job(message) => (1, message),
            Self::Usage(message) => (2, message),
            Self::Program(message) => (3, message),
            Self::Input(message) => (4, message),
        };
        crate::print::say(&format!(
            "error: {}",
            message.strip_prefix("error: ").unwrap_or(&message)
        ));
        status
    }
}
