//! One pass over the store: every group's commits first, and then each topic's head, once.
//!
//! In the other order, a commit could be ahead of its head. Anything that cannot be read becomes a
//! fault, and only the results that depend on it are left out.

use std::collections::BTreeMap;

use super::folder::retry_once;
use super::report::{self, Report};
use super::{Group, lag};
use crate::local::Root;
use crate::local::format::manifest::TopicId;
use crate::local::format::offsets::Offsets;
use crate::local::log::Topic;
use crate::{Depth, Error, ErrorKind, Fault, GroupName, Result, Scope, Survey};
use crate::{TopicInfo, TopicName};

/// One group's commits in one topic.
struct Reading {
    /// The group's index in [`Pass::groups`].
    group: usize,
    /// The topic's id, since a deleted topic may have had the same name.
    topic: TopicId,
    offsets: Offsets,
}

struct Pass<'a> {
    root: &'a Root,
    depth: Depth,
    groups: Vec<Report>,
    readings: BTreeMap<TopicName, Vec<Reading>>,
    faults: Vec<Fault>,
}

pub fn survey(root: &Root, scope: &Scope) -> Result<Survey> {
    let mut pass = Pass {
        root,
        depth: scope.depth,
        groups: Vec::new(),
        readings: BTreeMap::new(),
        faults: Vec::new(),
    };
    let only = scope.topic.as_ref().map(|name| Topic::open(root, name)).transpose()?;
    if scope.depth > Depth::Topics {
        for name in pass.group_names(scope)? {
            if let Err(error) = retry_once(|| pass.read_group(&name, only.as_ref().map(|it| it.id)))
            {
                pass.note(Some(&name), None, error);
            }
        }
    }

    let names = match (&scope.topic, &scope.group) {
        (Some(name), _) => vec![name.clone()],
        (None, Some(_)) => pass.readings.keys().cloned().collect(),
        (None, None) => Topic::names(root)?,
    };
    let mut topics = Vec::new();
    for name in names {
        match retry_once(|| pass.read_topic(&name)) {
            Ok(Some(topic)) => topics.push(topic),
            Ok(None) => {}
            Err(error) => pass.note(None, Some(&name), error),
        }
    }
    let groups = pass.groups.into_iter().map(Report::into_info).collect();
    Ok(Survey { topics, groups, faults: pass.faults, free_bytes: root.dir().free_space().ok() })
}

impl Pass<'_> {
    fn note(&mut self, group: Option<&GroupName>, topic: Option<&TopicName>, error: Error) {
        self.faults.push(Fault::new(group, topic, error));
    }

    fn group_names(&mut self, scope: &Scope) -> Result<Vec<GroupName>> {
        if let Some(name) = &scope.group {
            return Ok(vec![Group::open(self.root, name)?.name]);
        }
        let mut names = Vec::new();
        for name in Group::each_name(self.root)? {
            match name {
                Ok(name) => names.push(name),
                Err(error) => self.note(None, None, error),
            }
        }
        names.sort();
        Ok(names)
    }

    fn read_group(&mut self, name: &GroupName, only: Option<TopicId>) -> Result<()> {
        let Some(group) = Group::find(self.root, name)? else { return Ok(()) };
        let report = Report::of(&group)?;
        for topic in only.map_or_else(|| group.folder.topic_ids(), |id| Ok(vec![id]))? {
            match retry_once(|| report::offsets(self.root, &group, topic)) {
                Ok(Some(offsets)) => {
                    let readings = self.readings.entry(offsets.topic.clone()).or_default();
                    readings.push(Reading { group: self.groups.len(), topic, offsets });
                }
                Ok(None) => {}
                Err(_) if matches!(Group::find(self.root, name), Ok(None)) => break,
                Err(error) => self.note(Some(name), None, error),
            }
        }
        self.groups.push(report);
        Ok(())
    }

    fn read_topic(&mut self, name: &TopicName) -> Result<Option<TopicInfo>> {
        let Some(topic) = Topic::find(self.root, name)? else { return Ok(None) };
        let head = topic.newest_head()?;
        let mut readings = self.readings.remove(name).unwrap_or_default();
        readings.retain(|reading| reading.topic == topic.id);

        let readers = readings.iter().map(|it| (&self.groups[it.group].name, &it.offsets));
        let (rows, faults) = lag::of_topic(&topic, &head, &readers.collect::<Vec<_>>(), self.depth);
        let is_gone = || topic.check_present().is_err_and(|e| e.kind() == ErrorKind::NotFound);
        if !faults.is_empty() && is_gone() {
            return Ok(None);
        }
        self.faults.extend(faults);
        for (reading, mut rows) in readings.iter().zip(rows) {
            let group = &mut self.groups[reading.group];
            let named = group.name_holders(self.root, &topic, &mut rows);
            let confirmed = retry_once(|| group.confirm_missed(&topic, &head, &mut rows));
            group.partitions.append(&mut rows);
            if let Err(error) = named.and(confirmed) {
                let group = group.name.clone();
                self.note(Some(&group), Some(name), error);
            }
        }
        Ok(Some(topic.info_at(&head)))
    }
}
