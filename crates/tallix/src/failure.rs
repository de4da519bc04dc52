//! Why the command failed, and the exit status for it.

use std::io::Write;
use std::process::ExitCode;

pub const EXIT_STATUSES: &str = "Exit status:
  0  done
  1  the job failed, or its results could not be written
  2  wrong usage
  3  the program is malformed, unsupported or against the rules
  4  an input is unreadable, mismatched or out of range";

pub enum Failure {
    Job(String),
    Usage(String),
    Program(String),
    Input(String),
}

/// Writes to standard error. Names come from users' files, so control characters are shown and not obeyed.
pub fn say(message: &str) {
    let shown: String = message
        .chars()
        .map(|c| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.into() })
        .collect();
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{shown}");
}

impl Failure {
    pub fn exit(self) -> ExitCode {
        let (status, message) = match self {
            Self::Job(message) => (1, message),
            Self::Usage(message) => (2, message),
            Self::Program(message) => (3, message),
            Self::Input(message) => (4, message),
        };
        say(&format!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
        ExitCode::from(status)
    }
}
