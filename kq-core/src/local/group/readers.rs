//! All groups, as a topic's maintenance needs them: how far they have come, and forgetting the topic.

use super::commits::Commits;
use super::folder::unless_deleted;
use super::{Group, GroupFolder, checkpoints, commits};
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::log::Topic;
use crate::local::sys::{Open, Taken};
use crate::{Error, ErrorKind, GroupName, Offset, Result, TopicName};

/// For each partition, the offset below which every group that has joined the topic has handled all
/// records, or `None` if no group has joined it. In a partition past the end of the list, nothing
/// has been handled.
///
/// A caller that will delete records must set `must_sync`. The commits are then synced first, so
/// that a power cut cannot take a group back to deleted records.
pub fn consumed(topic: &Topic, must_sync: bool) -> Result<Option<Vec<Offset>>> {
    let mut consumed = None;
    for folder in GroupFolder::all_that_may_read(&topic.root, topic.id)? {
        if let Some(own) = handled(&folder?, topic, must_sync)? {
            consumed = Some(slower(consumed, own));
        }
    }
    Ok(consumed)
}

/// Like [`consumed`], for these groups alone. Fails if one of them has not joined the topic.
pub fn consumed_by(
    topic: &Topic,
    groups: &[GroupName],
    must_sync: bool,
) -> Result<Option<Vec<Offset>>> {
    let mut consumed = None;
    for name in groups {
        let own = handled(&Group::open(&topic.root, name)?.folder, topic, must_sync)?;
        let own = own.ok_or_else(|| Error::never_read(name, &topic.name).in_group(name))?;
        consumed = Some(slower(consumed, own));
    }
    Ok(consumed)
}

/// One group's first unfinished offset in each partition, or `None` if it has not joined the topic.
fn handled(folder: &GroupFolder, topic: &Topic, must_sync: bool) -> Result<Option<Vec<Offset>>> {
    let open = if must_sync { Open::Write } else { Open::Read };
    let Some(register) = folder.register(topic.id, open)? else { return Ok(None) };
    let commits = if must_sync {
        let Some(lock) = unless_deleted(folder.lock())? else { return Ok(None) };
        let mut edit = register.edit(&lock)?;
        let offsets = register.decode(edit.newest())?;
        if !edit.is_synced() {
            edit.write_synced(&register, &offsets)?;
        }
        offsets.commits
    } else {
        register.value()?.commits
    };
    // There are none if the group's first member died before it had committed where to start.
    Ok((!commits.is_empty()).then(|| commits.iter().map(|commit| commit.next()).collect()))
}

fn slower(others: Option<Vec<Offset>>, own: Vec<Offset>) -> Vec<Offset> {
    match others {
        Some(others) => others.into_iter().zip(own).map(|(a, b)| a.min(b)).collect(),
        None => own,
    }
}

/// Fails if a group is ahead of the topic, as after a restore of the topic alone or in a copy of a live
/// store. Once new records had those offsets, nothing would show that the group has never seen them.
pub fn check_none_is_ahead(topic: &Topic) -> Result<()> {
    let mut head = None::<Head>;
    for group in Group::readers_of(&topic.root, topic.id)? {
        // A damaged group is for `verify` to name, and stops no producer.
        let Ok(Some(register)) = group.folder.register(topic.id, Open::Read) else { continue };
        let Ok(Commits { offsets, .. }) = commits::read(&topic.root, &register, Topic::newest_head)
        else {
            continue;
        };
        let check = |head: &Head| offsets.check_within(&group.name, head);
        // Only a head that is read after the commits can prove them wrong, so a failed check is
        // repeated with a fresh head. A copy of the topic under another name has the same id, but
        // the original's groups do not apply to it.
        if offsets.topic == topic.name && head.as_ref().is_none_or(|head| check(head).is_err()) {
            check(head.insert(topic.newest_head()?))?;
        }
    }
    Ok(())
}

/// Before a topic is deleted, moves the commits in its head into their groups' registers.
pub fn forget_output(topic: &Topic, head: &Head) -> Result<()> {
    for folder in GroupFolder::all(&topic.root)? {
        if head.checkpoints.transforms.is_empty() {
            break;
        }
        let folder = folder?;
        for id in folder.topic_ids()? {
            let folded = folder.register(id, Open::Write).and_then(|register| {
                let Some(register) = register else { return Ok(()) };
                let Some(lock) = unless_deleted(folder.lock())? else { return Ok(()) };
                let mut offsets = register.decode(register.edit(&lock)?.newest())?;
                let Some(index) = offsets.outputs.iter().position(|to| to.id == topic.id) else {
                    return Ok(());
                };
                let output = offsets.outputs.remove(index);
                offsets.fold(&output, head);
                topic.root.even_if_full(|| register.edit(&lock)?.write_synced(&register, &offsets))
            });
            // A damaged register has no commits to keep.
            if let Err(error) = folded
                && error.kind() != ErrorKind::Damaged
            {
                return Err(error);
            }
        }
    }
    Ok(())
}

/// Removes the groups' offsets for deleted topics of this name. Offsets that are left behind are
/// never applied to another topic, since they are stored by topic id.
pub fn forget_topic(root: &Root, name: &TopicName) -> Result<()> {
    for folder in GroupFolder::all(root)? {
        let folder = folder?;
        for id in folder.topic_ids()? {
            let Ok(Some(register)) = folder.register(id, Open::Read) else { continue };
            let Ok(offsets) = register.value() else { continue };
            if offsets.topic == *name && Topic::find(root, name)?.is_none_or(|topic| topic.id != id)
            {
                let deleted = folder.dir.take_away(&id.to_string()).and_then(Taken::discard);
                if unless_deleted(deleted)?.is_some() {
                    checkpoints::drop_for_deleted(root, &offsets.outputs);
                }
            }
        }
    }
    Ok(())
}
