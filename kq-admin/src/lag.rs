//! `kq-admin lag`

use std::time::Duration;

use kq_core::cli::Failure;
use kq_core::{Error, ErrorKind, GroupName, Scope, Store, TopicName};
use serde::Serialize;

use crate::listing::{self, Listing, Row, or_dash};
use crate::{faults, paused};

/// Show how far each group is behind, by count and by age
///
/// A row for each partition. CURRENT-OFFSET is the next record that the group will handle, and AGE
/// how long ago the oldest waiting record was appended.
#[derive(clap::Args)]
#[command(after_long_help = examples!("lag", "lag billing -t orders --json"))]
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
        let mut scope = Scope::default();
        (scope.group, scope.topic) = (self.group, self.topic);
        let survey = store.survey(&scope).map_err(|error| with_advice(error, &scope, store))?;
        let mut rows = Vec::new();
        for group in &survey.groups {
            rows.extend(group.partitions.iter().map(|partition| LagRow {
                group: group.name.as_str(),
                topic: partition.topic.as_str(),
                partition: partition.partition.get(),
                committed: partition.committed.get(),
                end: partition.end.get(),
                lag: partition.lag,
                age_seconds: partition.age.map(|age| age.as_millis() as f64 / 1000.0),
                member: partition.member.as_deref(),
                parked: Some(partition.parked).filter(|&parked| parked > 0),
                paused_since: paused::since(group),
            }));
        }
        self.listing.print_of_groups(&survey.groups, &rows)?;
        faults::report(&survey.faults)
    }
}

/// Suggests `-t` if the name of a missing group is that of a topic.
fn with_advice(error: Error, scope: &Scope, store: &Store) -> Failure {
    let lacks_group = error.kind() == ErrorKind::NotFound && scope.topic.is_none();
    let name = scope.group.as_ref().and_then(|group| group.as_str().parse().ok());
    match name.filter(|name| lacks_group && store.topic(name).is_ok()) {
        Some(topic) => Failure::from(error).and(format!("for the topic, use -t {topic}")),
        None => error.into(),
    }
}

#[derive(Serialize)]
struct LagRow<'a> {
    group: &'a str,
    topic: &'a str,
    partition: u32,
    committed: u64,
    end: u64,
    lag: u64,
    age_seconds: Option<f64>,
    member: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parked: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_since: Option<String>,
}

impl Row for LagRow<'_> {
    const COLUMNS: &'static [&'static str] = &[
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
            self.group.into(),
            self.topic.into(),
            self.partition.to_string(),
            self.committed.to_string(),
            self.end.to_string(),
            self.lag.to_string(),
            or_dash(self.age_seconds.map(Duration::from_secs_f64).map(listing::age)),
            or_dash(self.member),
        ]
    }
}
