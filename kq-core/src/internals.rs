//! All that the tools use of the library beyond its public API. Nothing else in `cli` reaches inside.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::os::fd::BorrowedFd;

use crate::backend::{Backend, on};
pub use crate::config::{
    Limit, check_partitions, max_record_size, retention, retention_size, segment_size,
};
use crate::contract::{ConsumerSession, GroupAdmin, RetryTracker};
pub use crate::local::format::bookmarks::{
    FileBookmark, FileId, Fingerprint, LogBookmark, Mark, Opening,
};
pub use crate::local::log::{Bookmarks, Comparison};
pub use crate::local::maintenance::erase::{Erase, Erased, Found};
pub use crate::local::sys::lease::has_writer;
pub use crate::local::sys::process::{Process, host_name};
pub use crate::plain::PlainRecord;
pub use crate::polled::{Origins, write_lines};
pub use crate::retry::{Retry, Streak};
pub use crate::spill::{Contents, FrameReader, RecordQueue, Spill, decode_record, encode_record};
pub use crate::suggestion::Suggestion;
pub use crate::suspend::suspend_once_unlocked;
pub use crate::units::{Size, Time, now, parse_duration, parse_size, plural};
use crate::{Consumer, ConsumerOptions, Error, GroupName, Lag, Offset, PartitionId, Progress};
use crate::{Producer, Result, Store, TopicName, TopicPartition};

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
pub fn trim_consumed(
    store: &Store,
    topic: &TopicName,
    executes: bool,
) -> Result<Option<BTreeMap<PartitionId, Offset>>> {
    let consumed = on!(&store.0, store => GroupAdmin::trim_consumed(store, topic, executes));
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
/// In a folder they keep their partitions until they close, and other members wait for that. Unless
/// they follow, they read to where the topics ended when they joined, whoever joins later.
pub fn committing_at_end(options: ConsumerOptions) -> ConsumerOptions {
    ConsumerOptions { piped_run: Some(fastrand::u64(..)), ..options }
}

/// Makes a member fail instead of waiting for a piped run that in turn waits for this process.
/// `waits_for_us` is given the run's process id.
pub fn refusing_deadlock(
    options: ConsumerOptions,
    waits_for_us: fn(u32) -> bool,
) -> ConsumerOptions {
    ConsumerOptions { run_waits_for_us: Some(waits_for_us), ..options }
}

/// Whether [`Consumer::finish`] would close the consumer. It stays open, and can still commit.
pub fn is_drained(consumer: &mut Consumer) -> Result<bool> {
    let result = on!(&mut consumer.session, session => ConsumerSession::is_drained(session));
    consumer.in_group(result)
}

/// The retry states of a partition that the member owns.
pub fn retries(consumer: &Consumer, owned: &TopicPartition) -> BTreeMap<Offset, Retry> {
    let TopicPartition { topic, partition } = owned;
    let retries =
        on!(&consumer.session, session => RetryTracker::retries(session, topic, *partition));
    retries.cloned().unwrap_or_default()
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
