//! What commands print, and how it reaches ours.

use kq_tests::{Signal, assert_same, seq, sorted};

use super::{hold, queue, release};

#[test]
fn the_output_of_commands_that_run_at_once_is_not_interleaved() {
    for flags in ["-j 4", "--threads 4"] {
        let kq = queue("--partitions 4", seq(0..4));
        // None prints its second part before all have printed their first.
        let script = "part() { yes $1 | head -n 40000; echo $1 >&2; }
            part $1; echo >>arrived
            until [ $(wc -l <arrived) = 4 ]; do sleep 0.01; done
            part $1";
        kq.write("chatty", script);
        let run = kq.sh(format!("kq-consume t -g g {flags} -- sh chatty {{}}")).run().exits(0);
        for (stream, each) in [(run.text(), 80_000), (run.stderr, 2)] {
            let lines: Vec<_> = stream.lines().collect();
            let runs: Vec<_> = lines.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
            assert_eq!(runs, [each; 4], "{flags}");
        }
    }
}

#[test]
fn stdout_and_stderr_keep_their_order_where_they_are_one_file() {
    let kq = queue("", "1\n");
    kq.sh("kq-consume t -g g -j 2 -- sh -c 'echo a; echo b >/dev/stderr; echo c' >out 2>&1").ok();
    assert_same(kq.read("out"), "a\nb\nc\n");
}

#[test]
fn the_output_of_a_lone_command_comes_as_it_is_printed() {
    let kq = queue("", "0\n");
    hold(&kq, [0]);
    let member = kq.spawn("kq-consume t -g g -- sh -c 'echo begun; sh work'");
    member.wait_for_lines(1);
    release(&kq, [0]);
    member.wait().prints("begun\n");
}

#[test]
fn a_failed_commands_output_is_printed_too() {
    let kq = queue("", "1\n");
    let run = kq.sh("kq-consume t -g g -j 2 -- sh -c 'echo out; echo why >&2; exit 1'").run();
    assert!(run.stderr.starts_with("why\nkq-consume: "), "{}", run.stderr);
    assert_eq!(run.exits(1).text(), "out\n");
}

#[test]
fn a_flood_is_cut_off_and_its_record_is_left() {
    let kq = queue("", "1\n");
    kq.sh("kq-consume t -g g -j 2 -- cat /dev/zero").fails(1, "printed over 1 GiB");
    assert_eq!(kq.lag("g"), 1);
}

#[test]
fn large_output_is_held_in_tmpdir() {
    let kq = queue("", "1\n");
    let run = |folder| kq.sh(format!("TMPDIR={folder} kq-consume t -g g -j 2 -- seq 50000"));
    run("missing").fails(1, "temporary file in missing").says("left for the next run");
    run(".").prints(seq(1..=50_000));
}

#[test]
fn output_that_cannot_be_delivered_leaves_its_record() {
    let kq = queue("", seq(0..4));
    kq.sh("kq-consume t -g g -j 2 -- cat >/dev/full").run().exits(1).says("No space left");
    assert_eq!(kq.lag("g"), 4);
}

#[test]
fn a_terminal_shows_the_output_and_is_not_the_commands_own() {
    let kq = queue("", seq(1..=2));
    // The seventh field is the controlling terminal, and the sixth the session.
    let script =
        "read -r pid _ _ _ _ session tty _ </proc/$$/stat; echo $1 $tty $((session - pid))";
    kq.write("where", script);
    let member = kq.exec("kq-consume t -g g -F -- sh where {}").on_terminal().spawn();
    member.wait_for_lines(2);
    assert_eq!(sorted(member.stop(Signal::TERM).exits(0).text()), "1 0 0\n2 0 0\n");
}
