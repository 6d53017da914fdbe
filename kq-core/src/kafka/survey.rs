//! One pass over a cluster: every group's commits first, and then each topic's ends, so that no lag
//! is negative.

use std::collections::BTreeSet;

use super::Cluster;
use super::group_offsets::Commits;
use crate::commit::Commit;
use crate::contract::{GroupAdmin, Surveyor, TopicAdmin};
use crate::{
    Depth, ErrorKind, Fault, GroupInfo, GroupName, Lag, MemberInfo, Result, Scope, Survey,
};
use crate::{TopicInfo, TopicPartition};

impl Surveyor for Cluster {
    fn survey(&self, scope: &Scope) -> Result<Survey> {
        if let Some(topic) = &scope.topic {
            // A topic that the scope names must exist.
            self.partition_count_to_report(topic)?;
        }
        let names = match &scope.group {
            _ if scope.depth == Depth::Topics => Vec::new(),
            Some(name) => {
                self.check_group(name)?;
                vec![name.clone()]
            }
            None => self.groups()?,
        };
        let (mut groups, mut faults) = (Vec::new(), Vec::new());
        for name in names {
            match self.read_group(&name) {
                Ok(group) => groups.push(group),
                Err(error) => {
                    // If the whole cluster has gone, the survey fails in place of listing every group.
                    self.probe()?;
                    faults.push(Fault::new(Some(&name), None, error));
                }
            }
        }

        let names = match (&scope.topic, &scope.group) {
            (Some(name), _) => BTreeSet::from([name.clone()]),
            (None, Some(_)) => {
                groups.iter().flat_map(|(_, all)| all.keys()).map(|it| it.topic.clone()).collect()
            }
            (None, None) => self.topics()?.into_iter().collect(),
        };
        let mut topics = Vec::new();
        for name in names {
            match self.topic(&name) {
                Ok(topic) => topics.push(topic),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    self.probe()?;
                    faults.push(Fault::new(None, Some(&name), error));
                }
            }
        }

        for (group, commits) in &mut groups {
            let is_read = |topic: &&TopicInfo| commits.keys().any(|id| id.topic == topic.name);
            group.partitions =
                topics.iter().filter(is_read).flat_map(|it| lag(it, group, commits)).collect();
            if let Err(error) = self.confirm_missed(group, &topics) {
                faults.push(Fault::new(Some(&group.name), None, error));
            }
        }
        let mut groups: Vec<_> = groups.into_iter().map(|(group, _)| group).collect();
        if scope.depth >= Depth::Ages
            && let Err(error) =
                self.fill_in_ages(groups.iter_mut().flat_map(|group| &mut group.partitions))
        {
            faults.push(Fault::new(None, None, error));
        }
        Ok(Survey { topics, groups, faults, free_bytes: None })
    }
}

impl Cluster {
    fn read_group(&self, name: &GroupName) -> Result<(GroupInfo, Commits)> {
        let mut members = self.describe_group(name)?.members;
        // Kafka does not say which member joined first, so they are sorted by id, as its assignors do.
        members.sort_by(|a, b| a.id.cmp(&b.id));
        let members = members.into_iter().map(|mut member| {
            member.partitions.sort();
            let host = member.host.trim_start_matches('/').to_owned();
            MemberInfo { name: member.id, pid: None, host, partitions: member.partitions }
        });
        let group = GroupInfo {
            name: name.clone(),
            members: members.collect(),
            partitions: Vec::new(),
            paused_since: None,
        };
        Ok((group, self.all_commits(name)?))
    }

    /// Makes sure of the group's missed records. `topics` are sorted by name.
    fn confirm_missed(&self, group: &mut GroupInfo, topics: &[TopicInfo]) -> Result<()> {
        if group.partitions.iter().all(|row| row.missed == 0) {
            return Ok(());
        }
        let later = self.all_commits(&group.name)?;
        for row in &mut group.partitions {
            if let Some(commit) = later.get(&TopicPartition::new(&row.topic, row.partition))
                && let Ok(index) = topics.binary_search_by_key(&&row.topic, |topic| &topic.name)
            {
                row.recount_missed(topics[index].partitions[row.partition.index()].start, commit);
            }
        }
        Ok(())
    }
}

fn lag(topic: &TopicInfo, group: &GroupInfo, commits: &Commits) -> Vec<Lag> {
    let row = |extent: &crate::PartitionInfo| {
        let id = TopicPartition::new(&topic.name, extent.id);
        let commit = commits.get(&id).cloned().unwrap_or(Commit::at(extent.start));
        let holder = group.members.iter().find(|member| member.partitions.contains(&id));
        Lag {
            member: holder.map(|member| member.name.clone()),
            ..Lag::of(&topic.name, extent, commit)
        }
    };
    topic.partitions.iter().map(row).collect()
}
