//! Commands that do so little that starting them is much of their cost.

use super::fill;
use crate::row::Row;
use crate::run::Run;

const REPEATS: u32 = 200;

pub fn rows() -> Vec<Row> {
    vec![one_record().goal(0.8), idle_cron().goal(2.5), lag().goal(2.5)]
}

fn one_record() -> Row {
    let holds_all = |list| {
        format!("test ! -s printed; test $({list} | grep -cx x) = $(((ROUND + 1) * {REPEATS}))")
    };
    let kq = Run::exec("kq-produce t -m x").check(holds_all("kq-consume t"));
    let baseline = Run::shell("echo x >>f && sync -d f").check(holds_all("cat f"));
    Row::new("one-record", kq.repeats(REPEATS))
        .setup("kq-admin topic create t")
        .beside(baseline.repeats(REPEATS))
}

fn idle_cron() -> Row {
    Row::new("idle-cron", Run::exec("kq-consume t -g g").repeats(REPEATS))
        .setup(fill(16) + "; kq-consume t -g g >/dev/null")
        .beside(nothing())
}

/// Half way through, so that the age of each partition has to be looked up.
fn lag() -> Row {
    let total = "awk '$1 == \"g\" { sum += $6 } END { printf \"%.0f\", sum }' printed";
    let check = format!("test $({total}) = $(((RECORDS - RECORDS / 2) * {REPEATS}))");
    Row::new("lag", Run::exec("kq-admin lag").repeats(REPEATS).check(check))
        .setup(fill(16) + "; kq-consume t -g g -n $((RECORDS / 2)) >/dev/null")
        .beside(nothing())
}

fn nothing() -> Run {
    Run::exec("true").repeats(REPEATS)
}
