//! Why a run ends before its input does.

use std::{fmt, io};

use kq_core::cli::Failure;

#[derive(Debug)]
pub enum Halt {
    Signal,
    Failed(Failure),
}

impl Halt {
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::Failed(Failure::new(message))
    }

    /// A halt passes through decoders as an I/O error. Any other such error is the input's own.
    pub fn of_reading(name: &str, error: io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::failed(format!("cannot read {name}: {error}")))
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal => f.write_str("stopped by a signal"),
            Self::Failed(failure) => failure.fmt(f),
        }
    }
}

impl std::error::Error for Halt {}

impl From<kq_core::Error> for Halt {
    fn from(error: kq_core::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
