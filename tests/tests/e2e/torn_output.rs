//! A group's output file after a write was cut short, and a reader that takes nothing.

use std::io::Read;

use kq_tests::{Kq, Signal, assert_same, seq, wait_until};
use rustix::io::ioctl_fionread;

#[test]
fn a_write_that_fails_leaves_no_part_of_a_record_in_the_file() {
    let kq = Kq::new();
    kq.sh("seq 100000 199999 | kq-produce t --partitions 1").ok();
    kq.sh("ulimit -f 400; kq-consume t -g g >>out").fails(1, "cannot write to stdout");
    assert!(kq.lag("g") > 0);
    kq.sh("kq-consume t -g g >>out").ok();
    kq.sh("sort -u out").prints(seq(100_000..200_000));
}

#[test]
fn a_failure_to_write_the_last_full_buffer_fails_the_run() {
    let kq = Kq::new();
    kq.sh("seq -f %0200000g 1 | kq-produce t --partitions 1").ok();
    for flags in ["", "-F", "-g g"] {
        kq.sh(format!("ulimit -f 100; kq-consume t {flags} >out")).fails(1, "File too large");
        assert_same(kq.read("out"), "");
    }
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn what_a_kill_left_of_a_record_is_not_joined_to_the_next() {
    let kq = Kq::new();
    kq.sh("seq 11 12 | kq-produce t --partitions 1; printf '10\\n1' >out").ok();
    kq.sh("kq-consume t -g g >>out").warns("ended in part of a record");
    kq.sh("kq-produce t -m 13; kq-consume t -g g >>out").ok();
    assert_same(kq.read("out"), "10\n1\n11\n12\n13\n");
}

#[test]
fn a_signal_while_the_pipe_is_full_loses_and_repeats_nothing() {
    let kq = Kq::new();
    kq.sh("seq 1000000 1099999 | kq-produce t --partitions 1").ok();
    let (member, mut pipe) = kq.exec("kq-consume t -g g -F").spawn_piped();
    wait_until("the pipe is full", || ioctl_fionread(&pipe).unwrap() > 50_000);
    member.signal(Signal::TERM);
    let mut printed = String::new();
    pipe.read_to_string(&mut printed).unwrap();
    member.finish().ok();
    assert_same(printed + &kq.sh("kq-consume t -g g").ok(), seq(1_000_000..1_100_000));
}
