//! A topic's settings, in Kafka's terms.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::ChosenSizes;
use crate::{Compression, TopicSettings};

/// Kafka limits the size of a batch, and kq that of a record. A batch of one record is less than this
/// much larger than the record.
pub const BATCH_OVERHEAD: u64 = 512;
/// The default of a broker's `socket.request.max.bytes`. It hangs up on a larger request.
pub const DEFAULT_MAX_REQUEST: u64 = 100 << 20;
/// Kafka's default for both `retention.ms` and `segment.ms`.
pub const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
/// Kafka takes no smaller `segment.bytes`.
const MIN_SEGMENT: u64 = 1 << 20;

pub type Setting = (&'static str, String);

/// A topic's settings, as the cluster has described them.
#[derive(PartialEq)]
pub struct Described(pub BTreeMap<String, String>);

/// What kq assumes of a topic whose settings it may not read. The limit on a record's size is left to
/// the broker.
pub fn assumed() -> TopicSettings {
    TopicSettings::default().max_record_size(DEFAULT_MAX_REQUEST)
}

/// The settings of a new topic.
pub fn for_new_topic(settings: &TopicSettings, partitions: usize) -> Vec<Setting> {
    let mut all = Vec::from(to_kafka(settings, partitions));
    if segment_age(settings) == WEEK {
        all.retain(|(name, _)| *name != "segment.ms");
    }
    all
}

/// The lists of settings to offer a cluster in turn, until it takes one. The first is all of `wanted`.
/// The others leave out more and more of the sizes that the user has not chosen.
pub fn offers(wanted: &[Setting], chosen: ChosenSizes) -> Vec<Vec<Setting>> {
    let is_optional = |name| match name {
        "segment.ms" => true,
        "segment.bytes" => !chosen.segment,
        "max.message.bytes" => !chosen.record,
        _ => false,
    };
    let mut offers = vec![wanted.to_vec()];
    for &(optional, _) in wanted.iter().filter(|(name, _)| is_optional(name)) {
        for mut offer in offers.clone() {
            offer.retain(|(name, _)| *name != optional);
            offers.push(offer);
        }
    }
    offers.sort_by_key(|offer| wanted.len() - offer.len());
    offers
}

fn to_kafka(settings: &TopicSettings, partitions: usize) -> [Setting; 7] {
    let or_none = |limit: Option<u64>| limit.map_or("-1".into(), |limit| limit.to_string());
    let policy = match (settings.compact, settings.has_retention()) {
        (true, true) => "compact,delete",
        (true, false) => "compact",
        (false, _) => "delete",
    };
    let compression = match settings.compression {
        Compression::None => "producer".into(),
        other => other.to_string(),
    };
    [
        ("retention.ms", or_none(settings.retention.map(|time| time.as_millis() as u64))),
        ("retention.bytes", or_none(retention_bytes(settings, partitions))),
        ("cleanup.policy", policy.into()),
        ("compression.type", compression),
        ("segment.ms", segment_age(settings).as_millis().to_string()),
        ("segment.bytes", segment_bytes(settings, partitions).to_string()),
        ("max.message.bytes", (settings.max_record_size + BATCH_OVERHEAD).to_string()),
    ]
}

/// One partition's share of the retention size.
fn retention_bytes(settings: &TopicSettings, partitions: usize) -> Option<u64> {
    settings.retention_size.map(|size| size.div_ceil(partitions as u64))
}

/// Retention frees a segment at a time, so segments end as early as a folder's do. But Kafka refuses
/// a batch that is larger than a segment, so the largest record must still fit in one.
fn segment_bytes(settings: &TopicSettings, partitions: usize) -> u64 {
    let one_partition = TopicSettings {
        retention_size: retention_bytes(settings, partitions),
        segment_size: settings.segment_size.max(MIN_SEGMENT),
        ..settings.clone()
    };
    let largest_batch = settings.max_record_size + BATCH_OVERHEAD;
    one_partition.segment_limit(1).max(largest_batch).clamp(MIN_SEGMENT, i32::MAX as u64)
}

/// For how long a segment takes records. The lower bound keeps a broker from making a file for each batch.
fn segment_age(settings: &TopicSettings) -> Duration {
    let age = settings.segment_age().map_or(WEEK, |millis| Duration::from_millis(millis as u64));
    age.clamp(Duration::from_secs(1), WEEK)
}

impl Described {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.text(name).parse().ok()
    }

    /// Whether the broker replaces each record's time with that of its arrival.
    pub fn stamps_records(&self) -> bool {
        self.text("message.timestamp.type") == "LogAppendTime"
    }

    pub fn settings(&self, partitions: usize) -> TopicSettings {
        let policy = self.text("cleanup.policy");
        let limit = |name: &str| self.number(name).filter(|_| policy.contains("delete"));
        let mut settings = TopicSettings {
            retention: limit("retention.ms").map(Duration::from_millis),
            retention_size: limit("retention.bytes")
                .map(|size| size.saturating_mul(partitions as u64)),
            compact: policy.contains("compact"),
            compression: match self.text("compression.type") {
                "gzip" => Compression::Gzip,
                "snappy" => Compression::Snappy,
                name => name.parse().unwrap_or_default(),
            },
            ..TopicSettings::default()
        };
        if let Some(size) = self.number("max.message.bytes") {
            settings.max_record_size = size.saturating_sub(BATCH_OVERHEAD).clamp(1, 1 << 30);
        }
        // A size that follows from the retention is no setting of its own, and goes when that does.
        let implied = segment_bytes(&settings, partitions);
        if let Some(size) = self.number("segment.bytes").filter(|&size| size != implied) {
            settings.segment_size = size;
        }
        settings
    }

    /// What must be sent for the topic to have the settings `after`.
    pub fn changes(&self, after: &TopicSettings, partitions: usize) -> Vec<Setting> {
        let before = self.settings(partitions);
        let (old, new) = (to_kafka(&before, partitions), to_kafka(after, partitions));
        let has_new_policy = new.iter().any(|it| it.0 == "cleanup.policy" && !old.contains(it));
        let has_new_sizes = (before.retention_size, before.segment_size)
            != (after.retention_size, after.segment_size);
        // A segment age that somebody else has set is only ever shortened.
        let age = self.number("segment.ms").map_or(WEEK, Duration::from_millis);
        let may_set_age = age == segment_age(&before) || segment_age(after) < age;
        let is_needed = |setting: &Setting| match setting.0 {
            // The topic may have a retention limit that its old policy ignored. It is overwritten, so
            // that it does not take effect with the new policy.
            "retention.ms" | "retention.bytes" if has_new_policy => true,
            "segment.ms" if !may_set_age => false,
            // Another client, or an earlier release, may have left segments that its retention cannot free.
            "segment.bytes" if has_new_sizes => self.text(setting.0) != setting.1,
            _ => !old.contains(setting),
        };
        new.into_iter().filter(is_needed).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn described(settings: &TopicSettings, partitions: usize) -> Described {
        let all = for_new_topic(settings, partitions).into_iter();
        Described(all.map(|(name, value)| (name.to_owned(), value)).collect())
    }

    fn names(settings: Vec<Setting>) -> Vec<&'static str> {
        settings.into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn settings_come_back_from_kafka_as_they_went() {
        let none = TopicSettings::default();
        let all = none.clone().retention(HOUR).retention_size(64 << 20).compact(true);
        for settings in
            [none.clone(), none.segment_size(32 << 20), all.compression(Compression::Lz4)]
        {
            assert_eq!(described(&settings, 4).settings(4), settings);
        }
    }

    #[test]
    fn only_changes_are_sent_but_a_new_policy_brings_the_retention_limits_along() {
        let before = TopicSettings::default();
        let sent = |after| names(described(&before, 1).changes(&after, 1));
        assert_eq!(sent(before.clone().compression(Compression::Lz4)), ["compression.type"]);
        assert_eq!(
            sent(before.clone().compact(true)),
            ["retention.ms", "retention.bytes", "cleanup.policy"]
        );
    }

    #[test]
    fn segments_shrink_with_a_retention_and_grow_back_without_it() {
        let none = TopicSettings::default();
        let limited = described(&none.clone().retention(4 * HOUR).retention_size(256 << 20), 2);
        assert_eq!(limited.number("segment.bytes"), Some(32 << 20));
        assert_eq!(limited.number("segment.ms"), Some(3_600_000));
        let changes = limited.changes(&none, 2);
        assert!(changes.contains(&("segment.bytes", (256 << 20).to_string())));
        assert!(changes.contains(&("segment.ms", WEEK.as_millis().to_string())));
    }

    #[test]
    fn a_new_retention_size_shrinks_segments_that_were_left_too_large() {
        let before = TopicSettings::default().retention_size(2 << 20);
        let mut topic = described(&before, 1);
        topic.0.insert("segment.bytes".into(), (256 << 20).to_string());
        assert_eq!(
            names(topic.changes(&before.retention_size(4 << 20), 1)),
            ["retention.bytes", "segment.bytes"]
        );
    }

    #[test]
    fn a_shorter_segment_age_that_somebody_else_has_set_stays() {
        let mut topic = described(&TopicSettings::default(), 1);
        topic.0.insert("segment.ms".into(), "60000".into());
        let after = TopicSettings::default().retention(HOUR);
        assert_eq!(names(topic.changes(&after, 1)), ["retention.ms"]);
    }

    #[test]
    fn offers_leave_out_as_little_as_they_can_and_nothing_that_was_chosen() {
        let wanted =
            ["segment.ms", "segment.bytes", "max.message.bytes"].map(|it| (it, "1".into()));
        let offers = offers(&wanted, ChosenSizes { segment: false, record: true });
        let expected: [&[&str]; 4] = [
            &["segment.ms", "segment.bytes", "max.message.bytes"],
            &["segment.bytes", "max.message.bytes"],
            &["segment.ms", "max.message.bytes"],
            &["max.message.bytes"],
        ];
        assert_eq!(Vec::from_iter(offers.into_iter().map(names)), expected);
    }
}
