//! A whole store at one instant: every head and every commit, read in one hold of all the append
//! locks. So no commit is ahead of its log, and a transform's results agree with its commits.

use std::collections::{HashMap, HashSet};

use crate::local::Root;
use crate::local::format::head::Head;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::group::{self, Group};
use crate::local::log::Topic;
use crate::local::sys::Lock;
use crate::{ErrorKind, GroupName, Result, TopicName};

/// After this many tries, a missing file is an error and not a concurrent deletion.
const MAX_TRIES: usize = 20;

pub struct Snapshot {
    /// In the order of their names.
    pub topics: Vec<TopicSnapshot>,
    /// In the order of their names.
    pub groups: Vec<(GroupName, Vec<(TopicId, Offsets)>)>,
    /// The groups that are paused, and since when.
    pub pauses: HashMap<GroupName, i64>,
    ids: HashSet<TopicId>,
}

/// A topic's head, with the maintenance lock that keeps the head's segments unchanged.
pub struct TopicSnapshot {
    pub name: TopicName,
    pub head: Head,
    pub maintenance: Lock,
}

impl Snapshot {
    pub fn take(root: &Root) -> Result<Self> {
        let mut tries = 0;
        loop {
            tries += 1;
            match Self::try_take(root) {
                Ok(Some(snapshot)) => {
                    snapshot.check_commits()?;
                    return Ok(snapshot);
                }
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
            locked.push((topic.maintenance_lock()?, topic.name));
        }
        // The store may itself be a backup. While its maintenance locks are held, no backup into it
        // can begin to install.
        root.check_finished()?;
        let (mut snapshot, mut locks) = (
            Self {
                topics: Vec::new(),
                groups: Vec::new(),
                pauses: HashMap::new(),
                ids: HashSet::new(),
            },
            Vec::new(),
        );
        for (maintenance, name) in locked {
            let topic = Topic::open(root, &name)?;
            let lock = topic.lock()?;
            snapshot.ids.insert(topic.id);
            snapshot.topics.push(TopicSnapshot {
                name,
                head: topic.synced_head(&lock)?,
                maintenance,
            });
            locks.push(lock);
        }
        for name in Group::names(root)? {
            let mut offsets = group::registers(root, &name)?;
            offsets.retain(|&(id, _)| snapshot.has_id(id));
            if let Some(since) = Group::open(root, &name)?.paused_since()? {
                snapshot.pauses.insert(name.clone(), since);
            }
            snapshot.groups.push((name, offsets));
        }
        Ok((Topic::names(root)? == names).then_some(snapshot))
    }

    /// Fails if a group does not fit its topics, as after a restore of one topic alone. Copying such
    /// commits would spoil a sound backup.
    fn check_commits(&self) -> Result<()> {
        let head_of = |name: &TopicName, id| self.topic(name, id).map(|topic| &topic.head);
        for (group, registers) in &self.groups {
            for (id, register) in registers {
                let mut offsets = register.clone();
                for output in &register.outputs {
                    let Some(head) = head_of(&output.topic, output.id) else { continue };
                    if output.has_lost_results(head) {
                        return Err(group::lost_results_error(
                            group,
                            &offsets.topic,
                            &output.topic,
                        ));
                    }
                    offsets.fold(output, head);
                }
                if let Some(head) = head_of(&offsets.topic, *id) {
                    offsets.check_within(group, head)?;
                }
            }
        }
        Ok(())
    }

    /// A rank for each topic, with a transform's input before its output. Installing the topics in that
    /// order never puts a checkpoint ahead of its input's log.
    pub fn inputs_first(&self) -> HashMap<TopicId, usize> {
        let mut inputs = HashMap::<_, Vec<_>>::new();
        for (input, offsets) in self.groups.iter().flat_map(|(_, registers)| registers) {
            for output in &offsets.outputs {
                inputs.entry(output.id).or_default().push(*input);
            }
        }
        rank_after_inputs(self.topics.iter().map(|source| source.head.id), inputs)
    }

    /// The id alone would not do, since a topic's copy under another name has it too.
    pub fn topic(&self, name: &TopicName, id: TopicId) -> Option<&TopicSnapshot> {
        let index = self.topics.binary_search_by_key(&name, |topic| &topic.name).ok()?;
        Some(&self.topics[index]).filter(|topic| topic.head.id == id)
    }

    pub fn has_id(&self, id: TopicId) -> bool {
        self.ids.contains(&id)
    }
}

/// Ranks each topic after its inputs, by a depth-first search. In a cycle of transforms, any topic may
/// go first.
fn rank_after_inputs(
    topics: impl Iterator<Item = TopicId>,
    mut inputs: HashMap<TopicId, Vec<TopicId>>,
) -> HashMap<TopicId, usize> {
    let (mut ranks, mut seen, mut path) = (HashMap::new(), HashSet::new(), Vec::new());
    for topic in topics {
        if seen.insert(topic) {
            path.push(topic);
        }
        while let Some(&last) = path.last() {
            match inputs.get_mut(&last).and_then(Vec::pop) {
                Some(input) if seen.insert(input) => path.push(input),
                Some(_) => {}
                None => {
                    ranks.insert(last, ranks.len());
                    path.pop();
                }
            }
        }
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_rank_before_their_outputs_and_a_cycle_ends() {
        let ids = [(); 6].map(|()| TopicId::random());
        let links = [(0, vec![1, 2]), (1, vec![2]), (3, vec![4]), (4, vec![3, 5])];
        let inputs =
            links.map(|(to, from)| (ids[to], from.into_iter().map(|it| ids[it]).collect()));
        let ranks = rank_after_inputs(ids.into_iter(), inputs.into());
        assert_eq!(ids.map(|id| ranks[&id]), [2, 1, 0, 5, 4, 3]);
    }
}
