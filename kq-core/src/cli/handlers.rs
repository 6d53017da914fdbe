//! What running a handler takes, beyond the API.

use std::ffi::OsStr;
use std::os::fd::BorrowedFd;

pub use crate::local::sys::spawn::{Child, Family, Launch};
use crate::{Consumer, Store};

/// What `--store` would name this store by.
pub fn location(store: &Store) -> &OsStr {
    store.path.as_os_str()
}

/// While a process has these open, the partitions of a member that has died do not move on.
pub fn seats(consumer: &Consumer) -> Vec<BorrowedFd<'_>> {
    consumer.0.seats().collect()
}
