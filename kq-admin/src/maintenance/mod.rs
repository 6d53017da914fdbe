//! The commands that go through a store's files: `prune`, `verify`, `repair` and `backup`.

pub mod backup;
pub mod prune;
pub mod repair;
pub mod verify;

use std::ops::ControlFlow;

use kq_core::cli::{Failure, ProgressBar, Stop, Unit, require_folder, say};
use kq_core::{Progress, Store, TopicName};

/// What each of these commands is given.
pub struct Job<'a> {
    pub store: &'a Store,
    pub stop: Stop,
    pub is_quiet: bool,
}

/// Shows the library's progress on a bar, and cancels its work after a signal.
pub struct Monitor {
    bar: ProgressBar,
    stop: Stop,
}

impl Monitor {
    pub fn on_progress(&self, event: Progress<'_>) -> ControlFlow<()> {
        if let Progress::Bytes(bytes) = event {
            self.bar.add(bytes as usize);
        }
        if self.stop.is_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Job<'_> {
    /// Starts the progress bar. Its total is the size of `topic`, or of all topics.
    fn monitor(&self, command: &str, topic: Option<&TopicName>) -> Result<Monitor, Failure> {
        let (store, topic) = (self.store.clone(), topic.cloned());
        self.start_monitor(command, move |_| {
            let topics = topic.map(|topic| vec![topic]).or_else(|| store.topics().ok());
            let topics = topics?.into_iter().flat_map(|topic| store.topic(&topic));
            topics.flat_map(|topic| topic.partitions).map(|partition| partition.bytes).sum()
        })
    }

    /// Starts the progress bar, for a command that does not read each byte exactly once.
    pub fn monitor_without_total(&self, command: &str) -> Result<Monitor, Failure> {
        self.start_monitor(command, |_| None)
    }

    fn start_monitor(
        &self,
        command: &str,
        total: impl FnOnce(u64) -> Option<u64> + Send + 'static,
    ) -> Result<Monitor, Failure> {
        require_folder(self.store, command)?;
        Ok(Monitor { bar: ProgressBar::start(!self.is_quiet, Unit::Bytes, total), stop: self.stop })
    }

    /// Gives each complaint a line, and fails if there are any, unless a signal was the cause.
    pub fn conclude(&self, mut complaints: Vec<String>) -> Result<(), Failure> {
        complaints.dedup();
        let last = complaints.pop_if(|_| !self.stop.is_requested());
        complaints.iter().for_each(say);
        last.map_or(Ok(()), |last| Err(Failure::new(last)))
    }
}
