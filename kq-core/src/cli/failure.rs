//! Why a run has failed: its message, and its exit code.

use std::fmt::{self, Display};
use std::io;

use super::{explain, internals};

#[derive(Debug)]
pub struct Failure {
    pub(super) code: u8,
    pub(super) message: String,
    pub(super) is_outage: bool,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { code: 1, message: message.to_string(), is_outage: false }
    }

    pub fn usage(message: impl Display) -> Self {
        Self { code: 2, ..Self::new(format!("{message}; see --help")) }
    }

    /// For a run whose output has said what is wrong.
    pub fn silent() -> Self {
        Self::new("")
    }

    /// Whether a cluster's outage has caused it.
    pub fn is_outage(&self) -> bool {
        self.is_outage
    }

    /// Adds a clause to the message.
    pub fn and(self, more: impl Display) -> Self {
        Self { message: format!("{}; {more}", self.message), ..self }
    }

    /// The result of a write to stdout. A reader that closes the pipe early, as `head` does, is no failure.
    pub fn of_printing(result: io::Result<()>) -> Result<(), Self> {
        match result {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Self::of_stdout(cause)),
            _ => Ok(()),
        }
    }

    pub fn of_stdout(cause: impl Into<io::Error>) -> Self {
        Self::new(format!("cannot write to stdout: {}", cause.into()))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self { is_outage: internals::is_outage(&error), ..Self::new(explain(&error)) }
    }
}
