//! Storing exactly once: `--id`, `--atomic`, a command as input, and `--to`.

mod atomic;
#[cfg(not(feature = "kafka"))]
mod command;
mod copies;
#[cfg(not(feature = "kafka"))]
mod crashes;
mod forwarding;
#[cfg(not(feature = "kafka"))]
mod library;
#[cfg(not(feature = "kafka"))]
mod many_names;
#[cfg(not(feature = "kafka"))]
mod named;
mod results;

use std::thread;
use std::time::Duration;

use kq_tests::{Child, Kq, ordered_partitions, seq};

/// A store whose topic `t` has the records from 1 to `count`, in a folder on three partitions.
fn topic_with(count: u64) -> Kq {
    let kq = Kq::new();
    kq.sh(format!("kq-produce t {}", ordered_partitions(3))).stdin(seq(1..=count)).ok();
    kq
}

fn count(kq: &Kq, topic: &str) -> u64 {
    kq.ends(topic).iter().sum()
}

/// Sends more than a pipe and a stripe hold, so the producer has some of it on the disk. The lines
/// are long, since it is their number that takes time. Returns what was sent.
fn flood(producer: &Child) -> String {
    let lines: String = (0..4000).map(|number| format!("{number:0999}\n")).collect();
    producer.send(&lines);
    lines
}

/// Lets others work for a while that the seed picks, which no outcome depends on.
fn for_a_moment(random: &mut fastrand::Rng) {
    thread::sleep(Duration::from_micros(random.u64(..40_000)));
}
