//! Short commands on a store of ten times the input, beside the same on one of the input alone.

use super::{Scale, lag_is};
use crate::row::Row;
use crate::run::Run;

/// A store is named for how often it holds the input, and its group is half way through.
const SETUP: &str = "
    for times in 1 10; do
        export KQ_STORE=x$times
        kq-produce t $(yes in | head -n $times) --partitions 16
        kq-consume t -g g -n $((RECORDS * times / 2)) >/dev/null
    done";

pub fn rows(scale: Scale) -> Vec<Row> {
    let repeats = scale.pick(50, 2);
    let lines = ["one-record", "last", "lag"].map(|end| (end, Some(1.2)));
    vec![
        Row::new("tenfold", commands(10, repeats))
            .setup(SETUP)
            .beside(commands(1, repeats))
            .lines(lines),
    ]
}

/// Single records go to one partition, so that the others still end in a full batch.
fn commands(times: u32, repeats: u32) -> [Run; 3] {
    let run = |command| Run::exec(format!("{command} --store x{times}")).repeats(repeats);
    let last = format!(
        "test $(grep -cx x printed) = {repeats}; test $(grep -c customer printed) = {}",
        15 * repeats
    );
    // This also shows that every single record was stored.
    let lag = format!("RECORDS * {times} - RECORDS * {times} / 2 + (ROUND + 1) * {repeats}");
    [
        run("kq-produce t -p 0 -m x"),
        run("kq-consume t -o -1").check(last),
        run("kq-admin lag").check(lag_is(&lag, repeats)),
    ]
}
