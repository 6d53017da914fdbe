//! Groups: where a run starts, what it commits, and what `lag` then says.

use kq_tests::{Kq, Signal, seq, wait_for};

#[test]
fn a_second_run_prints_nothing_and_a_new_group_gets_everything() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 3").ok();
    kq.sh("kq-consume t -g first").prints(seq(1..=5));
    assert_eq!(kq.lag("first"), 0);
    kq.sh("kq-consume t -g first").prints("");

    kq.sh("seq 6 7 | kq-produce t").ok();
    assert_eq!(kq.column("lag first", "lag"), [1, 0, 1]);
    kq.sh("kq-consume t -g second").prints(seq(1..=7));
    assert_eq!((kq.lag("first"), kq.lag("second")), (2, 0));
    kq.sh("kq-consume t -g first").prints(seq(6..=7));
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
