//! The calls of librdkafka that rdkafka lacks, or wraps in a way that we cannot use: its polls wait
//! out their time, its end of a partition names no topic, its header names and commit metadata must be
//! UTF-8, and it is not safe with an error [`code`] that it does not know.
//!
//! Every pointer here comes from librdkafka, and is used only while its owner is borrowed.
#![allow(unsafe_code)]

mod admin;
mod code;
mod link;
mod metadata;
mod offset_reader;
mod queue;
mod resolver;
mod send;
#[cfg(test)]
mod tests;
mod transaction;

use std::ffi::{CStr, CString, c_char, c_void};
use std::time::Duration;
use std::{fmt, slice};

pub use admin::GroupDescription;
use code::{check, check_field};
pub use link::{Link, NoCallbacks, PROBE_AFTER};
pub use offset_reader::OffsetReader;
pub use queue::{Event, Kind, Message, Queue};
use rdkafka::TopicPartitionList;
use rdkafka::bindings as rd;
use rdkafka::error::KafkaError;
pub use rdkafka::types::RDKafkaErrorCode as Code;
pub use resolver::use_built_in_resolvers;
pub use send::Outbox;
pub use transaction::{Membership, TransactionError, TransactionStep};

use crate::{PartitionId, TopicPartition};

/// An error from librdkafka or from a broker.
#[derive(Clone, Debug)]
pub struct ClientError {
    pub code: Code,
    pub text: String,
}

impl std::error::Error for ClientError {}

pub type ClientResult<T> = Result<T, ClientError>;

impl ClientError {
    /// Whether a retry may succeed, because a leader is changing or a broker has yet to catch up.
    pub fn is_transient(&self) -> bool {
        use Code::*;
        matches!(
            self.code,
            BrokerTransportFailure
                | BrokerDestroy
                | DestroyBroker
                | Resolve
                | OperationTimedOut
                | TimedOutQueue
                | WaitingForCoordinator
                | RequestTimedOut
                | NetworkException
                | BrokerNotAvailable
                | LeaderNotAvailable
                | NotLeaderForPartition
                | FencedLeaderEpoch
                | UnknownLeaderEpoch
                | OffsetNotAvailable
                | CoordinatorLoadInProgress
                | CoordinatorNotAvailable
                | NotCoordinator
                | NotController
                | UnstableOffsetCommit
                | RebalanceInProgress
                | AllBrokersDown
        )
    }

    /// Whether a group has refused a member's request because it has gone on without that member.
    pub fn is_loss_of_membership(&self) -> bool {
        use Code::*;
        matches!(
            self.code,
            UnknownMemberId
                | IllegalGeneration
                | AssignmentLost
                | FencedMemberEpoch
                | StaleMemberEpoch
        )
    }
}

impl From<Code> for ClientError {
    fn from(code: Code) -> Self {
        // rdkafka displays a code as "NAME (words)", of which only the words are kept.
        let text = code.to_string();
        let words = text.split_once(" (").and_then(|(_, words)| words.strip_suffix(')'));
        Self { code, text: words.unwrap_or(&text).to_owned() }
    }
}

impl From<KafkaError> for ClientError {
    fn from(error: KafkaError) -> Self {
        match error.rdkafka_error_code() {
            Some(code) => code.into(),
            None => Self { code: Code::Fail, text: error.to_string() },
        }
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// An entry of one of librdkafka's lists of partitions.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: TopicPartition,
    /// It is negative if the partition has none.
    pub offset: i64,
    pub metadata: Vec<u8>,
}

/// A list of these partitions, each with an offset, or with a time or another number in its place.
pub fn list<'a>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, i64)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (id, offset) in entries {
        let mut entry = list.add_partition(id.topic.as_str(), id.partition.get() as i32);
        // This fails only for a time before 1970, which no caller passes.
        let _ = entry.set_offset(rdkafka::Offset::from_raw(offset));
    }
    list
}

/// # Safety
/// `error` is null or alive.
unsafe fn check_error(error: *const rd::rd_kafka_error_t) -> ClientResult<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: as the caller has promised.
    unsafe { check(code::rd_kafka_error_code(error), rd::rd_kafka_error_string(error)) }
}

/// # Safety
/// `error` is null, or alive and ours to free.
unsafe fn take_error(error: *mut rd::rd_kafka_error_t) -> ClientResult<()> {
    // SAFETY: as the caller has promised. Freeing null does nothing.
    unsafe {
        let checked = check_error(error);
        rd::rd_kafka_error_destroy(error);
        checked
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: as the caller has promised.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into()
}

/// # Safety
/// `start` is null, or leads to `count` items that outlive `'a`.
unsafe fn items<'a, T>(start: *const T, count: usize) -> Option<&'a [T]> {
    // SAFETY: as the caller has promised.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, count) })
}

/// # Safety
/// As for [`items`].
unsafe fn bytes<'a>(start: *const c_void, count: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller has promised.
    unsafe { items(start.cast(), count) }
}

/// Fails with the entry's own error. It is `None` for a partition that kq cannot name.
///
/// # Safety
/// `entry` is librdkafka's own.
unsafe fn entry(entry: &rd::rd_kafka_topic_partition_t) -> ClientResult<Option<Entry>> {
    // SAFETY: as the caller has promised.
    let (topic, metadata) = unsafe {
        check_field(&raw const entry.err)?;
        (string(entry.topic), bytes(entry.metadata, entry.metadata_size))
    };
    let (offset, metadata) = (entry.offset, metadata.unwrap_or_default().to_vec());
    Ok(topic_partition(&topic, entry.partition).map(|id| Entry { id, offset, metadata }))
}

/// # Safety
/// `list` is null or alive.
unsafe fn entries(list: *const rd::rd_kafka_topic_partition_list_t) -> ClientResult<Vec<Entry>> {
    // SAFETY: as the caller has promised.
    unsafe {
        let all = list.as_ref().and_then(|list| items(list.elems, list.cnt as usize));
        all.unwrap_or_default().iter().filter_map(|it| entry(it).transpose()).collect()
    }
}

fn topic_partition(topic: &str, partition: i32) -> Option<TopicPartition> {
    let partition = PartitionId::on_kafka(partition)?;
    Some(TopicPartition { topic: topic.parse().ok()?, partition })
}

/// Makes a C string. That cannot fail, since no name of a topic, a group or a setting holds NUL.
fn c(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn millis(time: Duration) -> i32 {
    time.as_millis().try_into().unwrap_or(i32::MAX)
}
