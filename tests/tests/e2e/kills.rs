//! A producer that is killed or fails leaves a prefix of its input, and nothing to repair.

use std::thread;
use std::time::Duration;

use kq_tests::{Kq, Signal, assert_same, seq};

/// Lets a producer work for a while that the seed picks, which no outcome depends on.
fn for_a_moment(random: &mut fastrand::Rng) {
    thread::sleep(Duration::from_micros(random.u64(..20_000)));
}

#[test]
fn killed_producers_leave_a_prefix_with_every_offset_that_they_printed() {
    let (kq, mut random) = (Kq::new(), fastrand::Rng::with_seed(1));
    kq.sh("kq-admin topic create t --partitions 3 --segment-size 2K").ok();
    let follower = kq.spawn("kq-consume t -F");
    let mut stored = 0;
    for _ in 0..30 {
        let (producer, mut sent) = (kq.spawn("kq-produce t --print-offsets"), stored);
        let bursts = random.usize(1..5);
        for burst in 1..=bursts {
            let count = random.u64(1..3000);
            producer.send(seq(sent..sent + count));
            sent += count;
            if burst == 1 && bursts > 1 {
                producer.wait_for_lines(1);
            }
            for_a_moment(&mut random);
        }
        let printed = producer.stop(Signal::KILL).text();

        // Each round goes on from the last record stored, so the topic counts without a gap.
        let new = kq.sh(r"kq-consume t -g audit -f '%s %p\t%o\n'").ok();
        let numbers = stored..stored + new.lines().count() as u64;
        let place = |n: u64| format!("{}\t{}\n", n % 3, n / 3);
        assert_same(&new, numbers.clone().map(|n| format!("{n} {}", place(n))).collect::<String>());
        let places: String = numbers.clone().map(place).collect();
        assert_same(&printed, &places[..printed.len().min(places.len())]);
        stored = numbers.end;
    }
    kq.sh(format!("kq-produce t -m {stored}; kq-consume t")).prints(seq(0..=stored));
    follower.wait_for_lines(stored as usize + 1);
    follower.stop(Signal::TERM).prints(seq(0..=stored));
}

#[test]
fn a_producer_killed_while_it_makes_the_store_leaves_nothing_in_the_way() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..30 {
        let kq = Kq::new();
        let producer = kq.spawn("kq-produce t --partitions 3 -m 1 -m 2");
        for_a_moment(&mut random);
        producer.stop(Signal::KILL);
        let all = kq.sh("kq-produce t --partitions 3 -m next; kq-consume t").ok();
        assert!(["next\n", "1\nnext\n", "1\n2\nnext\n"].contains(&&*all), "{all:?}");
    }
}

#[test]
fn a_write_that_fails_leaves_exactly_the_records_that_the_run_reports() {
    let kq = Kq::new();
    let producer = kq.sh("ulimit -f 100; exec kq-produce t --partitions 3");
    kq.sh("kq-produce t --partitions 3 -m 0").ok();
    let run = producer.stdin(seq(1..=100_000)).fails(1, "File too large");
    let stored = run.stored();
    assert!(stored < 100_000);
    kq.sh("kq-consume t").prints(seq(0..=stored));
    kq.sh("kq-produce t").stdin(seq(stored + 1..=100_000)).ok();
    kq.sh("kq-consume t").prints(seq(0..=100_000));
}
