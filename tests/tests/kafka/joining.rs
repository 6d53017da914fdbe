//! Joining a group whose members use another assignor or protocol, and joining it again.

use kq_tests::{Cmd, Kq, Signal, seq, sorted, wait_for};

/// Kafka's own consumer, in group `g` on topic `t`.
fn java_member(kq: &Kq, assignor: &str, flags: &str) -> Cmd {
    let assignor =
        format!("partition.assignment.strategy=org.apache.kafka.clients.consumer.{assignor}");
    kq.kafka(format!(
        "run console-consumer --topic t --group g --consumer-property {assignor} \
         --consumer-property heartbeat.interval.ms=200 {flags}"
    ))
}

#[test]
fn a_member_takes_its_share_of_a_cooperative_java_group() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2; kq-consume t -g g -n 0").ok();
    // It commits nothing, so the partition that it gives up has all its records left to read.
    let flags = "--consumer-property enable.auto.commit=false";
    let theirs = java_member(&kq, "CooperativeStickyAssignor", flags).spawn();
    wait_for(["t:0 t:1"], || kq.members("g"));
    kq.sh("seq 10 | kq-produce t").ok();

    kq.sh("kq-consume t -g g --assignor range").fails(1, "as kq does if you choose none");
    // The first round of the rebalance gives the new member nothing.
    assert_eq!(kq.sh("kq-consume t -g g").ok().lines().count(), 5);
    assert_eq!(kq.lag("g"), 5);

    let ours = kq.spawn("kq-consume t -g g -F");
    wait_for("t:0\nt:1\n", || sorted(kq.members("g").join("\n") + "\n"));
    theirs.stop(Signal::TERM);
    wait_for(0, || kq.lag("g"));
    assert_eq!(ours.stop(Signal::TERM).ok().lines().count(), 5);
}

#[test]
fn a_group_whose_assignor_kq_lacks_is_refused_with_those_that_it_has() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t").ok();
    let theirs = java_member(&kq, "StickyAssignor", "").spawn();
    wait_for(["t:0"], || kq.members("g"));
    kq.sh("kq-consume t -g g").fails(1, "none of the assignors range, roundrobin and cooperative");
    theirs.stop(Signal::TERM);
}

#[test]
fn under_the_consumer_protocol_a_run_leaves_a_partition_only_to_a_live_member() {
    let kq = Kq::new();
    let member = |flags: &str| {
        kq.exec(format!("kq-consume t -g g -X group.protocol=consumer {flags}"))
            .env_remove("KQ_KAFKA_CONFIG")
    };
    kq.sh("kq-admin topic create t").ok();
    let follower = member("-F").spawn();
    wait_for(["t:0"], || kq.members("g"));
    member("").prints("");
    member("-o end -n 0").prints("");
    follower.stop(Signal::KILL);
    kq.sh("seq 10 | kq-produce t").ok();
    member("").prints(seq(1..=10));
}

#[test]
fn an_idle_follower_that_its_group_has_dropped_joins_again() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m 1").ok();
    let follower = kq.spawn("kq-consume t -g g -F");
    wait_for(["t:0"], || kq.members("g"));
    wait_for([1], || kq.column("lag g", "committed"));
    follower.signal(Signal::STOP);
    // By the time that it wakes, its commits are due to be renewed.
    kq.sh("kq-consume t -g g --idle-timeout 10s; kq-produce t -m 2").prints("");
    follower.signal(Signal::CONT);
    follower.wait_for_lines(2);
    follower.stop(Signal::TERM).prints("1\n2\n");
}
