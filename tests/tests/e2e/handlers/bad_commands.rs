//! Commands that are missing, hang, ignore their stdin or leave children behind.

use kq_tests::seq;

use super::{any_alive, make_setsid, queue, text};

#[test]
fn a_command_that_cannot_start_ends_the_run_whatever_the_flags() {
    let kq = queue("", "1\n");
    kq.write("crlf", "#!/bin/sh\r\ntrue\r\n");
    kq.sh("chmod +x crlf").ok();
    for (command, cause) in [
        ("no-such-command", "not on the PATH"),
        ("'echo hello'", "try sh -c"),
        ("./missing", "No such file"),
        ("./work", "Permission denied"),
        ("./crlf", "Windows line ends"),
    ] {
        kq.sh(format!("kq-consume t -g g --retries 3 --dead-letter dead -- {command}"))
            .fails(1, cause)
            .says("left for the next run");
    }
    assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (1, 1));
}

#[test]
fn a_command_may_ignore_its_stdin() {
    let kq = queue("", format!("{0}\n{0}\n", "x".repeat(2_000_000)));
    kq.sh("kq-consume t -g g -- echo done").prints("done\ndone\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn a_timeout_ends_the_command_and_its_children_as_a_failure() {
    let kq = queue("", "1\n");
    // `timeout` moves to a process group of its own.
    let script = "trap 'echo tidied; exit 0' TERM
        sleep 100 & echo $! >>pids
        timeout 100 sh -c 'echo $$ >>pids; exec sleep 100' & echo $! >>pids
        wait";
    kq.write("hang", script);
    let run = kq.sh("kq-consume t -g g --timeout 4s -- sh hang").fails(1, "timed out after 4s");
    assert_eq!(run.text(), "tidied\n");
    assert_eq!(text(&kq, "pids").lines().count(), 3);
    assert!(!any_alive(&kq, "pids"));
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn a_command_that_ignores_the_timeout_is_killed() {
    let kq = queue("", "1\n");
    let deaf = "trap '' TERM; sleep 100 & echo $$ $! >pids; wait";
    kq.write("deaf", deaf);
    kq.sh("kq-consume t -g g --timeout 500ms --dead-letter dead -- sh deaf").warns("timed out");
    assert!(!any_alive(&kq, "pids"));
    assert!(kq.sh("kq-consume dead -f %h").ok().contains("timed out after 500ms"));
}

#[test]
fn children_left_running_are_ended_and_the_exit_code_decides() {
    let kq = queue("", seq([0, 1]));
    let litter = "sh -c 'sleep 100 & echo $! >>pids; exit $0' {}";
    let run = kq.sh(format!("kq-consume t -g g -j 2 -- {litter}")).run().exits(1);
    assert_eq!(run.says("(sleep)").stderr.matches("running, which was ended").count(), 2);
    assert!(!any_alive(&kq, "pids"));
    kq.sh("kq-consume t -g g").prints("1\n");
}

#[test]
fn a_child_left_running_in_a_process_group_of_its_own_is_ended_too() {
    let kq = queue("", "1\n");
    let script = "timeout 20 sh -c 'echo $$ >pids; exec sleep 20' >/dev/null 2>&1 &
        until [ -s pids ]; do sleep 0.01; done";
    kq.write("litter", script);
    kq.sh("kq-consume t -g g -- sh litter").warns("running, which was ended");
    assert!(!any_alive(&kq, "pids"));
}

#[test]
fn a_child_that_ends_just_after_the_command_is_waited_for_in_silence() {
    let kq = queue("", "1\n");
    let script = "(while kill -0 $$ 2>/dev/null; do :; done; echo late) & echo early";
    kq.write("late", script);
    kq.sh("kq-consume t -g g -j 2 -- sh late").prints("early\nlate\n");
}

#[test]
fn a_daemon_is_left_alone_and_holds_nothing_after_a_clean_exit() {
    let kq = queue("", "1\n2\n");
    make_setsid(&kq);
    let script = "./setsid sh -c 'echo $$ >pids; while [ -e pids ]; do sleep 0.05; done' &
        until [ -s pids ]; do sleep 0.01; done";
    kq.write("daemon", script);
    kq.sh("kq-consume t -g g -n 1 -j 2 -- sh daemon").ok();
    kq.sh("kq-consume t -g g -- cat").prints("2\n");
    assert!(any_alive(&kq, "pids"));
}
