//! `lag` on a large store: 100 topics of 16 partitions, each read by 10 groups.

use super::Scale;
use crate::row::Row;
use crate::run::Run;

const REPEATS: u32 = 5;

/// Eleven appends to each topic, of a hundredth of the input in all. Group N has read the first N, so
/// no two groups wait at the same batch, and each of the 16,000 rows has an age of its own to look up.
const SETUP: &str = "
    head -n $(((RECORDS / 17600 + 1) * 16)) in >part
    topics=$(seq -f t%g $TOPICS)
    for n in $(seq 11); do
        for topic in $topics; do kq-produce $topic part --partitions 16; done
        test $n = 11 || kq-consume $topics -g g$n >/dev/null
    done
    ls store/topics/*/head store/groups/*/*/offsets >list";

const CHECK: &str = "
    test ! -s printed
    test $(awk '$7 ~ /^[0-9]/ { rows++; sum += $6 } END { print rows \":\" sum }' out) \
        = $((TOPICS * 160)):$((TOPICS * 55 * $(wc -l <part)))";

pub fn rows(scale: Scale) -> Vec<Row> {
    let sized = |script| format!("TOPICS={}{script}", scale.pick(100, 2));
    let kq = Run::shell("kq-admin lag >out").check(sized(CHECK));
    let baseline = Run::shell("cat $(cat list) >/dev/null");
    let row = Row::new("lag-100-topics", kq.repeats(REPEATS)).setup(sized(SETUP));
    vec![row.beside(baseline.repeats(REPEATS)).goal(10.0)]
}
