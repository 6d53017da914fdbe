//! `kq-admin check`: `diagnosis` finds the causes, and `advice` puts them into words.

mod advice;
mod diagnosis;
mod retrying;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use kq_core::cli::internals::groups::{first_failure, is_age_denied, parked_records, peers};
use kq_core::cli::internals::sequence_numbers;
use kq_core::cli::{Blocking, Failure, Stop, escape, is_folder, now, parse};
use kq_core::{Depth, GroupName, Lag, Scope, Store, Survey};

use self::diagnosis::{Backlog, Group, Limits};
use crate::{faults, listing, paused, waiting};

/// One survey cannot tell a stuck record from a slow one, so a second follows this much later.
const WATCH: Duration = Duration::from_secs(2);

/// Fail if a group is behind, and say why: for cron
///
/// Silent if all is well. Otherwise it exits 1, with a line on stdout for each cause and its remedy.
/// A group that is behind and has members is watched for two seconds, to see what moves. Records that
/// retention has taken unread fail --max-lag and --max-age, and a pause excuses nothing.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limits").required(true).multiple(true))]
#[command(override_usage = "kq-admin check [OPTIONS] [GROUP]")]
#[command(after_long_help = examples!("check --max-age 15m --min-free 5G", "check billing --max-lag 1000 --min-members 1"))]
pub struct Check {
    /// Only this group
    group: Option<GroupName>,

    /// The most records that may wait for a group
    #[arg(long, value_name = "N", group = "limits")]
    max_lag: Option<u64>,

    /// The longest that a record may wait
    #[arg(long, value_name = "TIME", group = "limits", value_parser = parse::duration)]
    max_age: Option<Duration>,

    /// The fewest live members that a group may have
    #[arg(long, value_name = "N", group = "limits")]
    min_members: Option<usize>,

    /// The least free space on the store's file system
    #[arg(long, value_name = "SIZE", group = "limits", value_parser = parse::size)]
    min_free: Option<u64>,
}

impl Check {
    pub fn run(self, store: &Store, stop: Stop) -> Result<(), Failure> {
        let limits = Limits { lag: self.max_lag, age: self.max_age, members: self.min_members };
        let mut scope = Scope::default();
        scope.group = self.group.clone();
        if limits.lag.is_none() && limits.age.is_none() {
            scope.depth = Depth::Groups;
        }
        let survey = store.survey(&scope)?;

        let mut groups = groups(&survey, None);
        if groups.iter().any(|group| group.members > 0 && limits.is_behind(group))
            && waiting::sleep(stop, WATCH)
        {
            scope.depth = Depth::Groups;
            groups = self::groups(&survey, store.survey(&scope).ok().as_ref());
            for (group, info) in groups.iter_mut().zip(&survey.groups) {
                if group.members > 0 && limits.is_behind(group) {
                    find_sequences(store, group, &info.partitions);
                    find_processes(store, group, &info.name);
                }
            }
        }
        let mut lines = self.store_trouble(store, &survey);
        for group in &groups {
            let causes = diagnosis::causes(group, &limits);
            lines.extend(causes.iter().map(|cause| advice::line(group, &limits, cause, store)));
        }

        let text: String = lines.iter().map(|line| format!("{}\n", escape(line))).collect();
        Failure::of_printing(Blocking(io::stdout()).write_all(text.as_bytes()))?;
        faults::report(&survey.faults)?;
        if lines.is_empty() { Ok(()) } else { Err(Failure::silent()) }
    }

    fn store_trouble(&self, store: &Store, survey: &Survey) -> Vec<String> {
        let mut lines = Vec::new();
        match (self.min_free, survey.free_bytes) {
            (Some(limit), Some(free)) if free < limit => lines.push(format!(
                "the store {store} has {} free (limit {}): make room, as with kq-admin topic trim \
                 TOPIC --consumed, and give its topics a retention",
                listing::size(Some(free)),
                listing::size(Some(limit)),
            )),
            (Some(_), None) => {
                lines.push(format!("the store {store} does not tell its free space"))
            }
            _ => {}
        }
        if self.max_age.is_some() {
            let rows = survey.groups.iter().flat_map(|group| &group.partitions);
            let denied: BTreeSet<_> =
                rows.filter(|row| is_age_denied(row)).map(|row| &row.topic).collect();
            lines.extend(denied.iter().map(|topic| {
                format!(
                    "the store {store} does not tell how long the records of topic '{topic}' have \
                     waited: --max-age needs the right Read on that topic, and --max-lag does not"
                )
            }));
        }
        // Kafka hides a group's commits in a topic that the user may not describe.
        if let (Some(_), [group]) = (&self.group, &survey.groups[..])
            && group.partitions.is_empty()
            && (self.max_lag.is_some() || self.max_age.is_some())
            && !is_folder(store)
        {
            lines.push(format!(
                "group '{}' shows no topic, so its lag is unknown: the user needs the right Describe on \
                 the topics that it reads",
                group.name
            ));
        }
        if self.min_members > Some(0) && survey.groups.is_empty() && survey.faults.is_empty() {
            lines.push(format!("the store {store} has no group, so no member: start a consumer"));
        }
        lines
    }
}

/// The groups of `survey`. A partition stood still if the `later` survey has the same oldest
/// record.
fn groups<'a>(survey: &'a Survey, later: Option<&Survey>) -> Vec<Group<'a>> {
    let group = |info: &'a kq_core::GroupInfo| {
        let later = later.and_then(|later| later.groups.iter().find(|it| it.name == info.name));
        let later = later.map_or(&[][..], |later| &later.partitions);
        let backlog = |row: &'a Lag| {
            let key = (&row.topic, row.partition);
            let again = later.binary_search_by_key(&key, |it| (&it.topic, it.partition));
            Backlog {
                topic: row.topic.as_str(),
                partition: row.partition.get(),
                oldest: row.oldest.unwrap_or(row.end).get(),
                end: row.end.get(),
                lag: row.lag,
                missed: row.missed,
                parked: row.parked,
                parked_records: parked_records(row),
                failure: first_failure(row).map(|(offset, retry)| (offset.get(), retry)),
                is_waiting: first_failure(row).is_some_and(|(_, retry)| retry.due > now()),
                overtaken: row.finished,
                age: row.age,
                member: row.member.as_deref(),
                stood_still: again.is_ok_and(|at| later[at].oldest == row.oldest),
                sequence: None,
            }
        };
        let partitions = info.partitions.iter().map(backlog).collect();
        let (name, members, paused) =
            (info.name.as_str(), info.members.len(), paused::phrase(info));
        Group { name, members, paused, partitions, ..Group::default() }
    };
    survey.groups.iter().map(group).collect()
}

/// Fills in the sequence number of each partition's oldest record. That reads a batch of each
/// partition, so it is done only for a group that may be stuck.
fn find_sequences(store: &Store, group: &mut Group<'_>, rows: &[Lag]) {
    let topics = rows.chunk_by(|a, b| a.topic == b.topic);
    let sequences = topics
        .flat_map(|rows| sequence_numbers(store, rows).unwrap_or_else(|| vec![None; rows.len()]));
    for (backlog, sequence) in group.partitions.iter_mut().zip(sequences) {
        backlog.sequence = sequence;
    }
}

/// Fills in the members that are stopped, those of which that cannot be told, and their delays.
fn find_processes(store: &Store, group: &mut Group<'_>, name: &GroupName) {
    for peer in peers(store, name) {
        if !peer.delay.is_zero() {
            group.delays.insert(peer.name.clone(), peer.delay);
        }
        if let Some(process) = peer.stopped_process() {
            group.stopped.entry(process.pid).or_insert(peer.name);
        } else if peer.pid.is_none() {
            group.out_of_sight.insert(peer.name);
        }
    }
}
