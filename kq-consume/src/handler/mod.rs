//! Running a command for each record, and committing the record when it exits 0.
//!
//! A `member`'s `intake` makes records into `task`s. The `scheduler` says which may run, and a `job`
//! runs the `command` for it. By the `policy`, a task that fails is tried again, halved, or sent as
//! a `dead_letter`. If we die, the `guardian` ends the jobs.

mod capture;
mod command;
mod crew;
mod dead_letter;
mod flags;
pub mod guardian;
mod intake;
mod job;
mod member;
mod outcome;
mod policy;
mod scheduler;
mod spool;
mod task;

pub use crew::Crew;
pub use flags::{Flags, Handler};
