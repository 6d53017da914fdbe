//! The whole input into a topic, and out again.

use super::fill;
use crate::row::Row;
use crate::run::Run;

const COPY: &str = "cat in >out";
const SYNCED_COPY: &str = "cat in >out; sync -d out";

pub fn rows() -> Vec<Row> {
    vec![
        load("load-1", fill(1), "").goal(0.9),
        load("load-3", fill(3), "").goal(0.9),
        load("load-16-keyed", fill(16) + " -K ,", "-K ,").goal(1.25),
        drain_to_pipe(3).goal(1.0),
        drain_to_pipe(16).goal(0.6),
        Row::new("drain-16-file", to_file("kq-consume t >out"))
            .setup(fill(16))
            .beside(to_file(COPY))
            .goal(1.2),
        // A group syncs the file before it commits.
        Row::new("drain-16-file-group", to_file("kq-consume t -g g$ROUND >out"))
            .setup(fill(16))
            .beside(to_file(SYNCED_COPY)),
    ]
}

/// With `flags`, `kq-consume` must give the input back.
fn load(name: &str, command: String, flags: &str) -> Row {
    let check = format!("test ! -s printed; kq-consume t {flags} | cmp - in");
    let kq = Run::exec(command).before("rm -rf store").check(check);
    Row::new(name, kq).beside(to_file(SYNCED_COPY))
}

fn drain_to_pipe(partitions: u32) -> Row {
    let counted = r#"test "$(cat printed)" = $RECORDS"#;
    let committed = r#"kq-admin group list --json | grep "\"g$ROUND\"" | grep -q '"lag":0[,}]'"#;
    let kq = Run::shell("kq-consume t -g g$ROUND | wc -l").check(format!("{counted}; {committed}"));
    Row::new(format!("drain-{partitions}-pipe"), kq)
        .setup(fill(partitions))
        .beside(Run::shell("cat in | wc -l").check(counted))
}

fn to_file(script: &str) -> Run {
    Run::shell(script).before("rm -f out").check("test ! -s printed; cmp out in")
}
