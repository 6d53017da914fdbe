//! What a store says about its topics and groups.

use std::time::Duration;

use crate::{GroupName, Offset, PartitionId, TopicName, TopicPartition, TopicSettings};

/// A topic at one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopicInfo {
    /// Its name.
    pub name: TopicName,
    /// Its settings.
    pub settings: TopicSettings,
    /// Its partitions, in order.
    pub partitions: Vec<PartitionInfo>,
}

/// One partition of a [`TopicInfo`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionInfo {
    /// Its number.
    pub id: PartitionId,
    /// The offset of its oldest record.
    pub start: Offset,
    /// The offset that its next record will get.
    pub end: Offset,
    /// How many records it holds.
    pub records: u64,
    /// The size of its segments, where the store knows it.
    pub bytes: Option<u64>,
}

/// A consumer group at one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Its name.
    pub name: GroupName,
    /// Its live members, oldest first.
    pub members: Vec<MemberInfo>,
    /// Each partition of each topic that it has joined, by topic and then by partition.
    pub partitions: Vec<Lag>,
}

/// A live member of a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberInfo {
    /// Its name: `HOST-PID-N`.
    pub name: String,
    /// Its process, where the store knows it.
    pub pid: Option<u32>,
    /// Its machine.
    pub host: String,
    /// The partitions that it holds now.
    pub partitions: Vec<TopicPartition>,
}

/// How far a group is behind in one partition.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lag {
    /// The topic.
    pub topic: TopicName,
    /// The partition.
    pub partition: PartitionId,
    /// The first offset that the group has not handled.
    pub committed: Offset,
    /// The offset that the partition's next record will get.
    pub end: Offset,
    /// How many records wait. Those finished out of turn do not count.
    pub lag: u64,
    /// How long ago the oldest waiting record was appended, if one waits.
    pub age: Option<Duration>,
    /// The name of the member that holds the partition, if one does.
    pub member: Option<String>,
}
