//! Commands that fail: retries, exit codes 65 and 75, and the pace of starts.

use std::time::{Duration, Instant};

use kq_tests::{Signal, seq, wait_for};

use super::{hold, logged, queue, release, wait_for_starts};

#[test]
#[cfg(not(feature = "kafka"))]
fn a_failure_ends_the_run_names_the_record_and_leaves_it() {
    let kq = queue("--partitions 2", seq(1..=5));
    let run = kq.sh("kq-consume t -g 'my group' -- sh -c 'echo $0; test $0 != 4 || exit 3' {}");
    let run = run.fails(1, "topic 't' partition 1 offset 1: sh exited 3");
    assert_eq!(run.says("group skip 'my group' -t t -p 1 --offset 1").text(), seq(1..=4));
    kq.sh("kq-consume t -g 'my group' -- cat").prints("4\n5\n");
}

#[test]
fn a_command_that_dies_of_a_signal_has_failed() {
    let kq = queue("", "1\n");
    kq.sh("kq-consume t -g g -- sh -c 'kill -KILL $$'").fails(1, "killed by signal 9");
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn commands_that_run_beside_a_failure_finish_and_are_committed() {
    let kq = queue("", seq(0..5));
    hold(&kq, [0, 1]);
    kq.write("fail-0", "");
    let member = kq.spawn("kq-consume t -g g -j 2 -- sh work");
    wait_for_starts(&kq, [0, 1]);
    release(&kq, [0]);
    wait_for([0], || logged(&kq, "end"));
    member.wait_until_asleep();
    release(&kq, [1]);
    member.wait().fails(1, "offset 0");
    let left = kq.sh("kq-consume t -g g").ok();
    let not_handled = (0..5).filter(|value| *value == 0 || !logged(&kq, "end").contains(value));
    assert_eq!(left, seq(not_handled));
    assert!(logged(&kq, "end").contains(&1));
}

#[test]
fn retries_count_their_attempts_and_double_their_delay() {
    let (kq, began) = (queue("", "a\nb\n"), Instant::now());
    let flaky = "sh -c 'echo $(cat)$KQ_ATTEMPT; test $KQ_ATTEMPT = 4 -o $KQ_OFFSET = 1'";
    let run = kq.sh(format!("kq-consume t -g g --retries 3 --retry-delay 20ms -- {flaky}")).run();
    assert!(began.elapsed() >= Duration::from_millis(20 + 40 + 80));
    let run = run.exits(0).says("retry 1 of 3 in 20ms").says("retry 3 of 3 in 80ms");
    assert_eq!(run.text(), "a1\na2\na3\na4\nb1\n");

    let run = kq.sh(format!("kq-consume t -g h --retries 2 --retry-delay 1ms -- {flaky}")).run();
    assert_eq!(run.exits(1).text(), "a1\na2\na3\n");
    assert_eq!((kq.lag("g"), kq.lag("h")), (0, 2));
}

#[test]
fn the_first_delay_is_a_second_unless_it_is_given() {
    let kq = queue("", "1\n");
    kq.spawn("kq-consume t -g g --retries 1 -- false").wait_for_stderr("retry 1 of 1 in 1s");
}

#[test]
fn a_record_that_waits_for_its_retry_keeps_its_slot_until_a_signal() {
    let kq = queue("", seq(0..5));
    let member =
        kq.spawn("kq-consume t -g g -j 2 --retries 1 --retry-delay 1h -- sh -c 'cat; false'");
    wait_for(2, || member.stderr().lines().count());
    member.wait_until_asleep();
    assert_eq!(member.stop(Signal::TERM).exits(143).text().lines().count(), 2);
    assert_eq!(kq.lag("g"), 5);
}

#[test]
fn exit_65_is_not_retried() {
    let kq = queue("", "1\n");
    let run = "kq-consume t -g g --retries 3 --retry-delay 1ms";
    let bad = "sh -c 'echo $KQ_ATTEMPT; exit 65'";
    assert_eq!(kq.sh(format!("{run} -- {bad}")).fails(1, "exited 65").text(), "1\n");
    assert_eq!(kq.sh(format!("{run} --dead-letter dead -- {bad}")).warns("moved").text(), "1\n");
    kq.sh("kq-consume dead").prints("1\n");
}

#[test]
fn exit_75_is_retried_and_then_ends_the_run_with_no_dead_letter() {
    let kq = queue("", "1\n2\n");
    let flags = "--retries 2 --retry-delay 1ms --dead-letter dead";
    let run =
        kq.sh(format!("kq-consume t -g g {flags} -- sh -c 'echo $KQ_ATTEMPT; exit 75'")).run();
    assert_eq!(run.exits(1).says("left for the next run").text(), "1\n2\n3\n");
    assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (2, 1));
}

#[test]
fn a_rate_is_shared_by_all_jobs_and_threads() {
    let (kq, began) = (queue("--partitions 2", seq(0..7)), Instant::now());
    kq.sh("kq-consume t -g g --threads 2 -j 4 --rate 20/s -- true").ok();
    assert!(began.elapsed() >= Duration::from_millis(6 * 50));
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_signal_ends_the_wait_for_the_rate() {
    let kq = queue("", seq(0..3));
    let member = kq.spawn("kq-consume t -g g -j 3 --rate 2/2h -- cat");
    member.wait_for_lines(1);
    wait_for(2, || kq.lag("g"));
    assert_eq!(member.stop(Signal::INT).exits(130).text(), "0\n");
}

#[test]
fn time_spent_in_a_command_is_not_idle_time() {
    let kq = queue("", "1\n2\n");
    kq.sh("kq-consume t -g g --idle-timeout 50ms -- sh -c 'sleep 0.1; cat'").prints("1\n2\n");
}
