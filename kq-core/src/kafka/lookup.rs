//! Reading what a cluster knows of its topics: their partitions, offsets and settings.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Cluster;
use super::native::{self, Code};
use crate::{Error, ErrorKind, Offset, PartitionId, PartitionInfo, Result, config, name};
use crate::{TopicName, TopicPartition};

/// In place of a time, this asks Kafka for a partition's end.
pub const END: i64 = -1;
/// In place of a time, this asks Kafka for a partition's start.
pub const START: i64 = -2;

const INTERNAL: [&str; 3] = ["__consumer_offsets", "__share_group_state", "__transaction_state"];

pub fn all_partitions(topic: &TopicName, count: usize) -> Vec<TopicPartition> {
    let partitions = (0..count).map_while(PartitionId::on_kafka);
    partitions.map(|partition| TopicPartition::new(topic, partition)).collect()
}

fn check_width(name: &TopicName, count: usize) -> Result<usize> {
    if let Err(why) = config::check_partitions(count as u32) {
        let message = format!("topic '{name}' is too wide for kq: {why}");
        return Err(Error::new(ErrorKind::TooLarge, message).in_topic(name));
    }
    Ok(count)
}

impl Cluster {
    /// The partition count of one topic, or of all.
    fn partition_counts(&self, only: Option<&TopicName>) -> Result<BTreeMap<TopicName, usize>> {
        let action = only.map_or("list the topics".into(), |name| format!("find topic '{name}'"));
        // The timeout starts short, to notice a dead cluster soon, and grows for a large one.
        let mut timeout = Duration::from_millis(500);
        let counts = self.ask(action, |admin| {
            timeout = (timeout * 2).min(Duration::from_secs(30));
            let mut counts = BTreeMap::new();
            for (name, count) in admin.topics(only.map(TopicName::as_str), timeout)? {
                match (name.parse(), count) {
                    (Ok(name), Ok(count)) => _ = counts.insert(name, count),
                    (_, Err(cause))
                        if only.is_some() && cause.code != Code::UnknownTopicOrPartition =>
                    {
                        return Err(cause);
                    }
                    _ => {}
                }
            }
            Ok(counts)
        });
        counts.map_err(|error| error.in_topic(only))
    }

    /// The names of the topics, sorted, without Kafka's own.
    pub(super) fn user_topics(&self) -> Result<Vec<TopicName>> {
        let names = self.partition_counts(None)?.into_keys();
        Ok(names.filter(|name| !INTERNAL.contains(&name.as_str())).collect())
    }

    /// The topic's partition count, or `None` if the topic does not exist.
    pub(super) fn find_partition_count(&self, name: &TopicName) -> Result<Option<usize>> {
        let count = self.partition_counts(Some(name))?.remove(name);
        count.map(|count| check_width(name, count)).transpose()
    }

    /// The topic's partition count. If the topic does not exist, the error suggests the nearest name.
    pub(super) fn partition_count(&self, name: &TopicName) -> Result<usize> {
        check_width(name, self.partition_count_to_report(name)?)
    }

    /// The same, for a report, which may cover a topic that is too wide for kq to read or write.
    pub(super) fn partition_count_to_report(&self, name: &TopicName) -> Result<usize> {
        match self.partition_counts(Some(name))?.remove(name) {
            Some(count) if PartitionId::on_kafka(count).is_some() => return Ok(count),
            Some(count) => return check_width(name, count),
            None => {}
        }
        let known = self.user_topics()?;
        let known = known.iter().map(TopicName::as_str);
        Err(name::lacking(self, "topic", name.as_str(), known).in_topic(name))
    }

    /// For each partition, the first offset at `time` or later, or `None` if no record is that recent.
    pub(super) fn offsets(
        &self,
        partitions: &[TopicPartition],
        time: i64,
    ) -> Result<Vec<Option<Offset>>> {
        let Some(TopicPartition { topic, .. }) = partitions.first() else { return Ok(Vec::new()) };
        let only_topic = partitions.iter().all(|id| id.topic == *topic).then_some(topic);
        let list = native::list(partitions.iter().map(|id| (id, time)));
        let entries = self
            .ask(format_args!("read the offsets of topic '{topic}'"), |admin| admin.offsets(&list))
            .map_err(|error| error.in_topic(only_topic))?;
        let found: BTreeMap<_, _> = entries.into_iter().map(|it| (it.id, it.offset)).collect();
        // Kafka gives a negative offset for none.
        let offset_in = |id| u64::try_from(*found.get(id)?).ok().map(Offset);
        Ok(partitions.iter().map(offset_in).collect())
    }

    /// Where each partition starts and ends.
    pub(super) fn extents(&self, partitions: &[TopicPartition]) -> Result<Vec<PartitionInfo>> {
        let (starts, ends) = (self.offsets(partitions, START)?, self.offsets(partitions, END)?);
        let mut extents = Vec::new();
        for ((id, start), end) in partitions.iter().zip(starts).zip(ends) {
            let start = start.unwrap_or_default();
            let end = end.unwrap_or_default().max(start);
            let records = end.since(start);
            extents.push(PartitionInfo { id: id.partition, start, end, records, bytes: None });
        }
        Ok(extents)
    }
}
