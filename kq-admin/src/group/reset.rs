//! `kq-admin group reset`

use std::collections::BTreeMap;

use kq_core::cli::{Failure, parse};
use kq_core::{
    ErrorKind, GroupName, Offset, PartitionId, PartitionInfo, Store, TopicName, TopicPartition,
};
use serde::Serialize;

use super::how_to_join;
use crate::execute::Execute;
use crate::listing::{Listing, Row};

/// Move a group's commits, to read again or to pass records
///
/// Each goes to the nearest offset that is in the log. If the group has members, pause it first.
#[derive(clap::Args)]
#[command(override_usage = "kq-admin group reset [OPTIONS] <--to-...|--shift-by N> NAME")]
#[command(after_long_help = examples!("group reset billing --to-datetime 2h", "group reset billing -t orders --to-earliest"))]
pub struct Reset {
    /// The group
    name: GroupName,

    #[command(flatten)]
    target: Target,

    /// Only this topic
    #[arg(short, long)]
    topic: Option<TopicName>,

    /// Only this partition (repeatable)
    #[arg(short, long, value_name = "N")]
    partition: Vec<PartitionId>,

    #[command(flatten)]
    execute: Execute,

    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// To the oldest record
    #[arg(long)]
    to_earliest: bool,

    /// Past the newest record
    #[arg(long)]
    to_latest: bool,

    /// To this offset
    #[arg(long, value_name = "N")]
    to_offset: Option<u64>,

    /// To the first record appended then or later
    #[arg(long, value_name = "MOMENT", value_parser = parse::moment)]
    to_datetime: Option<i64>,

    /// Forward by N, or back by -N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    shift_by: Option<i64>,
}

impl Target {
    /// `dated` is the partition's offset at `--to-datetime`.
    fn offset(&self, old: Offset, partition: &PartitionInfo, dated: Option<Offset>) -> Offset {
        let shifted = self.shift_by.map(|shift| old.get().saturating_add_signed(shift));
        let named = self.to_offset.or(shifted).map(Offset::new).or(dated);
        let edge = if self.to_earliest { partition.start } else { partition.end };
        named.unwrap_or(edge).clamp(partition.start, partition.end)
    }
}

impl Reset {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let mut rows = Vec::new();
        for (topic, mut commits) in self.commits(store)? {
            let dated =
                self.target.to_datetime.map(|time| store.offsets_at(&topic, time)).transpose()?;
            for partition in &store.topic(&topic)?.partitions {
                let Some(commit) = commits.get_mut(&partition.id) else { continue };
                let dated = dated.as_ref().and_then(|all| all.get(&partition.id).copied());
                let old = std::mem::replace(commit, self.target.offset(*commit, partition, dated));
                rows.push(ResetRow {
                    group: self.name.to_string(),
                    topic: topic.to_string(),
                    partition: partition.id.get(),
                    old: old.get(),
                    new: commit.get(),
                });
            }
            if self.execute.is_given {
                store.reset_group(&self.name, &topic, &commits)?;
            }
        }
        self.listing.print(&rows)?;
        self.execute.conclude()
    }

    /// The commits that are to move, by topic.
    fn commits(
        &self,
        store: &Store,
    ) -> Result<BTreeMap<TopicName, BTreeMap<PartitionId, Offset>>, Failure> {
        let mut all = store.commits(&self.name).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::new(format!(
                "{error}; to make it, {}",
                how_to_join(store, &self.name, self.topic.as_ref())
            )),
            _ => error.into(),
        })?;
        if let Some(topic) = &self.topic {
            store.topic(topic)?;
            all.retain(|key, _| key.topic == *topic);
        }
        let name = &self.name;
        let what =
            self.topic.as_ref().map_or("any topic".into(), |topic| format!("topic '{topic}'"));
        if all.is_empty() {
            let join = how_to_join(store, &self.name, self.topic.as_ref());
            return Err(Failure::new(format!(
                "group '{name}' has no commits in {what}; to join, {join}"
            )));
        }
        if let Some(lacking) =
            self.partition.iter().find(|&&p| all.keys().all(|key| key.partition != p))
        {
            return Err(Failure::new(format!(
                "group '{name}' has no partition {lacking} in {what}"
            )));
        }
        let mut by_topic = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (TopicPartition { topic, partition, .. }, commit) in all {
            if self.partition.is_empty() || self.partition.contains(&partition) {
                by_topic.entry(topic).or_default().insert(partition, commit);
            }
        }
        Ok(by_topic)
    }
}

#[derive(Serialize)]
struct ResetRow {
    group: String,
    topic: String,
    partition: u32,
    old: u64,
    new: u64,
}

impl Row for ResetRow {
    const COLUMNS: &[&str] = &["GROUP", "TOPIC", "PARTITION", "OLD-OFFSET", "NEW-OFFSET"];

    fn cells(&self) -> Vec<String> {
        let numbers = [self.partition.into(), self.old, self.new].map(|n| n.to_string());
        [&[self.group.clone(), self.topic.clone()][..], &numbers].concat()
    }
}
