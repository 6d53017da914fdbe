//! Listing, editing and deleting a cluster's groups.

use std::collections::BTreeMap;
use std::ops::Range;

use super::lookup::all_partitions;
use super::native::{self, Code, GroupDescription};
use super::{Cluster, commit};
use crate::commit::Commit;
use crate::contract::{GroupAdmin, TopicAdmin};
use crate::retry::Streak;
use crate::{
    Error, ErrorKind, GroupName, Offset, PartitionId, Result, TopicName, TopicPartition, name,
};

impl GroupAdmin for Cluster {
    fn groups(&self) -> Result<Vec<GroupName>> {
        let names = self.ask("list the groups", |admin| admin.groups())?;
        let mut names: Vec<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
        names.retain(|name: &GroupName| !super::producer::is_stream(name.as_str()));
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>> {
        self.check_group(name)?;
        let commits = self.all_commits(name)?;
        let mut topics: Vec<_> = commits.keys().map(|id| &id.topic).collect();
        topics.dedup();
        let mut offsets = BTreeMap::new();
        for topic in topics {
            let count = match self.partition_count_to_report(topic) {
                Err(error) if error.kind() == ErrorKind::NotFound => 0,
                count => count?,
            };
            for id in all_partitions(topic, count) {
                let next = commits.get(&id).map_or(Offset(0), Commit::next);
                offsets.insert(id, next);
            }
        }
        Ok(offsets)
    }

    fn edit_commits(
        &self,
        name: &GroupName,
        topic: &TopicName,
        partitions: &[PartitionId],
        change: impl Fn(PartitionId, Range<Offset>, &mut Commit) -> Result<()>,
    ) -> Result<()> {
        self.check_empty(name)?;
        let count = self.partition_count(topic)?;
        partitions.iter().try_for_each(|partition| partition.check_in(topic, count))?;
        let ids: Vec<_> = partitions.iter().map(|&it| TopicPartition::new(topic, it)).collect();
        let mut commits = self.stable_commits(name, &ids)?;
        for (id, extent) in ids.iter().zip(self.extents(&ids)?) {
            change(id.partition, extent.start..extent.end, commits.entry(id.clone()).or_default())?;
        }
        // An edit ends the group's streak of dead letters, of which any partition may hold a part.
        for (id, commit) in self.all_commits(name)? {
            if commit.streak != Streak::default() {
                commits.entry(id).or_insert(commit).streak = Streak::default();
            }
        }
        let (list, _) = commit::list(&commits);
        self.ask(format_args!("set the commits of group '{name}'"), |admin| {
            admin.set_commits(name, &list)
        })
    }

    fn commit_in(&self, name: &GroupName, place: &TopicPartition) -> Result<Commit> {
        Ok(self.all_commits(name)?.remove(place).unwrap_or_default())
    }

    fn delete_commits(&self, name: &GroupName, topic: &TopicName) -> Result<()> {
        self.check_group(name)?;
        let commits = self.all_commits(name)?;
        let ids: Vec<_> = commits.keys().filter(|id| id.topic == *topic).collect();
        if ids.is_empty() {
            return Err(Error::never_read(name, topic));
        }
        let list = native::list(ids.into_iter().map(|id| (id, 0)));
        let action = format!("take group '{name}' off topic '{topic}'");
        self.ask(action, |admin| admin.delete_commits(name, &list))
    }

    fn delete_group(&self, name: &GroupName) -> Result<()> {
        self.check_empty(name)?;
        self.ask(format_args!("delete group '{name}'"), |admin| admin.delete_group(name))
    }

    /// Kafka leaves out of its list, without a word, each group that the user may not describe. librdkafka
    /// leaves out share groups too. So the list cannot show that nobody else needs the records.
    fn trim_consumed(
        &self,
        topic: &TopicName,
        groups: &[GroupName],
        executes: bool,
    ) -> Result<Option<Vec<Offset>>> {
        let partitions = all_partitions(topic, self.partition_count(topic)?);
        if groups.is_empty() {
            return Err(Error::invalid(format!(
                "{self} may not show every group that reads topic '{topic}', so name each with -g"
            )));
        }
        let mut starts = vec![Offset(u64::MAX); partitions.len()];
        for group in groups {
            let commits = self.all_commits(group)?;
            if !commits.keys().any(|id| id.topic == *topic) {
                self.check_group(group)?;
                return Err(Error::never_read(group, topic).in_group(group));
            }
            for (start, id) in starts.iter_mut().zip(&partitions) {
                *start = commits.get(id).map_or(Offset(0), Commit::next).min(*start);
            }
        }
        if executes {
            self.trim(topic, &starts)?;
        }
        Ok(Some(starts))
    }
}

impl Cluster {
    /// Fails unless the group exists. Kafka's other requests treat an unknown group as an empty one.
    pub(super) fn check_group(&self, name: &GroupName) -> Result<()> {
        let known = self.groups()?;
        if known.contains(name) {
            return Ok(());
        }
        Err(name::lacking(self, "group", name.as_str(), known.iter().map(GroupName::as_str)))
    }

    pub(super) fn describe_group(&self, name: &GroupName) -> Result<GroupDescription> {
        self.ask(format_args!("describe group '{name}'"), |admin| {
            match admin.describe_group(name) {
                Err(cause) if cause.code == Code::GroupIdNotFound => {
                    Ok(GroupDescription::default())
                }
                answer => answer,
            }
        })
    }

    /// Fails unless the group exists and has no members.
    fn check_empty(&self, name: &GroupName) -> Result<()> {
        self.check_group(name)?;
        let members = match self.describe_group(name)?.members.as_slice() {
            [] => return Ok(()),
            [member] => format!("a live member, {}; stop it", member.id),
            all => format!("{} live members; stop them", all.len()),
        };
        Err(Error::new(
            ErrorKind::Busy,
            format!("group '{name}' has {members} first, or wait if one was killed just now"),
        ))
    }
}
