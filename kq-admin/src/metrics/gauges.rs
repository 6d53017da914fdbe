//! A survey in Prometheus's text format.

use std::fmt;

use kq_core::{GroupInfo, Lag, PartitionInfo, Survey};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, EncodeLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

pub fn text(survey: Survey) -> Result<String, fmt::Error> {
    let (mut registry, mut out) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Gauges(survey)));
    text::encode(&mut out, &registry)?;
    Ok(out)
}

#[derive(Debug)]
struct Gauges(Survey);

impl Collector for Gauges {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        self.of_topics(&mut out)?;
        self.of_groups(&mut out)?;
        self.of_pauses(&mut out)?;
        self.of_store(&mut out)
    }
}

impl Gauges {
    fn of_topics(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let topics = || self.0.topics.iter().map(|it| ([("topic", it.name.as_str())], it));
        let each = |value: fn(&PartitionInfo) -> Option<u64>| {
            topics().flat_map(move |(labels, topic)| {
                let labels = move |it: &PartitionInfo| (labels, [("partition", it.id.get())]);
                topic.partitions.iter().filter_map(move |it| Some((labels(it), value(it)?)))
            })
        };
        let counts = topics().map(|(labels, topic)| (labels, topic.partitions.len()));
        family(out, "kafka_topic_partitions", "How many partitions the topic has.", counts)?;
        let help = "The offset that the partition's next record will get.";
        family(out, "kafka_topic_partition_current_offset", help, each(|it| Some(it.end.get())))?;
        let help = "The offset at which the partition starts.";
        family(out, "kafka_topic_partition_oldest_offset", help, each(|it| Some(it.start.get())))?;
        let help = "The size of the partition's segments.";
        family(out, "kq_topic_partition_bytes", help, each(|it| it.bytes))
    }

    fn of_groups(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        fn labels<'a>(group: &'a GroupInfo, row: &'a Lag) -> [(&'static str, &'a str); 2] {
            [("consumergroup", group.name.as_str()), ("topic", row.topic.as_str())]
        }
        let groups = || self.0.groups.iter();
        let rows = || {
            groups().flat_map(|group| {
                let labels = |row| (labels(group, row), [("partition", row.partition.get())]);
                group.partitions.iter().map(move |row| (labels(row), row))
            })
        };
        let each = |value: fn(&Lag) -> u64| rows().map(move |(labels, row)| (labels, value(row)));
        let sums = |value: fn(&Lag) -> u64| {
            groups().flat_map(move |group| {
                let topics = group.partitions.chunk_by(|a, b| a.topic == b.topic);
                topics.map(move |it| (labels(group, &it[0]), it.iter().map(value).sum::<u64>()))
            })
        };
        let (committed, lag) = (|row: &Lag| row.committed.get(), |row: &Lag| row.lag);
        let help = "The first offset that the group has not handled.";
        family(out, "kafka_consumergroup_current_offset", help, each(committed))?;
        let help = "The group's offsets, summed over the topic's partitions.";
        family(out, "kafka_consumergroup_current_offset_sum", help, sums(committed))?;
        let help = "How many records wait for the group in the partition.";
        family(out, "kafka_consumergroup_lag", help, each(lag))?;
        let help = "How many records wait for the group in the topic.";
        family(out, "kafka_consumergroup_lag_sum", help, sums(lag))?;

        let members = groups().map(|it| ([("consumergroup", it.name.as_str())], it.members.len()));
        family(out, "kafka_consumergroup_members", "The group's live members.", members)?;
        let ages = rows().filter_map(|(labels, row)| {
            let age = row.age.or((row.lag == 0).then(Default::default))?;
            Some((labels, age.as_millis() as f64 / 1000.0))
        });
        let help = "How long ago the oldest waiting record was appended; 0 if none waits.";
        family(out, "kq_consumergroup_age_seconds", help, ages)?;
        let help = "How many keys are parked after a failure.";
        family(out, "kq_consumergroup_parked_keys", help, each(|row| row.parked))?;
        let help = "How many records retention or a trim took unread, until the group goes on.";
        family(out, "kq_consumergroup_missed_records", help, each(|row| row.missed))
    }

    fn of_pauses(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let groups = || self.0.groups.iter().map(|it| ([("consumergroup", it.name.as_str())], it));
        let states = groups().map(|(labels, it)| (labels, u64::from(it.paused_since.is_some())));
        family(out, "kq_consumergroup_paused", "1 if the group is paused, else 0.", states)?;
        let times = groups().filter_map(|(labels, it)| Some((labels, it.paused_since? / 1000)));
        let help = "When the group was paused, in seconds since 1970.";
        family(out, "kq_consumergroup_paused_timestamp_seconds", help, times)
    }

    fn of_store(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let mut single = |name, help, value: u64| {
            out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        };
        if let Some(free) = self.0.free_bytes {
            single("kq_free_bytes", "The space left on the store's file system.", free)?;
        }
        let help = "How many topics, groups and ages could not be read, and are left out.";
        single("kq_faults", help, self.0.faults.len() as u64)
    }
}

fn family(
    out: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    mut samples: impl Iterator<Item = (impl EncodeLabelSet, impl EncodeGaugeValue)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
    samples.try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
}
