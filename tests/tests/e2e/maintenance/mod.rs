//! The commands that keep a store for years, and what their tests share.

#[cfg(not(feature = "kafka"))]
mod backup;
#[cfg(not(feature = "kafka"))]
mod backup_access;
#[cfg(not(feature = "kafka"))]
mod backup_keeps;
#[cfg(not(feature = "kafka"))]
mod backup_under_load;
#[cfg(not(feature = "kafka"))]
mod compaction;
#[cfg(not(feature = "kafka"))]
mod compaction_under_load;
#[cfg(not(feature = "kafka"))]
mod compression;
mod deletion;
#[cfg(not(feature = "kafka"))]
mod erase;
#[cfg(not(feature = "kafka"))]
mod model;
mod moved_keys;
#[cfg(not(feature = "kafka"))]
mod repair;
mod reset;
#[cfg(not(feature = "kafka"))]
mod retention;
mod settings;
mod trim;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use jiff::Timestamp;
use kq_tests::{Child, Kq, wait_for, wait_until};

/// A store with the empty topic `t`.
fn topic(flags: &str) -> Kq {
    let kq = Kq::new();
    kq.sh(format!("kq-admin topic create t {flags}")).ok();
    kq
}

/// Appends the numbers from `first` on to `t`, in this many appends of 100.
fn fill(kq: &Kq, first: u64, appends: u64) {
    let last = first + 100 * (appends - 1);
    kq.sh(format!(
        "for n in $(seq {first} 100 {last}); do seq $n $((n + 99)) | kq-produce t; done"
    ))
    .ok();
}

/// Has the segments hold the only copy of every record, so that damage to them counts.
#[cfg(not(feature = "kafka"))]
fn empty_the_journal(kq: &Kq) {
    kq.sh("kq-admin prune").ok();
}

/// Each file under a folder, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(within).collect()
}

/// The segments of `t`'s partition 0 in the store of this name, oldest first.
#[cfg(not(feature = "kafka"))]
fn segments(kq: &Kq, store: &str) -> Vec<PathBuf> {
    let all = contents(&kq.path(store).join("topics/t/0")).into_keys();
    all.filter(|path| path.extension().is_some_and(|it| it == "log")).collect()
}

/// The first offset of a segment.
fn base(segment: &Path) -> u64 {
    segment.file_stem().unwrap().to_str().unwrap().parse().unwrap()
}

fn starts(kq: &Kq) -> Vec<u64> {
    kq.column("topic describe t", "start")
}

/// Runs a command without `--execute`, checks that nothing has changed, and gives what it showed.
#[track_caller]
fn preview(kq: &Kq, args: &str) -> String {
    #[cfg(not(feature = "kafka"))]
    let state = || contents(&kq.store());
    #[cfg(feature = "kafka")]
    let state = || (kq.admin("topic list"), kq.column("lag", "committed"), kq.column("lag", "lag"));
    let before = state();
    let shown = kq.sh(format!("kq-admin {args}")).fails(1, "add --execute").text();
    assert!(state() == before, "the preview of `{args}` changed the store");
    shown
}

/// A live member of group `g` on `t`.
fn member(kq: &Kq) -> Child {
    let member = kq.spawn("kq-consume t -g g -F");
    wait_for(true, || kq.members("g").first().is_some_and(|held| !held.is_empty()));
    member
}

/// A moment after every append so far, and before any that follows.
fn moment() -> Timestamp {
    let moment = Timestamp::from_millisecond(Timestamp::now().as_millisecond() + 1).unwrap();
    wait_until("the clock has moved on", || Timestamp::now() >= moment);
    moment
}

/// Lets a process work for a share of `longest` that the seed picks, which no outcome depends on.
fn for_a_moment(random: &mut fastrand::Rng, longest: Duration) {
    thread::sleep(longest.mul_f64(random.f64()));
}

/// How many records a consumer was told that it missed. It must have said nothing else.
#[track_caller]
fn missed(stderr: &str) -> u64 {
    let count = |line: &str| line.split_once("missed ")?.1.split(' ').next()?.parse::<u64>().ok();
    stderr.lines().map(|line| count(line).expect(line)).sum()
}
