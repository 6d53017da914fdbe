//! A topic's settings, as flags and as they are shown.

use std::fmt;

use kq_core::TopicSettings;
use kq_core::cli::{Size, parse};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Flags {
    /// Start a new segment file at this size [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse::segment_size)]
    segment_size: Option<u64>,

    /// Refuse larger records; up to 1G [default: 16M]
    #[arg(long, value_name = "SIZE", value_parser = parse::max_record_size)]
    max_record_size: Option<u64>,
}

impl Flags {
    pub fn apply(&self, mut settings: TopicSettings) -> TopicSettings {
        settings.segment_size = self.segment_size.unwrap_or(settings.segment_size);
        settings.max_record_size = self.max_record_size.unwrap_or(settings.max_record_size);
        settings
    }
}

#[derive(Serialize)]
pub struct Shown {
    segment_size: u64,
    max_record_size: u64,
}

impl From<&TopicSettings> for Shown {
    fn from(settings: &TopicSettings) -> Self {
        Self { segment_size: settings.segment_size, max_record_size: settings.max_record_size }
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (segment, record) = (Size(self.segment_size), Size(self.max_record_size));
        f.write_str(&format!("segment-size={segment},max-record-size={record}").replace(' ', ""))
    }
}
