//! What a consumer reads, and how.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::commit::{Commit, ParkedRecords};
use crate::destination::Destination;
use crate::filter::Filter;
use crate::{Assignor, Error, GroupName, Offset, PartitionId, Result, Store, TopicName};

/// Where a consumer starts in each partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At the oldest record.
    #[default]
    Beginning,
    /// After the newest record.
    End,
    /// At this offset, even one past the end. Not for a group.
    At(Offset),
    /// This many records before the end. Not for a group.
    Last(u64),
}

impl Start {
    /// Where that is in a partition that holds these offsets.
    pub(crate) fn offset_in(self, in_log: Range<Offset>) -> Offset {
        match self {
            Self::Beginning => in_log.start,
            Self::End => in_log.end,
            Self::At(offset) => offset,
            Self::Last(count) => Offset(in_log.end.0.saturating_sub(count)).max(in_log.start),
        }
    }

    /// What a consumer counts as done in such a partition, given its group's commit there, if any.
    /// `Beginning` and `End` give way to a commit. The others can only leave out more.
    pub(crate) fn done_in(self, in_log: Range<Offset>, commit: Option<Commit>) -> Commit {
        let first = self.offset_in(in_log);
        let Some(mut commit) = commit else { return Commit::at(first) };
        if let Self::At(_) | Self::Last(_) = self {
            commit.advance(first);
        }
        commit
    }

    /// Where to start in a topic that was made after the consumer. All its records are new to the consumer,
    /// so `End` and `Last` skip none.
    pub(crate) fn in_a_new_topic(self) -> Self {
        if let Self::At(_) = self { self } else { Self::Beginning }
    }
}

/// The times whose records are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Period {
    pub since: Option<i64>,
    until: Option<i64>,
}

impl Period {
    pub fn holds(self, time: i64) -> bool {
        self.overlaps(time, time)
    }

    pub fn overlaps(self, least: i64, greatest: i64) -> bool {
        self.since.is_none_or(|since| since <= greatest)
            && self.until.is_none_or(|until| least < until)
    }
}

/// What a [`Consumer`](crate::Consumer) reads, and how.
#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    pub(crate) topics: Vec<TopicName>,
    pub(crate) group: Option<GroupName>,
    pub(crate) follow: bool,
    pub(crate) start: Start,
    pub(crate) partitions: Vec<PartitionId>,
    pub(crate) period: Period,
    /// What the session selects.
    pub(crate) filter: Filter,
    /// Set if only each key's last record is wanted: the further tests that this record must pass.
    pub(crate) latest: Option<Filter>,
    /// For a consumer without a group, the group whose handled records it leaves out.
    pub(crate) peeked: Option<GroupName>,
    pub(crate) assignor: Option<Assignor>,
    /// How long ago a record must have been appended, for it to be read.
    pub(crate) delay: Duration,
    /// How much longer the caller may leave a record uncommitted by choice. Reports go by this.
    pub(crate) linger: Duration,
    pub(crate) parked_records: ParkedRecords,
    pub(crate) output: Option<TopicName>,
    /// The store that has the output, if that is another than the one that is read.
    pub(crate) output_store: Option<Store>,
    /// Whether each commit covers all the records before it.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    pub(crate) commits_in_order: bool,
    pub(crate) interrupt: Option<Arc<OwnedFd>>,
    /// Set for a run that commits only at its end: a random id, which the run's members share.
    pub(crate) piped_run: Option<u64>,
    /// Tells whether the piped run with a given process id cannot end before this process does.
    pub(crate) run_waits_for_us: Option<fn(u32) -> bool>,
}

impl ConsumerOptions {
    /// Read what these topics hold now, from the beginning, and write nothing to the store.
    pub fn new(topics: impl IntoIterator<Item = TopicName>) -> Self {
        Self {
            topics: distinct(topics),
            group: None,
            follow: false,
            start: Start::Beginning,
            partitions: Vec::new(),
            period: Period::default(),
            filter: Filter::default(),
            latest: None,
            peeked: None,
            assignor: None,
            delay: Duration::ZERO,
            linger: Duration::ZERO,
            parked_records: ParkedRecords::Read,
            output: None,
            output_store: None,
            commits_in_order: false,
            interrupt: None,
            piped_run: None,
            run_waits_for_us: None,
        }
    }

    /// Join this group: share the partitions with its other members, and start where it left off.
    pub fn group(self, group: GroupName) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Whether to wait for more records, and for topics that do not exist yet. Otherwise the reading ends
    /// where the topics did when the consumer was made, or when its group's newest member joined.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    /// Where to start. A group does so only in a topic that it has never joined.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Read only these partitions. Not for a group.
    pub fn partitions(self, partitions: impl IntoIterator<Item = PartitionId>) -> Self {
        Self { partitions: distinct(partitions), ..self }
    }

    /// Read only records whose own time, in milliseconds since 1970, is this or later. Not for a
    /// group.
    pub fn since(self, time: impl Into<Option<i64>>) -> Self {
        Self { period: Period { since: time.into(), ..self.period }, ..self }
    }

    /// Read only records whose own time is before this. Such times come in any order, so a later
    /// record does not end the reading. Not for a group.
    pub fn until(self, time: impl Into<Option<i64>>) -> Self {
        Self { period: Period { until: time.into(), ..self.period }, ..self }
    }

    /// Insist on an assignor. By default a member takes that of the live group, or else range.
    pub fn assignor(self, assignor: Assignor) -> Self {
        Self { assignor: Some(assignor), ..self }
    }

    /// The topic that [`Consumer::emit`](crate::Consumer::emit) stores in. It must exist by then.
    /// For a group only.
    pub fn output(self, topic: TopicName) -> Self {
        Self { output: Some(topic), ..self }
    }

    /// While this descriptor is readable, a poll returns [`Idle`](crate::Event::Idle) in place of
    /// waiting. A pipe lets another thread or a signal handler wake the consumer.
    pub fn interrupt(self, descriptor: impl Into<OwnedFd>) -> Self {
        Self { interrupt: Some(Arc::new(descriptor.into())), ..self }
    }

    /// The output, if it is in another store.
    pub(crate) fn destination(&self) -> Option<Destination> {
        Some(Destination { store: self.output_store.clone()?, topic: self.output.clone()? })
    }

    /// Whether the interrupt is readable. A poll notices that only when it would wait, which with a
    /// backlog may be much later.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|descriptor| {
            let mut descriptors = [PollFd::new(&**descriptor, PollFlags::IN)];
            rustix::event::poll(&mut descriptors, Some(&Timespec::default())) == Ok(1)
        })
    }

    /// The group whose commits say where to start: the consumer's own, or the one that it peeks at.
    #[cfg(feature = "kafka")]
    pub(crate) fn starting_group(&self) -> Option<&GroupName> {
        self.group.as_ref().or(self.peeked.as_ref())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let has_group = self.group.is_some();
        if has_group && !self.partitions.is_empty() {
            return Err(Error::invalid("a member of a group cannot choose its partitions"));
        }
        if has_group && !matches!(self.start, Start::Beginning | Start::End) {
            return Err(Error::invalid("a group can start only at the beginning or the end"));
        }
        if has_group && self.period != Period::default() {
            return Err(Error::invalid("a member of a group cannot leave out records by time"));
        }
        if has_group && (!self.filter.is_empty() || self.latest.is_some() || self.peeked.is_some())
        {
            return Err(Error::invalid("a member of a group cannot select records"));
        }
        if self.output_store.is_some() && self.topics.len() > 1 {
            return Err(Error::invalid(
                "an output in another store takes the results of one topic",
            ));
        }
        let is_read = |topic| self.output_store.is_none() && self.topics.contains(topic);
        if self.output.as_ref().is_some_and(|topic| !has_group || is_read(topic)) {
            return Err(Error::invalid(
                "an output needs a group, and cannot be a topic that is read",
            ));
        }
        if self.topics.is_empty() {
            return Err(Error::invalid("a consumer needs a topic"));
        }
        Ok(())
    }
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}
