//! A read-only view of a group: its members and its commits. It takes no lock and writes nothing.

use std::collections::BTreeMap;

use super::member_list::{Check, MemberId, MemberList};
use super::share::PARTITION_LOCKS;
use super::{Group, Peer, commits};
use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::log::Topic;
use crate::local::sys::Open;
use crate::{GroupInfo, GroupName, Lag, MemberInfo, Result, TopicPartition};

/// A report keeps no file open, since a store may have more groups than a process has descriptors.
pub struct Report {
    pub name: GroupName,
    members: BTreeMap<MemberId, MemberInfo>,
    pub partitions: Vec<Lag>,
    paused_since: Option<i64>,
}

impl Report {
    pub fn of(group: &Group) -> Result<Self> {
        let mut member_list = MemberList::open(group)?;
        member_list.read(Check::All)?;
        let paused_since = member_list.pause_file().since()?;
        let members = member_list.members.into_iter().map(|(member_id, member_file)| {
            let (name, pid) = (member_file.name(), Some(member_file.pid));
            (member_id, MemberInfo { name, pid, host: member_file.host, partitions: Vec::new() })
        });
        Ok(Self {
            name: group.name.clone(),
            members: members.collect(),
            partitions: Vec::new(),
            paused_since,
        })
    }

    /// Notes who holds the partition of each of `rows`, which are all in `topic`.
    pub fn name_holders(&mut self, root: &Root, topic: &Topic, rows: &mut [Lag]) -> Result<()> {
        if self.members.is_empty() {
            return Ok(());
        }
        let Some(group) = Group::find(root, &self.name)? else { return Ok(()) };
        let partition_locks =
            group.folder.dir.find_file(&format!("{}/{PARTITION_LOCKS}", topic.id), Open::Read)?;
        let Some(partition_locks) = partition_locks else { return Ok(()) };
        for row in rows {
            let holder = partition_locks.range_holder(row.partition.into())?;
            if let Some(member) = holder.and_then(|member_id| self.members.get_mut(&member_id)) {
                member.partitions.push(TopicPartition::new(&topic.name, row.partition));
                row.member = Some(member.name.clone());
            }
        }
        Ok(())
    }

    /// Makes sure of the missed records in `rows`, which were counted under `head`.
    pub fn confirm_missed(&self, topic: &Topic, head: &Head, rows: &mut [Lag]) -> Result<()> {
        if rows.iter().any(|row| row.missed > 0)
            && let Some(group) = Group::find(&topic.root, &self.name)?
            && let Some(later) = offsets(&topic.root, &group, topic.id)?
        {
            for row in rows {
                let start = head.partitions[row.partition.index()].start;
                row.recount_missed(start, &later.commit(row.partition));
            }
        }
        Ok(())
    }

    pub fn into_info(self) -> GroupInfo {
        let members = self.members.into_values().collect();
        GroupInfo {
            name: self.name,
            members,
            partitions: self.partitions,
            paused_since: self.paused_since,
        }
    }
}

impl Group {
    /// The live members, oldest first.
    pub fn peers(&self) -> Result<Vec<Peer>> {
        let mut member_list = MemberList::open(self)?;
        member_list.read(Check::All)?;
        Ok(member_list.peers(|_, _| true).map(|(_, peer)| peer).collect())
    }
}

/// All that the group has committed in a topic, or `None` if it has not joined that topic.
pub fn offsets(root: &Root, group: &Group, topic: TopicId) -> Result<Option<Offsets>> {
    let Some(register) = group.folder.register(topic, Open::Read)? else { return Ok(None) };
    let offsets = commits::read(root, &register, Topic::newest_head)?.checked(&group.name)?;
    Ok(if offsets.commits.is_empty() { None } else { Some(offsets) })
}
