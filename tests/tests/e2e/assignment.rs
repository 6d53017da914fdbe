//! Choosing an assignor, and partitions that are added under a live group.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

#[test]
#[cfg(not(feature = "kafka"))]
fn round_robin_deals_out_all_topics_and_binds_those_who_join() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 3; kq-admin topic create u --partitions 3").ok();
    let first = kq.spawn("kq-consume t u -g g -F --assignor round-robin");
    wait_for(1, || kq.members("g").len());
    let second = kq.spawn("kq-consume t u -g g -F");
    wait_for(["t:0 t:2 u:1", "t:1 u:0 u:2"], || kq.members("g"));
    kq.sh("kq-consume t u -g g --assignor range").fails(1, "round-robin assignor, not range");

    kq.sh("seq 0 2 | kq-produce t; seq 3 5 | kq-produce u").ok();
    wait_for(0, || kq.lag("g"));
    assert_same(sorted(first.stop(Signal::TERM).ok()), seq([0, 2, 4]));
    assert_same(sorted(second.stop(Signal::TERM).ok()), seq([1, 3, 5]));

    // The choice goes with the last member.
    let _both = kq.spawn("kq-consume t u -g g -F --threads 2");
    wait_for(["t:0 t:1 u:0 u:1", "t:2 u:2"], || kq.members("g"));
    kq.sh("kq-consume t -g g --assignor round-robin").fails(1, "range assignor, not round-robin");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn added_partitions_are_taken_up_by_live_producers_and_members() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t").ok();
    let (producer, looker) = (kq.spawn("kq-produce t"), kq.spawn("kq-consume t -F"));
    let first = kq.spawn("kq-consume t -g g -F -- cat");
    wait_for(["t:0"], || kq.members("g"));
    let second = kq.spawn("kq-consume t -g g -F -o end");
    wait_for(["t:0", ""], || kq.members("g"));
    producer.send(seq(0..3));
    first.wait_for_lines(3);

    kq.sh("kq-admin topic alter t --partitions 3").warns("keys move");
    producer.send(seq(3..9));
    producer.wait().ok();
    assert_eq!(kq.ends("t"), [5, 2, 2]);
    wait_for(["t:0 t:1", "t:2"], || kq.members("g"));
    wait_for(0, || kq.lag("g"));
    let (second, first) = (second.stop(Signal::TERM).ok(), first.stop(Signal::TERM).ok());
    assert_eq!(second.lines().count(), 2);
    assert_same(sorted(first + &second), seq(0..9));
    looker.wait_for_lines(9);
    looker.stop(Signal::TERM).prints(seq(0..9));
}

#[test]
fn a_group_that_began_at_the_end_reads_an_added_partition_from_its_start() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m old; kq-consume t -g g -o end").prints("");
    kq.sh("kq-admin topic alter t --partitions 2").warns("from 1 to 2");
    kq.sh("kq-produce t -p 1 -m new; kq-consume t -g g -o end").prints("new\n");
}

#[test]
fn partitions_only_grow() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 3; kq-admin topic alter t --partitions 3").ok();
    kq.sh("kq-admin topic alter t --partitions 2").fails(1, "3 partitions");
    kq.sh("kq-admin topic alter t --partitions 1025").run().exits(2);
    kq.sh("kq-admin topic alter u --partitions 2").fails(1, "no topic");
    assert_eq!(kq.ends("t"), [0; 3]);
}
