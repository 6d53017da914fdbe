//! What happened in a round, as the processes themselves told it.

use std::collections::BTreeMap;

use crate::record::{Id, Place, Record};

/// A reading of the round's clock, which steps once for each.
pub type Tick = u64;

/// How many commands a member with handlers runs at once.
pub const JOBS: usize = 3;

#[derive(Debug, Default)]
pub struct History {
    pub topics: BTreeMap<&'static str, Topic>,
    pub groups: BTreeMap<&'static str, Group>,
    pub backups: Vec<Backup>,
    /// Exits, messages and output that no promise allows for.
    pub surprises: Vec<String>,
}

/// One process. It began after `began`, which is also its name, and ended before `ended`.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub began: Tick,
    pub ended: Tick,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Done,
    /// It wound up early, after SIGTERM.
    Interrupted,
    /// It failed for a good reason, such as a stopped process in its way.
    Refused,
    Killed,
}

#[derive(Debug, Default)]
pub struct Topic {
    pub keeps: Keeps,
    pub writes: Vec<Write>,
    /// What consumers without a group printed.
    pub looks: Vec<Read>,
    /// At the end: its records in written order, and each partition's first and end offsets.
    pub log: Vec<Record>,
    pub extents: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Keeps {
    #[default]
    All,
    Unconsumed,
    Newest,
    LastOfEachKey,
}

/// A producer's run. Runs with one `--id` share an input.
#[derive(Debug)]
pub struct Write {
    pub run: Run,
    pub input: u64,
    pub size: u64,
    pub is_atomic: bool,
    /// Exactly how much of the input is stored, if the run has said so.
    pub stored: Option<u64>,
    /// The offsets that it printed.
    pub places: Vec<Place>,
}

/// A consumer's run, and what it printed or its handlers finished.
#[derive(Debug)]
pub struct Read {
    pub run: Run,
    pub follows: bool,
    pub records: Vec<Record>,
}

#[derive(Debug, Default)]
pub struct Group {
    pub topic: &'static str,
    /// The topic of its `--to`, where its deliveries show instead.
    pub output: Option<&'static str>,
    pub members: Vec<Read>,
    /// The starts and ends of its handlers, in the order that they came in.
    pub steps: Vec<Step>,
    pub lags: Vec<Lag>,
    /// How many resets may have taken it back.
    pub resets: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub is_start: bool,
    pub member: Tick,
    pub record: Record,
}

/// A row of `kq-admin lag`.
#[derive(Debug)]
pub struct Lag {
    pub run: Run,
    pub partition: u64,
    pub committed: i64,
    pub end: i64,
    pub lag: i64,
}

/// A folder that backups have gone to, at the end.
#[derive(Debug)]
pub struct Backup {
    /// When the last backup that succeeded began.
    pub since: Tick,
    /// Its copy of a transform's input, and the output after that has run on from there.
    pub topic: &'static str,
    pub log: Vec<Record>,
    pub results: Vec<Record>,
}

impl History {
    pub fn topic(&mut self, name: &'static str) -> &mut Topic {
        self.topics.entry(name).or_default()
    }

    pub fn group(&mut self, name: &'static str) -> &mut Group {
        self.groups.entry(name).or_default()
    }

    /// The members of every group that reads the topic.
    pub fn members_on<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a Read> {
        self.groups.values().filter(move |it| it.topic == topic).flat_map(|it| &it.members)
    }
}

impl Run {
    /// Whether it may have delivered what it did not commit.
    pub fn was_cut_short(self) -> bool {
        matches!(self.end, End::Killed | End::Refused)
    }
}

impl Write {
    pub fn acknowledged(&self) -> impl DoubleEndedIterator<Item = Id> {
        let count = self.stored.unwrap_or(0).max(self.places.len() as u64);
        (0..count).map(|n| Id { input: self.input, n })
    }

    pub fn receipts(&self) -> impl Iterator<Item = Record> {
        self.places.iter().zip(self.acknowledged()).map(|(&place, id)| Record { place, id })
    }
}
