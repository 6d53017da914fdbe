//! Damage that comes while a consumer is reading.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use kq_core::{ConsumerOptions, ErrorKind, Event, Store};
use kq_tests::{Kq, seq, wait_until};

/// Cuts the segment to `size` of its own, while a consumer is in the middle of its only batch.
fn cut_under_a_reader(input: &str, flags: &str, size: fn(u64) -> u64) {
    let kq = Kq::new();
    kq.write("input", input);
    kq.sh("kq-produce t input --partitions 1").ok();
    // Lines so long that the pipe is full after a few.
    let line = format!("kq-consume t {flags} -f \"%s$(printf %300s)\\n\"");
    let (consumer, mut pipe) = kq.exec(line).spawn_piped();
    let mut printed = vec![0];
    pipe.read_exact(&mut printed).expect("a record");

    let segment =
        File::options().write(true).open(kq.store().join("topics/t/0/00000000000000000000.log"));
    segment.and_then(|file| file.set_len(size(file.metadata()?.len()))).expect("it can be cut");
    pipe.read_to_end(&mut printed).expect("a pipe");
    consumer.wait().fails(1, "cut short");
    let printed = String::from_utf8_lossy(&printed);
    let records: Vec<_> = printed.lines().map(str::trim_end).collect();
    assert!(input.lines().take(records.len()).eq(records), "a record is wrong");
}

#[test]
fn a_segment_that_is_cut_under_a_reader_is_an_error_and_no_sigbus() {
    for flags in ["", "-g g"] {
        cut_under_a_reader(&seq(1..=20_000), flags, |_| 0);
    }
}

#[test]
fn a_cut_within_the_last_page_is_not_read_as_zeros() {
    cut_under_a_reader(&seq(1..=20_000), "", |size| size / 4096 * 4096 + 1);
}

#[test]
fn records_that_were_cut_after_their_poll_are_not_committed() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1").ok();
    let options = ConsumerOptions::new(["t".parse().unwrap()]).group("g".parse().unwrap());
    let mut consumer = Store::open(kq.store()).unwrap().consumer(options).unwrap();
    wait_until("it has records", || matches!(consumer.poll(Duration::ZERO), Ok(Event::Records(_))));
    kq.sh("truncate -s -2 store/topics/t/0/*.log").ok();
    assert_eq!(consumer.commit().unwrap_err().kind(), ErrorKind::Damaged);
    drop(consumer);
    assert_eq!(kq.lag("g"), 3);
}
