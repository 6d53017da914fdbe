//! A whole store at one instant: every head and every commit, read in one hold of all the append
//! locks. So no commit is ahead of its log, and a transform's results agree with its commits.

use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::group::{self, Group};
use crate::local::log::Topic;
use crate::local::sys::Lock;
use crate::{ErrorKind, GroupName, Result};

/// What is missing this often in a row was not just deleted.
const MAX_TRIES: usize = 20;

/// While it lives, the segments that its heads name stay as they are.
pub struct Snapshot {
    /// A transform's input before its output, so that a checkpoint is never ahead of its log either.
    pub topics: Vec<Source>,
    pub groups: Vec<(GroupName, Vec<(TopicId, Offsets)>)>,
}

pub struct Source {
    pub topic: Topic,
    pub head: Head,
    upkeep: Lock,
}

impl Snapshot {
    pub fn take(root: &Root) -> Result<Self> {
        let mut tries = 0;
        loop {
            tries += 1;
            match Self::try_take(root) {
                Ok(Some(snapshot)) => return Ok(snapshot),
                // A topic or a group came or went meanwhile.
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::NotFound && tries < MAX_TRIES => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Locks are taken in the order of the names, so two backups cannot wait for one another.
    fn try_take(root: &Root) -> Result<Option<Self>> {
        let names = Topic::names(root)?;
        let mut locked = Vec::new();
        for topic in names.iter().filter_map(|name| Topic::find(root, name).transpose()) {
            let topic = topic?;
            locked.push((topic.maintenance_lock()?, topic));
        }
        let locks = locked.iter().map(|(_, topic)| topic.lock()).collect::<Result<Vec<_>>>()?;
        let mut snapshot = Self { topics: Vec::new(), groups: Vec::new() };
        for ((upkeep, topic), lock) in locked.into_iter().zip(&locks) {
            snapshot.topics.push(Source { head: topic.settled_head(lock)?, topic, upkeep });
        }
        for name in Group::names(root)? {
            let mut offsets = group::registers(root, &name)?;
            offsets.retain(|&(id, _)| snapshot.topic(id).is_some());
            snapshot.groups.push((name, offsets));
        }
        snapshot.put_inputs_first();
        Ok((Topic::names(root)? == names).then_some(snapshot))
    }

    fn put_inputs_first(&mut self) {
        let all = self.groups.iter().flat_map(|(_, offsets)| offsets);
        let mut links: Vec<_> =
            all.flat_map(|(id, offsets)| offsets.outputs.iter().map(|to| (*id, to.id))).collect();
        for place in 0..self.topics.len() {
            let is_fed = |source: &Source| links.iter().any(|link| link.1 == source.topic.id);
            // In a cycle, any will do.
            let next = self.topics[place..].iter().position(|source| !is_fed(source)).unwrap_or(0);
            self.topics.swap(place, place + next);
            links.retain(|link| link.0 != self.topics[place].topic.id);
        }
    }

    pub fn topic(&self, id: TopicId) -> Option<&Source> {
        self.topics.iter().find(|source| source.topic.id == id)
    }

    pub fn show_progress(&self) {
        self.topics.iter().for_each(|source| source.upkeep.show_progress());
    }
}
