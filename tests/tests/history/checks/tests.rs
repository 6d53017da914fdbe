//! Each check can fail: a sound history is spoilt in one way after another.

use super::broken_by;
use crate::history::*;
use crate::record::{Id, Record};

/// The `n`th record of an input, at that offset of partition 0.
fn at(offset: u64, input: u64, n: u64) -> Record {
    Record { place: (0, offset), id: Id { input, n } }
}

fn run(began: Tick, end: End) -> Run {
    Run { began, ended: began + 5, end }
}

fn read(began: Tick, end: End, records: &[Record]) -> Read {
    Read { run: run(began, end), follows: false, records: records.into() }
}

fn write(began: Tick, end: End, size: u64, offsets: &[u64]) -> Write {
    let (places, stored) =
        (offsets.iter().map(|&it| (0, it)).collect(), (end == End::Done).then_some(size));
    Write { run: run(began, end), input: began, size, is_atomic: false, stored, places }
}

fn lag(began: Tick, committed: i64) -> Lag {
    Lag { run: run(began, End::Done), partition: 0, committed, end: 6, lag: 6 - committed }
}

/// Two producers, of which the second is killed. Each group's first member is killed too.
fn sound() -> History {
    let log =
        vec![at(0, 10, 0), at(1, 10, 1), at(2, 20, 0), at(3, 20, 1), at(4, 20, 2), at(5, 20, 3)];
    let mut history = History::default();
    *history.topic("t") = Topic {
        keeps: Keeps::All,
        writes: vec![write(10, End::Done, 2, &[0, 1]), write(20, End::Killed, 9, &[2])],
        looks: vec![read(16, End::Done, &log[..2])],
        log: log.clone(),
        extents: vec![(0, 6)],
    };
    *history.topic("out") = Topic { log: log.clone(), extents: vec![(0, 6)], ..Topic::default() };
    *history.group("copy") = Group { topic: "t", output: Some("out"), ..Group::default() };
    let members = || vec![read(30, End::Killed, &log[..2]), read(50, End::Done, &log[1..])];
    let lags = vec![lag(40, 1), lag(60, 6)];
    *history.group("print") = Group { topic: "t", members: members(), lags, ..Group::default() };
    let steps = members().into_iter().flat_map(|member| steps_of(member.run.began, member.records));
    *history.group("work") =
        Group { topic: "t", members: members(), steps: steps.collect(), ..Group::default() };
    history.backups.push(Backup {
        since: 16,
        topic: "t",
        log: log[..2].into(),
        results: log[..2].into(),
    });
    history
}

fn steps_of(member: Tick, records: Vec<Record>) -> impl Iterator<Item = Step> {
    records
        .into_iter()
        .flat_map(move |record| [true, false].map(|is_start| Step { is_start, member, record }))
}

/// Has the topic drop its first record, under these settings.
fn drop_first(history: &mut History, keeps: Keeps) {
    history.groups.remove("copy");
    history.backups.clear();
    history.topic("t").keeps = keeps;
    history.topic("t").log.remove(0);
}

type Change = fn(&mut History);

/// What a check must say after each change.
const SPOILT: &[(&str, &str, Change)] = &[
    ("nothing to mend", "damaged", |h| h.surprises.push("damaged".into())),
    ("one place", "held both", |h| h.group("print").members[0].records[0] = at(0, 99, 0)),
    ("one place", "at both", |h| h.topic("t").log.push(at(6, 10, 0))),
    ("one place", "ends before", |h| h.topic("t").looks[0].records.push(at(6, 20, 4))),
    ("durable", "has lost", |h| h.topic("t").writes[1].stored = Some(5)),
    ("durable", "has lost", |h| drop_first(h, Keeps::All)),
    ("durable", "has lost", |h| drop_first(h, Keeps::Newest)),
    ("durable", "has lost", |h| drop_first(h, Keeps::LastOfEachKey)),
    ("durable", "has lost", |h| {
        drop_first(h, Keeps::Unconsumed);
        h.groups.clear();
    }),
    ("a prefix", "after 1 records", |h| h.topic("t").log[3].id.n = 2),
    ("a prefix", "after 2 records", |h| h.topic("t").log.push(at(6, 10, 0))),
    ("a prefix", "and not 3", |h| h.topic("t").writes[1].stored = Some(3)),
    ("a prefix", "input 99", |h| h.topic("t").log.push(at(6, 99, 0))),
    ("a prefix", "atomic", |h| h.topic("t").writes[1].is_atomic = true),
    ("one order", "went back", |h| h.group("print").members[1].records.swap(1, 2)),
    ("one order", "otherwise", |h| h.topic("t").looks[0].records[1] = at(2, 20, 0)),
    ("one order", "saw 1 records", |h| h.topic("t").looks[0].records.truncate(1)),
    ("one order", "had ended", |h| {
        h.topic("t").looks.clear();
        h.topic("t").writes[1].run = run(1, End::Killed);
    }),
    ("backups", "other records", |h| h.backups[0].log.swap(0, 1)),
    ("backups", "and not 3", |h| h.backups[0].since = 30),
    ("backups", "no result", |h| h.backups[0].results.truncate(1)),
    ("at least once", "never got", |h| h.group("print").members[1].records.truncate(4)),
    ("no repeats", "again", |h| h.group("print").members[0].run.end = End::Interrupted),
    ("no repeats", "again", |h| {
        h.group("print").members.push(read(70, End::Killed, &[at(2, 20, 0)]))
    }),
    ("none left behind", "at run 17", |h| h.group("print").members.push(read(17, End::Done, &[]))),
    ("true lag", "shown as", |h| h.group("print").lags[0].lag = -1),
    ("true lag", "shown as", |h| h.group("print").lags[0].end = 0),
    ("true lag", "went back", |h| h.group("print").lags.insert(1, lag(46, 0))),
    ("true lag", "had not got", |h| h.group("print").lags[0] = lag(20, 1)),
    ("true lag", "after", |h| h.group("print").lags[0] = lag(40, 2)),
    ("true lag", "ended behind", |h| h.group("print").lags[1] = lag(60, 5)),
    ("exactly once", "too many", |h| h.topic("out").log.push(at(6, 10, 0))),
    ("exactly once", "no result", |h| h.topic("out").log.truncate(5)),
    ("one owner", "another handler", |h| {
        // The killed member's handler outlives the start of its successor's, for another key.
        let end = h.group("work").steps.remove(3);
        h.group("work").steps.drain(3..5);
        h.group("work").steps.insert(4, end);
    }),
    ("one owner", "another handler", |h| {
        let record = at(6, 20, 7);
        h.group("work").steps.insert(7, Step { is_start: true, member: 50, record });
    }),
    ("one owner", "went back", |h| {
        h.group("work").steps.extend(steps_of(50, vec![at(9, 30, 7), at(8, 30, 0)]))
    }),
    ("bounded repeats", "repeated 1", |h| h.group("work").members[0].run.end = End::Done),
    ("bounded repeats", "repeated 4", |h| {
        let records = h.topic("t").log[2..5].to_vec();
        h.group("work").steps.splice(..0, steps_of(30, records));
    }),
];

const STILL_SOUND: &[Change] = &[
    |_| {},
    |h| drop_first(h, Keeps::Unconsumed),
    |h| {
        drop_first(h, Keeps::Newest);
        h.topic("t").extents[0].0 = 1;
    },
    |h| {
        h.group("print").members[0].run.end = End::Done;
        h.group("print").resets = 1;
    },
    // A handler that is killed logs no end.
    |h| h.group("work").steps.retain(|it| it.is_start || it.member != 30),
];

fn broken_after(change: Change) -> Vec<String> {
    let mut history = sound();
    change(&mut history);
    broken_by(&history)
}

#[test]
fn what_the_promises_allow_passes() {
    STILL_SOUND.iter().for_each(|&change| assert_eq!(broken_after(change), [""; 0]));
}

#[test]
fn each_check_sees_its_promise_broken() {
    for (row, &(check, part, change)) in SPOILT.iter().enumerate() {
        let broken = broken_after(change);
        let is_seen = broken.iter().any(|it| it.starts_with(check) && it.contains(part));
        assert!(is_seen, "row {row} should break {check:?}, with {part:?}, and gave {broken:#?}");
    }
    assert!(super::CHECKS.iter().all(|(name, _)| SPOILT.iter().any(|row| row.0 == *name)));
}
