//! `kq-admin group wait`

use std::collections::BTreeSet;
use std::time::Duration;

use kq_core::cli::internals::groups::peers;
use kq_core::cli::{Failure, Stop, Time, parse, plural};
use kq_core::{Depth, GroupInfo, GroupName, Lag, Scope, Store, TopicName};

use crate::waiting::{self, Waited};
use crate::{faults, paused};

/// Wait until a group has handled all that is in its topics now
///
/// Records that come later are not waited for. It exits 1 at the timeout.
#[derive(clap::Args)]
#[command(after_long_help = examples!("group wait billing --timeout 10m"))]
pub struct Wait {
    /// The group
    name: GroupName,

    /// Fail after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub fn run(self, store: &Store, stop: Stop) -> Result<(), Failure> {
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        // The first rows of the partitions that the group has yet to get through.
        let mut targets: Option<Vec<Lag>> = None;
        let mut obstacle = String::new();
        let waited = waiting::until(stop, timeout, || {
            let group = self.survey(store)?;
            let named = targets.is_none().then(|| self.topics_of_members(store));
            // A member that is joining several topics makes its commits in one after another.
            let lacks = |topic: &TopicName| group.partitions.iter().all(|row| row.topic != *topic);
            if let Some(topic) =
                named.iter().flatten().find(|it| lacks(it) && store.topic(it).is_ok())
            {
                obstacle = format!("has yet to join topic '{topic}'");
                return Ok(false);
            }
            if targets.is_none() && group.partitions.is_empty() {
                obstacle = "has joined no topic".into();
                // A member may be about to make its first commits.
                return if group.members.is_empty() {
                    Err(self.fail(&obstacle))
                } else {
                    Ok(false)
                };
            }
            let mut left = Vec::new();
            for first in targets.take().unwrap_or_else(|| group.partitions.clone()) {
                if !has_reached(&group, &first).map_err(|why| self.fail(&why))? {
                    left.push(first);
                }
            }
            obstacle = describe(&group);
            Ok(targets.insert(left).is_empty())
        })?;
        match waited {
            Waited::Enough | Waited::Interrupted => Ok(()),
            Waited::TimedOut => {
                Err(Failure::new(format!("after {}, {}", Time(timeout), self.fail(&obstacle))))
            }
        }
    }

    fn topics_of_members(&self, store: &Store) -> BTreeSet<TopicName> {
        peers(store, &self.name).into_iter().flat_map(|peer| peer.topics).collect()
    }

    fn survey(&self, store: &Store) -> Result<GroupInfo, Failure> {
        let mut survey =
            store.survey(&Scope::new().group(self.name.clone()).depth(Depth::Groups))?;
        faults::report(&survey.faults)?;
        survey.groups.pop().ok_or_else(|| self.fail("was deleted"))
    }

    fn fail(&self, why: &str) -> Failure {
        Failure::new(format!("group '{}' {why}", self.name))
    }
}

/// Whether the group has handled all that waited in a partition when the `first` row was read. The error
/// says why it never will.
fn has_reached(group: &GroupInfo, first: &Lag) -> Result<bool, String> {
    let Lag { topic, partition, end, .. } = first;
    let index =
        group.partitions.binary_search_by_key(&(topic, *partition), |it| (&it.topic, it.partition));
    // A topic that ends sooner than it did is a new one of the same name.
    let Some(row) = index.ok().map(|index| &group.partitions[index]).filter(|row| row.end >= *end)
    else {
        return Err(format!("has lost topic '{topic}', which was deleted or taken from the group"));
    };
    if row.missed > first.missed && row.committed < *end {
        return Err(format!(
            "has missed records of topic '{topic}' partition {partition}, which retention or a trim \
             took first"
        ));
    }
    Ok(row.oldest.is_none_or(|oldest| oldest >= *end))
}

/// What there is to say of a group that has not caught up.
fn describe(group: &GroupInfo) -> String {
    let lag = plural(group.partitions.iter().map(|row| row.lag).sum::<u64>(), "record");
    match paused::phrase(group) {
        Some(paused) => format!("is {lag} behind, and has been {paused}"),
        None if group.members.is_empty() => format!("is {lag} behind, and no member is running"),
        None => format!("is {lag} behind"),
    }
}
