//! `kq-consume` without a group: which records it prints, and how.

use std::io::Read;

use jiff::Timestamp;
use kq_tests::{Kq, seq};

/// 1 to 10, on partitions 0, 1, 2, 0 and so on.
fn ten_records() -> Kq {
    let kq = Kq::new();
    kq.sh("seq 10 | kq-produce t --partitions 3").ok();
    kq
}

#[test]
#[cfg(not(feature = "kafka"))]
fn written_order_holds_however_the_records_were_placed() {
    let kq = Kq::new();
    kq.sh("seq 1 100 | kq-produce t --partitions 5
           seq 101 200 | kq-produce t -p 4
           seq 201 300 | sed 's/.*/&:&/' | kq-produce t -K :
           seq 301 400 | kq-produce t --partitioner sticky
           seq 401 100000 | kq-produce t --partitioner random")
        .ok();
    kq.sh("kq-consume t").prints(seq(1..=100_000));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn looking_changes_nothing_in_the_store() {
    let kq = ten_records();
    let listing = || kq.sh("ls -lR --full-time \"$KQ_STORE\"").ok();
    let before = listing();
    kq.sh("kq-consume t; kq-consume t").prints(seq(1..=10).repeat(2));
    assert_eq!(listing(), before);
}

#[test]
fn a_run_ends_where_the_topic_ended_when_it_started() {
    let kq = Kq::new();
    kq.sh("seq -f %0999g 4000 | kq-produce t --partitions 3").ok();
    let (consumer, mut pipe) = kq.exec("kq-consume t").spawn_piped();
    pipe.read_exact(&mut [0; 1000]).unwrap();
    kq.sh("kq-produce t -m late").ok();
    assert_eq!(std::io::read_to_string(pipe).unwrap().lines().count(), 3999);
    consumer.wait().ok();
}

#[test]
#[cfg(not(feature = "kafka"))]
fn count_stops_after_that_many() {
    let kq = ten_records();
    kq.sh("kq-consume t -n 4").prints(seq(1..=4));
    kq.sh("kq-consume t -n 0").prints("");
    kq.sh("kq-consume t -n 11").prints(seq(1..=10));
}

#[test]
fn chosen_partitions_are_read_once_and_in_written_order() {
    let kq = ten_records();
    kq.sh("kq-consume t -p 1").prints_merged(seq([2, 5, 8]));
    kq.sh("kq-consume t -p 2 -p 0 -p 2").prints_merged(seq([1, 3, 4, 6, 7, 9, 10]));
}

#[test]
fn the_starting_offset_applies_to_each_partition() {
    let kq = ten_records();
    kq.sh("kq-consume t -o beginning").prints_merged(seq(1..=10));
    kq.sh("kq-consume t -o end").prints("");
    kq.sh("kq-consume t -o 2").prints_merged(seq(7..=10));
    kq.sh("kq-consume t -o 4").prints("");
    kq.sh("kq-consume t -o -1").prints_merged(seq(8..=10));
    kq.sh("kq-consume t -o -99").prints_merged(seq(1..=10));
    kq.sh("kq-consume t -o -2 -p 0 -n 1").prints_merged("7\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn several_topics_each_keep_their_order() {
    let kq = ten_records();
    kq.sh("seq 11 15 | kq-produce u --partitions 2; kq-consume t u t -f '%t %s\n' >both").ok();
    kq.sh("sed -n 's/^t //p' both; sed -n 's/^u //p' both").prints(seq(1..=15));
    kq.sh("kq-consume t u -n 12 | wc -l").prints("12\n");
    assert!(kq.sh("kq-consume t missing").fails(1, "no topic 'missing'").stdout.is_empty());
}

#[test]
fn a_key_separator_is_printed_even_without_a_key() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -k alice -m tea; kq-produce t -m water").ok();
    kq.sh(r"kq-consume t -K '\t'").prints("alice\ttea\n\twater\n");
}

#[test]
fn a_format_has_kcats_tokens_and_adds_no_newline() {
    let kq = Kq::new();
    kq.sh(
        "kq-produce t --partitions 2 -p 1 -k key -H a=1 -H b=2 -m value; kq-produce t -p 1 -m ''",
    )
    .ok();
    kq.sh("kq-consume t -f '%t/%p/%o %k:%K %s:%S %h 100%%;'")
        .prints("t/1/0 key:3 value:5 a=1,b=2 100%;t/1/1 :-1 :0  100%;");
    kq.sh(r"kq-consume t -n 1 -f '\n\t\r\0\\\xff'").prints(b"\n\t\r\0\\\xff");
    kq.sh("kq-consume t -f %z").fails(2, "%z");
}

#[test]
fn a_records_time_is_that_of_its_append() {
    let kq = Kq::new();
    let before = Timestamp::now().as_millisecond();
    kq.sh("kq-produce t --partitions 1 -m x").ok();
    let after = Timestamp::now().as_millisecond();
    let time: i64 = kq.sh("kq-consume t -f %T").ok().parse().unwrap();
    assert!((before..=after).contains(&time), "{time} is not in {before}..={after}");
    let written: Timestamp = kq.sh("kq-consume t -f %I").ok().parse().unwrap();
    assert_eq!(written.as_millisecond(), time);
}

#[test]
fn flags_that_contradict_each_other_are_wrong_usage() {
    let kq = ten_records();
    kq.sh("kq-consume t -g g -p 0").fails(2, "--partition");
    kq.sh("kq-consume t -g g -o 1").fails(2, "beginning or end");
    kq.sh("kq-consume t -g g -o -1").fails(2, "beginning or end");
    kq.sh("kq-consume t -K : -f %s").fails(2, "--format");
    assert!(kq.admin("group list").is_empty());
}
