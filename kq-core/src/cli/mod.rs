//! What the three tools share. It is no part of the API, and may change in any release.
//!
//! It stands on the public API, and on the few `internals`. Nothing in the library uses it.

#![allow(missing_docs, reason = "only the tools see it")]

mod blocking;
mod common;
pub mod envelope;
mod exit;
mod explain;
mod failure;
pub mod file_limit;
mod files;
mod flag_hints;
mod glued;
mod kafka_flags;
mod messages;
pub mod parse;
mod paths;
mod progress;
mod signal;
mod stop;
mod store;
pub mod suggested_command;

pub mod internals {
    pub use crate::internals::*;
}

pub use blocking::Blocking;
pub use common::{Common, Tool};
pub use exit::{Outcome, main};
pub use explain::explain;
pub use failure::Failure;
pub use files::{is_torn, sync_name};
pub use internals::{Contents, FrameReader, RecordQueue, Spill, decode_record, encode_record};
pub use internals::{Size, Time, now, plural, time_after, time_until};
pub use messages::{ending, escape, no_temporary_file, quoted_key, say};
pub use paths::expand_home;
pub use progress::{ProgressBar, Unit};
pub use signal::with_signals_blocked;
pub use stop::Stop;
pub use store::{is_folder, location, require_folder};
