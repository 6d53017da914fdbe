//! `kq-admin lag`

use std::time::Duration;

use kq_core::cli::Failure;
use kq_core::{GroupName, Store, TopicName};
use serde::Serialize;

use crate::listing::{self, Listing, Row, or_dash};

/// Show how far each group is behind, by count and by age
///
/// A row for each partition. CURRENT-OFFSET is the next record that the group will handle, and AGE
/// how long ago the oldest waiting record was appended.
#[derive(clap::Args)]
pub struct Lag {
    /// Only this group
    group: Option<GroupName>,

    /// Only this topic
    #[arg(short, long)]
    topic: Option<TopicName>,

    #[command(flatten)]
    listing: Listing,
}

impl Lag {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        if let Some(topic) = &self.topic {
            // A mistyped topic must not pass for one that nobody is behind on.
            store.topic(topic)?;
        }
        let mut rows = Vec::new();
        for name in self.group.map_or_else(|| store.groups(), |group| Ok(vec![group]))? {
            let partitions = store.group(&name)?.partitions.into_iter();
            let wanted = partitions.filter(|p| self.topic.as_ref().is_none_or(|t| *t == p.topic));
            rows.extend(wanted.map(|partition| LagRow {
                group: name.to_string(),
                topic: partition.topic.to_string(),
                partition: partition.partition.get(),
                committed: partition.committed.get(),
                end: partition.end.get(),
                lag: partition.lag,
                age_seconds: partition.age.map(|age| age.as_millis() as f64 / 1000.0),
                member: partition.member,
            }));
        }
        self.listing.print(&rows)
    }
}

#[derive(Serialize)]
struct LagRow {
    group: String,
    topic: String,
    partition: u32,
    committed: u64,
    end: u64,
    lag: u64,
    age_seconds: Option<f64>,
    member: Option<String>,
}

impl Row for LagRow {
    const COLUMNS: &[&str] = &[
        "GROUP",
        "TOPIC",
        "PARTITION",
        "CURRENT-OFFSET",
        "LOG-END-OFFSET",
        "LAG",
        "AGE",
        "CONSUMER-ID",
    ];

    fn cells(&self) -> Vec<String> {
        vec![
            self.group.clone(),
            self.topic.clone(),
            self.partition.to_string(),
            self.committed.to_string(),
            self.end.to_string(),
            self.lag.to_string(),
            or_dash(self.age_seconds.map(Duration::from_secs_f64).map(listing::age)),
            or_dash(self.member.as_ref()),
        ]
    }
}
