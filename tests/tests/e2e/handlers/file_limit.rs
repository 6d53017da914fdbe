//! The limit on open files: how many commands it lets run, and what limit they get.

use kq_tests::{seq, sorted};

use super::queue;

#[test]
fn fewer_commands_run_at_once_under_a_low_limit() {
    let kq = queue("--partitions 2", seq(0..100));
    kq.write("worker", "while read -r _; do sleep 0.05; echo 0; done");
    for (group, how) in [
        ("a", "-- sleep 0.05"),
        ("b", "--threads 2 --dead-letter dead -- sleep 0.05"),
        ("c", "--worker -- sh worker"),
    ] {
        kq.sh(format!("ulimit -n 200; kq-consume t -g {group} -j 200 {how}")).prints("");
        assert_eq!(kq.lag(group), 0);
    }
}

#[test]
fn large_records_that_wait_in_files_keep_within_the_limit() {
    let record = format!("k:{}\n", "x".repeat(70_000));
    let kq = queue("-K :", record.repeat(60));
    let slow_at_first = "sh -c '[ $KQ_OFFSET != 0 ] || sleep 0.3'";
    kq.sh(format!("ulimit -n 80; kq-consume t -g g -j 2 --dead-letter d -- {slow_at_first}"))
        .prints("");
}

#[test]
fn commands_get_the_limit_that_the_tool_was_given() {
    let kq = queue("", "1\n");
    let script = "ulimit -S -n 100
        kq-consume t -g a -- sh -c 'ulimit -S -n'
        kq-consume t -g b --worker --to u -- sh -c 'read -r _; echo 0 $(ulimit -S -n)'
        kq-produce u -- sh -c 'ulimit -S -n'
        kq-consume u";
    assert_eq!(sorted(kq.sh(script).ok()), "100\n100\n100\n");
}
