//! Why a group is past its limits, as a pure function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kq_core::cli::internals::Retry;

use super::WATCH;

/// A partition is hot with this many times the mean of its topic's others.
const HOT: u64 = 4;

#[derive(Default)]
pub struct Limits {
    /// For a group's lag in all its topics together.
    pub lag: Option<u64>,
    pub age: Option<Duration>,
    pub members: Option<usize>,
}

#[derive(Default)]
pub struct Group<'a> {
    pub name: &'a str,
    pub members: usize,
    /// The processes that are stopped, as by SIGSTOP, each with the name of its oldest member.
    pub stopped: BTreeMap<u32, String>,
    /// The members whose processes are in another container, and may be stopped for all that shows here.
    pub out_of_sight: BTreeSet<String>,
    /// The members that leave records for a while by choice, and for how long after the append.
    pub delays: BTreeMap<String, Duration>,
    /// If the group is paused, the words that say since when.
    pub paused: Option<String>,
    /// Sorted by topic.
    pub partitions: Vec<Backlog<'a>>,
}

/// What waits for a group in one partition.
#[derive(Clone, Copy, Default)]
pub struct Backlog<'a> {
    pub topic: &'a str,
    pub partition: u32,
    /// The offset of the oldest waiting record, or else `end`.
    pub oldest: u64,
    pub end: u64,
    pub lag: u64,
    /// How many records were deleted before the group had handled them.
    pub missed: u64,
    /// How many keys are parked, and at most how many of the waiting records are theirs.
    pub parked: u64,
    pub parked_records: u64,
    /// The offset of the first record that has failed and is not done, and the state of its attempts.
    pub failure: Option<(u64, Retry)>,
    /// Whether that record's next attempt is not due yet.
    pub is_waiting: bool,
    /// How many records after the oldest have been finished.
    pub overtaken: u64,
    pub age: Option<Duration>,
    pub member: Option<&'a str>,
    /// Whether a second look found the same oldest record.
    pub stood_still: bool,
    /// The oldest record's sequence number. Ages cannot order records, since all of an append's
    /// records have one time.
    pub sequence: Option<u64>,
}

impl Backlog<'_> {
    /// Whether its oldest record is known to wait because of a failure.
    fn has_failed(&self) -> bool {
        self.parked > 0 || self.failure.is_some_and(|(offset, _)| offset == self.oldest)
    }
}

impl Group<'_> {
    /// Whether `record` is the only record that could be holding up its member.
    pub fn singles_out(&self, record: &Backlog<'_>) -> bool {
        let waiting = self.partitions.iter().filter(|it| it.member == record.member && it.lag > 0);
        record.overtaken > 0 || waiting.count() == 1
    }
}

pub enum Cause<'a> {
    FewMembers,
    /// No member is running in the whole group, or none reads the named topic.
    NoMember(Option<&'a str>),
    /// The group has handled records of other topics, but none of this one, and no member reads it.
    NeverRead(&'a str),
    /// The member with this process id is stopped.
    Stopped(u32),
    /// This member makes no progress, and its process cannot be seen.
    OutOfSight(&'a str),
    Paused,
    /// So many records of the topic were deleted before the group had handled them.
    Missed(&'a str, u64),
    /// A record has failed, and is to be tried again. So many keys are parked in its topic.
    Retrying(Backlog<'a>, u64),
    /// This member leaves its records for so long by choice, and the oldest is no older.
    Delayed(&'a str, Duration),
    Stuck(Backlog<'a>),
    Hot(Backlog<'a>),
    /// This many members hold no partition.
    Idle(usize),
    /// None of the above. `holders` members share the topic's `partitions`.
    Slow {
        topic: &'a str,
        partitions: usize,
        holders: usize,
    },
}

impl Limits {
    pub fn is_behind(&self, group: &Group<'_>) -> bool {
        self.is_too_many(lag(&group.partitions)) || self.is_too_old(age(&group.partitions))
    }

    pub fn is_too_many(&self, lag: u64) -> bool {
        self.lag.is_some_and(|limit| lag > limit)
    }

    /// Whether the backlog would be too large even without its parked records. Their age hides that of
    /// the others, so without a limit on the lag the others count if they are the greater part.
    fn is_behind_beside_parked(&self, partitions: &[Backlog<'_>]) -> bool {
        let parked: u64 = partitions.iter().map(|it| it.parked_records).sum();
        lag(partitions).saturating_sub(parked) > self.lag.unwrap_or(parked)
    }

    pub fn is_too_old(&self, age: Option<Duration>) -> bool {
        self.age.is_some() && age > self.age
    }

    pub fn is_too_few(&self, members: usize) -> bool {
        self.members.is_some_and(|limit| members < limit)
    }
}

pub fn lag(partitions: &[Backlog<'_>]) -> u64 {
    partitions.iter().map(|partition| partition.lag).sum()
}

pub fn age(partitions: &[Backlog<'_>]) -> Option<Duration> {
    partitions.iter().filter_map(|partition| partition.age).max()
}

/// Why the group is past its limits. The list is empty if, and only if, the group is within them.
pub fn causes<'a>(group: &Group<'a>, limits: &Limits) -> Vec<Cause<'a>> {
    let (is_behind, mut causes) = (limits.is_behind(group), Vec::new());
    let is_too_few = limits.is_too_few(group.members);
    let is_paused = group.paused.is_some();
    // Runs from cron leave parked keys that are not due, so those are no sign of a missing member.
    let mut parked = group.partitions.iter().filter(|it| it.parked > 0).peekable();
    let is_only_parked = parked.peek().is_some()
        && parked.all(|it| it.is_waiting)
        && !limits.is_behind_beside_parked(&group.partitions);
    if group.members == 0 && (is_too_few || (is_behind && !is_paused && !is_only_parked)) {
        causes.push(Cause::NoMember(None));
    } else if is_too_few {
        causes.push(Cause::FewMembers);
    }
    if limits.lag.is_some() || limits.age.is_some() {
        causes.extend(topics(group).filter_map(missed));
    }
    // A stopped member may hold a lock that the others need, so no record or handler is to blame.
    let is_running = group.stopped.is_empty();
    if is_behind {
        causes.extend(group.stopped.keys().copied().map(Cause::Stopped));
    }
    // The members of a paused group hold no partitions, so nothing else can be told of them.
    if (is_behind || is_too_few) && is_paused {
        causes.push(Cause::Paused);
        return causes;
    }
    let (mut can_be_shared, idle) = (false, idle_members(group));
    for partitions in topics_to_blame(group, limits) {
        let (topic, holders, mut known) = (partitions[0].topic, holders(partitions), causes.len());
        let has_begun = |it: &Backlog<'_>| it.oldest > 0;
        if holders == 0
            && !partitions.iter().any(has_begun)
            && group.partitions.iter().any(has_begun)
        {
            causes.push(Cause::NeverRead(topic));
        } else if holders == 0 && group.members > 0 {
            causes.push(Cause::NoMember(Some(topic)));
        }
        let stuck = stuck(partitions, group);
        // A backlog gathers behind a stuck record too. Only uneven writes make that partition hot.
        let is_only_stuck = |hot: &Backlog<'_>| {
            (hot.has_failed() || stuck.iter().any(|it| it.partition == hot.partition))
                && dominant(partitions, |it| it.end).is_none_or(|it| it.partition != hot.partition)
        };
        let hot = dominant(partitions, |it| it.lag)
            .filter(|hot| !is_only_stuck(hot) && hot.parked_records <= hot.lag / 2);
        if is_running {
            let retrying = retrying(partitions);
            // Parked keys hold nobody up, so they explain only their own records.
            if matches!(retrying, Some(Cause::Retrying(_, 1..)))
                && limits.is_behind_beside_parked(partitions)
            {
                known += 1;
            }
            causes.extend(retrying);
            causes.extend(stuck.into_iter().map(|record| blame(record, group)));
        }
        causes.extend(hot.map(Cause::Hot));
        can_be_shared |= holders > 0;
        if is_running && causes.len() == known && holders > 0 && idle == 0 {
            let oldest =
                partitions.iter().max_by_key(|it| it.age).and_then(|it| delayed(it, group));
            causes.push(oldest.unwrap_or(Cause::Slow {
                topic,
                partitions: partitions.len(),
                holders,
            }));
        }
    }
    if can_be_shared && idle > 0 {
        causes.push(Cause::Idle(idle));
    }
    causes
}

fn missed<'a>(partitions: &[Backlog<'a>]) -> Option<Cause<'a>> {
    let records = partitions.iter().map(|partition| partition.missed).sum();
    (records > 0).then_some(Cause::Missed(partitions[0].topic, records))
}

/// The oldest of a topic's records that wait because of a failure.
fn retrying<'a>(partitions: &[Backlog<'a>]) -> Option<Cause<'a>> {
    let failed = partitions.iter().filter(|it| it.has_failed());
    let oldest =
        failed.max_by_key(|it| (it.failure.is_some(), it.sequence.map(Reverse), it.age))?;
    Some(Cause::Retrying(*oldest, partitions.iter().map(|it| it.parked).sum()))
}

/// The cause, if the member leaves the record by choice. One that has just fallen due may not have been
/// handled when the second look came.
fn delayed<'a>(record: &Backlog<'a>, group: &Group<'a>) -> Option<Cause<'a>> {
    let (member, age) = record.member.zip(record.age)?;
    let delay = *group.delays.get(member)?;
    (age <= delay.saturating_add(WATCH)).then_some(Cause::Delayed(member, delay))
}

/// A record that no other has passed looks just the same under a member that is stopped.
fn blame<'a>(record: Backlog<'a>, group: &Group<'a>) -> Cause<'a> {
    if let Some(cause) = delayed(&record, group) {
        return cause;
    }
    match record.member {
        Some(member) if record.overtaken == 0 && group.out_of_sight.contains(member) => {
            Cause::OutOfSight(member)
        }
        _ => Cause::Stuck(record),
    }
}

fn topics<'g, 'a>(group: &'g Group<'a>) -> impl Iterator<Item = &'g [Backlog<'a>]> {
    group.partitions.chunk_by(|a, b| a.topic == b.topic)
}

/// The topics whose backlog is too old, and the fewest topics without which the lag would be within
/// its limit.
fn topics_to_blame<'g, 'a>(group: &'g Group<'a>, limits: &Limits) -> Vec<&'g [Backlog<'a>]> {
    let (mut topics, mut left) = (topics(group).collect::<Vec<_>>(), lag(&group.partitions));
    topics.sort_by_key(|partitions| Reverse(lag(partitions)));
    topics.retain(|partitions| {
        let is_to_blame = limits.is_too_many(left) || limits.is_too_old(age(partitions));
        left -= lag(partitions);
        is_to_blame
    });
    topics
}

fn holders(partitions: &[Backlog<'_>]) -> usize {
    partitions.iter().filter_map(|partition| partition.member).collect::<BTreeSet<_>>().len()
}

/// How many members can get no partition. A member that has only just joined holds none either, but
/// is not counted if a partition is due to it.
fn idle_members(group: &Group<'_>) -> usize {
    let widest = topics(group).map(<[_]>::len).max().unwrap_or(0);
    group.members.saturating_sub(widest.max(holders(&group.partitions)))
}

/// For each member, and for the partitions that none holds, the oldest record that seems stuck.
///
/// A record seems stuck if later records have passed it, or if its member has made no progress in
/// any partition. A member that is making progress elsewhere may just not have reached the record, and so may
/// one that waits to retry another. A record that is known to have failed is not guessed at here.
fn stuck<'a>(partitions: &[Backlog<'a>], group: &Group<'a>) -> Vec<Backlog<'a>> {
    let moving = group
        .partitions
        .iter()
        .filter(|it| it.lag > 0 && (!it.stood_still || (it.has_failed() && it.parked == 0)));
    let moving: BTreeSet<_> = moving.filter_map(|it| it.member).collect();
    let seems_stuck = |it: &&Backlog<'a>| match it.member {
        Some(member) => it.stood_still && (it.overtaken > 0 || !moving.contains(member)),
        None => it.overtaken > 0,
    };
    let rank = |it: &Backlog<'_>| (it.overtaken > 0, it.sequence.map(Reverse), it.age);
    let mut by_member = BTreeMap::new();
    for suspect in partitions.iter().filter(|it| it.lag > 0 && !it.has_failed()).filter(seems_stuck)
    {
        let worst = by_member.entry(suspect.member).or_insert(*suspect);
        if rank(suspect) > rank(worst) {
            *worst = *suspect;
        }
    }
    by_member.into_values().collect()
}

/// The partition that has half of the topic's `amount` or more, and far more than the others' mean.
fn dominant<'a>(
    partitions: &[Backlog<'a>],
    amount: fn(&Backlog<'_>) -> u64,
) -> Option<Backlog<'a>> {
    let top = partitions.iter().max_by_key(|it| amount(it))?;
    let rest = partitions.iter().map(amount).sum::<u64>() - amount(top);
    let mean = rest.checked_div(partitions.len() as u64 - 1)?;
    (amount(top) >= rest && amount(top) / HOT >= mean.max(1)).then_some(*top)
}
