//! Ctrl-Z, and other stops of a member whose commands are running.

use std::time::{Duration, Instant};
use std::{fs, thread};

use kq_tests::{Kq, Signal, seq, wait_for, wait_until};

use super::{any_alive, hold, queue, release, text};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Lists itself and a child in another process group, and waits while record 0 is held. Then it prints
/// more than a pipe holds.
const HELD: &str = r#"timeout 100 sh -c 'echo $0 $$ >>pids; exec sleep 100' $$ &
    while [ -e hold-0 ]; do sleep 0.01; done
    kill $!; wait; seq 100000 >&2"#;

fn held_queue() -> Kq {
    let kq = queue("", seq(0..2));
    kq.write("handler", HELD);
    kq.write("worker", "while read -r _; do . ./handler; echo 0; done");
    hold(&kq, [0]);
    kq
}

/// How many of the listed processes there are, and how many of those are stopped.
fn stopped(kq: &Kq) -> (usize, usize) {
    let stat = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok();
    let all: Vec<_> = text(kq, "pids").split_whitespace().filter_map(stat).collect();
    // A shell that waits for a stopped child to exec is in state D.
    (all.len(), all.iter().filter(|stat| stat.contains(") T ") || stat.contains(") D ")).count())
}

#[test]
fn commands_stop_and_resume_with_ctrl_z_and_no_stop_counts_against_them() {
    let cases = [Signal::TSTP, Signal::STOP]
        .map(|signal| [(signal, "-- sh handler"), (signal, "--worker -- sh worker")]);
    thread::scope(|scope| {
        for &(signal, command) in cases.as_flattened() {
            scope.spawn(move || outlast_the_timeout(signal, command));
        }
    });
}

fn outlast_the_timeout(signal: Signal, command: &str) {
    let kq = held_queue();
    let flags = format!("-j 2 --timeout {}s --dead-letter dead", TIMEOUT.as_secs());
    let member = kq.spawn(format!("kq-consume t -g g {flags} {command} 2>/dev/null"));
    wait_for((4, 0), || stopped(&kq));
    member.signal_group(signal);
    let stopped_at = Instant::now();
    if signal == Signal::TSTP {
        wait_for((4, 4), || stopped(&kq));
    }
    wait_until("the timeout has passed", || stopped_at.elapsed() > TIMEOUT);
    member.signal_group(Signal::CONT);
    release(&kq, [0]);
    member.wait().prints("");
    assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (0, 1), "{signal:?} {command}");
}

#[test]
fn a_command_that_catches_ctrl_z_gets_to_stop_by_itself() {
    let kq = queue("", "0\n");
    hold(&kq, [0]);
    let script = "trap 'echo tidy >>log; kill -STOP $$' TSTP; echo $$ >pids
        while [ -e hold-0 ]; do sleep 100 & wait; kill $!; done";
    kq.write("careful", script);
    let member = kq.spawn("kq-consume t -g g -- sh careful");
    wait_for((1, 0), || stopped(&kq));
    member.signal_group(Signal::TSTP);
    wait_for("tidy\n", || text(&kq, "log"));
    wait_for((1, 1), || stopped(&kq));
}

#[test]
fn stopped_commands_end_with_a_killed_member() {
    let kq = held_queue();
    let member = kq.spawn("kq-consume t -g g -j 2 -- sh handler");
    wait_for((4, 0), || stopped(&kq));
    member.signal_group(Signal::TSTP);
    wait_for((4, 4), || stopped(&kq));
    member.stop(Signal::KILL);
    wait_until("the commands have ended", || !any_alive(&kq, "pids"));
}
