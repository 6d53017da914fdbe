//! A store as its users see it: all that the tools say of it.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, fs};

use kq_tests::Value;

use crate::lab::{Job, Lab};

/// The topic whose records are stored at least once. Its repeats are left out of a view.
pub const DEAD_LETTERS: &str = "dead";
/// A group that reads between two crashes. Its commits are left out of a view.
pub const WITNESS: &str = "witness";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub partition: u64,
    pub offset: u64,
    pub key: String,
    /// `None` for a tombstone.
    pub value: Option<String>,
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value.as_deref().map_or("null", |value| value.trim_end_matches('-'));
        write!(f, "{}@{} {}:{value}", self.partition, self.offset, self.key)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub partitions: u64,
    pub settings: Value,
    /// In written order.
    pub records: Vec<Record>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Sound,
    /// The records are those that come before the damage.
    Damaged,
    /// A backup that refuses to be used.
    Unfinished,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub health: Health,
    /// What `verify` says.
    pub verdict: String,
    pub topics: BTreeMap<String, Topic>,
    /// By group, topic and partition.
    pub commits: BTreeMap<(String, String, u64), u64>,
    /// The groups that are paused.
    pub paused: BTreeSet<String>,
    /// The lines of the file `out`, which lies beside the store.
    pub out: BTreeSet<String>,
}

impl View {
    pub fn of(lab: &Lab, store: &str) -> Self {
        let run = |line: &str| lab.run(&format!("{line} --store {store}").into());
        let verdict = run("kq-admin verify");
        let health = match verdict.status.code() {
            Some(0) => Health::Sound,
            Some(1) if verdict.stderr.contains("does not exist") => return Self::default(),
            Some(1) if verdict.stderr.contains("a backup that was not finished") => {
                return Self { health: Health::Unfinished, ..Self::default() };
            }
            Some(1) => Health::Damaged,
            _ => panic!("verify ends with {}: {}", verdict.status, verdict.stderr),
        };
        let out = file(lab, "out").lines().map(String::from).collect();
        let mut view = Self { health, verdict: verdict.stderr, out, ..Self::default() };
        let answer =
            |line| Some(run(line)).filter(|it| health == Health::Sound || it.status.success());
        for row in answer("kq-admin topic list --json").iter().flat_map(|output| output.rows()) {
            let (partitions, settings) = (number(&row["partitions"]), row["settings"].clone());
            view.topics
                .insert(text(&row["topic"]), Topic { partitions, settings, records: vec![] });
        }
        if let Some(job) = view.reading(store) {
            let output = lab.run(&job);
            let output = if health == Health::Sound { output.exits(0) } else { output };
            output.text().lines().for_each(|line| view.add(line));
        }
        if health == Health::Sound && lab.root().join(store).join("groups").exists() {
            for row in run("kq-admin lag --json").rows().iter().filter(|it| it["group"] != WITNESS)
            {
                let place = (text(&row["group"]), text(&row["topic"]), number(&row["partition"]));
                view.commits.insert(place, number(&row["committed"]));
                if row["paused_since"].is_string() {
                    view.paused.insert(text(&row["group"]));
                }
            }
        }
        view
    }

    /// The command that reads all its records.
    pub fn reading(&self, store: &str) -> Option<Job> {
        let names = self.topics.keys().cloned().reduce(|all, name| format!("{all} {name}"))?;
        Some(format!(r"kq-consume {names} -f '%t %p %o %k %S %s\n' --store {store}").into())
    }

    fn add(&mut self, line: &str) {
        let [topic, partition, offset, key, size, value] =
            line.splitn(6, ' ').collect::<Vec<_>>().try_into().unwrap();
        let records = &mut self.topics.get_mut(topic).unwrap().records;
        let (partition, mut offset) = (partition.parse().unwrap(), offset.parse().unwrap());
        let value = (size != "-1").then(|| value.to_owned());
        if topic == DEAD_LETTERS {
            records.retain(|record| record.value != value);
            offset = records.len() as u64;
        }
        records.push(Record { partition, offset, key: key.into(), value });
    }

    pub fn records(&self, topic: &str) -> &[Record] {
        self.topics.get(topic).map_or(&[], |topic| &topic.records)
    }

    /// Whether it is the same but for more lines in `out`, where a crash may leave half of one.
    pub fn matches(&self, other: &Self) -> bool {
        (self.health, &self.topics, &self.commits) == (other.health, &other.topics, &other.commits)
            && self.paused == other.paused
            && self.out.is_superset(&other.out)
    }

    /// The records that an earlier view lacks.
    pub fn new_since(&self, earlier: &Self) -> Vec<&Record> {
        let new = self.topics.iter().flat_map(|(name, topic)| {
            let old: BTreeSet<_> = earlier.records(name).iter().collect();
            topic.records.iter().filter(move |record| !old.contains(record))
        });
        new.collect()
    }
}

/// A file beside the store, which may be missing or torn.
pub fn file(lab: &Lab, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(lab.root().join(name)).unwrap_or_default()).into_owned()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}
