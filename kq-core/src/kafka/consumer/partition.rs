//! One partition of a consumer: how far it has been fetched, polled and committed.

use std::ops::Range;

use crate::commit::{Commit, OffsetSet, ParkedRecords};
use crate::{Missed, Offset, PartitionId, TopicPartition};

/// Identifies a partition within one consumer. Unlike a [`TopicPartition`], it is cheap to copy for
/// every record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionKey {
    /// An index into the consumer's list of topics.
    pub topic_index: usize,
    pub partition: PartitionId,
}

/// Why a partition is not being fetched.
#[derive(Clone, Copy)]
pub enum Halt {
    /// The caller has suspended it.
    Suspended,
    /// Its next record is due at this time.
    Until(i64),
}

pub struct PartitionState {
    pub id: TopicPartition,
    pub commit: Commit,
    /// Whether the commit has changed since it was last sent to the broker.
    pub has_changed: bool,
    /// The offset of the last commit that the broker has acknowledged.
    pub acknowledged: Offset,
    /// The offset after the last that has been received or skipped.
    pub received_to: Offset,
    /// The records from here up to `received_to` were left out. Beside parked keys, the commit may lack them.
    left_out_from: Offset,
    /// The offset after the last record that was handed to the caller.
    pub polled_to: Offset,
    /// The last offset that librdkafka has reported. If the consumer starts past the partition's end,
    /// fetching starts at the end, and this is far behind `received_to`.
    pub fetched_to: Offset,
    /// Where a consumer that does not follow stops: the partition's end when it was assigned.
    pub target: Option<Offset>,
    /// If this is set, a follower has caught up once it has passed this offset. It is for
    /// a caller that holds records back until then.
    /// Under a steady load, its partitions might never all be at their ends at the same moment.
    pub backlog_end: Option<Offset>,
    /// Whether librdkafka has found nothing more to fetch. If that happens short of the target, an open
    /// transaction hides the rest.
    pub is_at_end: bool,
    /// Whether the partition was assigned to librdkafka. One that starts at its target never is.
    pub is_fetching: bool,
    pub is_revoked: bool,
    pub halt: Option<Halt>,
    /// For a consumer with a delay, an offset below which all records existed at the given time.
    pub seen: Option<(Offset, i64)>,
    parked_records: ParkedRecords,
    /// Whether to keep only the last gap of offsets without records, and leave it out of the commit for
    /// now. A piped run commits once, which covers all earlier gaps. Until then they would pile up.
    pub defers_gaps: bool,
    last_gap: Option<Range<Offset>>,
}

impl PartitionState {
    pub fn new(
        id: TopicPartition,
        commit: Commit,
        target: Option<Offset>,
        parked_records: ParkedRecords,
    ) -> Self {
        let start = parked_records.left_out(&commit).next();
        Self {
            id,
            acknowledged: commit.next(),
            commit,
            has_changed: false,
            received_to: start,
            left_out_from: start,
            polled_to: start,
            fetched_to: Offset(0),
            target,
            backlog_end: None,
            is_at_end: false,
            is_fetching: false,
            is_revoked: false,
            halt: None,
            seen: None,
            parked_records,
            defers_gaps: false,
            last_gap: None,
        }
    }

    /// The offsets whose records are left out whatever their keys.
    pub fn left_out(&self) -> &OffsetSet {
        match self.parked_records {
            ParkedRecords::Read => self.commit.done(),
            ParkedRecords::Leave => self.commit.passed(),
        }
    }

    pub fn leaves_out(&self, offset: Offset, key: Option<&[u8]>) -> bool {
        self.left_out().contains(offset) || self.commit.is_done(offset, || key)
    }

    pub fn start_at_commit(&mut self) {
        let start = self.left_out().next();
        (self.received_to, self.left_out_from, self.polled_to) = (start, start, start);
    }

    /// Notes that the caller will get the record at this offset.
    pub fn receive(&mut self, offset: Offset) {
        (self.received_to, self.left_out_from) = (offset.next(), offset.next());
    }

    /// Notes that the records from `received_to` up to `end` are left out.
    pub fn leave_out(&mut self, end: Offset) {
        self.received_to = end;
        if self.is_past_target() {
            self.skip_to(end);
        }
    }

    pub fn is_past_target(&self) -> bool {
        self.target.is_some_and(|target| self.received_to >= target)
    }

    pub fn is_caught_up(&self) -> bool {
        self.is_past_target()
            || self.halt.is_some()
            || (self.is_at_end && self.target.is_none())
            || self.backlog_end.is_some_and(|end| self.received_to >= end)
    }

    /// Adds these offsets to the commit, along with any gap that was deferred.
    pub fn mark_done(&mut self, offsets: Range<Offset>) {
        self.has_changed |= offsets.end > self.commit.next();
        self.parked_records.mark(&mut self.commit, offsets);
        if let Some(gap) = self.last_gap.take() {
            self.commit.mark_done(gap);
            self.has_changed = true;
        }
    }

    /// Skips offsets that hold no record, such as the markers of transactions. They are added to the
    /// commit, or the group's lag would never reach 0.
    pub fn skip_to(&mut self, to: Offset) {
        let from = self.left_out_from;
        if from >= to {
            return;
        }
        if self.defers_gaps && self.commit.next() < from {
            let adjoining = self.last_gap.take().filter(|gap| gap.end == from);
            self.last_gap = Some(adjoining.map_or(from, |gap| gap.start)..to);
        } else {
            self.parked_records.mark(&mut self.commit, from..to);
            self.has_changed = true;
        }
        (self.received_to, self.left_out_from) = (self.received_to.max(to), to);
    }

    /// Skips to the partition's `start`, and reports the records that were deleted before being read.
    pub fn skip_deleted(&mut self, start: Offset) -> Option<Missed> {
        let records = self.commit.waiting(start) - self.commit.waiting(self.received_to.min(start));
        self.skip_to(start);
        let TopicPartition { topic, partition } = self.id.clone();
        (records > 0).then_some(Missed { topic, partition, records, next: start })
    }
}
