//! A member that is killed or stopped while its commands run.

use std::fs;

use kq_tests::{Signal, seq, wait_for, wait_until};

use super::{any_alive, hold, logged, make_setsid, queue, release, text, wait_for_starts};

#[test]
fn the_commands_of_a_killed_member_end_before_its_successors_start() {
    let kq = queue("", "1\n");
    // A child, a grandchild that is deaf to TERM, and two in a process group of their own.
    let family = r#"echo $$ >>pids
        sh -c 'trap "" TERM; sleep 100 & echo $$ $! >>pids; wait' &
        timeout 100 sh -c 'echo $PPID $$ >>pids; exec sleep 100' &
        wait"#;
    kq.write("family", family);
    // Whatever has not yet closed its files is still alive enough to do harm.
    kq.write("look", "for pid in $(cat pids); do ls /proc/$pid/fd 2>/dev/null; done; cat");
    let victim = kq.spawn("kq-consume t -g g -F -- sh family");
    wait_for(5, || text(&kq, "pids").split_whitespace().count());
    let successor = kq.spawn("kq-consume t -g g -F -- sh look");
    wait_for(["t:0", ""], || kq.members("g"));

    victim.signal_group(Signal::KILL);
    successor.wait_for_lines(1);
    assert_eq!(successor.stop(Signal::TERM).exits(0).text(), "1\n");
    wait_until("all have ended", || !any_alive(&kq, "pids"));
}

#[test]
fn a_process_that_escapes_a_killed_member_is_waited_for_and_named() {
    let kq = queue("", "1\n");
    make_setsid(&kq);
    let escape = "./setsid sh -c 'echo $$ >pid; while [ -e pid ]; do sleep 0.05; done' & wait";
    kq.write("escape", escape);
    let victim = kq.spawn("kq-consume t -g g -j 2 -- sh escape");
    wait_until("it has escaped", || text(&kq, "pid").ends_with('\n'));
    victim.stop(Signal::KILL);

    let successor = kq.spawn("kq-consume t -g g -- cat");
    let process = format!("process {} (sh)", text(&kq, "pid").trim());
    successor.wait_for_stderr(&format!(
        "topic 't' partition 0: {process} was left behind by a dead member's handler"
    ));
    assert_eq!(successor.stdout(), "");
    fs::remove_file(kq.path("pid")).unwrap();
    assert_eq!(successor.wait().exits(0).text(), "1\n");
}

#[test]
fn a_stopped_member_is_waited_for_and_named() {
    let kq = queue("--partitions 2 -p 1", seq(0..2));
    hold(&kq, [0]);
    let sleeper = kq.spawn("kq-consume t -g g -F -- sh work");
    wait_for_starts(&kq, [0]);
    sleeper.wait_until_asleep();
    sleeper.signal(Signal::STOP);

    let newcomer = kq.spawn("kq-consume t -g g -- sh work");
    newcomer.wait_for_stderr(&format!("is stopped; resume it (kill -CONT {})", sleeper.pid()));
    assert_eq!(logged(&kq, "start"), [0]);
    sleeper.signal(Signal::CONT);
    release(&kq, [0]);
    newcomer.wait().warns("topic 't' partition 1");
    sleeper.stop(Signal::TERM).ok();
    assert_eq!(logged(&kq, "start"), [0, 1]);
}
