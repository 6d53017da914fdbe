//! `kq-admin topic trim`

use std::collections::BTreeMap;

use kq_core::cli::{Failure, internals, parse, plural, say};
use kq_core::{Depth, GroupInfo, GroupName, Lag, Offset, PartitionId, Scope, Store, TopicName};
use serde::Serialize;

use crate::execute::Execute;
use crate::listing::{Listing, Row};

/// Delete a topic's oldest records
///
/// It shows where each partition starts, before and after. Space comes back a segment at a time. It
/// works on a full disk. --before and -g can take unread records, and a backup that has what they take
/// keeps that for 30 more days. To remove a secret, use topic erase.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
#[command(override_usage = "kq-admin topic trim [OPTIONS] <--before MOMENT|--consumed> NAME")]
#[command(after_long_help = examples!("topic trim orders --before 7d", "topic trim orders --consumed", "topic trim orders --consumed -g billing -g shipping"))]
pub struct Trim {
    /// The topic
    name: TopicName,

    /// Those appended before this, such as 2026-12-25 or 7d
    #[arg(long, value_name = "MOMENT", value_parser = parse::moment, group = "what")]
    before: Option<i64>,

    /// Those that every group of the topic has handled
    #[arg(long, group = "what")]
    consumed: bool,

    /// With --consumed, count only this group; repeat it for more. Kafka needs it
    #[arg(short, long = "group", value_name = "GROUP", conflicts_with = "before")]
    groups: Vec<GroupName>,

    #[command(flatten)]
    execute: Execute,

    #[command(flatten)]
    listing: Listing,
}

impl Trim {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let (name, partitions) = (&self.name, store.topic(&self.name)?.partitions);
        let starts = match self.before {
            Some(time) => {
                let starts = store.offsets_at(name, time)?;
                if self.execute.is_given {
                    store.trim(name, &starts)?;
                }
                starts
            }
            None => internals::trim_consumed(store, name, &self.groups, self.execute.is_given)?
                .unwrap_or_else(|| {
                    say(format!(
                        "no group has joined topic '{name}', so nothing counts as consumed"
                    ));
                    Default::default()
                }),
        };
        let rows = partitions.iter().map(|partition| TrimRow {
            topic: name.to_string(),
            partition: partition.id.get(),
            old: partition.start.get(),
            new: starts
                .get(&partition.id)
                .map_or(partition.start, |&new| new.max(partition.start))
                .get(),
        });
        self.listing.print(&rows.collect::<Vec<_>>())?;
        let may_take_unread = self.before.is_some() || !self.groups.is_empty();
        if !self.execute.is_given && may_take_unread {
            let unread = unread_records(store, name, &starts)?;
            if !unread.is_empty() {
                return Err(Failure::new(format!(
                    "nothing was changed; this would take {}; add --execute to do this",
                    unread.join(", and ")
                )));
            }
        }
        self.execute.conclude()
    }
}

/// For each group that has yet to handle records before `starts`, how many those are, in words.
fn unread_records(
    store: &Store,
    topic: &TopicName,
    starts: &BTreeMap<PartitionId, Offset>,
) -> Result<Vec<String>, Failure> {
    // Some of these offsets may be holes, or have been finished out of turn.
    let at_most = |row: &Lag| {
        let (start, oldest) = (starts.get(&row.partition)?, row.oldest?);
        Some(start.get().saturating_sub(oldest.get()).min(row.lag))
    };
    let survey = store.survey(&Scope::new().topic(topic.clone()).depth(Depth::Groups))?;
    let describe = |group: &GroupInfo| {
        let count: u64 = group.partitions.iter().filter_map(at_most).sum();
        let (records, name) = (plural(count, "record"), &group.name);
        (count > 0).then(|| format!("up to {records} that group '{name}' has not handled"))
    };
    Ok(survey.groups.iter().filter_map(describe).collect())
}

#[derive(Serialize)]
struct TrimRow {
    topic: String,
    partition: u32,
    old: u64,
    new: u64,
}

impl Row for TrimRow {
    const COLUMNS: &[&str] = &["TOPIC", "PARTITION", "OLD-START", "NEW-START"];

    fn cells(&self) -> Vec<String> {
        let numbers = [self.partition.into(), self.old, self.new].map(|n| n.to_string());
        [&[self.topic.clone()][..], &numbers].concat()
    }
}
