//! Pausing and resuming a group, in a store and in its backup, and taking a group off a topic.

use super::{lines, topic};
use crate::step::{Step, given, killed, tried};

const PAUSE: &str = "kq-admin group pause g";
const RESUME: &str = "kq-admin group resume g";

pub fn pauses() -> Vec<Step> {
    vec![
        topic("t --partitions 2"),
        given("kq-produce t").fed(lines(0..4, 10)),
        given("kq-consume t -g g -n 2"),
        tried(PAUSE).atomic(),
        tried("kq-consume t -g g").atomic(),
        given("kq-admin group reset g --to-earliest --execute"),
        tried(RESUME).atomic(),
        // Each dies between its change and the sync, and the next has only that sync left to do.
        killed(PAUSE, 1, "paused"),
        tried(PAUSE).atomic(),
        killed(RESUME, 1, "paused"),
        tried(RESUME).atomic(),
        given("kq-consume t -g g"),
    ]
}

pub fn backups_of_pauses() -> Vec<Step> {
    let command = "kq-admin backup copy";
    let backup = || tried(command).judged_by("copy").atomic();
    vec![
        topic("t"),
        given("kq-consume t -g g"),
        given(PAUSE),
        backup(),
        given(RESUME),
        killed(command, 1, "paused"),
        backup(),
    ]
}

/// A group that came back to the topic after a power cut would find its results lost.
pub fn leaving_a_topic() -> Vec<Step> {
    vec![
        given("kq-produce t --partitions 1 -m 1"),
        given("kq-produce u --partitions 1 -m 2"),
        given("kq-consume t u -g g --to out -- cat"),
        tried("kq-admin group delete g -t u --execute").once(),
        given("kq-consume t -g g --to out -- cat"),
    ]
}
