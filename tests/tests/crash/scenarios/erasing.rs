//! Erasing records. Wherever it is cut short, running it again leaves no file with their bytes.

use super::{fill, keyed, lines, topic};
use crate::lab::STORE;
use crate::promises::{Case, Ending};
use crate::step::{Step, given, killed, rot, tried};
use crate::view::View;

const COPY: &str = "backups/copy";
const ERASE: &str = "kq-admin topic erase t -k alice --execute";
const BACKUP: &str = "kq-admin backup backups/copy";

fn secret(flags: &str) -> Step {
    given(&format!("kq-produce t -k alice -m SECRET {flags}"))
}

/// Finishes the step if it was cut short, and then searches the store that it is judged by.
fn leaves_no_trace(case: &Case<'_>) {
    let Step { job, store, .. } = &case.stage.step;
    if case.ending != Ending::Acknowledged {
        case.lab.run(job).exits(0);
    }
    let found = case.lab.run(&format!("/bin/grep -rl SECRET {store}").into());
    assert_eq!((found.text().as_str(), found.status.code()), ("", Some(1)));
    let listed = case.lab.run(&format!("kq-admin topic list --json --store {store}").into());
    let counted: u64 = listed.rows().iter().flat_map(|row| row["records"].as_u64()).sum();
    assert_eq!(counted as usize, case.stage.after().records("t").len());
}

/// The key has records in a sealed segment, an active one, the journal, `damaged/` and the mailbox.
/// A dead producer has left one past the end of a partition that has no other.
pub fn erasing() -> Vec<Step> {
    let folder = format!("{STORE}/topics/t");
    let post = format!("printf %4200s SECRET >{folder}/mailbox");
    [
        vec![topic("t --partitions 3"), secret("-p 0"), secret("-p 0")],
        fill("kq-produce t -p 0", lines(0..4, 1100), 2),
        vec![
            given("kq-produce t").fed(lines(4..7, 10)),
            rot("topics/t/0/00000000000000000000.log", 66),
            given("kq-admin repair t --execute"),
            secret("-p 1"),
            given("kq-consume t -g g -n 3"),
            killed(&secret("-p 2").job.line, 1, ".log"),
            given(&format!("/bin/sh -c '{post}; sync {folder}/mailbox {folder} {folder}/2/*'")),
            tried(ERASE).rule(leaves_no_trace),
            given("kq-produce t").fed(lines(7..10, 10)),
        ],
    ]
    .concat()
}

/// A merge has died after its rename, so two segments have the record.
pub fn erasing_after_half_a_merge() -> Vec<Step> {
    vec![
        topic("t --compact"),
        given("kq-produce t -K :").fed(keyed(0..2, 10, 2)),
        given("kq-admin prune t"),
        secret(""),
        killed("kq-admin prune t", 1, "00.log"),
        tried("kq-admin topic erase t -p 0 --offset 2 --execute").rule(leaves_no_trace),
    ]
}

/// The first append to use the journal has died before a head named that.
pub fn erasing_an_unnamed_journal() -> Vec<Step> {
    let head = format!("{STORE}/topics/t/head");
    vec![
        topic("t"),
        secret(""),
        given(&format!("/bin/echo SECRET >>{head}")),
        given(&format!("/bin/sync {head}")),
        tried(ERASE).atomic().rule(leaves_no_trace),
    ]
}

/// The backup has the key in its topic, in what an earlier trim took, and in what it is about to keep.
pub fn erasing_from_backups() -> Vec<Step> {
    let keeps_the_others = |case: &Case<'_>| {
        leaves_no_trace(case);
        let stores = std::fs::read_dir(case.lab.root().join(COPY).join("removed")).unwrap();
        let views = stores.map(|it| View::of(case.lab, it.unwrap().path().to_str().unwrap()));
        assert_eq!(Vec::from_iter(views.map(|view| view.records("t").len())), [1, 1]);
    };
    let trimmed = |number: usize| {
        vec![
            secret(""),
            given("kq-produce t").fed(lines(number..number + 1, 10)),
            given(BACKUP),
            given("kq-admin topic trim t --before 2100-01-01 --execute"),
        ]
    };
    [
        vec![topic("t")],
        trimmed(0),
        trimmed(1),
        vec![given(ERASE), tried(BACKUP).judged_by(COPY).atomic().rule(keeps_the_others)],
    ]
    .concat()
}

/// Whether or not the deletion takes effect, the next backup knows what to drop.
pub fn deleting_after_an_erasure() -> Vec<Step> {
    let is_dropped = |case: &Case<'_>| {
        case.lab.run(&BACKUP.into()).exits(0);
        case.lab.run(&format!("/bin/grep -rl SECRET {COPY}").into()).exits(1);
    };
    vec![
        topic("t"),
        secret(""),
        given(BACKUP),
        given(ERASE),
        tried("kq-admin topic delete t --execute").once().rule(is_dropped),
    ]
}
