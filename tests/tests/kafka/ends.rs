//! A run without `-F` ends, though a partition's last offset may hold no record.

use kq_tests::{Kq, seq, wait_for, wait_until};

#[test]
fn on_an_empty_topic() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 3; kq-consume t; kq-consume t -g g -- false")
        .prints("");
    assert_eq!(kq.column("lag g", "committed"), [0, 0, 0]);
}

#[test]
fn on_a_compacted_topic() {
    let kq = Kq::new();
    let eager = "--config segment.ms=100 --config min.cleanable.dirty.ratio=0.01";
    kq.kafka(format!("run topics --create --topic t --config cleanup.policy=compact {eager}")).ok();
    kq.sh("seq 100 | kq-produce t -k a; seq 101 200 | kq-produce t -k b").ok();
    // Kafka leaves the last segment alone, and only an append starts another.
    wait_until("it is compacted", || {
        kq.sh("kq-produce t -k tick -m tick; kq-consume t").ok().starts_with("100\n200\n")
    });
    kq.sh("kq-consume t -g g -j 4 -- cat | grep -v tick | sort").prints("100\n200\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn on_a_topic_that_ends_in_a_transaction_marker() {
    let kq = Kq::new();
    kq.sh(
        "kq-admin topic create t; seq 3 | kq-produce t --atomic; seq 4 6 | kq-produce t --atomic",
    )
    .ok();
    wait_for([8], || kq.ends("t"));
    kq.sh("kq-consume t").prints(seq(1..=6));
    kq.sh("kq-consume t -o 7").prints("");
    kq.sh("kq-consume t -g g; kq-consume t -g h -- cat").prints(seq(1..=6).repeat(2));
    assert_eq!((kq.lag("g"), kq.lag("h")), (0, 0));
}

#[test]
fn before_an_open_transaction_whose_records_never_show_once_it_is_aborted() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1").ok();
    let settings = "-X transactional.id=open -X transaction.timeout.ms=4000";
    let open = kq.spawn(format!("kcat -b {} -m 30 -P -t t {settings}", kq.brokers()));
    // kcat reads its input a block at a time.
    open.send("never\n".repeat(1000));
    wait_until("the transaction has records", || kq.ends("t")[0] > 3);
    drop(open);
    kq.sh("kq-consume t -g g").prints(seq(1..=3));
    kq.sh("kq-produce t -m 4").ok();
    wait_for("4\n", || kq.sh("kq-consume t -g g").ok());
}
