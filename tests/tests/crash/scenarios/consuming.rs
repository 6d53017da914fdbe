//! Joining a group, each way to commit, and moving commits from outside.

use super::{keyed, lines, topic};
use crate::disk::Image;
use crate::promises::{Case, Ending};
use crate::step::{Step, given, killed, tried};

pub fn printing() -> Vec<Step> {
    vec![
        topic("t --partitions 2"),
        given("kq-produce t").fed(lines(0..2, 100)),
        // A group's first commit syncs the folders above it, and would save the name of `out` too.
        tried("kq-consume t -g g"),
        given("kq-produce t").fed(lines(2..6, 100)),
        tried("kq-consume t -g g >>out"),
        tried("kq-consume t -g late -o end").atomic(),
        given("kq-produce t").fed(lines(6..12, 100)),
        // It leaves a head whose sync the member has to finish.
        killed("kq-produce t -m unconfirmed", 1, "head"),
        tried("kq-consume t -g g >>out"),
    ]
}

pub fn handlers() -> Vec<Step> {
    let picky = r#"sh -c 'read -r value; [ $KQ_OFFSET != 6 ] || exit 65; echo "$value"'"#;
    // Or a group that starts at the end would start at a later one next time.
    let has_saved_its_start =
        |case: &Case<'_>| assert!(case.printed.is_empty() || !case.seen.commits.is_empty());
    vec![
        topic("t --partitions 2"),
        given("kq-admin topic create dead"),
        given("kq-produce t").fed(lines(0..4, 10)),
        tried("kq-consume t -g g -- cat").in_flight(1).rule(has_saved_its_start),
        given("kq-produce t -K : -p 0").fed(keyed(4..8, 10, 3)),
        tried("kq-consume t -g g -j 3 -- cat").in_flight(3),
        given("kq-produce t -p 0").fed(lines(8..10, 10)),
        tried(&format!("kq-consume t -g g --dead-letter dead -- {picky}")).in_flight(1),
    ]
}

pub fn retries() -> Vec<Step> {
    // Each command gives the same result if a crash has it run at a later attempt.
    let flaky = "--retries 9 --retry-delay 0 -- sh -c 'test $KQ_ATTEMPT -gt 1 && cat'";
    let picky = "--batch 2 --dead-letter dead -- sh -c '! grep -q ^2'";
    let has_cleared_the_streak = |case: &Case<'_>| {
        if case.ending == Ending::Acknowledged {
            let (lab, crashed) = (case.lab, Image::read(&case.lab.root()));
            lab.run(&"kq-produce t -m bad".into()).ok();
            let failing = "kq-consume t -g g --dead-letter dead --max-failures 1 -- false";
            lab.run(&failing.into()).exits(0);
            lab.load(&crashed);
        }
    };
    vec![
        topic("t --partitions 1"),
        topic("u --partitions 1"),
        given("kq-admin topic create dead"),
        given("kq-produce t").fed(lines(0..1, 10)),
        given("kq-consume t u -g g -n 0"),
        tried(&format!("kq-consume t -g g {flaky}")).in_flight(1),
        // It stores the states of two halves, and then starts a streak.
        given("kq-produce t").fed(lines(1..3, 10)),
        tried(&format!("kq-consume t -g g {picky}")),
        // A success in one topic clears the streak in the other, and so does a skip.
        given("kq-produce u").fed(lines(3..4, 10)),
        tried("kq-consume t u -g g -- cat").in_flight(1),
        given("kq-produce t").fed(lines(4..5, 10)),
        given("kq-consume t -g g --dead-letter dead -- false"),
        given("kq-produce u").fed(lines(5..6, 10)),
        tried("kq-admin group skip g -t u -p 0 --offset 1 --execute")
            .once()
            .rule(has_cleared_the_streak),
    ]
}

pub fn parking() -> Vec<Step> {
    // Each even offset fails twice. The first run commits another key's records meanwhile. The second
    // has one key, so that its results have one order, and stores some of them while it is parked.
    let flaky = "--keep-going --retries 9 --retry-delay 0 -- \
        sh -c 'test $((KQ_OFFSET % 2)) != 0 -o $KQ_ATTEMPT -gt 2 && cat'";
    vec![
        topic("t --partitions 1"),
        given("kq-produce t -K :").fed(keyed(0..4, 10, 2)),
        tried(&format!("kq-consume t -g g -j 2 {flaky}")).in_flight(2),
        given("kq-produce t -K :").fed(keyed(4..8, 10, 1)),
        tried(&format!("kq-consume t -g g --to u -j 2 {flaky}")),
    ]
}

pub fn transforms() -> Vec<Step> {
    vec![
        topic("t --partitions 2"),
        given("kq-produce t").fed(lines(0..3, 10)),
        tried("kq-consume t -g g --to u -- cat"),
        given("kq-produce t").fed(lines(3..9, 10)),
        tried("kq-consume t -g g --to u --batch 3 -- cat"),
        given("kq-produce t").fed(lines(9..11, 10)),
        tried("kq-consume t -g g --to v -- cat"),
    ]
}

pub fn workers() -> Vec<Step> {
    let worker = r#"--worker -- sh -c 'while read -r value; do echo "0 $value"; done'"#;
    vec![
        topic("t --partitions 2"),
        given("kq-produce t").fed(lines(0..4, 10)),
        // The four results share an append.
        tried(&format!("kq-consume t -g g --to u {worker}")),
    ]
}

pub fn resets() -> Vec<Step> {
    vec![
        topic("t --partitions 2"),
        given("kq-produce t").fed(lines(0..6, 10)),
        given("kq-consume t -g g --to u -- cat"),
        tried("kq-admin group reset g --to-offset 1 --execute").atomic(),
        tried("kq-admin group skip g -t t -p 1 --offset 1 --execute").once(),
        tried("kq-admin group reset g --shift-by -1 --execute").once(),
        // The group has never been synced.
        killed("kq-consume t -g h", 1, "offsets"),
        tried("kq-consume t -g h"),
    ]
}
