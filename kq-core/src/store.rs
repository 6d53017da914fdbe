//! The way in: topics, groups, and the producers and consumers of a store.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::commit::Commit;
use crate::local::Root;
use crate::local::group::{self, Group};
use crate::local::log::{Dates, Topic, Writer};
use crate::local::session::Session;
use crate::local::upkeep::{self, Upkeep};
use crate::{Background, Offset, PartitionId, Record, TopicPartition};
use crate::{Consumer, ConsumerOptions, Error, ErrorKind, GroupInfo, GroupName, Producer};
use crate::{ProducerOptions, Result, Scope, Survey, TopicInfo, TopicName, TopicSettings, config};

/// A folder of topics and groups, which any number of threads and processes may use at once.
///
/// It displays as its absolute path.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) path: PathBuf,
}

impl Store {
    /// Names a store. The folder need not exist: creating a topic makes it, and nothing else does.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        let location = location.as_ref();
        if let Some((scheme, _)) = location.to_str().and_then(|text| text.split_once("://"))
            && !scheme.contains('/')
        {
            let message = format!("this build cannot use a {scheme}:// store; name a folder");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let path = std::path::absolute(location);
        Ok(Self { path: path.map_err(|cause| Error::io("find the store", location, cause))? })
    }

    /// Creates a topic with 1 to 1,024 partitions, and the store if need be.
    ///
    /// Fails with [`ErrorKind::AlreadyExists`] if there is one of that name.
    pub fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
    ) -> Result<()> {
        config::check_partitions(partitions)?;
        settings.check()?;
        if Topic::create(&Root::create(&self.path)?, name, partitions, settings)? {
            return Ok(());
        }
        let message = format!("topic '{name}' already exists in the store {self}");
        Err(Error::new(ErrorKind::AlreadyExists, message))
    }

    /// Gives a topic more partitions, up to this many in all. Live producers and groups take them
    /// up. Most keys then go to another partition than their earlier records did.
    pub fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()> {
        config::check_partitions(partitions)?;
        Upkeep::take(&self.open_topic(name)?)?.grow(partitions as usize)
    }

    /// Changes a topic's settings. Live producers take them up with their next append.
    pub fn alter_topic(
        &self,
        name: &TopicName,
        change: impl FnOnce(&mut TopicSettings),
    ) -> Result<()> {
        Upkeep::take(&self.open_topic(name)?)?.alter(change)
    }

    /// Deletes a topic, and the groups' offsets for it. Its live producers and consumers fail.
    pub fn delete_topic(&self, name: &TopicName) -> Result<()> {
        upkeep::delete_topic(&self.root_with("topic", name)?, name)
    }

    /// Applies a topic's retention and compaction now, to its last segments too.
    pub fn prune(&self, name: &TopicName) -> Result<()> {
        Upkeep::take(&self.open_topic(name)?)?.prune()
    }

    /// Deletes the records of each partition, in order, that lie before its entry in `starts`. Their
    /// space comes back a segment at a time.
    pub fn trim(&self, name: &TopicName, starts: &[Offset]) -> Result<()> {
        Upkeep::take(&self.open_topic(name)?)?.cut(starts)
    }

    /// For each partition in order, the first offset that was appended at this time or later, or else
    /// its end. The time is in milliseconds since 1970.
    pub fn offsets_at(&self, name: &TopicName, time: i64) -> Result<Vec<Offset>> {
        let topic = self.open_topic(name)?;
        let search = || -> Result<Vec<Offset>> {
            let head = topic.newest_head()?;
            head.each().map(|(p, extent)| Dates::new(&topic, p, extent).first_since(time)).collect()
        };
        // Retention may take a segment from under the first.
        search().or_else(|_| search())
    }

    /// The names of the topics, sorted.
    pub fn topics(&self) -> Result<Vec<TopicName>> {
        Topic::names(&self.root()?)
    }

    /// A topic's settings, and where its partitions start and end.
    pub fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        self.open_topic(name)?.info()
    }

    /// The names of the groups, sorted.
    pub fn groups(&self) -> Result<Vec<GroupName>> {
        Group::names(&self.root()?)
    }

    /// A group's members, commits and lag.
    pub fn group(&self, name: &GroupName) -> Result<GroupInfo> {
        let mut survey = self.survey(&Scope { group: Some(name.clone()), ..Scope::default() })?;
        if let Some(fault) = survey.faults.into_iter().next() {
            return Err(fault.error);
        }
        let message = || format!("group '{name}' was deleted from {self}");
        survey.groups.pop().ok_or_else(|| Error::new(ErrorKind::NotFound, message()))
    }

    /// A group's commit in each partition of the topics that it has joined.
    pub fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>> {
        let root = self.root_with("group", name)?;
        Group::open(&root, name)?.commits(&root)
    }

    /// Moves a group's commits in one topic, each to the nearest offset that is in the log. What it
    /// had finished out of turn in those partitions is forgotten.
    ///
    /// Fails with [`ErrorKind::Busy`] while the group has members, as the next two do.
    pub fn reset_group(
        &self,
        name: &GroupName,
        topic: &TopicName,
        to: &BTreeMap<PartitionId, Offset>,
    ) -> Result<()> {
        let (root, partitions) =
            (self.root_with("group", name)?, Vec::from_iter(to.keys().copied()));
        Group::open(&root, name)?.edit(&root, topic, &partitions, |partition, extent, commit| {
            *commit = Commit::at(to[&partition].clamp(extent.start, extent.end));
            Ok(())
        })
    }

    /// Marks one record as handled by a group.
    pub fn skip(&self, name: &GroupName, place: &TopicPartition, offset: Offset) -> Result<()> {
        let (root, TopicPartition { topic, partition }) = (self.root_with("group", name)?, place);
        Group::open(&root, name)?.edit(&root, topic, &[*partition], |_, extent, commit| {
            if offset >= extent.end {
                let message =
                    format!("topic '{topic}' partition {partition} has no offset {offset} yet");
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            commit.finish(offset..offset.next());
            Ok(())
        })
    }

    /// Deletes a group, with all its commits.
    pub fn delete_group(&self, name: &GroupName) -> Result<()> {
        let root = self.root_with("group", name)?;
        Group::open(&root, name)?.delete(&root)
    }

    /// Topics and groups in one pass, which takes no lock. One that is damaged is reported among the
    /// survey's faults and hides no other, and one that is deleted meanwhile is left out.
    pub fn survey(&self, scope: &Scope) -> Result<Survey> {
        let root = match (&scope.topic, &scope.group) {
            (Some(topic), _) => self.root_with("topic", topic),
            (None, Some(group)) => self.root_with("group", group),
            (None, None) => self.root(),
        };
        group::survey(&root?, scope)
    }

    /// A producer for a topic that exists.
    pub fn producer(&self, topic: &TopicName, options: ProducerOptions) -> Result<Producer> {
        let writer = Writer::new(self.open_topic(topic)?, &options, upkeep::after_new_segment)?;
        Ok(Producer { writer, custom: options.custom })
    }

    /// A consumer. If the options name a group, it has joined that by the time this returns, unless
    /// it follows topics of which none exists yet.
    pub fn consumer(&self, options: ConsumerOptions) -> Result<Consumer> {
        let first = options.check()?;
        let root = if options.follow {
            Root::find(&self.path)?
        } else {
            Some(self.root_with("topic", first)?)
        };
        Session::open(&self.path, root, options).map(Consumer)
    }

    /// Calls `handle` for each record, on this many threads, each a member of the options' group.
    /// It sets the options' interrupt itself. [`Background`] has an example.
    pub fn consume_in_background<E: From<Error> + Send + 'static>(
        &self,
        options: ConsumerOptions,
        threads: usize,
        handle: impl Fn(Record<'_>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Background<E>> {
        Background::start(self, options, threads, handle)
    }

    pub(crate) fn open_topic(&self, name: &TopicName) -> Result<Topic> {
        Topic::open(&self.root_with("topic", name)?, name)
    }

    pub(crate) fn root(&self) -> Result<Root> {
        self.root_or(|| format!("the store {self} does not exist; creating a topic makes it"))
    }

    fn root_with(&self, kind: &str, name: impl fmt::Display) -> Result<Root> {
        self.root_or(|| format!("no {kind} '{name}': the store {self} does not exist"))
    }

    fn root_or(&self, message: impl FnOnce() -> String) -> Result<Root> {
        Root::find(&self.path)?.ok_or_else(|| Error::new(ErrorKind::NotFound, message()))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
