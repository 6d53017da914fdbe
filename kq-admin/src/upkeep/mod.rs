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
    /// The one topic that was named, or else all.
    fn topics(&self, named: Option<TopicName>) -> Result<Vec<TopicName>, Failure> {
        Ok(named.map_or_else(|| self.store.topics(), |name| Ok(vec![name]))?)
    }

    /// Starts the progress bar, for work that goes once through all the bytes of `topics`.
    fn work(&self, topics: Option<&[TopicName]>) -> Work<'_> {
        let (store, topics) = (self.store.clone(), topics.map(<[_]>::to_vec));
        let total = move |_| {
            let topics = topics?.into_iter().flat_map(|topic| store.topic(&topic));
            topics.flat_map(|topic| topic.partitions).map(|partition| partition.bytes).sum()
        };
        let progress = Progress::start(!self.is_quiet, Unit::Bytes, total);
        Work { store: self.store, progress, stop: self.stop }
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
