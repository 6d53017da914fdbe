//! A topic's settings, as flags and as they are shown.

use std::fmt;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kq_core::cli::internals::ChosenSizes;
use kq_core::cli::parse::{self, Limit};
use kq_core::cli::{Failure, require_folder};
use kq_core::cli::{Size, Time};
use kq_core::{Compression, Store, TopicInfo, TopicSettings};
use serde::Serialize;

#[derive(clap::Args, Default, PartialEq)]
pub struct Flags {
    /// Delete what was appended longer ago, or none
    ///
    /// Retention takes each partition's oldest segments, read or not, and a consumer is told what it
    /// missed. Producers apply it when they start a segment, and prune at any time. By default
    /// nothing is ever deleted.
    #[arg(long, value_name = "TIME", value_parser = parse::retention)]
    retention: Option<Limit<Duration>>,

    /// Delete the oldest past this size, or none
    ///
    /// It is the size of the whole topic, which stays under twice that.
    #[arg(long, value_name = "SIZE", value_parser = parse::retention_size)]
    retention_size: Option<Limit<u64>>,

    /// Delete what every group has handled
    ///
    /// Only groups that have joined the topic count, and nothing is deleted while there is none.
    #[arg(long)]
    delete_consumed: bool,

    /// Turn --delete-consumed off
    #[arg(long, conflicts_with = "delete_consumed", hide_short_help = true)]
    no_delete_consumed: bool,

    /// Have prune keep only each key's last record
    ///
    /// A null value deletes its key, and goes itself once every group has passed it. Records without
    /// a key all stay. It is refused for a topic whose keys have moved as it grew: copy that into a new
    /// one.
    #[arg(long)]
    compact: bool,

    /// Turn --compact off
    #[arg(long, conflicts_with = "compact", hide_short_help = true)]
    no_compact: bool,

    /// none, lz4 or zstd, for new records
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(["none", "lz4", "zstd"]).try_map(|n| n.parse::<Compression>()))]
    compression: Option<Compression>,

    /// The most in one file [default: 256M]
    ///
    /// With retention, a segment also ends at a quarter of the time, or of a partition's share of
    /// the size.
    #[arg(long, value_name = "SIZE", value_parser = parse::segment_size)]
    segment_size: Option<u64>,

    /// Refuse larger; up to 1G [default: 16M]
    #[arg(long, value_name = "SIZE", value_parser = parse::max_record_size)]
    max_record_size: Option<u64>,
}

impl Flags {
    /// Fails for a flag that the store cannot have.
    pub fn check(&self, store: &Store) -> Result<(), Failure> {
        if self.delete_consumed { require_folder(store, "--delete-consumed") } else { Ok(()) }
    }

    pub fn chosen_sizes(&self) -> ChosenSizes {
        ChosenSizes { segment: self.segment_size.is_some(), record: self.max_record_size.is_some() }
    }

    pub fn apply(&self, to: &mut TopicSettings) {
        to.retention = self.retention.map_or(to.retention, |limit| limit.0);
        to.retention_size = self.retention_size.map_or(to.retention_size, |limit| limit.0);
        to.delete_consumed =
            (to.delete_consumed || self.delete_consumed) && !self.no_delete_consumed;
        to.compact = (to.compact || self.compact) && !self.no_compact;
        to.compression = self.compression.unwrap_or(to.compression);
        to.segment_size = self.segment_size.unwrap_or(to.segment_size);
        to.max_record_size = self.max_record_size.unwrap_or(to.max_record_size);
    }
}

/// A topic's settings, or `None` if the user may not read them.
#[derive(Serialize)]
pub struct Shown(Option<Known>);

impl From<&TopicInfo> for Shown {
    fn from(topic: &TopicInfo) -> Self {
        Self(topic.settings_are_known.then(|| Known::from(&topic.settings)))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(settings) => settings.fmt(f),
            None => f.write_str("unknown"),
        }
    }
}

#[derive(Serialize)]
struct Known {
    retention_ms: Option<u64>,
    retention_size: Option<u64>,
    delete_consumed: bool,
    compact: bool,
    compression: String,
    segment_size: u64,
    max_record_size: u64,
}

impl From<&TopicSettings> for Known {
    fn from(settings: &TopicSettings) -> Self {
        Self {
            retention_ms: settings.retention.map(|time| time.as_millis() as u64),
            retention_size: settings.retention_size,
            delete_consumed: settings.delete_consumed,
            compact: settings.compact,
            compression: settings.compression.to_string(),
            segment_size: settings.segment_size,
            max_record_size: settings.max_record_size,
        }
    }
}

/// Prints the settings without spaces, under the names of their flags. Those that are off are left
/// out.
impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = [
            self.retention_ms.map(|ms| format!("retention={}", Time(Duration::from_millis(ms)))),
            self.retention_size.map(|size| format!("retention-size={}", Size(size))),
            self.delete_consumed.then(|| "delete-consumed".into()),
            self.compact.then(|| "compact".into()),
            (self.compression != "none").then(|| format!("compression={}", self.compression)),
            Some(format!("segment-size={}", Size(self.segment_size))),
            Some(format!("max-record-size={}", Size(self.max_record_size))),
        ];
        f.write_str(&Vec::from_iter(settings.into_iter().flatten()).join(",").replace(' ', ""))
    }
}
