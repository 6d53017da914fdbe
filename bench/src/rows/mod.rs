//! What is measured. [`Lab`](crate::lab::Lab) says what the commands find around them.

mod acks;
mod bulk;
mod files;
mod find;
mod follow;
mod grown;
mod handlers;
mod json;
#[cfg(feature = "kafka")]
mod kafka;
mod once;
mod queues;
mod shapes;
mod short;
mod slow;
mod survey;
mod takeover;
mod turns;

use std::time::Duration;

pub use self::queues::peer_lines;
use crate::report::Beside;
use crate::row::Row;
use crate::run::Run;

pub struct Table {
    pub name: &'static str,
    pub beside: Beside,
    pub rows: Vec<Row>,
}

/// The rows that the project's goals are about. The name `headline` picks them.
pub const HEADLINE: [&str; 16] = [
    "load-3",
    "load-16-keyed",
    "load-16-key-field",
    "drain-1-pipe",
    "drain-16-pipe",
    "drain-16-file",
    "10-bytes",
    "1024-partitions",
    "turn",
    "slow-ack-1",
    "slow-keyed-1",
    "slow-ack-32",
    "slow-keyed-32",
    "slow-8-loops",
    "slow-to-16",
    "redis-always-ack",
];

/// The size of the work that does not follow from the size of the input.
#[derive(Clone, Copy)]
pub enum Scale {
    Full,
    Smoke,
}

impl Scale {
    fn pick<T>(self, full: T, smoke: T) -> T {
        match self {
            Self::Full => full,
            Self::Smoke => smoke,
        }
    }

    /// How long running writers go on, in each round.
    fn writing_time(self) -> Duration {
        Duration::from_millis(self.pick(1000, 10))
    }
}

pub fn all(scale: Scale) -> Vec<Table> {
    let table = |name, beside, rows: Vec<Vec<Row>>| Table {
        name,
        beside,
        rows: rows.into_iter().flatten().collect(),
    };
    let floor = vec![
        bulk::rows(),
        json::rows(),
        find::rows(),
        once::rows(),
        short::rows(scale),
        handlers::rows(scale),
    ];
    let shapes = vec![shapes::rows(), grown::rows(scale), survey::rows(scale)];
    let waits = vec![follow::rows(scale), turns::rows(scale), takeover::rows()];
    vec![
        table("floor", Beside::Baseline, floor),
        table("shapes", Beside::Baseline, shapes),
        table("files", Beside::Baseline, vec![files::rows(scale)]),
        table("waits", Beside::Baseline, waits),
        table("slow-disk", Beside::Flushes, vec![slow::rows(scale)]),
        table("peers", Beside::Peer, vec![queues::rows(), acks::rows(scale)]),
        #[cfg(feature = "kafka")]
        table("on-kafka", Beside::Baseline, vec![kafka::rows()]),
    ]
}

const MANY_WRITERS: usize = 32;

const COPY: &str = "cat in >out";
const SYNCED_COPY: &str = "cat in >out; sync -d out";

/// The command that loads the input into a new topic `t`.
fn fill(partitions: u32) -> String {
    format!("kq-produce t in --partitions {partitions}")
}

/// A script that runs the command so many times in each of eight loops at once.
fn in_eight_loops(command: &str, turns: u32) -> String {
    format!("for loop in $(seq 8); do for turn in $(seq {turns}); do {command}; done & done; wait")
}

/// A script that copies the input to `out`.
fn to_file(script: &str) -> Run {
    Run::shell(script).before("rm -f out").check("test ! -s printed; cmp out in")
}

/// A command that prints as many lines as the file `count` says.
fn counted(command: &str) -> Run {
    Run::shell(format!("{command} | wc -l")).check("cmp printed count")
}

/// The same for a new group, which must also commit them.
fn group_into_pipe(flags: &str) -> Run {
    counted(&format!("kq-consume t -g g$ROUND{flags}"))
        .check(format!("cmp printed count; {IS_COMMITTED}"))
}

const IS_COMMITTED: &str =
    r#"kq-admin group list --json | grep "\"g$ROUND\"" | grep -q '"lag":0[,}]'"#;

/// The check that each of so many runs of `kq-admin lag` found this much for the group `g`.
fn lag_is(lag: &str, repeats: u32) -> String {
    let total = r#"awk '$1 == "g" { sum += $6 } END { printf "%.0f", sum }' printed"#;
    format!("test $({total}) = $((({lag}) * {repeats}))")
}

/// The least of the times that so many in a hundred do not exceed. There must be at least one.
fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}
