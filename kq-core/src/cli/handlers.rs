//! What running a handler takes, beyond the API.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;

use crate::backend::Backend;
pub use crate::local::sys::spawn::{Child, Family, Launch};
use crate::{Consumer, Store};

/// What `--store` would name this store by.
pub fn location(store: &Store) -> OsString {
    match &store.0 {
        Backend::Local(folder) => folder.path.clone().into(),
        Backend::Kafka(_) => store.to_string().into(),
    }
}

/// How many records a member may leave unfinished while later ones are finished. It bounds memory,
/// and what a commit has to remember, for which Kafka has less room.
pub fn window(store: &Store) -> u64 {
    match store.0 {
        Backend::Local(_) => 4096,
        Backend::Kafka(_) => 512,
    }
}

/// While a process has these open, the partitions of a member that has died do not move on.
pub fn seats(consumer: &Consumer) -> Vec<BorrowedFd<'_>> {
    match &consumer.session {
        Backend::Local(session) => session.seats().collect(),
        Backend::Kafka(_) => Vec::new(),
    }
}
