//! One partition of a consumer: how far it has been fetched, polled and committed.

use std::ops::Range;

use crate::commit::Commit;
use crate::{Missed, Offset, PartitionId, TopicPartition};

/// Identifies a partition within one consumer. Unlike a [`TopicPartition`], it is cheap to copy for
/// every record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionKey {
    /// An index into the consumer's list of topics.
    pub topic_index: usize,
    pub partition: PartitionId,
}

pub struct PartitionState {
    pub id: TopicPartition,
    pub commit: Commit,
    /// Whether the commit has changed since it was last sent to the broker.
    pub has_changed: bool,
    /// The offset after the last that has been received or skipped.
    pub received_to: Offset,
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
    /// Whether to keep only the last gap of offsets without records, and leave it out of the commit for
    /// now. A piped run commits once, which covers all earlier gaps. Until then they would pile up.
    pub defers_gaps: bool,
    last_gap: Option<Range<Offset>>,
}

impl PartitionState {
    pub fn new(id: TopicPartition, commit: Commit, target: Option<Offset>) -> Self {
        let start = commit.next();
        Self {
            id,
            commit,
            has_changed: false,
            received_to: start,
            polled_to: start,
            fetched_to: Offset(0),
            target,
            backlog_end: None,
            is_at_end: false,
            is_fetching: false,
            is_revoked: false,
            defers_gaps: false,
            last_gap: None,
        }
    }

    pub fn is_past_target(&self) -> bool {
        self.target.is_some_and(|target| self.received_to >= target)
    }

    pub fn is_caught_up(&self) -> bool {
        self.is_past_target()
            || (self.is_at_end && self.target.is_none())
            || self.backlog_end.is_some_and(|end| self.received_to >= end)
    }

    /// Adds these offsets to the commit, along with any gap that was deferred.
    pub fn mark_done(&mut self, offsets: Range<Offset>) {
        self.has_changed |= offsets.end > self.commit.next();
        self.commit.mark_done(offsets);
        if let Some(gap) = self.last_gap.take() {
            self.commit.mark_done(gap);
            self.has_changed = true;
        }
    }

    /// Skips offsets that hold no record, such as the markers of transactions. They are added to the
    /// commit, or the group's lag would never reach 0.
    pub fn skip_to(&mut self, to: Offset) {
        if self.received_to >= to {
            return;
        }
        if self.defers_gaps && self.commit.next() < self.received_to {
            let adjoining = self.last_gap.take().filter(|gap| gap.end == self.received_to);
            self.last_gap = Some(adjoining.map_or(self.received_to, |gap| gap.start)..to);
        } else {
            self.commit.mark_done(self.received_to..to);
            self.has_changed = true;
        }
        self.received_to = to;
    }

    /// Skips to the partition's `start`, and reports the records that were deleted before being read.
    pub fn skip_deleted(&mut self, start: Offset) -> Option<Missed> {
        let records = self.commit.waiting(start) - self.commit.waiting(self.received_to.min(start));
        self.skip_to(start);
        let TopicPartition { topic, partition } = self.id.clone();
        (records > 0).then_some(Missed { topic, partition, records, next: start })
    }
}
