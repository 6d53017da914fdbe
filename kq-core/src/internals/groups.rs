//! What only the tools do to a group: pausing it, taking it off a topic, and looking at it closely.

use std::time::Duration;

use crate::backend::{Backend, on};
use crate::contract::GroupAdmin;
use crate::local::Folder;
pub use crate::local::group::Peer;
use crate::retry::Retry;
use crate::{
    ConsumerOptions, Error, Event, GroupName, Lag, Offset, OwnedRecord, Result, Start, Store,
    TopicName, TopicPartition,
};

/// Durably pauses a group, whose members then begin to let go of their partitions.
pub fn pause(store: &Store, name: &GroupName) -> Result<()> {
    in_folder(store, "group pause", name, |folder| folder.pause_group(name))
}

/// Whether the members of a paused group have let go of all partitions. Fails if it is not paused.
pub fn has_let_go(store: &Store, name: &GroupName) -> Result<bool> {
    in_folder(store, "group pause", name, |it| it.with_group(name, |_, group| group.has_let_go()))
}

/// Fails if a partition of a paused group is still held, and names what holds it.
pub fn check_let_go(store: &Store, name: &GroupName) -> Result<()> {
    in_folder(store, "group pause", name, |it| it.with_group(name, |_, group| group.check_let_go()))
}

/// Durably ends a group's pause, if it has one.
pub fn resume(store: &Store, name: &GroupName) -> Result<()> {
    in_folder(store, "group resume", name, |it| it.with_group(name, |_, group| group.resume()))
}

/// Whether the group is known to be paused.
pub fn is_paused(store: &Store, name: &GroupName) -> bool {
    let Backend::Local(folder) = &store.0 else { return false };
    matches!(folder.with_group(name, |_, group| group.paused_since()), Ok(Some(_)))
}

fn in_folder<T>(
    store: &Store,
    command: &str,
    name: &GroupName,
    work: impl FnOnce(&Folder) -> Result<T>,
) -> Result<T> {
    match &store.0 {
        Backend::Local(folder) => work(folder).map_err(|error| error.in_group(name)),
        Backend::Kafka(_) => Err(Error::needs_a_folder(command, store)),
    }
}

/// Deletes the group's commits in one topic. It is refused while a member reads that topic.
pub fn delete_commits(store: &Store, name: &GroupName, topic: &TopicName) -> Result<()> {
    on!(&store.0, store => GroupAdmin::delete_commits(store, name, topic))
        .map_err(|error| error.in_group(name).in_topic(topic))
}

/// Whether the group has handled the record at this offset, in turn or out of it.
pub fn has_handled(
    store: &Store,
    name: &GroupName,
    place: &TopicPartition,
    offset: Offset,
) -> Result<bool> {
    let commit = on!(&store.0, store => GroupAdmin::commit_in(store, name, place));
    let commit = commit.map_err(|error| error.in_group(name).in_topic(&place.topic))?;
    if commit.done().contains(offset) || !commit.passed().contains(offset) {
        return Ok(commit.done().contains(offset));
    }
    // Only the key can tell a record that was passed from one that is parked.
    let record = record_at(store, place, offset)?;
    Ok(record.is_some_and(|record| commit.is_done(offset, || record.key())))
}

/// The record at this offset, if there is one.
pub fn record_at(
    store: &Store,
    place: &TopicPartition,
    offset: Offset,
) -> Result<Option<OwnedRecord>> {
    let options = ConsumerOptions::new([place.topic.clone()]).partitions([place.partition]);
    let mut consumer = store.consumer(options.start(Start::At(offset)))?;
    loop {
        match consumer.poll_at_most(1, Duration::MAX)? {
            Event::Records(mut records) => {
                let record = records.find(|record| record.offset() == offset);
                return Ok(record.map(OwnedRecord::from));
            }
            Event::Stalled(cause) => return Err(cause),
            Event::CaughtUp | Event::Missed(_) => return Ok(None),
            _ => {}
        }
    }
}

/// Whether a record that was read from this place, with this key, is known to have been erased since.
pub fn is_erased(
    store: &Store,
    place: &TopicPartition,
    offset: Offset,
    key: Option<&[u8]>,
) -> bool {
    let Backend::Local(folder) = &store.0 else { return false };
    // A key that is listed may have got this record after it was erased.
    matches!(folder.lists_erasure(place, offset, key), Ok(true))
        && matches!(record_at(store, place, offset), Ok(None))
}

/// At most how many of a row's waiting records are parked.
pub fn parked_records(row: &Lag) -> u64 {
    row.parked_records
}

/// The first record of a row's partition that waits after a failed attempt, with its retry state.
pub fn first_failure(row: &Lag) -> Option<(Offset, Retry)> {
    row.failure
}

/// Whether a record waits whose age is unknown, because the user may not read its topic.
pub fn is_age_denied(row: &Lag) -> bool {
    row.is_age_denied
}

/// The group's live members with their processes. There are none on Kafka, which tells no process, or if
/// the group cannot be read.
pub fn peers(store: &Store, name: &GroupName) -> Vec<Peer> {
    let Backend::Local(folder) = &store.0 else { return Vec::new() };
    folder.with_group(name, |_, group| group.peers()).unwrap_or_default()
}
