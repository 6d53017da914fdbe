//! A member's part in one topic: the partitions that it owns, and their commits.

mod streams;

use std::collections::BTreeMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use self::streams::OpenStream;
pub(super) use self::streams::prepare_for_edit;
use super::member_list::MemberId;
use super::{Group, Member, commits};
use crate::commit::{Commit, ParkedRecords};
use crate::destination::Destination;
use crate::local::format::checkpoints::Transform;
use crate::local::format::head::{Extent, Head};
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::log::Topic;
use crate::local::register::Register;
use crate::local::sys::process::Process;
use crate::local::sys::{Dir, File, Lock, Open};
use crate::offset::Sequence;
use crate::retry::Retry;
use crate::retry::Streak;
use crate::{ConsumerOptions, Error, GroupName, Offset, PartitionId, Result, TopicName};

pub(super) const OFFSETS: &str = "offsets";
pub(super) const PARTITION_LOCKS: &str = "partitions.lock";

struct Owned {
    commit: Commit,
    /// Whether `commit` has changes that are not yet in the register.
    has_changed: bool,
    /// Set once the partition is being given up: the offset below which its records were handed
    /// out.
    revoked_at: Option<Offset>,
}

pub struct Share {
    offsets: Register<Offsets>,
    pub partition_locks: File,
    owned: BTreeMap<PartitionId, Owned>,
    parked_records: ParkedRecords,
    /// The owner of this share's checkpoints in an output's head. See [`checkpoint_owner`].
    checkpoint_owner: u64,
    /// The token of those checkpoints, once the register names the output.
    token: Option<u64>,
    /// Where the output ended after this member's last results.
    stored_to: Sequence,
    /// Where the results go, if that is in another store.
    destination: Option<Destination>,
    open_stream: Option<OpenStream>,
    /// Whether the register holds something that a power cut could lose.
    pub is_unsynced: bool,
    /// Set from a command's success until the register is known to have no streak.
    must_clear_streak: bool,
}

impl Share {
    /// Opens the group's state for a topic whose head is `head`, and raises the group's target, where
    /// members that do not follow stop, to that head. A group that is new to the topic commits
    /// `start` of each partition.
    pub fn open(
        group: &Group,
        lock: &Lock,
        topic: &Topic,
        head: &Head,
        start: impl Fn(&Extent) -> Offset,
        options: &ConsumerOptions,
    ) -> Result<Self> {
        let dir = open_or_create(group, topic.id, &topic.name)?;
        let register = Register::<Offsets>::open(&dir, OFFSETS, Open::Write)?;
        let mut edit = register.edit(lock)?;
        let mut offsets = register.decode(edit.newest())?;
        if offsets.topic != topic.name {
            let (name, original, group) = (&topic.name, &offsets.topic, &group.name);
            return Err(Error::invalid(format!(
                "topic '{name}' is a copy of topic '{original}', and would move the commits that group \
                 '{group}' has there; read it in another group, or in none"
            )));
        }
        register.reserve(Offsets::room_for(head.partitions.len()))?;

        let raises_target = head.sequence > offsets.target;
        offsets.target = offsets.target.max(head.sequence);
        if offsets.commits.is_empty() {
            dir.sync_upwards()?;
            offsets.commits = head.partitions.iter().map(start).map(Commit::at).collect();
            edit.write_synced(&register, &offsets)?;
        } else if raises_target {
            edit.write_unsynced(&register, &offsets)?;
        }
        let partition_locks = dir.file(PARTITION_LOCKS, Open::Write)?;
        let is_unsynced = !edit.is_synced();
        Ok(Self {
            offsets: register,
            partition_locks,
            owned: BTreeMap::new(),
            parked_records: options.parked_records,
            checkpoint_owner: checkpoint_owner(&group.name, topic.id),
            token: None,
            stored_to: Sequence(0),
            destination: options.destination(),
            open_stream: None,
            is_unsynced,
            must_clear_streak: false,
        })
    }

    pub fn target(&self) -> Result<Sequence> {
        Ok(self.offsets.value()?.target)
    }

    pub fn owns(&self, partition: PartitionId) -> bool {
        self.owned.contains_key(&partition)
    }

    /// Whether this member owns the partition, and is not giving it up.
    pub fn keeps(&self, partition: PartitionId) -> bool {
        self.owned.get(&partition).is_some_and(|owned| owned.revoked_at.is_none())
    }

    /// The other member, alive or dead, that holds the partition lock.
    pub fn holder(&self, partition: PartitionId) -> Result<Option<MemberId>> {
        self.partition_locks.range_holder(partition.into())
    }

    pub fn holder_process(&self, partition: PartitionId) -> Option<Process> {
        self.partition_locks.range_holder_process(partition.into())
    }

    /// The owned partitions, each with its `revoked_at`.
    pub fn owned(&self) -> impl Iterator<Item = (PartitionId, Option<Offset>)> {
        self.owned.iter().map(|(&partition, owned)| (partition, owned.revoked_at))
    }

    /// Locks those of the `wanted` partitions that are free, and returns their commits. The commits
    /// are read after the locks are taken, when the previous owner can no longer change them. In a
    /// paused group it takes none.
    pub fn acquire(
        &mut self,
        wanted: &[PartitionId],
        member: &Member,
    ) -> Result<Vec<(PartitionId, Commit)>> {
        let mut taken = Vec::new();
        for &partition in wanted {
            if self.partition_locks.try_lock_range(partition.into(), member.id)? {
                taken.push(partition);
            }
        }
        if taken.is_empty() {
            return Ok(Vec::new());
        }
        // A pause that came before these locks may have returned already, having found none held.
        if member.is_paused()? {
            return self.unlock(taken).map(|()| Vec::new());
        }
        match self.settle_streams(member, &taken) {
            Ok(waiting) => self.unlock(taken.extract_if(.., |it| waiting.contains(it)))?,
            // A guardian may keep the file open, and with it the locks, while this process tries again.
            Err(error) => return self.unlock(taken).and(Err(error)),
        }
        if self.owned.is_empty() {
            // While this member held nothing, a reset may have retired the output, and with it the token.
            (self.token, self.stored_to) = (None, Sequence(0));
        }
        let offsets = commits::read(&member.root, &self.offsets, commits::synced_head)?;
        let offsets = offsets.checked(&member.group.name)?;
        let in_register = self.offsets.value()?;
        let mut acquired = Vec::new();
        for partition in taken {
            let commit = offsets.commit(partition);
            let has_changed = commit != in_register.commit(partition);
            let owned = Owned { commit: commit.clone(), has_changed, revoked_at: None };
            self.owned.insert(partition, owned);
            acquired.push((partition, commit));
        }
        Ok(acquired)
    }

    fn unlock(&self, partitions: impl IntoIterator<Item = PartitionId>) -> Result<()> {
        partitions.into_iter().try_for_each(|it| self.partition_locks.unlock_range(it.into()))
    }

    /// Starts to give up a partition whose records below `handed` were handed out. The partition
    /// stays locked until [`Self::release`].
    pub fn revoke(&mut self, partition: PartitionId, handed: Offset) {
        if let Some(owned) = self.owned.get_mut(&partition) {
            owned.revoked_at = Some(handed);
        }
    }

    pub fn revoked_at(&self, partition: PartitionId) -> Option<Offset> {
        self.owned.get(&partition)?.revoked_at
    }

    /// Unlocks the revoked partitions, except those for which `must_stay` is true.
    pub fn release(&mut self, must_stay: impl Fn(PartitionId) -> bool) -> Result<()> {
        let revoked = self.owned.extract_if(.., |&partition, owned| {
            owned.revoked_at.is_some() && !must_stay(partition)
        });
        let revoked: Vec<_> = revoked.map(|(partition, _)| partition).collect();
        self.open_stream.take_if(|open| revoked.contains(&open.stream.anchor));
        self.unlock(revoked)
    }

    /// Notes that these records are done, for the next write.
    pub fn mark_done(&mut self, partition: PartitionId, offsets: Range<Offset>) {
        if let Some(owned) = self.owned.get_mut(&partition)
            && offsets.end > owned.commit.next()
        {
            self.parked_records.mark(&mut owned.commit, offsets);
            owned.has_changed = true;
        }
    }

    pub fn has_changed(&self) -> bool {
        self.owned.values().any(|owned| owned.has_changed)
    }

    /// Whether the register lacks anything. Any member can start a streak, so only a read can tell
    /// whether there is one to clear.
    pub fn needs_write(&mut self) -> Result<bool> {
        if self.has_changed() {
            return Ok(true);
        }
        self.must_clear_streak = self.must_clear_streak && self.streak()? != Streak::default();
        Ok(self.must_clear_streak)
    }

    pub fn streak(&self) -> Result<Streak> {
        Ok(self.offsets.value()?.streak)
    }

    fn changes(&self) -> impl Iterator<Item = (PartitionId, &Commit)> {
        let changed = self.owned.iter().filter(|(_, owned)| owned.has_changed);
        changed.map(|(&partition, owned)| (partition, &owned.commit))
    }

    /// The commits that have changed, as the head of `output` is to hold them.
    pub fn checkpoint(&mut self, member: &mut Member, output: &Topic) -> Result<Transform> {
        let token = match self.token {
            Some(token) => token,
            None => *self.token.insert(commits::name_output(member, &self.offsets, output)?),
        };
        let commits =
            self.changes().map(|(partition, commit)| (partition, commit.without_failures()));
        Ok(Transform {
            owner: self.checkpoint_owner,
            token,
            stored_to: Sequence(0),
            commits: commits.collect(),
        })
    }

    /// Notes that the output has the checkpoint, and ended at `sequence` after it.
    pub fn note_stored(&mut self, sequence: Sequence) {
        self.stored_to = sequence;
    }

    /// Writes the commits to the register. They survive a power cut if `must_sync` is set, and
    /// otherwise only a kill.
    pub fn write(&mut self, lock: &Lock, must_sync: bool) -> Result<()> {
        let mut edit = self.offsets.edit(lock)?;
        let mut offsets = self.offsets.decode(edit.newest())?;
        offsets.merge(self.changes());
        for (partition, commit) in self.changes() {
            offsets.commit_mut(partition).replace_retries(commit.retries().clone());
        }
        let mut has_changed = self.has_changed();
        if self.must_clear_streak {
            has_changed |= std::mem::take(&mut offsets.streak) != Streak::default();
        }
        if let Some(output) = offsets.outputs.iter_mut().find(|it| Some(it.token) == self.token) {
            output.stored_to = output.stored_to.max(self.stored_to);
        }
        if must_sync && (has_changed || !edit.is_synced()) {
            edit.write_synced(&self.offsets, &offsets)?;
        } else if has_changed {
            edit.write_unsynced(&self.offsets, &offsets)?;
        }
        for owned in self.owned.values_mut() {
            owned.has_changed = false;
        }
        self.must_clear_streak = false;
        self.is_unsynced = !edit.is_synced();
        Ok(())
    }
}

impl Share {
    pub fn commit(&self, partition: PartitionId) -> Option<&Commit> {
        Some(&self.owned.get(&partition)?.commit)
    }

    /// An owned partition's commit, which the next write stores.
    pub fn commit_mut(&mut self, partition: PartitionId) -> Option<&mut Commit> {
        let owned = self.owned.get_mut(&partition)?;
        owned.has_changed = true;
        Some(&mut owned.commit)
    }

    /// The records of an owned partition that the member's reader leaves out.
    pub fn left_out(&self, partition: PartitionId) -> Option<Commit> {
        Some(self.parked_records.left_out(self.commit(partition)?))
    }

    /// Notes a retry state, or that there is none, for the next write.
    pub fn set_retry(&mut self, partition: PartitionId, offset: Offset, retry: Option<Retry>) {
        if let Some(owned) = self.owned.get_mut(&partition) {
            owned.has_changed |= owned.commit.set_retry(offset, retry);
        }
    }

    /// Has the next write clear the streak.
    pub fn clear_streak(&mut self) {
        self.must_clear_streak = true;
    }

    /// Puts a streak in the register, unsynced.
    pub fn write_streak(&mut self, lock: &Lock, streak: Streak) -> Result<()> {
        let mut edit = self.offsets.edit(lock)?;
        let offsets = Offsets { streak, ..self.offsets.decode(edit.newest())? };
        self.is_unsynced = true;
        edit.write_unsynced(&self.offsets, &offsets)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        // Closing the file would not release the locks while a child process still has it open.
        for &partition in self.owned.keys() {
            let _ = self.partition_locks.unlock_range(partition.into());
        }
    }
}

/// The number that identifies, in an output's head, the checkpoints of one group for one input
/// topic.
pub(super) fn checkpoint_owner(group: &GroupName, input: TopicId) -> u64 {
    xxh3_64(&[group.as_str().as_bytes(), &input.to_bytes()].concat())
}

/// Opens the group's folder for a topic, and first creates it with an empty register if need be.
pub(super) fn open_or_create(group: &Group, id: TopicId, topic: &TopicName) -> Result<Dir> {
    let name = id.to_string();
    if let Some(dir) = group.folder.dir.find_dir(&name)? {
        return Ok(dir);
    }
    group.folder.dir.publish_dir(&name, |dir| {
        dir.create_synced(PARTITION_LOCKS, b"")?;
        Register::create(dir, OFFSETS, &Offsets::new(topic))
    })?;
    group.folder.dir.dir(&name)
}
