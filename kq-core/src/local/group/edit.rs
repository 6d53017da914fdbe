//! Changing a group from outside: moving its commits, taking it off a topic and deleting it, each while
//! no member is in the way.

use std::collections::BTreeMap;

use super::commits::Commits;
use super::folder::{GROUPS, GroupFolder, folder_name, unless_damaged, unless_deleted};
use super::member_list::{Check, MemberList};
use super::share::{OFFSETS, prepare_for_edit};
use super::{Group, checkpoints, commits};
use crate::commit::Commit;
use crate::local::Root;
use crate::local::format::head::Extent;
use crate::local::format::manifest::TopicId;
use crate::local::format::member_file::MemberFile;
use crate::local::format::offsets::Offsets;
use crate::local::format::register::Pair;
use crate::local::log::Topic;
use crate::local::register::Register;
use crate::local::sys::{Lock, Open};
use crate::retry::Streak;
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, Offset, PartitionId, Result, TopicName, TopicPartition};

impl Group {
    /// The commit of each partition of the topics that the group has joined, even one that is ahead
    /// of its log.
    pub fn commits(&self, root: &Root) -> Result<BTreeMap<TopicPartition, Offset>> {
        let mut all = BTreeMap::new();
        for id in self.folder.topic_ids()? {
            let Some(register) = self.folder.register(id, Open::Read)? else { continue };
            let offsets = commits::read(root, &register, Topic::newest_head)?.offsets;
            let topic = Topic::find(root, &offsets.topic)?;
            if let Some(topic) = topic.filter(|topic| topic.id == id && !offsets.commits.is_empty())
            {
                for (partition, _) in topic.newest_head()?.each() {
                    all.insert(
                        TopicPartition::new(&topic.name, partition),
                        offsets.commit(partition).next(),
                    );
                }
            }
        }
        Ok(all)
    }

    /// The whole commit in one partition. If the group has not joined the topic, nothing is done in it.
    pub fn commit_in(&self, root: &Root, place: &TopicPartition) -> Result<Commit> {
        let topic = Topic::open(root, &place.topic)?;
        let Some(register) = self.folder.register(topic.id, Open::Read)? else {
            return Ok(Commit::default());
        };
        Ok(commits::read(root, &register, Topic::newest_head)?.offsets.commit(place.partition))
    }

    /// Applies `change` to the commits of some of a topic's partitions. If an output has lost
    /// results, the commits are first rewound to before those results. An edit also ends the
    /// group's streak of dead letters.
    pub fn edit(
        &self,
        root: &Root,
        name: &TopicName,
        partitions: &[PartitionId],
        change: impl Fn(PartitionId, &Extent, &mut Commit) -> Result<()>,
    ) -> Result<()> {
        let topic = Topic::open(root, name)?;
        let register = self.folder.register(topic.id, Open::Write)?;
        let register = register.ok_or_else(|| Error::never_read(&self.name, name))?;
        let head = commits::synced_head(&topic)?;
        let (lock, before) = self.lock_with_all_commits(root, &register)?;
        let mut offsets = before.offsets.clone();
        prepare_for_edit(&self.name, &mut offsets, partitions)?;
        for &partition in partitions {
            partition.check_in(name, head.partitions.len())?;
            change(partition, &head.partitions[partition.index()], offsets.commit_mut(partition))?;
        }
        // The outputs are retired, or the checkpoints in their heads would move the commits forward
        // again.
        if offsets.undoes(&before.offsets) || !before.incomplete_outputs.is_empty() {
            for output in &mut offsets.outputs {
                output.is_retired = true;
            }
        }
        // The commits go last, so an edit that has moved them has nothing left to do after a crash.
        for other in self.folder.topic_ids()?.into_iter().filter(|&id| id != topic.id) {
            self.clear_streak(root, &lock, other)?;
        }
        offsets.streak = Streak::default();
        root.even_if_full(|| register.edit(&lock)?.write_synced(&register, &offsets))
    }

    /// A damaged register is left alone, so that it blocks no other topic's reset.
    fn clear_streak(&self, root: &Root, lock: &Lock, id: TopicId) -> Result<()> {
        let Some(register) = self.folder.register(id, Open::Write)? else { return Ok(()) };
        let mut offsets = match register.value() {
            Err(error) if error.kind() == ErrorKind::Damaged => return Ok(()),
            offsets => offsets?,
        };
        let had_streak = std::mem::take(&mut offsets.streak) != Streak::default();
        root.even_if_full(|| {
            let mut edit = register.edit(lock)?;
            // A streak whose end was never synced would come back after a power cut.
            if had_streak || !edit.is_synced() {
                edit.write_synced(&register, &offsets)?;
            }
            Ok(())
        })
    }

    /// Locks a group in which no member is at work, and returns its commits, including those in its
    /// outputs' heads. A pending sync of such a head cannot be finished under the group's lock. So the
    /// commits are read first, and the lock is kept only if they have not changed since.
    fn lock_with_all_commits(
        &self,
        root: &Root,
        register: &Register<Offsets>,
    ) -> Result<(Lock, Commits)> {
        loop {
            let synced = commits::read(root, register, commits::synced_head)?;
            let lock = self.lock_while_empty_or_paused()?;
            if commits::read(root, register, Topic::newest_head)? == synced {
                return Ok((lock, synced));
            }
        }
    }

    /// Takes the group's lock, and fails if the group has a live member.
    pub(super) fn lock_while_empty(&self) -> Result<Lock> {
        let (lock, member_list) = self.lock_with_members()?;
        self.refuse_members(&member_list, None).map(|()| lock)
    }

    /// Takes the group's lock, and fails if the group has a live member, unless it is paused and every
    /// partition has been let go.
    fn lock_while_empty_or_paused(&self) -> Result<Lock> {
        let (lock, member_list) = self.lock_with_members()?;
        if member_list.pause_file().exists()? {
            self.check_let_go()?;
        } else {
            let refused = self.refuse_members(&member_list, None);
            refused.map_err(|error| error.with_suggestion(Suggestion::PauseGroup))?;
        }
        Ok(lock)
    }

    fn lock_with_members(&self) -> Result<(Lock, MemberList)> {
        let (lock, mut member_list) = (self.folder.lock()?, MemberList::open(self)?);
        member_list.refresh(Check::All)?;
        Ok((lock, member_list))
    }

    /// Fails if a member reads this topic, or with `None` if there is any member.
    fn refuse_members(&self, member_list: &MemberList, topic: Option<&TopicName>) -> Result<()> {
        let is_in_the_way = |it: &MemberFile| topic.is_none_or(|topic| it.topics.contains(topic));
        let Some((_, oldest)) = member_list.peers(|_, it| is_in_the_way(it)).next() else {
            return Ok(());
        };
        let within = topic.map(|topic| format!(" in topic '{topic}'")).unwrap_or_default();
        let members = match member_list.members.values().filter(|it| is_in_the_way(it)).count() {
            1 => format!("a live member{within}, {oldest}; stop it"),
            count => format!("{count} live members{within}, the oldest {oldest}; stop them"),
        };
        Err(Error::new(ErrorKind::Busy, format!("group '{}' has {members} first", self.name)))
    }

    /// Deletes the group's commits in one topic. Members of its other topics may go on.
    pub fn delete_commits(&self, root: &Root, name: &TopicName) -> Result<()> {
        let (lock, member_list) = self.lock_with_members()?;
        self.refuse_members(&member_list, Some(name))?;
        let mut deleted = Vec::new();
        for id in self.folder.topic_ids()? {
            let register = self.folder.register(id, Open::Read);
            // The register says which topic it is for, even if that is damaged or has a copy with its id.
            let outputs = match register.and_then(|it| it.map(|it| it.value()).transpose()) {
                Ok(Some(offsets)) if offsets.topic == *name => offsets.outputs,
                Ok(_) => continue,
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                // Deleting may be the only remedy for commits that cannot be read.
                Err(_) if Topic::find(root, name)?.is_some_and(|it| it.id == id) => Vec::new(),
                Err(_) => continue,
            };
            root.even_if_full(|| self.folder.dir.take_away(&id.to_string()))?.discard()?;
            deleted.push(outputs);
        }
        // A topic's lock is never taken while a group's is held.
        drop(lock);
        if deleted.is_empty() {
            return Err(Error::never_read(&self.name, name));
        }
        checkpoints::drop_for_deleted(root, &deleted.concat());
        Ok(())
    }

    pub fn delete(self, root: &Root) -> Result<()> {
        let lock = match self.lock_while_empty() {
            // Nobody can have joined a damaged group, and deleting it may be the only remedy.
            Err(error) if error.kind() == ErrorKind::Damaged => None,
            lock => Some(lock?),
        };
        let (groups, name) = (root.dir().dir(GROUPS)?, folder_name(&self.name));
        // Another process deleted the group while we waited. A group that has the name now is a new
        // one.
        if !groups.leads_to(&name, &self.folder.dir)? {
            return Ok(());
        }
        let ids = self.folder.topic_ids().unwrap_or_default().into_iter();
        let registers =
            ids.filter_map(|id| self.folder.register(id, Open::Read).ok()??.value().ok());
        let outputs: Vec<_> = registers.flat_map(|offsets| offsets.outputs).collect();
        root.even_if_full(|| groups.take_away(&name))?.discard()?;
        // A topic's lock is never taken while a group's is held.
        drop(lock);
        checkpoints::drop_for_deleted(root, &outputs);
        Ok(())
    }
}

impl GroupFolder {
    /// Finishes the synced writes that a dead process left half done. A damaged register is
    /// skipped.
    pub(super) fn finish_pending_syncs(&self) -> Result<()> {
        for id in self.topic_ids()? {
            let register = unless_damaged(self.register(id, Open::Write))?;
            let Some(register) = register.flatten() else { continue };
            if unless_damaged(register.read())?.is_some_and(|it| !it.is_newest_in(Pair::Copies)) {
                register.edit(&self.lock()?)?;
            }
        }
        Ok(())
    }

    /// Upgrades the group's registers to format 2, except those that cannot be written now.
    pub fn upgrade(&self, root: &Root) {
        let Ok(lock) = self.lock() else { return };
        for id in self.topic_ids().unwrap_or_default() {
            if let Ok(Some(register)) = self.register(id, Open::Write) {
                let _ = root.even_if_full(|| register.edit(&lock)?.upgrade(&register));
            }
        }
    }

    pub(super) fn register(&self, id: TopicId, open: Open) -> Result<Option<Register<Offsets>>> {
        let Some(dir) = self.dir.find_dir(&id.to_string())? else { return Ok(None) };
        unless_deleted(Register::open(&dir, OFFSETS, open))
    }
}
