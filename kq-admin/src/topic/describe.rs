//! `kq-admin topic describe`

use kq_core::cli::Failure;
use kq_core::{Store, TopicName};
use serde::Serialize;

use super::settings::Shown;
use crate::listing::{self, Listing, Row};

/// Show a topic's settings, and where each partition starts and ends
#[derive(clap::Args)]
#[command(after_long_help = examples!("topic describe orders"))]
pub struct Describe {
    /// The topic
    name: TopicName,

    #[command(flatten)]
    listing: Listing,
}

impl Describe {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let topic = store.topic(&self.name)?;
        let rows = topic.partitions.iter().map(|partition| PartitionRow {
            topic: self.name.to_string(),
            partition: partition.id.get(),
            start: partition.start.get(),
            end: partition.end.get(),
            records: partition.records,
            bytes: partition.bytes,
        });
        let why = if topic.settings_are_known { "" } else { " without the DescribeConfigs right" };
        let heading = format!("Settings: {}{why}\n\n", Shown::from(&topic));
        self.listing.print_under(&heading, &rows.collect::<Vec<_>>())
    }
}

#[derive(Serialize)]
struct PartitionRow {
    topic: String,
    partition: u32,
    start: u64,
    end: u64,
    records: u64,
    bytes: Option<u64>,
}

impl Row for PartitionRow {
    const COLUMNS: &[&str] = &["TOPIC", "PARTITION", "START", "END", "RECORDS", "SIZE"];

    fn cells(&self) -> Vec<String> {
        let numbers =
            [self.partition.into(), self.start, self.end, self.records].map(|n| n.to_string());
        [&[self.topic.clone()][..], &numbers, &[listing::size(self.bytes)]].concat()
    }
}
