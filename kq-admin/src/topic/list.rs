//! `kq-admin topic list`

use kq_core::cli::Failure;
use kq_core::{Depth, Scope, Store};
use serde::Serialize;

use super::settings::Shown;
use crate::faults;
use crate::listing::{self, Listing, Row};

/// List the topics, with their sizes and settings
#[derive(clap::Args)]
#[command(after_long_help = examples!("topic list --json"))]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let mut scope = Scope::default();
        scope.depth = Depth::Topics;
        let survey = store.survey(&scope)?;
        let mut rows = Vec::new();
        for topic in &survey.topics {
            rows.push(TopicRow {
                topic: topic.name.to_string(),
                partitions: topic.partitions.len(),
                records: topic.partitions.iter().map(|partition| partition.records).sum(),
                bytes: topic.partitions.iter().map(|partition| partition.bytes).sum(),
                settings: topic.into(),
            });
        }
        self.listing.print(&rows)?;
        faults::report(&survey.faults)
    }
}

#[derive(Serialize)]
struct TopicRow {
    topic: String,
    partitions: usize,
    records: u64,
    bytes: Option<u64>,
    settings: Shown,
}

impl Row for TopicRow {
    const COLUMNS: &[&str] = &["TOPIC", "PARTITIONS", "RECORDS", "SIZE", "SETTINGS"];

    fn cells(&self) -> Vec<String> {
        let (partitions, records) = (self.partitions.to_string(), self.records.to_string());
        vec![
            self.topic.clone(),
            partitions,
            records,
            listing::size(self.bytes),
            self.settings.to_string(),
        ]
    }
}
