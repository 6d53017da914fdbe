//! SIGINT and SIGTERM: a clean finish, and the exit code that goes with it.

use std::io::{self, Read};

use kq_tests::{Kq, Signal, assert_same, ordered_partitions, seq, wait_until};

const SIGNALS: [(Signal, i32); 2] = [(Signal::INT, 130), (Signal::TERM, 143)];

#[test]
fn a_signalled_producer_keeps_its_whole_lines_and_says_how_many() {
    for (signal, code) in SIGNALS {
        let kq = Kq::new();
        let producer = kq.spawn("kq-produce t --partitions 2 --print-offsets");
        producer.send("1\n2\n3\nunfinished");
        producer.wait_for_lines(3);
        producer.stop(signal).fails(code, "stored 3 records");
        kq.sh("kq-consume t").prints_merged(seq(1..=3));
    }
}

#[test]
fn a_producer_signalled_in_full_flow_has_stored_exactly_what_it_says() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 3; mkfifo flow").ok();
    let _source = kq.spawn("seq 999999999 >flow");
    let producer = kq.spawn("kq-produce t <flow");
    wait_until("records are stored", || kq.ends("t")[0] > 0);
    let stored = producer.stop(Signal::TERM).fails(143, "stored").stored();
    assert_eq!(kq.ends("t").iter().sum::<u64>(), stored);
    kq.sh("kq-consume t -o -1").prints_merged(seq(stored - 2..=stored));
}

#[test]
fn a_signal_is_how_following_ends() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m x").ok();
    for (signal, _) in SIGNALS {
        for topic in ["t", "missing"] {
            let follower = kq.spawn(format!("kq-consume {topic} -F"));
            follower.wait_until_asleep();
            follower.stop(signal).ok();
        }
    }
}

#[test]
fn a_signalled_member_commits_what_it_printed_and_the_next_run_has_the_rest() {
    let kq = Kq::new();
    let partitions = ordered_partitions(3);
    let records = kq.sh(format!("seq -f %0999g 8000 | tee in; kq-produce t in {partitions}")).ok();
    for (signal, code) in SIGNALS {
        let command = format!("kq-consume t -g g{code}");
        let (member, mut pipe) = kq.exec(&command).spawn_piped();
        pipe.read_exact(&mut [0]).unwrap();
        member.signal(signal);
        let printed = io::read_to_string(pipe).unwrap();
        member.wait().exits(code);
        let rest = kq.sh(&command).ok();
        assert!(!rest.is_empty());
        assert_same(printed + &rest, &records[1..]);
    }
}

#[test]
fn a_second_signal_ends_a_run_that_waits_for_its_reader() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 1").ok();
    let (member, mut pipe) = kq.exec("kq-consume t -g g -F").spawn_piped();
    pipe.read_exact(&mut [0]).unwrap();
    wait_until("it ends", || {
        member.signal(Signal::INT);
        !member.is_running()
    });
    member.wait().exits(130);
    kq.sh("kq-consume t -g g").prints(seq(1..=5));
}
