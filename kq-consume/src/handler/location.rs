//! Where a record lies among the topics that a run reads.

use std::ops::Range;

use kq_core::cli::internals::KeyHash;
use kq_core::{Offset, PartitionId, TopicName};

use crate::plan::Plan;

/// A partition that the run reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputPartition {
    /// The index of its topic in the plan.
    pub topic_index: usize,
    pub partition: PartitionId,
}

impl InputPartition {
    pub fn topic(self, plan: &Plan) -> &TopicName {
        &plan.topics[self.topic_index]
    }
}

/// The records of a partition that must run in order, and so park together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Key(KeyHash),
    /// The record with this offset, alone.
    Record(Offset),
    Partition,
}

#[derive(Clone)]
pub struct RecordLocation {
    pub input: InputPartition,
    /// The offsets to commit for the record. Its own is the last, and those before it are offsets
    /// that the consumer passed over, because their records are gone or already committed.
    pub offsets: Range<Offset>,
    pub unit: Unit,
    /// Whether the record was parked, and so did not come from the member's own consumer.
    pub is_parked: bool,
}

impl RecordLocation {
    pub fn offset(&self) -> Offset {
        Offset::new(self.offsets.end.get() - 1)
    }
}
