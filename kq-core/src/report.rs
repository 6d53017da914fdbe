//! What a store says about its topics and groups.

use std::time::Duration;

use crate::commit::Commit;
use crate::retry::Retry;
use crate::{Error, GroupName, Offset, PartitionId, TopicName, TopicPartition, TopicSettings};

/// What a [`Survey`] covers: by default, everything.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// Only this group, and the topics that it reads. It must exist.
    pub group: Option<GroupName>,
    /// Only this topic. It must exist.
    pub topic: Option<TopicName>,
    /// How much to find out.
    pub depth: Depth,
}

impl Scope {
    /// Everything, to the full depth.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this group, or with `None` all.
    pub fn group(self, group: impl Into<Option<GroupName>>) -> Self {
        Self { group: group.into(), ..self }
    }

    /// Only this topic, or with `None` all.
    pub fn topic(self, topic: impl Into<Option<TopicName>>) -> Self {
        Self { topic: topic.into(), ..self }
    }

    /// Only as far as this.
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }
}

/// How far a [`Survey`] goes. Each step includes those before it, and costs more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Depth {
    /// The topics.
    Topics,
    /// The groups, with their members and lag.
    Groups,
    /// The age of each backlog, which takes a look into the log.
    #[default]
    Ages,
}

/// All that could be read of a store, and what could not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The topics, by name.
    pub topics: Vec<TopicInfo>,
    /// The groups, by name.
    pub groups: Vec<GroupInfo>,
    /// Why a topic, a group, a group's partitions or an age is missing above.
    pub faults: Vec<Fault>,
    /// The space left on the store's file system for a plain user, where the store knows it.
    pub free_bytes: Option<u64>,
}

/// Something that a [`Survey`] could not read, or that [`Store::verify`](crate::Store::verify) found wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// The group that it lies in, if any, and if the name could be read.
    pub group: Option<GroupName>,
    /// The topic that it lies in, likewise.
    pub topic: Option<TopicName>,
    /// What is wrong. Its getters say where the cause lies, which may be in a topic that the group
    /// stores its results in.
    pub error: Error,
}

impl Fault {
    pub(crate) fn new(group: Option<&GroupName>, topic: Option<&TopicName>, error: Error) -> Self {
        let error = error.in_group(group).in_topic(topic);
        Self { group: group.cloned(), topic: topic.cloned(), error }
    }
}

/// A topic at one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopicInfo {
    /// Its name.
    pub name: TopicName,
    /// Its settings.
    pub settings: TopicSettings,
    /// False if a cluster does not let the user read the settings. `settings` then says nothing about
    /// the topic.
    pub settings_are_known: bool,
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
    /// If it is paused, since when, in milliseconds since 1970.
    pub paused_since: Option<i64>,
}

/// A live member of a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberInfo {
    /// Its name: `HOST-PID-N`, which no other live member of the group has.
    pub name: String,
    /// Its process, where the store knows it. For a member in a container, this is the id there.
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
    /// How many records after the oldest waiting one have been [finished out of turn](crate::Consumer::commit_ranges).
    pub finished: u64,
    /// How many records retention or a trim has taken before the group handled them. They are no part of
    /// `lag`, and count until a member has [passed](crate::Missed) them or the group has been reset.
    pub missed: u64,
    /// How many keys `kq-consume --keep-going` has parked. A record that is parked alone counts as one,
    /// and so does the partition as a whole. Their records are part of `lag`.
    pub parked: u64,
    pub(crate) parked_records: u64,
    /// The first record that waits after a failed attempt.
    pub(crate) failure: Option<(Offset, Retry)>,
    /// The offset of the oldest waiting record: `committed`, unless that has been deleted.
    pub oldest: Option<Offset>,
    /// How long ago that record was appended, if one waits. On Kafka it takes the right to read the topic.
    pub age: Option<Duration>,
    /// Whether the age is unknown because the user lacks that right.
    pub(crate) is_age_denied: bool,
    /// The name of the member that holds the partition, if one does.
    pub member: Option<String>,
}

impl Lag {
    /// The lag of a group with this commit. The caller fills in the age and the member.
    pub(crate) fn of(topic: &TopicName, partition: &PartitionInfo, mut commit: Commit) -> Self {
        let (committed, end) = (commit.next(), partition.end);
        let missed = commit.waiting(partition.start);
        commit.advance(partition.start);
        let mut row = Self {
            topic: topic.clone(),
            partition: partition.id,
            committed,
            end,
            lag: commit.waiting(end).min(partition.records),
            missed,
            parked: commit.parked_count(),
            parked_records: commit.parked_records(end),
            failure: commit
                .retries()
                .iter()
                .map(|(&offset, &retry)| (offset, retry))
                .find(|(_, retry)| retry.failures > 0),
            oldest: Some(commit.next()),
            finished: end.since(commit.next()) - commit.waiting(end),
            age: None,
            is_age_denied: false,
            member: None,
        };
        if row.lag == 0 {
            row.set_nothing_waits();
        }
        row
    }

    /// Notes that no offset which the group has yet to pass has a record.
    pub(crate) fn set_nothing_waits(&mut self) {
        (self.lag, self.finished, self.oldest) = (0, 0, None);
        (self.parked, self.parked_records, self.failure) = (0, 0, None);
    }

    /// Counts the missed records again, by a commit that was read after the partition's `start`. The
    /// group may have handled records just before they were deleted, and after its commit was first read.
    pub(crate) fn recount_missed(&mut self, start: Offset, later: &Commit) {
        self.missed = self.missed.min(later.waiting(start));
    }
}
