//! What a member commits while its handlers are slow, out of turn or killed.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for, wait_until};

#[test]
fn a_handler_that_outlasts_the_poll_interval_is_committed_once() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1").ok();
    let slow = "sh -c 'cat; test $KQ_OFFSET != 1 || sleep 7'";
    kq.sh(format!("kq-consume t -g g -X max.poll.interval.ms=3000 -- {slow}")).prints(seq(1..=3));
    assert_eq!(kq.column("lag g", "committed"), [3]);
}

#[test]
fn what_was_finished_out_of_turn_is_not_run_again_after_a_kill() {
    let kq = Kq::new();
    kq.sh("seq 0 19 | kq-produce t --partitions 1").ok();
    let stuck = "sh -c 'case $KQ_OFFSET in 2 | 11) until test -e go; do sleep 0.1; done; esac'";
    let member = kq.spawn(format!("kq-consume t -g g -j 4 -- {stuck}"));
    wait_until("the group exists", || !kq.members("g").is_empty());
    wait_for([2], || kq.column("lag g", "lag"));
    assert_eq!(kq.column("lag g", "committed"), [2]);
    member.signal(Signal::KILL);
    kq.write("go", "");
    kq.sh("kq-consume t -g g").prints("2\n11\n");
    assert_eq!(kq.column("lag g", "committed"), [20]);
}

#[test]
fn results_are_stored_once_though_their_member_is_killed() {
    let kq = Kq::new();
    kq.sh("seq 60 | kq-produce t --partitions 2; kq-admin topic create out").ok();
    // A dead member's transaction holds its successor up until it times out.
    let stage = "kq-consume t -g g -X transaction.timeout.ms=5000 -j 3 --to out";
    for least in [5, 30] {
        let member = kq.spawn(format!("{stage} -F --rate 10/s -- cat"));
        wait_until("there are more results", || kq.ends("out")[0] > least);
        member.stop(Signal::KILL);
    }
    kq.sh(format!("{stage} -- cat")).ok();
    wait_for(60, || kq.sh("kq-consume out").ok().lines().count().min(60));
    assert_same(sorted(kq.sh("kq-consume out").ok()), seq(1..=60));
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_follower_fails_when_its_topic_is_made_anew_behind_its_back() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 1").ok();
    let follower = kq.spawn("kq-consume t -F");
    follower.wait_for_lines(5);
    follower.signal(Signal::STOP);
    kq.sh("kq-admin topic delete t --execute; kq-produce t --partitions 1 -m new").ok();
    assert_eq!(follower.stop(Signal::CONT).fails(1, "was deleted").text(), seq(1..=5));
}
