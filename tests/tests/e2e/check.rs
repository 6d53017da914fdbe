//! `kq-admin check`: its limits, and the cause that it names for a real backlog.

use kq_tests::{Kq, Signal, wait_for, wait_until};

use crate::fixtures::two_by_two;

/// The lines of a check that must fail, with nothing on stderr.
#[track_caller]
fn findings<const N: usize>(kq: &Kq, args: &str) -> [String; N] {
    let run = kq.sh(format!("kq-admin check {args}")).run().exits(1);
    assert_eq!(run.stderr, "");
    run.text().lines().map(String::from).collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn it_is_silent_up_to_each_limit_and_fails_past_it() {
    let kq = two_by_two();
    kq.sh("kq-admin check --max-lag 4 --max-age 1h --min-members 0").prints("");
    let [a, b] = findings(&kq, "--max-lag 3");
    assert!(a.starts_with("group 'a' is 4 records behind (limit 3): no member"), "{a}");
    assert_eq!(findings(&kq, "b --max-lag 3"), [b]);
    assert!(findings::<1>(&kq, "a --max-age 0")[0].contains("behind (limit 0s): no member"));
    assert!(findings::<1>(&kq, "a --min-members 1")[0].contains("has 0 members"));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn free_space_has_a_limit_too() {
    let kq = two_by_two();
    kq.sh("kq-admin check --max-lag 4 --min-free 1").prints("");
    assert!(findings::<1>(&kq, "--min-free 1000000T")[0].contains("free (limit"));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn it_does_not_pass_for_want_of_something_to_check() {
    let kq = Kq::new();
    kq.sh("kq-admin check --min-free 1").fails(1, "does not exist");
    kq.sh("kq-admin topic create t; kq-admin check").fails(2, "--max-lag");
    kq.sh("kq-admin check g --min-free 1").fails(1, "no group 'g'");
    assert!(findings::<1>(&kq, "--min-members 1")[0].contains("has no group"));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn damage_fails_it_and_hides_no_backlog() {
    let kq = two_by_two();
    kq.sh("rm store/topics/t/head; kq-admin check --max-lag 99").fails(1, "topics/t");
    let run = kq.sh("kq-admin check --max-lag 1").fails(1, "topics/t");
    assert_eq!(run.text().matches("is 2 records behind").count(), 2);
}

#[test]
fn a_record_that_others_have_passed_is_named_with_the_command_that_skips_it() {
    let kq = Kq::new();
    kq.sh("seq 20 | kq-produce t --partitions 1; kq-consume t -g 'my g' -n 0; touch hold").ok();
    let handler = "while test $0 = 3 -a -e hold; do sleep 0.1; done";
    let _member = kq.spawn(format!("kq-consume t -g 'my g' -j 2 -- sh -c '{handler}' {{}}"));
    wait_for(1, || kq.lag("'my g'"));
    let [line] = findings(&kq, "--max-lag 0");
    assert!(line.contains("one stuck record, offset 2 of t:0, has been passed by 17"), "{line}");
    assert!(line.contains("run: kq-admin group skip 'my g' --store "), "{line}");
    assert!(line.ends_with(" -t t -p 0 --offset 2 --execute"), "{line}");
}

#[test]
fn a_record_whose_handler_hangs_has_not_moved() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 1; kq-consume t -g g -n 0; touch hold").ok();
    let _member = kq.spawn("kq-consume t -g g -- sh -c 'while test -e hold; do sleep 0.1; done'");
    wait_for(["t:0"], || kq.members("g"));
    let [line] = findings(&kq, "--max-lag 0");
    assert!(line.contains("one stuck record, offset 0 of t:0, has not moved"), "{line}");
    assert!(line.ends_with(" -t t -p 0 --offset 0 --execute"), "{line}");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn of_one_appends_records_the_first_that_waits_is_blamed_and_no_skip_is_offered_on_a_guess() {
    let kq = Kq::new();
    kq.sh("seq 9 | kq-produce t --partitions 3; touch hold").ok();
    let handler = "while test $0 = 5 -a -e hold; do sleep 0.1; done";
    let _member = kq.spawn(format!("kq-consume t -g g -- sh -c '{handler}' {{}}"));
    wait_for(["t:0 t:1 t:2"], || kq.members("g"));
    wait_for(5, || kq.lag("g"));
    let [line] = findings(&kq, "--max-lag 0");
    assert!(line.contains("one stuck record, offset 1 of t:1, has not moved"), "{line}");
    assert!(!line.contains("group skip"), "{line}");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_frozen_member_a_hot_partition_and_idle_members_each_get_a_line() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2").ok();
    let start = |held: &[&str]| {
        let member = kq.spawn("kq-consume t -g g -F");
        wait_for(held, || kq.members("g"));
        member
    };
    let members = [start(&["t:0 t:1"]), start(&["t:0", "t:1"]), start(&["t:0", "t:1", ""])];
    members[1].wait_until_asleep();
    members[1].signal(Signal::STOP);
    kq.sh("seq 50 | kq-produce t -p 1").ok();
    let [stopped, hot, idle] = findings(&kq, "--max-lag 10");
    let pid = kq.column("group describe g", "pid")[1];
    assert!(stopped.contains(&format!("process {pid}, is stopped")), "{stopped}");
    assert!(stopped.ends_with(&format!("run: kill -CONT {pid}")), "{stopped}");
    assert!(hot.contains("one hot partition, t:1, has 50"), "{hot}");
    assert!(idle.contains("so 1 of 3 idle") && idle.ends_with("use -j"), "{idle}");
    kq.sh(stopped.split_once("run: ").unwrap().1).ok();
    wait_for(0, || kq.lag("g"));
}

#[test]
fn a_group_that_moves_is_slow_and_not_stuck() {
    let kq = Kq::new();
    kq.sh("seq 9999 | kq-produce t --partitions 3; kq-consume t -g g -n 0").ok();
    let _member = kq.spawn("kq-consume t -g g -- sleep 0.02");
    wait_for(["t:0 t:1 t:2"], || kq.members("g"));
    // A member that gets no processor between the check's two looks is rightly called stuck.
    wait_until("it is called slow", || {
        let [line] = findings(&kq, "--max-lag 10");
        line.contains("too slowly, with 1 member on the 3 partitions")
    });
}

#[test]
#[cfg(not(feature = "kafka"))]
fn records_that_compaction_took_have_not_passed_anything() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --compact; kq-consume t -g g -n 0
           kq-produce t -k first -m x; seq 50 | kq-produce t -k again; kq-admin prune")
        .ok();
    assert!(findings::<1>(&kq, "--max-lag 1")[0].contains("2 records behind (limit 1): no member"));
}
