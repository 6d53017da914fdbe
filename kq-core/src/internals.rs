//! All that the tools use of the library beyond its public API. Nothing else in `cli` reaches inside.

pub mod groups;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use crate::backend::{Backend, on};
pub use crate::commit::{Commit, KeyHash, ParkedKey, ParkedRecords};
pub use crate::config::{
    ChosenSizes, Limit, check_partitions, max_record_size, retention, retention_size, segment_size,
};
use crate::contract::{ConsumerSession, GroupAdmin, RetryTracker};
pub use crate::filter::{Filter, ValuePattern, WantedHeader};
pub use crate::local::format::bookmarks::{
    FileBookmark, FileId, Fingerprint, LogBookmark, Mark, Opening,
};
pub use crate::local::log::{Bookmarks, Comparison};
pub use crate::local::maintenance::erase::{Erase, Erased, Found};
pub use crate::local::sys::lease::has_writer;
pub use crate::local::sys::process::Process;
pub use crate::plain::PlainRecord;
pub use crate::polled::{Origins, write_lines};
pub use crate::retry::{Ending, Retry, Streak};
pub use crate::spill::{Contents, FrameReader, RecordQueue, Spill, decode_record, encode_record};
pub use crate::suggestion::Suggestion;
pub use crate::suspend::{cancel_suspension, suspend_once_unlocked};
pub use crate::units::{
    Size, Time, now, parse_duration, parse_size, plural, time_after, time_until,
};
use crate::{Consumer, ConsumerOptions, Error, GroupName, Lag, Offset, PartitionId, Progress};
use crate::{Producer, Records, Result, Store, TopicName};

/// Like [`Store::create_topic`], for a caller that knows which sizes the user has asked for.
pub fn create_topic(
    store: &Store,
    name: &TopicName,
    partitions: u32,
    settings: &crate::TopicSettings,
    chosen: ChosenSizes,
) -> Result<()> {
    store.create_topic_with(name, partitions, settings, chosen)
}

/// An error's message without its suggestion, and that suggestion.
pub fn problem_and_suggestion(error: &Error) -> (&str, Option<Suggestion>) {
    error.problem_and_suggestion()
}

/// Binds the handle to the first store that it finds in its folder. A run that reads one store then puts
/// no dead letter in another that has replaced it. With `is_private`, a folder that has to be made is
/// for its owner alone.
pub fn pin(store: &mut Store, is_private: bool) {
    if let Backend::Local(folder) = &mut store.0 {
        folder.is_private = is_private;
        folder.pinned = Some(Default::default());
    }
}

/// The same as [`Producer::append`] for each record in turn, up to the first that fails, but faster.
pub fn append_all(producer: &mut Producer, records: &[impl PlainRecord]) -> Result<()> {
    producer.append_all(records)
}

/// The part of [`Store::prune`] that concerns the whole store, for one topic or else for all.
pub fn tidy(store: &Store, only: Option<&TopicName>) -> Result<()> {
    match &store.0 {
        Backend::Local(folder) => folder.tidy(only),
        Backend::Kafka(_) => Ok(()),
    }
}

/// The rest of [`Store::prune`], with progress.
pub fn prune(
    store: &Store,
    topic: &TopicName,
    progress: impl FnMut(Progress<'_>) -> ControlFlow<()>,
) -> Result<()> {
    store.maintain("prune", progress, |folder, observer| folder.prune_observed(topic, observer))
}

/// Removes records and all the topic's copies of their bytes. Unless it `executes`, it only reports
/// what it would remove.
pub fn erase(
    store: &Store,
    topic: &TopicName,
    what: &Erase,
    executes: bool,
    progress: impl FnMut(Progress<'_>) -> ControlFlow<()>,
) -> Result<Erased> {
    store
        .maintain("erase", progress, |folder, observer| {
            folder.erase(topic, what, executes, observer)
        })
        .map_err(|error| error.in_topic(topic))
}

/// For each partition, the offset below which every group has handled all, unless no group has joined
/// the topic. If it `executes`, the topic is trimmed to those, and a backup does not keep the records.
///
/// If `groups` names any, only those count. A backup then keeps the records, which others may have missed.
pub fn trim_consumed(
    store: &Store,
    topic: &TopicName,
    groups: &[GroupName],
    executes: bool,
) -> Result<Option<BTreeMap<PartitionId, Offset>>> {
    let consumed =
        on!(&store.0, store => GroupAdmin::trim_consumed(store, topic, groups, executes));
    Ok(consumed.map_err(|error| error.in_topic(topic))?.map(PartitionId::label))
}

/// Each group that stores its results in the topic, with the topic that it reads.
pub fn feeding_groups(store: &Store, topic: &TopicName) -> Result<Vec<(GroupName, TopicName)>> {
    match &store.0 {
        Backend::Local(folder) => folder.feeding_groups(topic),
        Backend::Kafka(_) => Ok(Vec::new()),
    }
}

/// For these rows of one topic, where each one's oldest waiting record stands in the written order.
/// Returns `None` on Kafka, which has no such order, and if the topic cannot be read.
pub fn sequence_numbers(store: &Store, rows: &[Lag]) -> Option<Vec<Option<u64>>> {
    match &store.0 {
        Backend::Local(folder) => folder.sequence_numbers(rows),
        Backend::Kafka(_) => None,
    }
}

/// The descriptors of the member's partition locks. While any process keeps them open, the partitions go
/// to no other member, even if this one has died.
pub fn partition_locks(consumer: &Consumer) -> Vec<BorrowedFd<'_>> {
    match &consumer.session {
        Backend::Local(session) => session.partition_locks().collect(),
        Backend::Kafka(_) => Vec::new(),
    }
}

/// Joins all the consumers that get these options into one piped run, which commits once, at its end.
///
/// In a folder they keep their partitions until they close, and other members wait for that. Only a
/// pause revokes them. Unless they follow, they read to where the topics ended when they joined, whoever joins later.
pub fn committing_at_end(options: ConsumerOptions) -> ConsumerOptions {
    ConsumerOptions { piped_run: Some(fastrand::u64(..)), ..options }
}

/// Puts the output in another store than the one that is read. One of the two must be a folder.
pub fn with_output_store(options: ConsumerOptions, store: Store) -> ConsumerOptions {
    ConsumerOptions { output_store: Some(store), ..options }
}

/// Promises that each commit covers all the records before it, so that a member need not remember every
/// gap between the records of a large transaction.
pub fn committing_in_order(options: ConsumerOptions) -> ConsumerOptions {
    ConsumerOptions { commits_in_order: true, ..options }
}

/// Whether the error comes of a cluster's outage, so that new clients may succeed once that is over.
pub fn is_outage(error: &Error) -> bool {
    #[cfg(feature = "kafka")]
    return crate::kafka::is_outage(error);
    #[cfg(not(feature = "kafka"))]
    {
        let _ = error;
        false
    }
}

/// Makes a member fail instead of waiting for a piped run that in turn waits for this process.
/// `waits_for_us` is given the run's process id.
pub fn refusing_deadlock(
    options: ConsumerOptions,
    waits_for_us: fn(u32) -> bool,
) -> ConsumerOptions {
    ConsumerOptions { run_waits_for_us: Some(waits_for_us), ..options }
}

/// Makes a consumer without a group hand out only the records that the filter selects.
pub fn selecting(options: ConsumerOptions, filter: Filter) -> ConsumerOptions {
    ConsumerOptions { filter, latest: None, ..options }
}

/// Like [`selecting`], but of each of the filter's keys only the last record counts, and that only if
/// it is no tombstone. These records come whenever the consumer has caught up.
pub fn selecting_latest(options: ConsumerOptions, mut filter: Filter) -> ConsumerOptions {
    let keys = std::mem::take(&mut filter.keys);
    ConsumerOptions {
        filter: Filter { keys, ..Filter::default() },
        latest: Some(filter),
        ..options
    }
}

/// Makes a consumer without a group leave out what this group has handled by the time that the consumer
/// opens each topic. It neither joins the group nor creates it.
pub fn peeking(options: ConsumerOptions, group: GroupName) -> ConsumerOptions {
    ConsumerOptions { peeked: Some(group), ..options }
}

/// Whether [`Consumer::finish`] would close the consumer. It stays open, and can still commit.
pub fn is_drained(consumer: &mut Consumer) -> Result<bool> {
    if consumer.holds_latest() {
        return Ok(false);
    }
    let result = on!(&mut consumer.session, session => ConsumerSession::is_drained(session));
    consumer.in_group(result)
}

/// Has a consumer get each record only once it was appended this long ago. Kafka knows only a record's
/// own time. Unless the consumer follows, it leaves the records that are not due when it has caught up.
pub fn delayed(options: ConsumerOptions, delay: Duration) -> ConsumerOptions {
    ConsumerOptions { delay, ..options }
}

/// Has a member tell its group that it may leave a record this long, while a batch fills.
pub fn lingering(options: ConsumerOptions, linger: Duration) -> ConsumerOptions {
    ConsumerOptions { linger, ..options }
}

/// When the records of a poll were appended, in milliseconds since 1970. On Kafka it is the first
/// record's own time.
pub fn append_time(records: &Records<'_>) -> i64 {
    records.append_time()
}

/// Says what a member does about the records of parked keys. If it leaves them, the caller reads them
/// with another consumer, and notes them in [`commit_mut`].
pub fn with_parked_records(
    options: ConsumerOptions,
    parked_records: ParkedRecords,
) -> ConsumerOptions {
    ConsumerOptions { parked_records, ..options }
}

/// The commit of a partition that the member owns.
pub fn commit_of<'a>(
    consumer: &'a Consumer,
    topic: &TopicName,
    partition: PartitionId,
) -> Option<&'a Commit> {
    on!(&consumer.session, session => RetryTracker::commit_of(session, topic, partition))
}

/// The same, for a change. That may be stored at any later call, and is stored by the next commit. So
/// a record whose results are held may only be marked as done just before a commit.
pub fn commit_mut<'a>(
    consumer: &'a mut Consumer,
    topic: &TopicName,
    partition: PartitionId,
) -> Option<&'a mut Commit> {
    on!(&mut consumer.session, session => RetryTracker::commit_mut(session, topic, partition))
}

/// Stops reading a partition that the member keeps. Until [`read_again`], the ranges that were polled in
/// it cannot be committed.
pub fn suspend(consumer: &mut Consumer, topic: &TopicName, partition: PartitionId) -> Result<()> {
    let result =
        on!(&mut consumer.session, session => ConsumerSession::suspend(session, topic, partition));
    consumer.in_group(result)
}

/// Reads a suspended partition again, from its commit.
pub fn read_again(
    consumer: &mut Consumer,
    topic: &TopicName,
    partition: PartitionId,
) -> Result<()> {
    let result = on!(&mut consumer.session, session => {
        ConsumerSession::read_again(session, topic, partition)
    });
    consumer.in_group(result)
}

/// Sets or clears retry states in partitions that the member owns. They last as a commit does, and
/// emitted records still wait for the next commit.
pub fn set_retries<'a>(
    consumer: &mut Consumer,
    retries: impl IntoIterator<Item = (&'a TopicName, PartitionId, Offset, Option<Retry>)>,
) -> Result<()> {
    let retries = retries.into_iter();
    let result = on!(&mut consumer.session, session => RetryTracker::set_retries(session, retries));
    consumer.in_group(result)
}

/// Stores the changes that were made through [`commit_mut`]. Emitted records still wait for a commit.
pub fn write_commits(consumer: &mut Consumer) -> Result<()> {
    set_retries(consumer, [])
}

/// Makes the next commit end the streak of dead letters.
pub fn clear_streak(consumer: &mut Consumer) {
    on!(&mut consumer.session, session => RetryTracker::clear_streak(session));
}

/// Gives `edit` the whole streak, and the part of it in which this partition's dead letters count.
/// A change to that part is written, and no other member can come between.
pub fn edit_streak<T>(
    consumer: &mut Consumer,
    topic: &TopicName,
    partition: PartitionId,
    edit: impl FnOnce(Streak, &mut Streak) -> T,
) -> Result<T> {
    let result = on!(&mut consumer.session, session => {
        RetryTracker::edit_streak(session, topic, partition, edit)
    });
    consumer.in_group(result)
}
