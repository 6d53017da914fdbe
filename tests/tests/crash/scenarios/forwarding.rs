//! Copies, and results that go to another store.

use super::{keyed, lines, topic};
use crate::step::{Step, given, killed, tried};

const FAR: &str = "data/far";

fn forward(flags: &str) -> String {
    format!("kq-consume t -g g --to t --to-store {FAR} {flags}")
}

fn both_topics() -> [Step; 2] {
    [topic("t --partitions 2"), topic(&format!("t --partitions 2 --store {FAR}"))]
}

pub fn copies() -> Vec<Step> {
    vec![
        topic("t --partitions 2"),
        given("kq-produce t -K :").fed(keyed(0..4, 10, 3)),
        tried("kq-consume t -g g --to u"),
    ]
}

/// The other store gets each record once, whatever the first one remembers after a crash.
pub fn forwarding() -> Vec<Step> {
    let steps = [
        given("kq-produce t -K :").fed(keyed(0..4, 10, 3)),
        tried(&forward("")).judged_by(FAR),
        given("kq-produce t -K :").fed(keyed(4..8, 10, 3)),
        tried(&forward("--batch 2 -- cat")).judged_by(FAR),
    ];
    both_topics().into_iter().chain(steps).collect()
}

/// The first store stays sound, and the group ends at the right commits.
pub fn noting() -> Vec<Step> {
    let steps = [given("kq-produce t").fed(lines(0..2, 10)), tried(&forward(""))];
    both_topics().into_iter().chain(steps).collect()
}

/// A member has died in its append, and its successor settles that transaction.
pub fn settling() -> Vec<Step> {
    let steps = [
        given("kq-produce t").fed(lines(0..2, 10)),
        given(&forward("")),
        given("kq-produce t").fed(lines(2..4, 10)),
        killed(&forward(""), 1, "head").judged_by(FAR),
        tried(&forward("")).judged_by(FAR),
    ];
    both_topics().into_iter().chain(steps).collect()
}
