//! The way in: topics, groups, and the producers and consumers of a store.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::local::Root;
use crate::local::group::{self, Group};
use crate::local::log::{Topic, Writer};
use crate::local::session::Session;
use crate::{Background, Record};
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
        Topic::open(&self.root_with("topic", name)?, name)?.grow(partitions as usize)
    }

    /// The names of the topics, sorted.
    pub fn topics(&self) -> Result<Vec<TopicName>> {
        Topic::names(&self.root()?)
    }

    /// A topic's settings, and where its partitions start and end.
    pub fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        Topic::open(&self.root_with("topic", name)?, name)?.info()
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
        let topic = Topic::open(&self.root_with("topic", topic)?, topic)?;
        let writer = Writer::new(topic, &options)?;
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

    fn root(&self) -> Result<Root> {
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
