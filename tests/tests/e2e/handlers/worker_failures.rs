//! Workers that fail a record, die, hang, or do not keep to the protocol.

use kq_tests::{Kq, Signal, seq, wait_for, wait_until};

use super::{any_alive, queue, text};

/// A queue whose records are shell commands, and a worker `obey` that runs each in its own shell.
fn orders(commands: &[&str]) -> Kq {
    let kq = queue("", commands.join("\n"));
    kq.write("obey", r#"echo $$ >>pids; while read -r line; do eval "$line"; done"#);
    kq
}

fn starts(kq: &Kq) -> usize {
    text(kq, "pids").lines().count()
}

/// The `kq.error`, `kq.attempts` and `kq.stderr` of each dead letter.
fn letters(kq: &Kq) -> Vec<String> {
    let rows = kq.sh("kq-consume dead -J").rows();
    let values = |row: &kq_tests::Value| {
        [9, 13, 15].map(|at| row["headers"][at].as_str().unwrap().to_owned())
    };
    rows.iter().map(|row| values(row).join("|")).collect()
}

const OBEY: &str = "kq-consume t -g g --worker --dead-letter dead";

#[test]
fn the_number_of_an_answer_means_what_an_exit_code_does() {
    let kq = orders(&[
        "echo earlier >&2; echo 0",
        "echo 65 no price",
        "echo why >&2; echo 3",
        "[ -e failed ] && echo 0 || { : >failed; echo 75; }",
        "echo 75 it is down",
        "echo 0",
    ]);
    let run = kq.sh(format!("{OBEY} --retries 1 --retry-delay 0 -- sh obey")).run().exits(1);
    run.says("offset 4: sh answered 75 (try later): it is down; it is left").says("earlier\n");
    assert_eq!(letters(&kq), ["sh answered 65 (bad record): no price|1|", "sh answered 3|2|why"]);
    assert_eq!((kq.lag("g"), starts(&kq)), (2, 1));
}

#[test]
fn a_worker_that_dies_or_times_out_fails_its_record_and_is_started_again() {
    let kq = orders(&[
        "printf '0 half'; kill -9 $$",
        "echo sorry >&2; exit 0",
        "trap 'echo 0 late' TERM; sleep 100 & echo $! >child; wait; exit 0",
        "echo 0 whole",
    ]);
    kq.sh(format!("{OBEY} --timeout 1s --to out -- sh obey")).run().exits(0);
    let expected = [
        "sh was killed by signal 9|1|",
        "sh exited 0 without an answer|1|sorry",
        "sh timed out after 1s|1|",
    ];
    assert_eq!(letters(&kq), expected);
    assert_eq!((kq.lag("g"), starts(&kq), any_alive(&kq, "child")), (0, 4, false));
    kq.sh("kq-consume out").prints("whole\n");
}

#[test]
fn a_worker_that_ends_between_records_fails_none() {
    let kq = orders(&[
        "echo 0; sleep 0.05; exit 0",
        "echo 0; exit 0",
        "echo 0; sleep 0.05; exit 3",
        "echo 0",
    ]);
    kq.sh(format!("{OBEY} -- sh obey")).warns("sh exited 3 between two records");
    assert_eq!((kq.lag("g"), starts(&kq)), (0, 4));
}

#[test]
fn a_worker_that_has_read_ahead_may_still_exit_after_an_answer() {
    let kq = queue("", seq(0..3));
    kq.write("once", r#"read -r value; echo "0 $value"; read -r ahead; exit 0"#);
    kq.sh(format!("{OBEY} --to out -- sh once")).prints("");
    kq.sh("kq-consume out").prints(seq(0..3));
}

#[test]
fn a_worker_that_ends_before_its_first_record_costs_none() {
    let kq = queue("", seq(0..3));
    for (command, why) in [
        ("false", "it exited 1 without reading its first record"),
        ("true", "it exited 0 without reading its first record"),
        ("sh -c 'exit 65'", "could not be started"),
        ("./missing", "cannot start"),
    ] {
        kq.sh(format!("{OBEY} --retries 2 -- {command}")).fails(1, why);
    }
    assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (3, 1));
}

#[test]
fn the_time_that_a_worker_takes_to_start_is_not_its_records() {
    let kq = orders(&["echo 0"]);
    kq.sh(format!("{OBEY} --timeout 1s -- sh -c 'sleep 1.5; . ./obey'")).prints("");
}

#[test]
fn a_line_that_is_no_answer_ends_the_run_and_is_shown() {
    for (command, shown) in [
        (r"printf 'Loading\033[1m\n'", r"sh printed 'Loading\u{1b}[1m', which is no answer"),
        (r"printf '0\n0 again\n'", "sh printed '0 again', when no answer was due"),
    ] {
        let kq = orders(&["echo 0", command, "echo 0"]);
        kq.sh(format!("{OBEY} -- sh obey")).fails(1, shown).says("offset 1");
        assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (2, 1));
    }
}

#[test]
fn an_answer_to_a_record_that_was_not_read_commits_nothing() {
    let kq = queue("", seq(0..3));
    kq.sh(format!("{OBEY} -- sh -c 'echo 0; sleep 100'")).fails(1, "before it had read all");
    assert_eq!(kq.lag("g"), 3);
}

#[test]
fn a_worker_that_fails_or_prints_at_its_end_fails_the_run_and_no_record() {
    let kq = orders(&["echo 0", "echo 0"]);
    kq.sh(format!("{OBEY} -n 1 -- sh -c '. ./obey; exit 3'")).fails(1, "sh exited 3 at the end");
    kq.sh(format!("{OBEY} -- sh -c '. ./obey; echo bye'")).fails(1, "printed 'bye'");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_record_that_holds_the_delimiter_is_never_sent() {
    for (flags, sent) in [("", "a\n"), ("--batch 5", "1\na\n")] {
        let kq = queue("-0", "a\0b\nc\0d\0");
        let copy = r#"while read -r line; do echo "$line" >>log; [ "$line" = 1 ] || echo 0; done"#;
        kq.write("copy", copy);
        kq.sh(format!("{OBEY} {flags} -- sh copy"))
            .fails(1, "offset 1: the record holds")
            .says("-J");
        assert_eq!((text(&kq, "log").as_str(), kq.lag("g")), (sent, 2));
        kq.sh(format!("{OBEY} -J -- sh copy")).prints("");
        assert_eq!(kq.lag("g"), 0);
    }
}

#[test]
fn a_silent_worker_gets_a_hint_about_flushing() {
    let kq = orders(&["while [ ! -e flushed ] && [ -e obey ]; do sleep 0.1; done; echo 0"]);
    kq.sh("kq-consume t -g h --worker --timeout 100ms -- sh obey").run().exits(1).says("flush");
    let member = kq.spawn(format!("{OBEY} -- sh obey"));
    member.wait_for_stderr("flush");
    kq.write("flushed", "");
    member.wait().warns("has read a record and not answered");
}

#[cfg(not(feature = "kafka"))]
#[test]
fn the_worker_of_a_killed_member_is_ended_and_never_sees_half_a_record_end() {
    let kq = queue("", "x".repeat(1 << 20));
    // The worker notes its pid and the guardian's, and reads on only once the member is dead.
    let script = r#"for pid in $(cat /proc/$PPID/task/*/children); do
            [ $pid = $$ ] || echo $pid >guardian; done
        echo $$ >pids; until [ -e go ] || [ ! -e pids ]; do sleep 0.01; done
        timeout 0.3 cat >half; echo $? >status; sleep 100"#;
    kq.write("slow", script);
    let member = kq.spawn("kq-consume t -g g --worker -- sh slow");
    wait_until("the worker runs", || text(&kq, "pids").ends_with('\n'));
    member.wait_until_asleep();
    kq.sh("kill -STOP $(cat guardian)").ok();
    member.signal(Signal::KILL);
    wait_until("the member is dead", || !member.is_running());
    kq.write("go", "");
    wait_for(true, || text(&kq, "status").ends_with('\n'));
    kq.sh("kill -CONT $(cat guardian)").ok();
    assert_eq!(text(&kq, "status"), "124\n", "the worker saw its input end");
    wait_until("the worker has ended", || !any_alive(&kq, "pids"));
    assert_eq!(kq.lag("g"), 1);
}
