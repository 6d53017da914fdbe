//! All groups, as a topic's upkeep needs them: how far they have come, and forgetting the topic.

use super::folder::unless_deleted;
use super::{Group, commits};
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::offsets::Offsets;
use crate::local::log::Topic;
use crate::local::sys::{Open, Taken};
use crate::{ErrorKind, Offset, Result, TopicName, TopicPartition};

/// For each partition, the offset below which every group that has joined the topic has handled
/// all, unless there is no such group. A partition past the end of the list has had nothing handled.
///
/// Whoever deletes by the answer `must_last`: the commits are then saved first.
pub fn consumed(topic: &Topic, must_last: bool) -> Result<Option<Vec<Offset>>> {
    let mut consumed = None::<Vec<Offset>>;
    for group in Group::all(&topic.root)? {
        let group = group?;
        let open = if must_last { Open::Write } else { Open::Read };
        let Some(register) = group.register(topic.id, open)? else { continue };
        let part = if must_last {
            let Some(lock) = unless_deleted(group.lock())? else { continue };
            let mut edit = register.edit(&lock)?;
            if !edit.is_saved() {
                edit.save(&register, edit.newest().value.clone())?;
            }
            edit.newest().clone()
        } else {
            register.read()?.newest().clone()
        };
        let own = register.decode(&part, Offsets::decode)?.commits;
        let own = own.iter().map(|commit| commit.next());
        consumed = match consumed {
            // Its first member died before it had committed where to start.
            consumed if own.len() == 0 => consumed,
            Some(others) => Some(others.into_iter().zip(own).map(|(a, b)| a.min(b)).collect()),
            None => Some(own.collect()),
        };
    }
    Ok(consumed)
}

/// Fails if the topic has come from a backup, and a group is ahead of it. Once new records had those
/// offsets, nothing would show that the group has never seen them.
pub fn check_restored(topic: &Topic) -> Result<()> {
    if !topic.newest_head()?.is_copy {
        return Ok(());
    }
    for name in Group::each_name(&topic.root)?.into_iter().flatten() {
        let group = Group::find(&topic.root, &name)?;
        let Some(register) = group.and_then(|it| it.register(topic.id, Open::Read).ok()?) else {
            continue;
        };
        let Ok(offsets) = commits::read(&topic.root, &register, Topic::newest_head) else {
            continue;
        };
        // The head again, since another producer may have gone first, and the group after it.
        for (partition, extent) in
            topic.newest_head()?.each().filter(|_| offsets.topic == topic.name)
        {
            offsets.commit(partition).check(
                &name,
                &TopicPartition::new(&topic.name, partition),
                extent.end,
            )?;
        }
    }
    Ok(())
}

/// Moves the commits in the head of a topic that is about to go into their groups' registers.
pub fn forget_output(topic: &Topic, head: &Head) -> Result<()> {
    for group in Group::all(&topic.root)?.take_while(|_| head.checkpoints.has_transforms()) {
        let group = group?;
        for id in group.topic_ids()? {
            let folded = group.register(id, Open::Write).and_then(|register| {
                let Some(register) = register else { return Ok(()) };
                let Some(lock) = unless_deleted(group.lock())? else { return Ok(()) };
                let mut offsets =
                    register.decode(register.edit(&lock)?.newest(), Offsets::decode)?;
                let Some(place) = offsets.outputs.iter().position(|to| to.id == topic.id) else {
                    return Ok(());
                };
                let output = offsets.outputs.remove(place);
                offsets.fold(&output, head);
                topic.root.even_if_full(|| register.edit(&lock)?.save(&register, offsets.encode()))
            });
            // A damaged register has no commits to keep.
            folded.or_else(
                |error| if error.kind() == ErrorKind::Damaged { Ok(()) } else { Err(error) },
            )?;
        }
    }
    Ok(())
}

/// Removes the groups' offsets for topics of this name that are gone. Any that stay are never read
/// as another topic's, since they go by its id.
pub fn forget_topic(root: &Root, name: &TopicName) -> Result<()> {
    for group in Group::all(root)? {
        let group = group?;
        for id in group.topic_ids()? {
            let Ok(Some(register)) = group.register(id, Open::Read) else { continue };
            if register.value(Offsets::decode).is_ok_and(|offsets| offsets.topic == *name)
                && Topic::find(root, name)?.is_none_or(|topic| topic.id != id)
            {
                unless_deleted(group.dir.take_away(&id.to_string()).and_then(Taken::discard))?;
            }
        }
    }
    Ok(())
}
