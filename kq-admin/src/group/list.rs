//! `kq-admin group list`

use kq_core::cli::Failure;
use kq_core::{Depth, Scope, Store};
use serde::Serialize;

use crate::listing::{Listing, Row, or_dash};
use crate::{faults, paused};

/// List the groups, with their live members and total lag
#[derive(clap::Args)]
#[command(after_long_help = examples!("group list --json"))]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let mut scope = Scope::default();
        scope.depth = Depth::Groups;
        let survey = store.survey(&scope)?;
        let mut rows = Vec::new();
        for group in &survey.groups {
            let mut topics: Vec<_> = group.partitions.iter().map(|p| p.topic.to_string()).collect();
            topics.dedup();
            let lag = group.partitions.iter().map(|partition| partition.lag).sum();
            rows.push(GroupRow {
                group: group.name.to_string(),
                members: group.members.len(),
                topics,
                lag,
                paused_since: paused::since(group),
            });
        }
        self.listing.print_of_groups(&survey.groups, &rows)?;
        faults::report(&survey.faults)
    }
}

#[derive(Serialize)]
struct GroupRow {
    group: String,
    members: usize,
    topics: Vec<String>,
    lag: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_since: Option<String>,
}

impl Row for GroupRow {
    const COLUMNS: &[&str] = &["GROUP", "MEMBERS", "TOPICS", "LAG"];

    fn cells(&self) -> Vec<String> {
        let topics = or_dash(Some(self.topics.join(",")));
        vec![self.group.clone(), self.members.to_string(), topics, self.lag.to_string()]
    }
}
