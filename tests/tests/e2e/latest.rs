//! `--latest` prints each key's current value.

use kq_tests::{Kq, Signal};

/// Appends records, each given as its time in seconds, its key and its value.
fn produce(kq: &Kq, flags: &str, records: &[(u64, &str, Option<&str>)]) {
    let envelope = |&(time, key, value): &(u64, _, _)| {
        format!("{}\n", serde_json::json!({ "ts": time * 1000, "key": key, "payload": value }))
    };
    let envelopes: String = records.iter().map(envelope).collect();
    kq.sh(format!("kq-produce {flags} -i envelope")).stdin(envelopes).ok();
}

#[test]
fn only_the_last_record_of_a_key_counts_and_a_tombstone_deletes_it() {
    let kq = Kq::new();
    let old = [(1, "a", Some("1")), (2, "b", Some("2")), (3, "c", Some("3")), (4, "d", None)];
    produce(&kq, "t --partitions 1", &old);
    produce(
        &kq,
        "t",
        &[(5, "a", Some("4")), (6, "c", None), (7, "d", Some("")), (8, "a", Some("5"))],
    );
    for (flags, expected) in [
        ("", "b=2 d= a=5 "),
        ("-n 1", "b=2 "),
        ("-o 2", "d= a=5 "),
        ("--until @6", "b=2 c=3 a=4 "),
        ("--since @8", "a=5 "),
        ("--grep '[1-4]'", "b=2 "),
        ("-H h", ""),
    ] {
        kq.sh(format!("kq-consume t -k a -k b -k c -k d -k e --latest -f '%k=%s ' {flags}"))
            .prints(expected);
    }
}

#[test]
fn the_current_record_is_printed_whole_for_each_topic() {
    let kq = Kq::new();
    kq.sh("for topic in t u; do
               kq-produce $topic --partitions 3 -k a -H h=1 -m old
               kq-produce $topic -k a -H h=2 -H null -m new
           done")
        .ok();
    kq.sh("kq-consume t u -k a --latest -J -H h=2")
        .prints_merged(kq.sh("kq-consume t u -o 1 -J").ok());
    kq.sh("kq-consume t u -k a --latest -H h=1").prints("");
}

#[test]
fn a_key_in_several_partitions_has_one_current_value() {
    let kq = Kq::new();
    produce(&kq, "t --partitions 3 -p 2", &[(1, "a", Some("1")), (2, "b", Some("2"))]);
    produce(&kq, "t -p 0", &[(3, "a", Some("3")), (4, "b", Some("4"))]);
    produce(&kq, "t -p 1", &[(5, "a", Some("5")), (6, "b", None)]);
    kq.sh("kq-consume t -k a -k b --latest").prints("5\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn in_a_folder_the_last_written_is_current_whatever_its_time() {
    let kq = Kq::new();
    produce(&kq, "t --partitions 2 -p 1", &[(9, "a", Some("old"))]);
    produce(&kq, "t -p 0", &[(1, "a", Some("new"))]);
    kq.sh("kq-consume t -k a --latest").prints("new\n");
}

#[test]
fn a_follower_prints_the_current_value_and_then_each_new_one() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 2 -k a -m 1; kq-produce t -k a -m 2").ok();
    let follower = kq.spawn("kq-consume t -k a --latest -F");
    follower.wait_for_lines(1);
    kq.sh("kq-produce t -k a -Z -m ''; kq-produce t -k b -m x; kq-produce t -k a -m 3").ok();
    follower.wait_for_lines(2);
    follower.stop(Signal::TERM).prints("2\n3\n");
}
