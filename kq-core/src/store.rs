//! The way in: topics, groups, and the producers and consumers of a store.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use crate::backend::{Backend, Cluster, map, on};
use crate::commit::Commit;
use crate::config::ChosenSizes;
use crate::contract::{ClientFactory, GroupAdmin, Surveyor, TopicAdmin};
use crate::local::Folder;
use crate::suggestion::Suggestion;
use crate::{Background, Offset, PartitionId, Record, TopicPartition};
use crate::{Consumer, ConsumerOptions, Error, ErrorKind, GroupInfo, GroupName, Producer};
use crate::{ProducerOptions, Result, Scope, Survey, TopicInfo, TopicName, TopicSettings, config};

/// A folder of topics and groups, which any number of threads and processes may use at once. Or a
/// Kafka cluster, where the promises are Kafka's, and what it cannot do is [`ErrorKind::Unsupported`].
///
/// Whatever names a topic or a group that does not exist fails with [`ErrorKind::NotFound`].
///
/// It displays as its absolute path, or its address.
#[derive(Clone)]
pub struct Store(pub(crate) Backend<Folder, Cluster>);

impl Store {
    /// Names a store: a folder, or `kafka://HOST:PORT[,HOST:PORT]`. Nothing is looked at yet. The folder
    /// need not exist: creating a topic makes it, and nothing else does.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, [])
    }

    /// Like [`open`](Self::open), with librdkafka's settings for a cluster, as names and values.
    /// A folder takes none.
    pub fn open_with(
        location: impl AsRef<Path>,
        settings: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        let (location, settings) = (location.as_ref(), Vec::from_iter(settings));
        let url = location.to_str().and_then(|text| text.split_once("://"));
        let unsupported = |problem: String| Error::new(ErrorKind::Unsupported, problem);
        match url.filter(|(scheme, _)| !scheme.contains('/')) {
            None if settings.is_empty() => Ok(Self(Backend::Local(Folder::new(location)?))),
            None => Err(Error::invalid("Kafka's settings need a store that starts kafka://")),
            #[cfg(feature = "kafka")]
            Some(("kafka", brokers)) => Ok(Self(Backend::Kafka(Cluster::new(brokers, settings)?))),
            Some((scheme, _)) if scheme != "kafka" => {
                Err(unsupported(format!("a store is a folder or starts kafka://, not {scheme}://")))
            }
            Some(_) => Err(unsupported("this build has no Kafka support".into())
                .with_suggestion(Suggestion::BuildWithKafka)),
        }
    }

    /// The store's folder, as an absolute path. A cluster has none.
    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Backend::Local(folder) => Some(&folder.path),
            Backend::Kafka(_) => None,
        }
    }

    /// Creates a topic with 1 to 1,024 partitions, and the store if need be.
    ///
    /// Fails with [`ErrorKind::AlreadyExists`] if there is one of that name. If a cluster refuses a
    /// size that `settings` leaves at its default, the topic gets the cluster's own.
    pub fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
    ) -> Result<()> {
        let chosen = ChosenSizes::between(&TopicSettings::default(), settings);
        self.create_topic_with(name, partitions, settings, chosen)
    }

    pub(crate) fn create_topic_with(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
        chosen: ChosenSizes,
    ) -> Result<()> {
        config::check_partitions(partitions)?;
        settings.check()?;
        let is_new = on!(&self.0, store => TopicAdmin::create_topic(store, name, partitions, settings, chosen));
        if is_new.map_err(|error| error.in_topic(name))? {
            return Ok(());
        }
        let message = format!("topic '{name}' already exists in the store {self}");
        Err(Error::new(ErrorKind::AlreadyExists, message).in_topic(name))
    }

    /// Gives a topic more partitions, up to this many in all. Live producers and groups take them
    /// up. Most keys then go to another partition than their earlier records did.
    pub fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()> {
        config::check_partitions(partitions)?;
        on!(&self.0, store => TopicAdmin::grow_topic(store, name, partitions))
            .map_err(|error| error.in_topic(name))
    }

    /// Changes a topic's settings. Live producers take them up with their next append.
    ///
    /// Turning compaction on fails with [`ErrorKind::Invalid`] while a record lies in a partition that
    /// its key had when the topic had fewer, since no tombstone would delete that record.
    pub fn alter_topic(
        &self,
        name: &TopicName,
        change: impl FnOnce(&mut TopicSettings),
    ) -> Result<()> {
        on!(&self.0, store => TopicAdmin::alter_topic(store, name, change))
            .map_err(|error| error.in_topic(name))
    }

    /// Deletes a topic, and the groups' offsets for it. Its live producers and consumers fail.
    pub fn delete_topic(&self, name: &TopicName) -> Result<()> {
        on!(&self.0, store => TopicAdmin::delete_topic(store, name))
            .map_err(|error| error.in_topic(name))
    }

    /// Applies a topic's retention and compaction now, to its last segments too.
    pub fn prune(&self, name: &TopicName) -> Result<()> {
        on!(&self.0, store => TopicAdmin::prune(store, name)).map_err(|error| error.in_topic(name))
    }

    /// Deletes the records of each partition in `before` that lie before its offset there. Their space
    /// comes back a segment at a time. A backup that has those records keeps them for 30 more days.
    pub fn trim(&self, name: &TopicName, before: &BTreeMap<PartitionId, Offset>) -> Result<()> {
        let partitions = self.topic(name)?.partitions;
        before.keys().try_for_each(|partition| partition.check_in(name, partitions.len()))?;
        let starts: Vec<_> =
            partitions.iter().map(|it| before.get(&it.id).copied().unwrap_or(it.start)).collect();
        on!(&self.0, store => TopicAdmin::trim(store, name, &starts))
            .map_err(|error| error.in_topic(name))
    }

    /// For each partition, the first offset that was appended at this time or later, or else
    /// its end. The time is in milliseconds since 1970.
    pub fn offsets_at(&self, name: &TopicName, time: i64) -> Result<BTreeMap<PartitionId, Offset>> {
        on!(&self.0, store => TopicAdmin::offsets_at(store, name, time))
            .map(PartitionId::label)
            .map_err(|error| error.in_topic(name))
    }

    /// The names of the topics, sorted.
    pub fn topics(&self) -> Result<Vec<TopicName>> {
        on!(&self.0, store => TopicAdmin::topics(store))
    }

    /// A topic's settings, and where its partitions start and end.
    pub fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        on!(&self.0, store => TopicAdmin::topic(store, name)).map_err(|error| error.in_topic(name))
    }

    /// The names of the groups, sorted.
    pub fn groups(&self) -> Result<Vec<GroupName>> {
        on!(&self.0, store => GroupAdmin::groups(store))
    }

    /// A group's members, commits and lag.
    pub fn group(&self, name: &GroupName) -> Result<GroupInfo> {
        let mut survey = self.survey(&Scope { group: Some(name.clone()), ..Scope::default() })?;
        if let Some(fault) = survey.faults.into_iter().next() {
            return Err(fault.error);
        }
        let message = || format!("group '{name}' was deleted from {self}");
        survey.groups.pop().ok_or_else(|| Error::new(ErrorKind::NotFound, message()).in_group(name))
    }

    /// A group's commit in each partition of the topics that it has joined.
    pub fn commits(&self, name: &GroupName) -> Result<BTreeMap<TopicPartition, Offset>> {
        on!(&self.0, store => GroupAdmin::commits(store, name))
            .map_err(|error| error.in_group(name))
    }

    /// Moves a group's commits in one topic, each to the nearest offset that is in the log. Partitions
    /// that `to` leaves out stay as they are. What the group had [finished out of turn](Consumer::commit_ranges)
    /// stays finished if the commit moves forward, and only then.
    ///
    /// The group must have joined the topic. While it has members, this fails with [`ErrorKind::Busy`],
    /// as [`skip`](Self::skip) and [`delete_group`](Self::delete_group) do. A reset and a skip also work
    /// once `kq-admin group pause` has had the members let go of their partitions.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kq_core::Store::open(&folder)?;
    /// # let (orders, billing) = ("orders".parse()?, "billing".parse::<kq_core::GroupName>()?);
    /// # store.create_topic(&orders, 1, &Default::default())?;
    /// # store.producer(&orders, Default::default())?.append(kq_core::NewRecord::new(b"tea"))?;
    /// # store.consumer(kq_core::ConsumerOptions::new([orders.clone()]).group(billing.clone()))?;
    /// let ends = store.offsets_at(&orders, i64::MAX)?;
    /// store.reset_group(&billing, &orders, &ends)?;
    /// assert_eq!(store.group(&billing)?.partitions[0].lag, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reset_group(
        &self,
        name: &GroupName,
        topic: &TopicName,
        to: &BTreeMap<PartitionId, Offset>,
    ) -> Result<()> {
        let reset = |partition, in_log: Range<Offset>, commit: &mut Commit| {
            let offset = to[&partition].clamp(in_log.start, in_log.end);
            if offset > commit.next() {
                commit.advance(offset);
            } else {
                *commit = Commit::at(offset);
            }
            commit.clear_retries();
            Ok(())
        };
        let partitions = Vec::from_iter(to.keys().copied());
        on!(&self.0, store => GroupAdmin::edit_commits(store, name, topic, &partitions, reset))
            .map_err(|error| error.in_group(name).in_topic(topic))
    }

    /// Marks one record as handled by a group.
    pub fn skip(&self, name: &GroupName, place: &TopicPartition, offset: Offset) -> Result<()> {
        let TopicPartition { topic, partition } = place;
        let skip = |_, in_log: Range<Offset>, commit: &mut Commit| {
            if offset >= in_log.end {
                let message =
                    format!("topic '{topic}' partition {partition} has no offset {offset} yet");
                let error = Error::new(ErrorKind::NotFound, message);
                return Err(error.in_partition(topic, *partition).at_offset(offset));
            }
            commit.mark_done(offset..offset.next());
            Ok(())
        };
        on!(&self.0, store => GroupAdmin::edit_commits(store, name, topic, &[*partition], skip))
            .map_err(|error| error.in_group(name).in_topic(topic))
    }

    /// Deletes a group, with all its commits.
    pub fn delete_group(&self, name: &GroupName) -> Result<()> {
        on!(&self.0, store => GroupAdmin::delete_group(store, name))
            .map_err(|error| error.in_group(name))
    }

    /// Topics and groups in one pass, which takes no lock. One that is damaged is reported among the
    /// survey's faults and hides no other, and one that is deleted meanwhile is left out.
    pub fn survey(&self, scope: &Scope) -> Result<Survey> {
        on!(&self.0, store => Surveyor::survey(store, scope))
            .map_err(|error| error.in_group(scope.group.as_ref()).in_topic(scope.topic.as_ref()))
    }

    /// A producer for a topic that exists.
    pub fn producer(&self, topic: &TopicName, options: ProducerOptions) -> Result<Producer> {
        let in_topic = |error: Error| error.in_topic(topic);
        let writer = map!(&self.0, store => {
            ClientFactory::writer(store, topic, &options).map_err(in_topic)?
        });
        Ok(Producer::new(writer, topic, options))
    }

    /// A consumer. If the options name a group, it has joined that by the time this returns, unless
    /// it follows topics of which none exists yet. On Kafka it joins as it is polled.
    pub fn consumer(&self, options: ConsumerOptions) -> Result<Consumer> {
        options.check()?;
        let in_group = |error| Error::in_group(error, options.group.as_ref());
        let session = map!(&self.0, store => {
            ClientFactory::session(store, options.clone()).map_err(in_group)?
        });
        Ok(Consumer::new(session, options))
    }

    /// Calls `handle` for each record, on this many threads. More than one need a group, and each is a
    /// member of it. It sets the options' interrupt itself. [`Background`] has an example, which shows how
    /// to name `E`.
    pub fn consume_in_background<E: From<Error> + Send + 'static>(
        &self,
        options: ConsumerOptions,
        threads: usize,
        handle: impl Fn(Record<'_>) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Background<E>> {
        Background::start(|options| self.consumer(options), options, threads, handle)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        on!(&self.0, store => store.fmt(f))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}
