//! Which partition a record lands on.

use kq_tests::{Kq, seq};

const A_TO_E: &str = "0:0 a\n1:0 b\n2:0 c\n0:1 d\n1:1 e\n";

#[test]
fn round_robin_starts_at_partition_0() {
    let kq = Kq::new();
    kq.sh(r"printf '%s\n' a b c d e | kq-produce t --partitions 3").ok();
    kq.sh(r"kq-consume t -f '%p:%o %s\n'").prints(A_TO_E);
    kq.sh("kq-consume t").prints("a\nb\nc\nd\ne\n");
}

#[test]
fn round_robin_carries_on_from_run_to_run() {
    let kq = Kq::new();
    kq.sh("for value in a b c d e; do kq-produce t --partitions 3 -m $value; done").ok();
    kq.sh(r"kq-consume t -f '%p:%o %s\n'").prints(A_TO_E);
}

#[test]
fn round_robin_steps_only_for_the_records_that_it_places() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 3 -m a
           kq-produce t -k key -m keyed
           kq-produce t -p 0 -m placed")
        .ok();
    kq.sh("kq-produce t --partitioner round-robin -m b --print-offsets | cut -f 1").prints("1\n");
}

#[test]
fn a_named_partition_takes_everything_keyed_or_not() {
    let kq = Kq::new();
    kq.sh("seq 4 | kq-produce t --partitions 3 -p 2; seq 9 | sed s/$/:/ | kq-produce t -K : -p 1")
        .ok();
    assert_eq!(kq.ends("t"), [0, 9, 4]);
}

#[test]
fn keys_go_where_kafkas_java_client_puts_them() {
    let kq = Kq::new();
    kq.write("keyed", "21=\nfoobar=\nabc=\nkafka=\n=\n订单-42=\n");
    kq.sh("kq-produce t keyed -K = --partitions 8 --partitioner random").ok();
    kq.sh("kq-produce t -k foobar -m x").ok();
    kq.sh("kq-consume t -f '%p '").prints("4 6 3 4 1 0 6 ");
}

#[test]
fn random_spreads_records_evenly_in_no_pattern() {
    let kq = Kq::new();
    kq.sh("seq 4000 | kq-produce t --partitions 4 --partitioner random").ok();
    // The margin is over nine standard deviations.
    let ends = kq.ends("t");
    assert!(ends.iter().all(|end| (750..1250).contains(end)), "{ends:?}");
    let partitions = kq.sh("kq-consume t -f %p").ok();
    assert!(["00", "02", "10"].iter().all(|pair| partitions.contains(pair)));
    kq.sh("kq-consume t").prints(seq(1..=4000));
}

#[test]
fn sticky_keeps_an_append_together_and_moves_on_with_later_ones() {
    let kq = Kq::new();
    let append = "kq-produce t --partitions 64 --partitioner sticky -m a -m b -m c";
    kq.sh(format!("for run in $(seq 8); do {append}; done")).ok();
    let placed = kq.sh("kq-consume t -f '%p '").ok();
    let placed: Vec<_> = placed.split_whitespace().collect();
    assert_eq!(placed.len(), 24);
    assert!(placed.chunks(3).all(|run| run == [run[0]; 3]), "{placed:?}");
    assert!(placed.iter().any(|&partition| partition != placed[0]), "{placed:?}");
}
