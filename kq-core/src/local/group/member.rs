//! One member of a group: joining, learning its share of the partitions, and leaving.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::member_list::{Check, MemberId, MemberList};
use super::{Group, Peer, piped};
use crate::local::Root;
use crate::local::format::member_file::{MemberFile, PipedRun};
use crate::local::log::Topic;
use crate::local::sys::process::Process;
use crate::local::sys::{File, Lock, process};
use crate::{Assignor, ConsumerOptions, Error, ErrorKind, Result, TopicName, TopicPartition};

const MAX_MEMBERS: usize = 1024;

pub struct Member {
    pub group: Group,
    pub id: MemberId,
    pub root: Root,
    assignor: Assignor,
    member_list: MemberList,
    view: GroupView,
    /// Whether the group was paused at the last assignment.
    was_paused: bool,
    /// The member file. Its lock shows that the member is alive.
    _file: File,
}

/// What follows from one version of the member list. It is kept, so that a refresh that finds no change
/// costs the same in a group of any size.
#[derive(Default)]
struct GroupView {
    version: u64,
    /// This member's rank among the members.
    rank: usize,
    awaited_run: Option<Peer>,
    /// The topics that any member may be assigned partitions of.
    topics: BTreeSet<TopicName>,
    /// The topics' partition counts at the last assignment, and this member's partitions.
    assignment: Option<(BTreeMap<TopicName, usize>, Vec<TopicPartition>)>,
}

impl Member {
    pub fn join(root: &Root, group: Group, lock: &Lock, options: &ConsumerOptions) -> Result<Self> {
        let mut member_list = MemberList::open(&group)?;
        member_list.refresh(Check::All)?;
        let name = &group.name;
        if member_list.members.len() >= MAX_MEMBERS {
            let message = format!("group '{name}' has 1,024 members already, which is the limit");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let in_use = member_list.members.values().next().map(|member_file| member_file.assignor);
        if let (Some(in_use), Some(wanted)) = (in_use, options.assignor)
            && in_use != wanted
        {
            return Err(Error::invalid(format!(
                "the live members of group '{name}' use the {in_use} assignor, not {wanted}; use \
                 theirs, or stop them first"
            )));
        }
        let assignor = in_use.or(options.assignor).unwrap_or_default();
        let (host, pid) = (process::host_name(), std::process::id());
        let member_file = MemberFile {
            serial: unused_serial(&member_list, &host, pid),
            host,
            pid,
            namespace: process::pid_namespace(),
            assignor,
            piped_run: options.piped_run.map(|id| PipedRun { id, follows: options.follow }),
            delay: options.delay.saturating_add(options.linger),
            topics: options.topics.clone(),
        };
        let (id, _file) = member_list.add(lock, member_file)?;
        Ok(Self {
            group,
            id,
            root: root.clone(),
            assignor,
            member_list,
            view: GroupView::default(),
            was_paused: false,
            _file,
        })
    }

    /// The folder that changes when the membership does.
    pub fn member_list_path(&self) -> &Path {
        self.member_list.path()
    }

    pub fn group_size(&self) -> usize {
        self.member_list.members.len()
    }

    pub fn is_alone(&mut self, _lock: &Lock) -> Result<bool> {
        self.member_list.refresh(Check::All)?;
        Ok(self.group_size() == 1)
    }

    /// Whether the group is paused now.
    pub fn is_paused(&self) -> Result<bool> {
        self.member_list.pause_file().exists()
    }

    /// Whether the group was paused at the last assignment.
    pub fn was_paused(&self) -> bool {
        self.was_paused
    }

    /// Another member, if that is alive.
    pub fn peer(&self, member_id: MemberId) -> Result<Option<Peer>> {
        self.member_list.peer_if_alive(member_id)
    }

    /// The stopped members among the `most` oldest other members. A member that stays stopped soon
    /// becomes one of the oldest.
    pub fn stopped_members(&self, most: usize) -> impl Iterator<Item = (MemberId, Process)> {
        let others = self.member_list.peers(|member_id, _| member_id != self.id);
        others.take(most).filter_map(|(member_id, peer)| Some((member_id, peer.stopped_process()?)))
    }

    /// A piped run that has to end before this member may leave, as of the last assignment. In a paused
    /// group there is none, since the member would not read what that run leaves.
    pub fn awaited_run(&self) -> Option<&Peer> {
        self.view.awaited_run.as_ref().filter(|_| !self.was_paused)
    }

    /// Whether both members are threads of one piped run.
    pub fn is_in_one_run_with(&self, other: MemberId) -> bool {
        let run = |member_id| {
            self.member_list.members.get(&member_id).and_then(|member_file| member_file.piped_run)
        };
        run(self.id).is_some() && run(self.id) == run(other)
    }

    /// The partitions that this member should hold, given the partition counts of its topics. With
    /// [`Check::All`] under the group's lock the answer is exact. Otherwise a death in a large group may
    /// be seen late. A paused group assigns nothing.
    pub fn assignment(
        &mut self,
        mut counts: BTreeMap<TopicName, usize>,
        check: Check,
    ) -> Result<Vec<TopicPartition>> {
        self.member_list.refresh(check)?;
        if self.view.version != self.member_list.version {
            self.view = self.current_view()?;
        }
        self.was_paused = self.is_paused()?;
        if self.was_paused {
            return Ok(Vec::new());
        }
        if self.assignor == Assignor::RoundRobin {
            // The round robin also depends on the topics that only other members read.
            for name in &self.view.topics {
                if !counts.contains_key(name) {
                    let head = Topic::find(&self.root, name)?.map(|topic| topic.newest_head());
                    let count = head.transpose()?.map_or(0, |head| head.partitions.len());
                    counts.insert(name.clone(), count);
                }
            }
        }
        self.view.assignment.take_if(|(earlier, _)| *earlier != counts);
        let (_, partitions) = self.view.assignment.get_or_insert_with(|| {
            let topics = piped::subscriptions(&self.member_list.members);
            let partitions = self.assignor.share(&topics, &counts, self.view.rank);
            (counts, partitions)
        });
        Ok(partitions.clone())
    }

    fn current_view(&self) -> Result<GroupView> {
        let members = &self.member_list.members;
        let Some(rank) = members.keys().position(|&member_id| member_id == self.id) else {
            let message = format!(
                "this member's file was removed from {}",
                self.member_list_path().display()
            );
            return Err(Error::new(ErrorKind::NotFound, message).with_path(self.member_list_path()));
        };
        let mut topics = BTreeSet::new();
        topics.extend(piped::subscriptions(members).into_iter().flatten());
        let awaited_run = piped::awaited_by(members, self.id)
            .and_then(|run| self.member_list.peers(|member_id, _| member_id == run).next());
        Ok(GroupView {
            version: self.member_list.version,
            rank,
            awaited_run: awaited_run.map(|(_, peer)| peer),
            topics: topics.into_iter().cloned().collect(),
            assignment: None,
        })
    }
}

/// A serial number that this process has not used, and that gives a name which no live member has.
fn unused_serial(member_list: &MemberList, host: &str, pid: u32) -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(1);

    let namesakes = member_list.members.values().filter(|it| it.host == host && it.pid == pid);
    let taken: BTreeSet<_> = namesakes.map(|member_file| member_file.serial).collect();
    loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        if !taken.contains(&serial) {
            return serial;
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // If this fails, the other members find the file unlocked, and so still see that we have
        // left.
        let _ = self.member_list.remove(self.id);
    }
}
