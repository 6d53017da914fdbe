//! `--to` without a command.

use kq_tests::{Kq, assert_same, seq, sorted};

use super::topic_with;

const WHOLE: &str = r"-f '%K %k|%S %s|%h|%T\n'";

#[test]
fn a_copy_has_the_key_the_value_the_headers_and_the_time() {
    let kq = Kq::new();
    let records = r#"{"key":"a","payload":"tea","headers":["h","1","h",null],"ts":1700000000000}
        {"key":"","payload":null,"ts":1700000000001}
        {"payload":"","ts":1600000000000}"#;
    kq.sh("kq-produce t --partitions 1 -i envelope").stdin(records).ok();
    let original = kq.sh(format!("kq-consume t {WHOLE}")).ok();
    assert_eq!(original.lines().count(), 3);
    for _ in 0..2 {
        kq.sh("kq-consume t -g g --to out").prints("");
        kq.sh(format!("kq-consume out {WHOLE}")).prints(&original);
    }
}

#[test]
fn a_new_topic_gets_the_partitions_of_the_input_and_a_count_is_kept_to() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 3").stdin(seq(0..3000)).ok();
    kq.sh("kq-consume t -g g --to out -n 1100").ok();
    assert_eq!(kq.sh("kq-consume out").ok().lines().count(), 1100);
    kq.sh("kq-consume t -g g --to out --threads 2").ok();
    let places = |topic| sorted(kq.sh(format!(r"kq-consume {topic} -f '%p %s\n'")).ok());
    assert_same(places("out"), places("t"));
}

#[test]
fn a_record_that_is_too_large_is_named_and_can_be_skipped() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create out --max-record-size 2K").ok();
    kq.sh("kq-produce t --partitions 1").stdin(format!("a\n{}\nb\n", "x".repeat(3000))).ok();
    kq.sh("kq-consume t -g g --to out").fails(1, "topic 't' partition 0 offset 1 is over the");
    kq.sh("kq-consume out").prints("a\n");
    kq.sh("kq-admin group skip g -t t -p 0 --offset 1 --execute").run().exits(0);
    kq.sh("kq-consume t -g g --to out && kq-consume out").prints("a\nb\n");
}

#[test]
fn flags_that_a_copy_cannot_obey_are_refused() {
    let kq = topic_with(1);
    for (flags, reason) in [
        ("--to out", "-g GROUP"),
        ("-g g --to t", "--to cannot be 't'"),
        ("-g g --to t --to-store $KQ_STORE", "--to cannot be 't'"),
        ("-g g --to out -J", "nothing to format"),
        ("-g g --to out --peek", "--peek"),
        ("-g g --to out --batch 5", "COMMAND"),
        ("-g g --to out --to-format envelope", "COMMAND"),
        ("-g g --to-store far", "--to"),
        ("u -g g --to out --to-store far", "reads one topic"),
    ] {
        kq.sh(format!("kq-consume t {flags}")).fails(2, reason);
    }
    assert_eq!((kq.admin("topic list").len(), kq.admin("group list").len()), (1, 0));
}
