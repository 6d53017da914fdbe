//! What only `kq-admin` does to a group: pausing it, taking it off a topic, and looking at it closely.

use crate::backend::{Backend, on};
use crate::contract::GroupAdmin;
use crate::local::Folder;
pub use crate::local::group::Peer;
use crate::{Error, GroupName, Offset, Result, Store, TopicName, TopicPartition};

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
    on!(&store.0, store => GroupAdmin::has_handled(store, name, place, offset))
        .map_err(|error| error.in_group(name).in_topic(&place.topic))
}

/// The group's live members with their processes. There are none on Kafka, which tells no process, or if
/// the group cannot be read.
pub fn peers(store: &Store, name: &GroupName) -> Vec<Peer> {
    let Backend::Local(folder) = &store.0 else { return Vec::new() };
    folder.with_group(name, |_, group| group.peers()).unwrap_or_default()
}
