//! Producing under a quota. A short `message.timeout.ms` stands in for the default.

use kq_tests::{Kq, assert_same};

/// Writes lines of 1 KB to the file `in`, and limits the client `name` to `rate` bytes a second.
fn prepare(kq: &Kq, lines: usize, name: &str, rate: u64) -> String {
    let client = format!("--entity-type clients --entity-name {name}");
    kq.kafka(format!("run configs --alter {client} --add-config producer_byte_rate={rate}")).ok();
    let input: String = (0..lines).map(|n| format!("{n:0999}\n")).collect();
    kq.write("in", &input);
    input
}

#[test]
fn records_wait_for_as_long_as_others_are_being_stored() {
    let kq = Kq::new();
    let input = prepare(&kq, 12_000, "slow", 500_000);
    let settings = "-X client.id=slow -X batch.size=100000 -X message.timeout.ms=6000";
    kq.sh(format!("kq-produce t in --partitions 1 {settings}; kq-consume t")).prints(input);
}

#[test]
fn a_lack_of_progress_fails_and_leaves_a_prefix() {
    let kq = Kq::new();
    let input = prepare(&kq, 5000, "stalled", 1000);
    // The broker reads the rest of the muted connection long after this test, so no other has this topic.
    let settings = "-X client.id=stalled -X message.timeout.ms=2000";
    let run = kq.sh(format!("kq-produce stalled in --partitions 1 {settings}"));
    let stored = run.fails(1, "no record was acknowledged for 2s").stored() as usize;
    let read = kq.sh("kq-consume stalled").ok();
    assert!((stored * 1000..input.len()).contains(&read.len()));
    assert_same(&read, &input[..read.len()]);
}
