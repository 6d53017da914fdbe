//! Three brokers with three replicas, of which one is killed in mid-run.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

const RECORDS: u64 = 60_000;

/// One cluster serves both, since three brokers are slow to start. Each of them leads one partition.
#[test]
fn a_killed_leader_costs_neither_a_producer_nor_a_group_a_record_and_repeats_none() {
    let kq = Kq::with_own_cluster("--brokers 3");
    kq.sh("kq-admin topic create t --partitions 3").ok();
    let layout = kq.sh(format!("kcat -b {} -L -t t", kq.brokers())).ok();
    assert!(layout.contains("leader 2, replicas: 2,"), "{layout}");

    let member = kq.spawn("kq-consume t -g g -F -X session.timeout.ms=45000");
    let producer = kq.spawn("kq-produce t --print-offsets");
    producer.send(seq(0..1000));
    member.wait_for_lines(1000);
    let killer = kq.kafka("kill 2").spawn();
    let mut sent = 1000;
    while killer.is_running() && sent < RECORDS / 2 {
        producer.send(seq(sent..sent + 10));
        sent += 10;
        producer.wait_for_lines(sent as usize - 10);
    }
    killer.wait().ok();
    producer.send(seq(sent..RECORDS));

    let receipts = producer.wait().ok();
    let promised = receipts.lines().zip(0..).map(|(place, n)| format!("{place}\t{n}\n"));
    let stored = kq.sh(r"kq-consume t -f '%p\t%o\t%s\n'").ok();
    assert_same(sorted(stored), sorted(promised.collect::<String>()));
    wait_for(0, || kq.lag("g"));
    assert_same(sorted(member.stop(Signal::TERM).exits(0).text()), seq(0..RECORDS));
}
