//! The operations of a store that is a folder. Each call opens the folder afresh.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::DirBuilder;
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::format::erasures::KeyDigest;
use super::group::{self, Group};
use super::log::{Cursor, Dates, Topic, Writer};
use super::maintenance::erase::{self, Erase, Erased};
use super::maintenance::{self, Cut, Maintenance, Observer};
use super::session::Session;
use super::{Root, upgrade, writing};
use crate::commit::Commit;
use crate::units;
use crate::{ConsumerOptions, Error, ErrorKind, GroupName, Offset, PartitionId, ProducerOptions};
use crate::{
    Kept, Lag, Progress, Result, Scope, Survey, TopicInfo, TopicName, TopicPartition, TopicSettings,
};

#[derive(Clone)]
pub struct Folder {
    /// The absolute path of the store.
    pub path: PathBuf,
    /// Whether the folder, if it has to be made, is for its owner alone.
    pub is_private: bool,
    /// If set, this remembers the first store that was found at the path, and calls fail once the
    /// path leads elsewhere.
    pub pinned: Option<Arc<OnceLock<Root>>>,
}

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self {
            path: std::path::absolute(path).map_err(|e| Error::io("find the store", path, e))?,
            is_private: false,
            pinned: None,
        })
    }

    /// Returns false if the topic exists.
    pub fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
    ) -> Result<bool> {
        if self.find()?.is_none() && self.is_private {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
            made.map_err(|cause| Error::io("create the store", &self.path, cause))?;
        }
        let root = Root::create(&self.path)?;
        upgrade(&root)?;
        Topic::create(&root, name, partitions, settings)
    }

    pub fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()> {
        Maintenance::take(&self.open_topic(name)?)?.grow(partitions as usize)
    }

    pub fn alter_topic(
        &self,
        name: &TopicName,
        change: impl FnOnce(&mut TopicSettings),
    ) -> Result<()> {
        Maintenance::take(&self.open_topic(name)?)?.alter(change)
    }

    pub fn delete_topic(&self, name: &TopicName) -> Result<()> {
        maintenance::delete_topic(&self.root_with("topic", name)?, name)
    }

    pub fn prune(&self, name: &TopicName) -> Result<()> {
        let topic = self.open_topic(name)?;
        let tidied = maintenance::tidy(&topic.root, Some(name));
        Maintenance::take(&topic)?.prune().and(tidied)
    }

    /// Does what a prune of one topic, or of all, does for the store as a whole.
    pub fn tidy(&self, only: Option<&TopicName>) -> Result<()> {
        self.find()?.map_or(Ok(()), |root| maintenance::tidy(&root, only))
    }

    pub fn trim(&self, name: &TopicName, starts: &[Offset]) -> Result<()> {
        Maintenance::take(&self.open_topic(name)?)?.trim(starts, Cut::ByHand)
    }

    /// Leaves [`Self::tidy`] to the caller.
    pub fn prune_observed(&self, name: &TopicName, observer: Observer<'_>) -> Result<()> {
        let meter = |bytes| observer(Progress::Bytes(bytes));
        Maintenance::take(&self.open_topic(name)?)?.metered(&meter).prune()
    }

    pub fn erase(
        &self,
        name: &TopicName,
        what: &Erase,
        executes: bool,
        observer: Observer<'_>,
    ) -> Result<Erased> {
        let meter = |bytes| observer(Progress::Bytes(bytes));
        erase::erase(&self.open_topic(name)?, what, executes, &meter)
    }

    pub fn backup(&self, to: &Path, observer: Observer<'_>) -> Result<Vec<Kept>> {
        maintenance::backup::backup(&self.root()?, to, &|bytes| observer(Progress::Bytes(bytes)))
    }

    pub fn feeding_groups(&self, name: &TopicName) -> Result<Vec<(GroupName, TopicName)>> {
        group::feeding_groups(&self.open_topic(name)?)
    }

    /// The sequence number of the oldest waiting record of each row. All rows must be of one topic.
    pub fn sequence_numbers(&self, rows: &[Lag]) -> Option<Vec<Option<u64>>> {
        let topic = self.open_topic(&rows.first()?.topic).ok()?;
        let head = topic.newest_head().ok()?;
        let of_row = |row: &Lag| {
            let extent = head.partitions.get(row.partition.index())?;
            let oldest = row.oldest.filter(|&oldest| oldest < extent.end)?;
            Some(Cursor::sequence(&topic, row.partition, extent, oldest).ok()??.0)
        };
        Some(rows.iter().map(of_row).collect())
    }

    /// For each partition, the offset of the first record that was appended at or after `time`.
    pub fn offsets_at(&self, name: &TopicName, time: i64) -> Result<Vec<Offset>> {
        let topic = self.open_topic(name)?;
        let search = || -> Result<Vec<Offset>> {
            let head = topic.newest_head()?;
            let clock = head.clock_at(units::now());
            let search = |(p, extent)| Dates::new(&topic, p, extent).first_since(time, &clock);
            head.each().map(search).collect()
        };
        // Retention may delete a segment during the search, so a failed search is tried once more.
        search().or_else(|_| search())
    }

    /// Returns the offsets below which these groups, or else all, have handled all records, and trims
    /// the topic to them if `executes` is set.
    pub fn trim_consumed(
        &self,
        name: &TopicName,
        groups: &[GroupName],
        executes: bool,
    ) -> Result<Option<Vec<Offset>>> {
        let topic = self.open_topic(name)?;
        if executes {
            upgrade(&topic.root)?;
        }
        // Whoever names the groups may have forgotten one.
        let (starts, cut) = match groups {
            [] => (group::consumed(&topic, executes)?, Cut::ByRule),
            named => (group::consumed_by(&topic, named, executes)?, Cut::ByHand),
        };
        if executes {
            Maintenance::take(&topic)?.trim(starts.as_deref().unwrap_or_default(), cut)?;
        }
        Ok(starts)
    }

    pub fn topics(&self) -> Result<Vec<TopicName>> {
        Topic::names(&self.root()?)
    }

    pub fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        self.open_topic(name)?.info()
    }

    pub fn groups(&self) -> Result<Vec<GroupName>> {
        Group::names(&self.root()?)
    }

    pub fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>> {
        self.with_group(name, |root, group| group.commits(root))
    }

    /// Applies `change` to the commit of each of `partitions`, and passes it the range of offsets
    /// that the partition holds.
    pub fn edit_commits(
        &self,
        name: &GroupName,
        topic: &TopicName,
        partitions: &[PartitionId],
        change: impl Fn(PartitionId, Range<Offset>, &mut Commit) -> Result<()>,
    ) -> Result<()> {
        let root = self.root_with("group", name)?;
        let group = Group::open(&root, name)?;
        upgrade(&root)?;
        group.edit(&root, topic, partitions, |partition, extent, commit| {
            change(partition, extent.start..extent.end, commit)
        })
    }

    pub fn delete_group(&self, name: &GroupName) -> Result<()> {
        self.with_group(name, |root, group| group.delete(root))
    }

    pub fn pause_group(&self, name: &GroupName) -> Result<()> {
        // The release of format 1 knows no pause, so its members must fail.
        self.with_group(name, |root, group| upgrade(root).and_then(|()| group.pause(root)))
    }

    /// Whether the topic's list of erasures has this offset or this key.
    pub fn lists_erasure(
        &self,
        place: &TopicPartition,
        offset: Offset,
        key: Option<&[u8]>,
    ) -> Result<bool> {
        let topic = Topic::open(&self.root()?, &place.topic)?;
        let erasures = erase::list::read(&topic)?;
        Ok(erasures.records.contains(&(place.partition, offset))
            || key.is_some_and(|key| erasures.keys.contains_key(&KeyDigest::of(topic.id, key))))
    }

    /// Does `work` on a group that must exist.
    pub fn with_group<T>(
        &self,
        name: &GroupName,
        work: impl FnOnce(&Root, Group) -> Result<T>,
    ) -> Result<T> {
        let root = self.root_with("group", name)?;
        work(&root, Group::open(&root, name)?)
    }

    pub fn survey(&self, scope: &Scope) -> Result<Survey> {
        let root = match (&scope.topic, &scope.group) {
            (Some(topic), _) => self.root_with("topic", topic),
            (None, Some(group)) => self.root_with("group", group),
            (None, None) => self.root(),
        };
        group::survey(&root?, scope)
    }

    pub fn writer(&self, topic: &TopicName, options: &ProducerOptions) -> Result<Writer> {
        writing::open_writer(self.open_topic(topic)?, options)
    }

    pub fn session(&self, options: ConsumerOptions) -> Result<Session> {
        let root = if options.follow {
            self.find()?
        } else {
            Some(self.root_with("topic", &options.topics[0])?)
        };
        Session::open(&self.path, root, options)
    }

    pub fn open_topic(&self, name: &TopicName) -> Result<Topic> {
        Topic::open(&self.root_with("topic", name)?, name)
    }

    pub fn root(&self) -> Result<Root> {
        self.root_or(|| format!("the store {self} does not exist; creating a topic makes it"))
    }

    /// Opens the store. If there is none, the error names the topic or group that was asked for.
    fn root_with(&self, kind: &str, name: impl fmt::Display) -> Result<Root> {
        self.root_or(|| format!("no {kind} '{name}': the store {self} does not exist"))
    }

    fn root_or(&self, message: impl FnOnce() -> String) -> Result<Root> {
        self.find()?.ok_or_else(|| Error::new(ErrorKind::NotFound, message()).with_path(&self.path))
    }

    fn find(&self) -> Result<Option<Root>> {
        let found = Root::find(&self.path)?;
        if let Some(pinned) = &self.pinned {
            match (pinned.get(), &found) {
                (Some(first), _) => first.check_in_place()?,
                (None, Some(root)) => _ = pinned.set(root.clone()),
                (None, None) => {}
            }
        }
        Ok(found)
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
