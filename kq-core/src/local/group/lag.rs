//! How far the groups of one topic are behind, worked out for all of them together.

use std::path::Path;

use crate::local::format::clock::Clock;
use crate::local::format::head::{Extent, Head};
use crate::local::format::offsets::Offsets;
use crate::local::log::{Cursor, Dates, Topic};
use crate::{Depth, Error, Fault, GroupName, Lag, PartitionId, TopicPartition, units};

/// Retention can delete a segment while a report reads it, but not this many times in a row.
const MAX_ATTEMPTS: usize = 20;

/// A group and its commits, which must have been read before the head.
type Reader<'a> = (&'a GroupName, &'a Offsets);

/// The rows of each of `readers`, with no member named yet.
pub fn of_topic(
    topic: &Topic,
    head: &Head,
    readers: &[Reader<'_>],
    depth: Depth,
) -> (Vec<Vec<Lag>>, Vec<Fault>) {
    let mut rows = vec![Vec::new(); readers.len()];
    let mut faults = Vec::new();
    let clock = (depth >= Depth::Ages).then(|| topic.clock_for_ages(head));
    for (partition, &extent) in head.each() {
        let mut lag = PartitionLag::at(topic, partition, extent, readers, clock.as_ref());
        // A missing segment is not damage if retention has removed it from the head by now, so a
        // partition with faults is measured again under the newest head.
        for attempt in 1..MAX_ATTEMPTS {
            if lag.faults.is_empty() {
                break;
            }
            let head = topic.newest_head();
            match head.as_ref().ok().and_then(|head| head.partitions.get(partition.index())) {
                Some(&extent) if attempt == 1 || extent.start != lag.extent.start => {
                    lag = PartitionLag::at(topic, partition, extent, readers, clock.as_ref());
                }
                _ => break,
            }
        }
        for (reader, row) in lag.rows {
            rows[reader].push(row);
        }
        faults.append(&mut lag.faults);
    }
    (rows, faults)
}

/// The lag of every reader in one partition, as of one head.
struct PartitionLag {
    extent: Extent,
    /// Each row, with the index of its reader.
    rows: Vec<(usize, Lag)>,
    faults: Vec<Fault>,
}

impl PartitionLag {
    /// Computes the rows, and also their ages if a clock is given.
    fn at(
        topic: &Topic,
        partition: PartitionId,
        extent: Extent,
        readers: &[Reader<'_>],
        clock: Option<&Clock>,
    ) -> Self {
        let mut lag = Self { extent, rows: Vec::with_capacity(readers.len()), faults: Vec::new() };
        let (place, info) = (TopicPartition::new(&topic.name, partition), extent.info(partition));
        for (reader, &(group, offsets)) in readers.iter().enumerate() {
            let commit = offsets.commit(partition);
            match commit.check(group, &place, extent.end) {
                Ok(()) => {
                    let mut row = Lag::of(&topic.name, &info, commit.clone());
                    // Compaction or an erasure may have taken all the records that the row counts.
                    if (1..=extent.holes).contains(&row.lag)
                        && matches!(
                            Cursor::has_waiting_record(topic, partition, &extent, &commit),
                            Ok(false)
                        )
                    {
                        row.set_nothing_waits();
                    }
                    lag.rows.push((reader, row));
                }
                Err(error) => lag.note(Some(group), topic, error),
            }
        }
        if let Some(clock) = clock {
            lag.find_ages(topic, partition, clock);
        }
        lag
    }

    fn find_ages(&mut self, topic: &Topic, partition: PartitionId, clock: &Clock) {
        let mut dates = Dates::new(topic, partition, &self.extent);
        let mut errors: Vec<Error> = Vec::new();
        self.rows.sort_unstable_by_key(|(_, row)| row.oldest);
        for (_, row) in &mut self.rows {
            match row.oldest.map_or(Ok(None), |offset| dates.of(offset, clock)) {
                Ok(time) => row.age = time.map(units::since),
                Err(error) => errors.push(error),
            }
        }
        errors
            .dedup_by_key(|error| (error.kind(), error.path().map(Path::to_owned), error.offset()));
        for error in errors {
            self.note(None, topic, error);
        }
    }

    fn note(&mut self, group: Option<&GroupName>, topic: &Topic, error: Error) {
        self.faults.push(Fault::new(group, Some(&topic.name), error));
    }
}
