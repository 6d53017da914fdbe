//! The commands that go through a store's files: `prune`, `verify`, `repair` and `backup`.

pub mod backup;
pub mod prune;
pub mod repair;
pub mod verify;

use kq_core::cli::upkeep::{Damage, Work};
use kq_core::cli::{Failure, Progress, Stop, Unit, say};
use kq_core::{Store, TopicName};

/// What each of these commands is given.
pub struct Job<'a> {
    pub store: &'a Store,
    pub stop: Stop,
    pub is_quiet: bool,
}

impl Job<'_> {
    /// Starts the progress bar. All commands but `prune` go once through the bytes of `topic`, or of all.
    fn work(&self, command: &str, topic: Option<&TopicName>) -> Result<Work<'_>, Failure> {
        let (store, topic, is_once) = (self.store.clone(), topic.cloned(), command != "prune");
        let total = move |_| {
            let topics = topic.map(|topic| vec![topic]).or_else(|| store.topics().ok());
            let topics =
                topics.filter(|_| is_once)?.into_iter().flat_map(|topic| store.topic(&topic));
            topics.flat_map(|topic| topic.partitions).map(|partition| partition.bytes).sum()
        };
        let progress = Progress::start(!self.is_quiet, Unit::Bytes, total);
        Ok(Work::new(self.store, command, progress, self.stop)?)
    }

    /// Gives each complaint a line, and fails if there are any, unless a signal was the cause.
    fn conclude(&self, mut complaints: Vec<String>) -> Result<(), Failure> {
        complaints.dedup();
        let last = complaints.pop_if(|_| !self.stop.is_requested());
        complaints.iter().for_each(say);
        last.map_or(Ok(()), |last| Err(Failure::new(last)))
    }
}

fn describe(topic: &TopicName, damage: &Damage) -> String {
    let Damage { partition, offsets, path, bytes, how } = damage;
    let offsets = match (offsets.start.get(), offsets.end.get()) {
        (first, end) if end == first => format!("before offset {first}"),
        (first, end) if end == first + 1 => format!("offset {first}"),
        (first, end) => format!("offsets {first} to {}", end - 1),
    };
    let bytes = match bytes.is_empty() {
        true => format!("byte {}", bytes.start),
        false => format!("bytes {} to {}", bytes.start, bytes.end - 1),
    };
    format!("topic '{topic}' partition {partition} {offsets}: {how} ({}, {bytes})", path.display())
}
