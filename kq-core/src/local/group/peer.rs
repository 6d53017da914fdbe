//! A member as another process sees it. A process id means something only in its own PID namespace, so
//! the id of a member in a container has to be translated before it is looked up or shown.

#![allow(missing_docs, reason = "only the tools see it")]

use std::fmt;
use std::time::Duration;

use crate::TopicName;
use crate::local::format::member_file::MemberFile;
use crate::local::sys::File;
use crate::local::sys::process::{self, FlockTable, Process};

#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    /// The member's name.
    pub name: String,
    /// Its process's id in our own PID namespace, unless it is out of sight from there.
    pub pid: Option<u32>,
    /// How long after its append the member may leave a record by choice.
    pub delay: Duration,
    pub topics: Vec<TopicName>,
}

impl Peer {
    /// `open` gives the member's file while it is locked. That and the table of `flocks` are read only
    /// for a member in another namespace.
    pub(super) fn of(
        member_file: &MemberFile,
        open: impl FnOnce() -> Option<File>,
        flocks: &mut Option<FlockTable>,
    ) -> Self {
        let pid = match member_file.namespace {
            Some(namespace) if Some(namespace) == process::pid_namespace() => Some(member_file.pid),
            _ => open().and_then(|file| {
                flocks.get_or_insert_with(FlockTable::read).translate(&file, member_file.pid)
            }),
        };
        Self {
            name: member_file.name(),
            pid,
            delay: member_file.delay,
            topics: member_file.topics.clone(),
        }
    }

    /// Its process, if that is in sight and a signal or a debugger has stopped it.
    pub fn stopped_process(&self) -> Option<Process> {
        Process::find(self.pid?).filter(|process| process.is_stopped)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "process {pid}"),
            None => write!(f, "{} in another container", self.name),
        }
    }
}
