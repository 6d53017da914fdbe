//! A command for each record: what starting it costs, what running several or keeping one up
//! gains, and what a stuck key does to memory.

use super::Scale;
use crate::row::Row;
use crate::run::Run;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

pub fn rows(scale: Scale) -> Vec<Row> {
    vec![
        beside_xargs(1, scale).goal(0.85).rounds(5),
        beside_xargs(2, scale).goal(0.85).rounds(5),
        threads().goal(0.6).long(3),
        jobs(scale).goal(0.0714).long(1),
        worker("worker", "", "shout.py", 10, scale),
        worker("worker-to", "--to out$ROUND", "shout.py", 10, scale),
        worker("worker-batch", "--batch 1000", "total.py", 200, scale),
        stuck_once().long(1),
        stuck_often().long(1),
    ]
}

/// A run in a new group, which must leave nothing waiting.
fn drain(group: &str, arguments: &str) -> Run {
    Run::shell(format!("kq-consume t -g {group}$ROUND {arguments}"))
        .check(format!("test ! -s printed; {}", is_drained(group)))
}

fn is_drained(group: &str) -> String {
    format!(r#"kq-admin lag {group}$ROUND | awk 'NR > 1 {{ n += $6 }} END {{ exit NR < 2 || n }}'"#)
}

fn beside_xargs(jobs: u32, scale: Scale) -> Row {
    Row::new(format!("handlers-{jobs}"), drain("g", &format!("-j {jobs} -- true")))
        .setup(format!(
            "seq {} >numbers; kq-produce t numbers --partitions 1",
            scale.pick(2000, 20)
        ))
        .beside(Run::shell(format!("xargs -n1 -P{jobs} true <numbers")))
}

fn threads() -> Row {
    Row::new("handlers-threads", drain("two", "--threads 2 -- sleep 0.1"))
        .setup("seq 10 | kq-produce t --partitions 2")
        .beside(drain("one", "-- sleep 0.1"))
}

/// A key's two records are neighbours, so they would overlap if anything let them.
fn jobs(scale: Scale) -> Row {
    let setup = r#"
        seq 0 63 | awk '{ print int($1 / 2) ":" $1 }' | kq-produce t --partitions 1 -K :
        seq 0 63 | awk '{ for (i = 0; i < 2; i++) print int($1 / 2), $1 }' >in-turn
        echo 'echo $KQ_KEY $1 >>log; sleep NAP; echo $KQ_KEY $1 >>log' >work"#;
    let setup = setup.replace("NAP", scale.pick("0.2", "0"));
    let side = |group, jobs| {
        drain(group, &format!("-j {jobs} -- sh work {{}}"))
            .before("rm -f log")
            .check("test ! -s printed; sort -sn -k1,1 log | cmp - in-turn")
    };
    Row::new("handlers-jobs", side("many", 16)).setup(setup).beside(side("one", 1))
}

/// One of the manual's Python workers gets `factor` times as many records as the handler `true`. So it
/// is that many times as fast if the two take the same time.
fn worker(name: &str, flags: &str, file: &str, factor: u32, scale: Scale) -> Row {
    let few = scale.pick(2000, 5);
    let many = few * factor;
    let setup = format!(
        r#"sed -n "/^\$ cat >{file} /,/^> END/ {{ /END/d; s/^> //p; }}" '{MANUAL}'/*/*.md >{file}
        seq {many} | kq-produce t --partitions 1
        seq {few} | kq-produce few --partitions 1
        ln -s "$(python3 -c 'import sys; print(sys.executable)')" python"#
    );
    let mut kq = drain("g", &format!("--worker {flags} -- ./python {file} 2>log"));
    if flags.contains("--to") {
        kq = kq.check(format!("seq {many} >results; kq-consume out$ROUND | cmp - results"));
    }
    let handler = Run::shell("kq-consume few -g h$ROUND -- true").check(is_drained("h"));
    Row::new(name, kq).setup(setup).beside(handler).needs(&["python3"]).goal(1.0).rounds(5)
}

/// The first record is stuck until the batch with the last one frees it, so all others pass it.
fn stuck_once() -> Row {
    let setup = r#"
        kq-produce t --partitions 1 -k stuck -m first
        { seq $((RECORDS * 10)); echo last; } | kq-produce t
        mkfifo gate
        echo 'case $(tail -n 1) in first) cat gate ;; last) : >gate ;; esac' >work"#;
    Row::new("stuck-key-once", drain("g", "-j 2 --batch 100000 -- sh work")).setup(setup)
}

/// Only one record in a hundred has another key, so a member that looked on and on for those would
/// come to hold the whole backlog. The time-out ends the run.
fn stuck_often() -> Row {
    let setup = r#"
        seq $((RECORDS * 10)) | awk '{ print (NR % 100 ? "stuck" : NR) ":" $1 }' |
            kq-produce t --partitions 1 -K :
        echo 'test $KQ_KEY != stuck || sleep 100' >work"#;
    let run = Run::shell("kq-consume t -g g$ROUND -j 4 --timeout 2s -- sh work || test $? = 1");
    Row::new("stuck-key-often", run.check("grep -q 'offset 0: sh timed out' printed")).setup(setup)
}
