//! Pausing a group. While a file says that it is paused, its members are assigned no partitions.
//!
//! A pause makes that file and then looks for partition locks. A member takes such a lock and then looks
//! for the file. So one always sees the other: once a paused group is found with no partition held, none
//! of its members reads a record or changes a commit until it is resumed.

use jiff::Timestamp;

use super::Group;
use super::folder::unless_deleted;
use super::member_list::{MemberId, MemberList};
use super::share::PARTITION_LOCKS;
use crate::local::Root;
use crate::local::format::manifest::TopicId;
use crate::local::sys::{Dir, File, Lock, Open};
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, PartitionId, Result, units};

const PAUSED: &str = "paused";

/// The file that pauses a group. It lies beside the member files, where any change wakes the members.
pub(super) struct PauseFile<'a>(pub &'a Dir);

impl PauseFile<'_> {
    pub fn exists(&self) -> Result<bool> {
        Ok(self.0.size_and_inode(PAUSED)?.is_some())
    }

    /// When the group was paused, if it is. A file with no readable time pauses it all the same.
    pub fn since(&self) -> Result<Option<i64>> {
        let Some(file) = self.0.find_file(PAUSED, Open::Read)? else { return Ok(None) };
        match String::from_utf8_lossy(&file.read_whole()?).trim().parse::<Timestamp>() {
            Ok(time) => Ok(Some(time.as_millisecond())),
            Err(_) => file.modified().map(Some),
        }
    }

    /// Durably pauses the group as of `since`, or with `None` resumes it.
    pub fn set(&self, _lock: &Lock, since: Option<i64>) -> Result<()> {
        match since {
            Some(_) if self.since()? == since => {}
            Some(since) => {
                let time = Timestamp::from_millisecond(since).unwrap_or_default();
                self.0.overwrite(PAUSED, format!("{time}\n").as_bytes())?;
            }
            None => self.0.remove(PAUSED)?,
        }
        // This runs even if nothing has changed, since an earlier command may have died before its sync.
        self.0.sync_upwards()
    }
}

/// A partition that is locked.
struct Held {
    topic: TopicId,
    partition_locks: File,
    partition: PartitionId,
    holder: MemberId,
}

impl Group {
    /// Pauses the group, and does not wait for its members. One that is paused already keeps its time.
    pub fn pause(&self, root: &Root) -> Result<()> {
        let (lock, member_list) = (self.folder.lock()?, MemberList::open(self)?);
        let file = member_list.pause_file();
        let since = file.since()?.unwrap_or_else(units::now);
        root.even_if_full(|| file.set(&lock, Some(since)))
    }

    /// Takes the group's lock, so that no member resumes in the middle of a reset.
    pub fn resume(&self) -> Result<()> {
        let lock = self.folder.lock()?;
        MemberList::open(self)?.pause_file().set(&lock, None)
    }

    pub fn paused_since(&self) -> Result<Option<i64>> {
        MemberList::open(self)?.pause_file().since()
    }

    /// Whether the members have let go of all partitions. Fails if the group is not paused.
    pub fn has_let_go(&self) -> Result<bool> {
        let has_let_go = self.held_partition()?.is_none();
        if self.paused_since()?.is_none() {
            let message = format!("group '{}' was resumed meanwhile", self.name);
            return Err(Error::new(ErrorKind::Busy, message));
        }
        Ok(has_let_go)
    }

    /// Fails if a partition of this paused group is still held, and names what holds it.
    pub fn check_let_go(&self) -> Result<()> {
        let member_list = MemberList::open(self)?;
        while let Some(Held { topic, partition_locks, partition, holder }) =
            self.held_partition()?
        {
            let (who, suggestion) = match member_list.peer_if_alive(holder)? {
                Some(peer) => match peer.stopped_process() {
                    Some(process) => (
                        format!("{process} is stopped, and"),
                        Suggestion::ContinueProcess(process.pid),
                    ),
                    None => (format!("{peer} is at work, and"), Suggestion::AwaitPause),
                },
                // The member has left just now, and has released the lock.
                None if partition_locks.range_holder(partition.into())? != Some(holder) => continue,
                None => {
                    let process = partition_locks.range_holder_process(partition.into());
                    let process = process.map_or("a process".into(), |it| it.to_string());
                    let who = format!("{process} was left behind by a dead member's handler, and");
                    (who, Suggestion::EndProcess)
                }
            };
            let Some(register) = self.folder.register(topic, Open::Read)? else { continue };
            let (name, topic) = (&self.name, register.value()?.topic);
            let message = format!(
                "group '{name}' is paused, but {who} still holds topic '{topic}' partition {partition}"
            );
            let error = Error::new(ErrorKind::Busy, message).with_suggestion(suggestion);
            return Err(error.in_partition(&topic, partition));
        }
        Ok(())
    }

    fn held_partition(&self) -> Result<Option<Held>> {
        for topic in self.folder.topic_ids()? {
            let Some(dir) = self.folder.dir.find_dir(&topic.to_string())? else { continue };
            let Some(partition_locks) = unless_deleted(dir.file(PARTITION_LOCKS, Open::Read))?
            else {
                continue;
            };
            if let Some((number, holder)) = partition_locks.any_numbered_holder()? {
                let partition = PartitionId::new(number as u32)?;
                return Ok(Some(Held { topic, partition_locks, partition, holder }));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::group::{Member, Share};
    use crate::local::log::Topic;
    use crate::{ConsumerOptions, Store};

    #[test]
    fn a_member_that_was_assigned_a_partition_just_before_a_pause_does_not_take_it() {
        let folder = tempfile::tempdir().unwrap();
        let (topic, name) = ("t".parse().unwrap(), "g".parse().unwrap());
        Store::open(&folder).unwrap().create_topic(&topic, 3, &Default::default()).unwrap();
        let root = Root::find(folder.path()).unwrap().unwrap();
        let topic = Topic::open(&root, &topic).unwrap();
        let (group, lock) = Group::open_to_join(&root, &name).unwrap();
        let head = topic.newest_head().unwrap();
        let options = ConsumerOptions::new([topic.name.clone()]);
        let mut share = Share::open(&group, &lock, &topic, &head, |it| it.start, &options).unwrap();
        let member = Member::join(&root, group, &lock, &options).unwrap();
        drop(lock);

        let (group, wanted) = (&member.group, [PartitionId::at(2)]);
        group.pause(&root).unwrap();
        assert!(share.acquire(&wanted, &member).unwrap().is_empty());
        assert!(group.has_let_go().unwrap());

        group.resume().unwrap();
        assert_eq!(share.acquire(&wanted, &member).unwrap().len(), 1);
        group.pause(&root).unwrap();
        assert_eq!(group.check_let_go().unwrap_err().partition(), Some(wanted[0]));
    }
}
