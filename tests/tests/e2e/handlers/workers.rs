//! `--worker`: what a worker gets, how long it lives, and what its answers mean.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

use super::signals::interrupt;
use super::{By, assert_took_turns, hold, keyed, logged, queue, release, text, wait_for_starts};

/// A worker that logs as `work` does, for records printed with `-K ' '`. It lists its pid in `pids`
/// when it starts, and in `closed` a moment after its stdin has ended.
const WORKER: &str = r#"
echo $$ >>pids
while read -r key value; do
    echo "start $value $$ $key" >>log
    case $value in *?3) sleep 0.03 ;; esac
    while [ -e "hold-$value" ]; do sleep 0.01; done
    echo "end $value $$ $key" >>log
    echo "0 $value"
done
sleep 0.05; echo $$ >>closed
"#;
const RUN_WORKER: &str = "-K ' ' --worker -- sh worker";

fn queue_for_worker(flags: &str, records: String) -> Kq {
    let kq = queue(&format!("-K : {flags}"), records);
    kq.write("worker", WORKER);
    kq
}

#[test]
fn one_worker_takes_every_record_and_is_waited_for_and_none_starts_without_records() {
    let kq = queue_for_worker("", keyed(0..20, 3));
    for _ in 0..2 {
        // With no pipe of ours left open, only kq can wait for the worker.
        kq.sh(format!("kq-consume t -g g {RUN_WORKER} >out 2>&1; cat out; cmp pids closed"))
            .prints("");
        assert_eq!(text(&kq, "pids").lines().count(), 1);
    }
    assert_eq!((logged(&kq, "end"), kq.lag("g")), (Vec::from_iter(0..20), 0));
}

#[test]
fn several_workers_run_at_once_and_keep_each_key_in_order() {
    let kq = queue_for_worker("--partitions 2", keyed(0..120, 3));
    hold(&kq, 0..3);
    let member = kq.spawn(format!("kq-consume t -g g -j 3 {RUN_WORKER}"));
    wait_for_starts(&kq, 0..3);
    release(&kq, 0..3);
    member.wait().prints("");
    assert_eq!(text(&kq, "pids").lines().count(), 3);
    assert_eq!((assert_took_turns(&kq, By::Key), logged(&kq, "end")), (0, Vec::from_iter(0..120)));
}

#[test]
fn a_batch_comes_after_its_count_and_is_halved_to_find_a_bad_record() {
    let kq = queue("", seq(1..=4));
    let script = r#"while read -r count; do
        all=; for _ in $(seq $count); do read -r value; all=$all$value; done
        echo $all >>log; case $all in *3*) echo 65 ;; *) echo 0 ;; esac
    done"#;
    kq.write("batches", script);
    kq.sh("kq-consume t -g g --worker --batch all --dead-letter dead -- sh batches").run().exits(0);
    assert_eq!(text(&kq, "log"), "1234\n12\n34\n3\n4\n");
    kq.sh("kq-consume dead").prints("3\n");
}

#[test]
fn records_and_results_may_be_larger_than_a_pipe() {
    let records = format!("{}\nsmall\n{}\n", "a".repeat(300_000), "b".repeat(70_000));
    let kq = queue("", &records);
    // This worker starts to answer before it has read all of a record.
    let source = r#"#include <stdio.h>
        int main(void) { for (int c, last = '\n'; (c = getchar()) != EOF; last = c) {
            if (last == '\n') fputs("0 ", stdout);
            if (putchar(c) == '\n') fflush(stdout); } }"#;
    kq.sh("cc -x c -o copy -").stdin(source).ok();
    kq.sh("kq-consume t -g g --worker --to out -- ./copy").prints("");
    kq.sh("kq-consume out").prints(records);
}

#[test]
fn the_text_of_an_answer_is_the_result_under_the_records_key() {
    let kq = queue("-K :", "a:0 one two\nb:0\nc:0 \nd:65 no result\ne:0 last\n");
    let flags = "--worker --to out --dead-letter dead";
    kq.sh(format!("kq-consume t -g g {flags} -- cat")).warns("moved");
    kq.sh("kq-consume out -K :").prints("a:one two\nc:\ne:last\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn results_keep_their_keys_order_and_are_stored_while_another_record_is_stuck() {
    let kq = queue_for_worker("", format!("stuck:999\n{}", keyed(0..90, 3)));
    hold(&kq, [999]);
    kq.sh("kq-admin topic create out").ok();
    let member = kq.spawn(format!("kq-consume t -g g -F -j 4 --to out {RUN_WORKER}"));
    wait_for(90, || kq.sh("kq-consume out").ok().lines().count());
    release(&kq, [999]);
    wait_for(0, || kq.lag("g"));
    member.stop(Signal::TERM).ok();
    let by_key = |topic| kq.sh(format!("kq-consume {topic} -K : | sort -s -t : -k 1,1")).ok();
    assert_same(by_key("out"), by_key("t"));
}

#[test]
fn a_count_stores_the_results_of_just_so_many() {
    let kq = queue_for_worker("", keyed(0..9, 1));
    kq.sh(format!("kq-consume t -g g -n 4 --to out {RUN_WORKER}")).prints("");
    kq.sh("kq-consume out; kq-consume t -g g").prints(seq(0..9));
}

#[test]
fn after_a_signal_a_worker_finishes_its_record_and_its_results_are_stored() {
    let kq = queue_for_worker("", keyed(0..6, 1));
    hold(&kq, [3]);
    let member = kq.spawn(format!("kq-consume t -g g --to out {RUN_WORKER}"));
    wait_for_starts(&kq, 0..=3);
    interrupt(&member, Signal::INT);
    release(&kq, [3]);
    assert_eq!(member.wait().exits(130).stderr, "");
    assert_eq!(text(&kq, "closed"), text(&kq, "pids"));
    kq.sh("kq-consume out").prints(seq(0..=3));
    kq.sh("kq-consume t -g g").prints(seq(4..6));
}

#[test]
fn a_partition_is_handed_over_with_its_results_stored_and_the_worker_stays() {
    let kq = queue_for_worker("--partitions 2", keyed(0..400, 8));
    let line = format!("kq-consume t -g g -F --to out {RUN_WORKER}");
    hold(&kq, [5]);
    let first = kq.spawn(&line);
    wait_for(true, || logged(&kq, "start").contains(&5));
    let second = kq.spawn(&line);
    wait_for(2, || kq.members("g").len());
    release(&kq, [5]);
    wait_for(0, || kq.lag("g"));
    first.stop(Signal::TERM).ok();
    second.stop(Signal::TERM).ok();
    assert_same(sorted(kq.sh("kq-consume out").ok()), seq(0..400));
    assert_eq!(assert_took_turns(&kq, By::Key), 0);
    assert!(text(&kq, "pids").lines().count() <= 2);
}

#[test]
fn flags_that_a_worker_cannot_serve_are_refused() {
    let kq = queue("", "1\n");
    let refuses = |flags, why| kq.sh(format!("kq-consume t -g g --worker {flags}")).fails(2, why);
    refuses("--batch 2 --to out -- cat", "leave out --batch");
    refuses("-- echo {}", "read them on stdin");
    refuses("-f %s -- cat", "where a record ends");
    refuses("", "COMMAND");
}
