//! A group's registers, as a backup copies them and a repair consults them.

use std::collections::HashSet;

use super::commits::Commits;
use super::folder::unless_damaged;
use super::member_list::MemberList;
use super::share::{self, OFFSETS};
use super::{Group, GroupFolder, commits};
use crate::local::Root;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::format::tagged::Value;
use crate::local::log::Topic;
use crate::local::register::Register;
use crate::local::sys::Open;
use crate::{GroupName, Offset, Result};

pub fn registers(root: &Root, name: &GroupName) -> Result<Vec<(TopicId, Offsets)>> {
    let group = Group::open(root, name)?;
    let mut all = Vec::new();
    for id in group.folder.topic_ids()? {
        if let Some(register) = group.folder.register(id, Open::Read)? {
            all.push((id, register.value()?));
        }
    }
    Ok(all)
}

/// Replaces all the offsets of a group with these. Fails if the group has a live member.
pub fn overwrite(root: &Root, name: &GroupName, all: &[(TopicId, Offsets)]) -> Result<()> {
    let group = Group::open_or_create(root, name)?;
    let lock = group.lock_while_empty()?;
    for (id, offsets) in all {
        let dir = share::open_or_create(&group, *id, &offsets.topic)?;
        let register = Register::open(&dir, OFFSETS, Open::Write)?;
        let mut edit = register.edit(&lock)?;
        if edit.newest().value != offsets.encode() {
            dir.sync_upwards()?;
            edit.write_synced(&register, offsets)?;
        }
    }
    let kept: HashSet<_> = all.iter().map(|&(id, _)| id).collect();
    for id in group.folder.topic_ids()? {
        if !kept.contains(&id) {
            group.folder.dir.take_away(&id.to_string())?.discard()?;
        }
    }
    Ok(())
}

/// Pauses a backup's group as of `since`, or with `None` resumes it. If it is in that state already, it
/// is synced only if `must_sync` is set.
pub fn overwrite_pause(
    root: &Root,
    name: &GroupName,
    since: Option<i64>,
    must_sync: bool,
) -> Result<()> {
    let group = Group::open(root, name)?;
    let (lock, member_list) = (group.folder.lock()?, MemberList::open(&group)?);
    let file = member_list.pause_file();
    if file.since()? != since || must_sync {
        file.set(&lock, since)?;
    }
    Ok(())
}

/// For each partition, the offset after the last that any group has handled.
pub fn furthest(topic: &Topic) -> Result<Vec<Offset>> {
    let mut furthest = Vec::new();
    for folder in GroupFolder::all(&topic.root)? {
        // A damaged group has no commits to go by, and is skipped.
        let register = unless_damaged(folder?.register(topic.id, Open::Read))?;
        let Some(register) = register.flatten() else { continue };
        let commits = unless_damaged(commits::read(&topic.root, &register, Topic::newest_head))?;
        let Some(Commits { offsets, .. }) = commits else { continue };
        furthest.resize(furthest.len().max(offsets.commits.len()), Offset(0));
        for (offset, commit) in furthest.iter_mut().zip(&offsets.commits) {
            *offset = commit.reach().max(*offset);
        }
    }
    Ok(furthest)
}
