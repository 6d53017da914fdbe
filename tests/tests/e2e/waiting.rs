//! When a record's turn comes: `--delay`, `--linger`, and the order of several topics.

use std::time::{Duration, Instant};

use kq_tests::{Kq, Signal, seq, wait_for};

#[test]
fn a_run_leaves_the_records_that_are_not_due() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1").stdin(seq(0..3)).ok();
    for reader in ["", "-g print", "-g pipe | cat", "-g run -- cat"] {
        kq.sh(format!("kq-consume t --delay 1h {reader}")).prints("");
    }
    assert_eq!(["print", "pipe", "run"].map(|group| kq.lag(group)), [3; 3]);
    wait_for(seq(0..3), || kq.sh("kq-consume t --delay 100ms -g run -- cat").ok());
}

#[test]
fn a_follower_hands_each_record_over_when_it_is_due_and_no_sooner() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2").ok();
    for reader in ["", "-g g -- cat"] {
        let follower = kq.spawn(format!("kq-consume t -F --delay 300ms {reader}"));
        let before = kq.ends("t").iter().sum::<u64>() as usize;
        follower.wait_for_lines(before);
        for count in 1..=2 {
            let began = Instant::now();
            kq.sh("kq-produce t -m later").ok();
            follower.wait_for_lines(before + count);
            assert!(began.elapsed() >= Duration::from_millis(299), "{reader}");
        }
        follower.stop(Signal::TERM).exits(0);
    }
}

#[test]
fn a_signal_never_waits_for_a_delayed_record() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m later").ok();
    let follower = kq.spawn("kq-consume t -g g -F --delay 1h -- cat");
    wait_for(true, || kq.sh("kq-admin group describe g --json").run().text().contains("t:0"));
    wait_for(1, || kq.lag("g"));
    follower.stop(Signal::TERM).prints("");
    assert_eq!(kq.lag("g"), 1);
}

#[cfg(not(feature = "kafka"))]
#[test]
fn the_delay_counts_from_the_append_and_not_from_a_records_own_time() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -i envelope").stdin(r#"{"ts":1000,"payload":"old"}"#).ok();
    kq.sh("kq-consume t --delay 1h").prints("");
}

#[test]
fn a_batch_lingers_until_it_is_full() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1").stdin(seq(0..4)).ok();
    let follower = kq.spawn("kq-consume t -g g -F --batch 3 --linger 1h -- xargs");
    follower.wait_for_lines(1);
    for value in 4..7 {
        kq.sh(format!("kq-produce t -m {value}")).ok();
    }
    follower.wait_for_lines(2);
    follower.stop(Signal::TERM).prints("0 1 2\n3 4 5\n");
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn a_batch_that_does_not_fill_runs_when_its_time_is_up_or_its_limit_is_reached() {
    let kq = Kq::new();
    let began = Instant::now();
    kq.sh("kq-produce t --partitions 1").stdin(seq(0..2)).ok();
    let follower = kq.spawn("kq-consume t -g g -F --batch 500 --linger 400ms -- xargs");
    follower.wait_for_lines(1);
    assert!(began.elapsed() >= Duration::from_millis(399));
    follower.stop(Signal::TERM).prints("0 1\n");

    kq.sh("kq-consume t -g other -F -n 2 --batch all --linger 1h -- xargs").prints("0 1\n");
    kq.sh("kq-consume t -g g --batch 5 --linger 1s -- cat").fails(2, "--linger needs -F");
    kq.sh("kq-consume t -g g -F --linger 1s -- cat").fails(2, "--batch");
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_backlog_does_not_linger() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1").stdin(seq(0..4)).ok();
    let follower = kq.spawn("shift-clock 7200 kq-consume t -g g -F --batch 3 --linger 1h -- xargs");
    follower.wait_for_lines(2);
}

#[cfg(not(feature = "kafka"))]
#[test]
fn several_topics_are_read_in_the_order_of_their_appends() {
    let kq = Kq::new();
    let appends =
        [("b", 0..1), ("a", 1..3000), ("c", 3000..3001), ("b", 3001..3005), ("a", 3005..3006)];
    for (topic, values) in appends {
        kq.sh(format!("kq-produce {topic} --partitions 2")).stdin(seq(values)).ok();
        // An append's time is in milliseconds, so the next must not fall into the same one.
        let appended = Instant::now();
        kq_tests::wait_until("the clock moves", || appended.elapsed() > Duration::from_millis(1));
    }
    for reader in ["", "-g print", "-F -n 3006", "-g run --batch 500 -- cat"] {
        kq.sh(format!("kq-consume a b c {reader}")).prints(seq(0..3006));
    }
}

#[cfg(feature = "kafka")]
#[test]
fn topics_take_turns() {
    let kq = Kq::new();
    kq.sh("kq-produce a --partitions 1").stdin(seq(0..50_000)).ok();
    kq.sh("kq-produce b --partitions 1 -m late").ok();
    let first = kq.sh("kq-consume a b -g g -n 1000 -- cat").ok();
    assert!(first.contains("late"));
}
