//! Groups: where a run starts, what it commits, and what `lag` then says.

use kq_tests::{Kq, Signal, seq, sorted, wait_for};

#[test]
fn a_second_run_prints_nothing_and_a_new_group_gets_everything() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 3").ok();
    kq.sh("kq-consume t -g first").prints_merged(seq(1..=5));
    assert_eq!(kq.lag("first"), 0);
    kq.sh("kq-consume t -g first").prints("");

    kq.sh("kq-produce t -p 2 -m 6; kq-produce t -p 0 -m 7").ok();
    assert_eq!(kq.column("lag first", "lag"), [1, 0, 1]);
    kq.sh("kq-consume t -g second").prints_merged(seq(1..=7));
    assert_eq!((kq.lag("first"), kq.lag("second")), (2, 0));
    kq.sh("kq-consume t -g first").prints_merged(seq(6..=7));
    assert_eq!(kq.lag("first"), 0);
}

#[test]
fn a_follower_commits_as_it_goes() {
    let kq = Kq::new();
    assert!(kq.members("g").is_empty());
    kq.sh("seq 5 | kq-produce t --partitions 3").ok();
    assert!(kq.members("g").is_empty());
    let follower = kq.spawn("kq-consume t -g g -F");
    follower.wait_for_lines(5);
    wait_for(0, || kq.lag("g"));
    follower.stop(Signal::KILL);
    kq.sh("kq-consume t -g g").prints("");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_count_commits_that_many_and_no_more() {
    let kq = Kq::new();
    kq.sh("seq 10 | kq-produce t --partitions 3").ok();
    kq.sh("kq-consume t -g g -n 0").prints("");
    assert_eq!(kq.lag("g"), 10);
    kq.sh("kq-consume t -g g -n 4").prints(seq(1..=4));
    assert_eq!(kq.column("lag g", "committed"), [2, 1, 1]);
    kq.sh("kq-consume t -g g -n 1 -F").prints("5\n");
    kq.sh("kq-consume t -g g").prints(seq(6..=10));
}

#[test]
fn a_group_that_starts_at_the_end_commits_that_point_and_keeps_to_it() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 3").ok();
    kq.sh("kq-consume t -g g -o end").prints("");
    assert_eq!(kq.column("lag g", "committed"), [2, 2, 1]);
    kq.sh("seq 6 9 | kq-produce t -p 1").ok();
    kq.sh("kq-consume t -g g -o end -n 2").prints(seq(6..=7));
    kq.sh("kq-consume t -g g -o beginning").prints(seq(8..=9));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn the_starting_point_survives_a_member_killed_before_its_first_record() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 2").ok();
    let member = kq.spawn("kq-consume t -g g -o end -F");
    wait_for(["t:0 t:1"], || kq.members("g"));
    member.stop(Signal::KILL);
    kq.sh("kq-produce t -m 6; kq-consume t -g g -o end").prints("6\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_group_keeps_its_place_in_each_topic() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 2; seq 4 6 | kq-produce u --partitions 1").ok();
    kq.sh("kq-consume t -g g -n 1").prints("1\n");
    assert_eq!(sorted(kq.sh("kq-consume u t -g g").ok()), seq(2..=6));
    kq.sh("kq-produce u -m 7; kq-consume t -g g").prints("");
    assert_eq!(kq.column("lag g", "lag"), [0, 0, 1]);
}

#[test]
fn a_record_that_prints_as_nothing_is_committed_too() {
    let kq = Kq::new();
    kq.sh("seq 20000 | kq-produce t --partitions 2; kq-consume t -g g -f %k").prints("");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn any_text_names_a_group_of_its_own() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m x").ok();
    let longest = "é".repeat(100);
    let names = [".", "..", "../../out", "/", "A b", "a b", "a_b", "it's \"$(x)\"", &longest];
    for name in names {
        kq.cmd(["kq-consume", "t", "-g", name]).prints("x\n");
    }
    let listed: Vec<_> = kq.admin("group list").iter().map(|row| row["group"].clone()).collect();
    assert_eq!(listed, names);
    #[cfg(not(feature = "kafka"))]
    kq.sh("ls -A").prints("store\n");
}
