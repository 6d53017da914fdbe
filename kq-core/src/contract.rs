//! What a back end must provide. `local` and `kafka` implement these traits, and `backend` chooses
//! between the two.
//!
//! The public API does what is the same for both: it checks names, limits and options before it calls
//! a back end, and adds the topic and the group to the errors that come back. A method that names a
//! topic or a group that does not exist fails with `NotFound`. One that a back end cannot offer fails
//! with `Unsupported`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::commit::Commit;
use crate::config::ChosenSizes;
use crate::plain::PlainRecord;
use crate::retry::{Retry, Streak};
use crate::step::Step;
use crate::{ConsumerOptions, GroupName, NewRecord, Offset, PartitionId, ProducerOptions, Receipt};
use crate::{Result, Scope, Survey, TopicInfo, TopicName, TopicPartition, TopicSettings};

/// Creating, describing, changing and deleting a store's topics.
///
/// A list of offsets has one for each partition of the topic, in order.
pub(crate) trait TopicAdmin {
    /// The names of the topics, sorted.
    fn topics(&self) -> Result<Vec<TopicName>>;

    /// A topic's settings, and where its partitions start and end.
    fn topic(&self, name: &TopicName) -> Result<TopicInfo>;

    /// Creates a topic and returns true, or returns false and changes nothing if the topic exists.
    fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
        chosen: ChosenSizes,
    ) -> Result<bool>;

    /// Raises the partition count to `partitions`, if [`TopicSettings::check_growth`] allows that.
    fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()>;

    /// Applies `change` to the current settings. Only the back end sees the result, so it must check
    /// the limits itself, and refuse to turn compaction on if a key has moved between partitions.
    fn alter_topic(&self, name: &TopicName, change: impl FnOnce(&mut TopicSettings)) -> Result<()>;

    /// Deletes a topic, and every group's commits in it.
    fn delete_topic(&self, name: &TopicName) -> Result<()>;

    /// Applies the topic's retention and compaction now.
    fn prune(&self, name: &TopicName) -> Result<()>;

    /// Deletes the records before `starts`. An offset past a partition's end counts as that end.
    fn trim(&self, name: &TopicName, starts: &[Offset]) -> Result<()>;

    /// For each partition, the first offset that was appended at `time` or later, or else its end.
    fn offsets_at(&self, name: &TopicName, time: i64) -> Result<Vec<Offset>>;
}

/// Reading and changing the commits of a store's groups, from outside those groups.
pub(crate) trait GroupAdmin {
    /// The names of the groups, sorted.
    fn groups(&self) -> Result<Vec<GroupName>>;

    /// The group's first unfinished offset in each partition of the topics that it has joined.
    fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>>;

    /// Calls `change` with each of `partitions`, the offsets that it holds and the group's commit in it,
    /// and stores the results unless a call fails. The edit also ends the group's streak of dead
    /// letters. Fails with `Busy` while the group has members, unless a pause has taken their partitions.
    fn edit_commits(
        &self,
        name: &GroupName,
        topic: &TopicName,
        partitions: &[PartitionId],
        change: impl Fn(PartitionId, Range<Offset>, &mut Commit) -> Result<()>,
    ) -> Result<()>;

    /// The group's whole commit in a partition. If it has none, nothing is done in the result.
    fn commit_in(&self, name: &GroupName, place: &TopicPartition) -> Result<Commit>;

    /// Deletes the group's commits in one topic. Fails with `NotFound` if it has none, and with `Busy`
    /// while a member reads that topic.
    fn delete_commits(&self, name: &GroupName, topic: &TopicName) -> Result<()>;

    /// Deletes a group with all its commits. Fails with `Busy` while the group has members.
    fn delete_group(&self, name: &GroupName) -> Result<()>;

    /// For each partition, the offset below which every group has handled all records, or `None` if
    /// no group has joined the topic. With `executes`, the topic is also trimmed to those offsets.
    ///
    /// If `groups` names any, only those count, and each must have joined the topic. A back end that
    /// cannot know all of a topic's readers fails without them.
    fn trim_consumed(
        &self,
        topic: &TopicName,
        groups: &[GroupName],
        executes: bool,
    ) -> Result<Option<Vec<Offset>>>;
}

/// Reporting on topics and groups together.
pub(crate) trait Surveyor {
    /// Reads all that `scope` covers in one pass. A topic or a group that cannot be read becomes one of
    /// the survey's faults, and one that is deleted meanwhile is left out.
    fn survey(&self, scope: &Scope) -> Result<Survey>;
}

/// Making the back end's half of a producer or a consumer.
pub(crate) trait ClientFactory {
    type Writer: TopicWriter;
    type Session: ConsumerSession + OffsetCommitter + RetryTracker;

    /// A writer for a topic that exists.
    fn writer(&self, topic: &TopicName, options: &ProducerOptions) -> Result<Self::Writer>;

    /// A session for these options. A missing topic is an error unless the consumer follows.
    fn session(&self, options: ConsumerOptions) -> Result<Self::Session>;
}

/// The back end's half of a [`Producer`](crate::Producer).
///
/// Once the store has failed, every later `append`, `flush` and `finish` fails too.
pub(crate) trait TopicWriter {
    /// Chooses the record's partition and queues a copy of the record. Refusing a record that is too
    /// large, or that names a missing partition, leaves the writer usable.
    fn append(&mut self, record: &NewRecord<'_>) -> Result<()>;

    /// Appends each record in turn, up to the first that fails. A back end may have a faster way.
    fn append_all(&mut self, records: &[impl PlainRecord]) -> Result<()> {
        records.iter().try_for_each(|record| self.append(&record.to_record()))
    }

    /// Waits until every queued record is stored. An atomic writer stores all of them or none.
    fn flush(&mut self) -> Result<()>;

    /// Flushes at the end of the input, and fails if more is stored under the producer's id than the
    /// input had.
    fn finish(&mut self) -> Result<()>;

    /// What has become of the records so far. It is exact after a flush, even one that failed.
    fn account(&self) -> &Account;

    /// How many records were left out because they are stored under the producer's id already.
    fn skipped(&self) -> u64;

    /// The receipts of the records stored since the last call, in order, if the options ask for them.
    fn take_receipts(&mut self) -> Box<dyn Iterator<Item = Result<Receipt>>>;
}

/// What has become of a writer's records, and what the writer last saw of its topic.
#[derive(Default)]
pub(crate) struct Account {
    /// How many records are known to be stored.
    pub stored: u64,
    /// How many more may or may not be stored, after a failure.
    pub in_doubt: u64,
    pub partitions: usize,
    pub settings: TopicSettings,
}

/// The back end's half of a [`Consumer`](crate::Consumer): reading, and taking part in a group.
///
/// Dropping a session leaves the group, and hides any error.
pub(crate) trait ConsumerSession {
    /// Records in the back end's own form, borrowed from the session.
    type Records<'a>
    where
        Self: 'a;

    /// Waits up to `timeout` for the next step. Unless the caller `wants_records`, neither `Records`
    /// nor `CaughtUp` comes, but the group's steps still do.
    fn advance(&mut self, wants_records: bool, timeout: Duration) -> Result<Step>;

    /// Hands out 1 to `max` records of one topic, which count as polled from now on. It is only called
    /// right after `advance` has returned [`Step::Records`].
    fn take(&mut self, max: usize) -> Self::Records<'_>;

    /// Hands over the partitions of each [`Step::Revoking`] that `advance` has returned. Fails while
    /// emitted records wait for a commit, since only the partitions' owner can make that commit.
    fn release(&mut self) -> Result<()>;

    /// Stops reading a partition that the member keeps. Until it is read again, nothing more in it can be
    /// committed.
    fn suspend(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()>;

    /// Reads a suspended partition again, from its commit.
    fn read_again(&mut self, topic: &TopicName, partition: PartitionId) -> Result<()>;

    /// Whether nothing is left for this consumer to read. The session stays open.
    fn is_drained(&mut self) -> Result<bool>;

    /// Closes the session if it is drained, and returns whether it did. Fails while emitted records
    /// wait for a commit.
    fn finish(&mut self) -> Result<bool>;

    /// Makes the commits so far durable and leaves the group. A second call does nothing.
    fn close(&mut self) -> Result<()>;
}

/// A member's commits, and the results that are stored with them. Without a group, nothing is stored.
pub(crate) trait OffsetCommitter {
    /// Queues a record for the output topic. The next commit stores the queued records and itself
    /// atomically. Fails if the consumer has no output topic.
    fn emit(&mut self, record: &NewRecord<'_>) -> Result<()>;

    /// Commits these ranges of offsets. If one of them was not polled in a partition that the member
    /// owns, it fails and commits none.
    fn commit<'a>(
        &mut self,
        done: impl Iterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()>;

    /// Commits every record that has been polled.
    fn commit_all(&mut self) -> Result<()>;
}

/// What a group remembers of its handlers' failures. It is stored as a commit is, but storing it never
/// stores emitted records.
pub(crate) trait RetryTracker {
    /// The commit of a partition, or `None` if the member does not own the partition.
    fn commit_of(&self, topic: &TopicName, partition: PartitionId) -> Option<&Commit>;

    /// The same, for a change that is stored with the next commit at the latest.
    fn commit_mut(&mut self, topic: &TopicName, partition: PartitionId) -> Option<&mut Commit>;

    /// Sets or clears retry states and stores them. Those in other members' partitions are ignored.
    fn set_retries<'a>(
        &mut self,
        retries: impl Iterator<Item = (&'a TopicName, PartitionId, Offset, Option<Retry>)>,
    ) -> Result<()>;

    /// Makes the next commit end the streak of dead letters.
    fn clear_streak(&mut self);

    /// Calls `edit` with the whole streak, and with the part of it that counts this partition's dead
    /// letters. A change to that part is stored, and no other member can change it in between.
    fn edit_streak<T>(
        &mut self,
        topic: &TopicName,
        partition: PartitionId,
        edit: impl FnOnce(Streak, &mut Streak) -> T,
    ) -> Result<T>;
}
