//! `--since` and `--until` go by records' own times, which come in any order.

use fastrand::Rng;
use kq_tests::{Kq, Signal, seq};

/// Each record's value is its time in seconds.
fn produce(kq: &Kq, seconds: &[u64]) {
    let envelope = |time| format!("{{\"ts\":{time}000,\"payload\":\"{time}\"}}\n");
    let envelopes: String = seconds.iter().map(envelope).collect();
    kq.sh("kq-produce t --partitions 3 -i envelope").stdin(envelopes).ok();
}

#[test]
fn a_period_holds_its_start_and_not_its_end() {
    let (kq, mut random, mut all) = (Kq::new(), Rng::with_seed(1), Vec::new());
    for range in [10..20, 30..40, 1..50, 20..21, 10..20] {
        let times: Vec<_> = (0..60).map(|_| random.u64(range.clone())).collect();
        produce(&kq, &times);
        all.extend(times);
    }
    let periods = [
        ("--since @20", 20..99),
        ("--until @20", 0..20),
        ("--since @19 --until '1970-01-01 00:00:31'", 19..31),
        ("--since @20 --until @20", 0..0),
        ("--since 1h", 0..0),
    ];
    for (flags, period) in periods {
        let expected = all.iter().copied().filter(|time| period.contains(time));
        kq.sh(format!("kq-consume t {flags}")).prints_merged(seq(expected));
    }
}

#[test]
fn a_date_is_in_local_time_and_a_duration_counts_back_from_now() {
    let kq = Kq::new();
    produce(&kq, &[79_199, 79_200]);
    kq.sh("kq-produce t -m now").ok();
    kq.sh("kq-consume t --since 1970-01-02 --until 1h").env("TZ", "EET-2").prints("79200\n");
    kq.sh("kq-consume t --since 1h").prints("now\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn batches_outside_the_period_are_not_read() {
    let kq = Kq::new();
    produce(&kq, &[1_111_111]);
    produce(&kq, &[2_222_222; 3]);
    let segment = kq.sh("ls store/topics/t/0/*.log").ok();
    let mut bytes = kq.read(segment.trim_end());
    let value = bytes.windows(7).position(|bytes| bytes == b"1111111").unwrap();
    bytes[value] = b'3';
    kq.write(segment.trim_end(), bytes);
    kq.sh("kq-consume t").fails(1, "a batch fails its checksum");
    kq.sh("kq-consume t --since @2000000").prints(seq([2_222_222; 3]));
}

#[test]
fn a_follower_goes_on_past_a_later_record() {
    let kq = Kq::new();
    produce(&kq, &[1, 9]);
    let follower = kq.spawn("kq-consume t --until @5 -F");
    follower.wait_for_lines(1);
    produce(&kq, &[8, 8, 8]);
    produce(&kq, &[7, 2]);
    follower.wait_for_lines(2);
    follower.stop(Signal::TERM).prints("1\n2\n");
}

#[test]
fn a_period_is_not_for_a_group_and_cannot_run_backwards() {
    let kq = Kq::new();
    kq.sh("kq-consume t --since 1h -g g").fails(2, "cannot be used with");
    kq.sh("kq-consume t --since 1h --until 2h").fails(2, "--since is later than --until");
    kq.sh("kq-consume t --until 25/12/2026").fails(2, "expected a moment");
}
