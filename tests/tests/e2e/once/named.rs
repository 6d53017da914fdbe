//! `kq-produce --id`: a rerun stores only what the earlier runs did not.

use kq_tests::{Child, Kq, Signal, seq, wait_for};

use super::{count, topic_with};

/// A run that has stored 1 and 2 under the name `x`, and waits for more.
fn holder(kq: &Kq) -> Child {
    let holder = kq.spawn("kq-produce t --id x --print-offsets");
    holder.send(seq(1..=2));
    holder.wait_for_lines(2);
    holder
}

#[test]
fn files_pipes_messages_and_commands_continue_one_input() {
    let kq = topic_with(0);
    kq.sh("seq 2 >a; seq 3 4 >b").ok();
    let runs = [
        "kq-produce t --id x -m 1",
        "kq-produce t --id x a",
        "seq 3 | kq-produce t --id x",
        "kq-produce t --id x a b",
        "kq-produce t --id x --atomic -- seq 5",
        "kq-produce t --id x --partitioner-cmd 'sed s/.*/0/' -- seq 6",
    ];
    for (run, last) in runs.into_iter().zip(1..) {
        kq.sh(format!("{run}; {run}; kq-consume t")).prints(seq(1..=last));
    }
}

#[test]
fn it_is_the_records_that_count_and_not_the_format_headers_or_times() {
    let kq = topic_with(0);
    let runs = [
        ("", "1\n2"),
        ("-H a=b", "\u{feff}1\r\n2\r\n"),
        ("-0", "1\x002\0"),
        ("-i json", " 1\n\n2 "),
        ("-i json-array", "[1, 2]"),
        ("-i envelope", "{\"payload\":\"1\",\"ts\":5}\n{\"payload\":\"2\"}\n"),
    ];
    for (flags, input) in runs {
        kq.sh(format!("kq-produce t --id x {flags}; kq-consume t")).stdin(input).prints("1\n2\n");
    }
    kq.sh("printf 1 >a; printf 2 >b; printf 3 >c; kq-produce t --id x -i whole a b c").ok();
    kq.sh("kq-consume t").prints(seq(1..=3));
}

#[test]
fn a_longer_input_adds_its_tail_and_prints_only_those_offsets() {
    let kq = topic_with(0);
    kq.sh("seq 70000 | kq-produce t --id x; kq-produce t -m other").ok();
    kq.sh("seq 70002 | kq-produce t --id x --print-offsets").prints("2\t23333\n0\t23334\n");
    kq.sh("kq-consume t").prints(seq(1..=70_000) + "other\n70001\n70002\n");
    let rerun = kq.sh("seq 70003 | kq-produce t --id x").on_terminal().run().exits(0);
    rerun.says("stored 70003 records, 70002 of them in earlier runs");
}

#[test]
fn another_or_a_shorter_input_is_refused_and_changes_nothing() {
    let kq = topic_with(0);
    kq.sh("seq 3 | kq-produce t --id x").ok();
    let cases = [
        ("", "1\n2\n", "ends after 2 of"),
        ("", "", "ends after 0 of"),
        ("", "1\n2\n4\n5\n", "does not begin with"),
        ("", "2\n1\n3\n4\n", "does not begin with"),
        ("", "1\n2\n33\n", "does not begin with"),
        ("-k key", "1\n2\n3\n4\n", "does not begin with"),
        ("--atomic", "1\n", "ends after 1 of"),
        ("--atomic", "0\n2\n3\n4\n", "does not begin with"),
        ("--rejects bad", "0\n2\n3\n4\n", "does not begin with"),
        ("--partitioner-cmd 'sed s/.*/0/'", "0\n2\n3\n4\n", "does not begin with"),
    ];
    for (flags, input, how) in cases {
        let run = kq.sh(format!("kq-produce t --id x {flags}")).stdin(input);
        let run = run.fails(1, &format!("{how} the 3 records that topic 't' has under the id 'x'"));
        assert_eq!(run.says("give this one a new id").stored(), 0);
    }
    kq.sh("seq 4 | kq-produce t --id x; kq-consume t").prints(seq(1..=4));
}

#[test]
fn a_name_is_any_text_and_belongs_to_one_topic() {
    let kq = topic_with(0);
    let name = "../\u{1b}[2J é\n";
    let produce = |args: &str| kq.sh(format!(r#"kq-produce --id "$ID" {args}"#)).env("ID", name);
    produce("t -m 1").ok();
    produce("u --partitions 1 -m 2").ok();
    assert!(!produce("t -m 2").fails(1, "does not begin with").stderr.contains('\u{1b}'));
    kq.sh("kq-produce t --id other -m 1; kq-consume t u").prints("1\n2\n1\n");
    kq.sh("kq-produce t --id '' -m 1").fails(2, "--id");
}

#[test]
fn a_run_that_failed_goes_on_from_where_it_stopped() {
    let kq = topic_with(0);
    let run = |input| kq.sh("kq-produce t --id x -K =").stdin(input);
    run("a=1\n2\n").fails(1, "stored 1 records");
    run("a=1\nb=2\n3\n").fails(1, "stored 2 records, 1 of them in earlier runs");
    kq.sh("seq 30000 | sed '1s/^/a=/; 2s/^/b=/; 3,$s/^/c=/' >in").ok();
    kq.sh("ulimit -f 100; exec kq-produce t --id x -K = in").fails(1, "File too large");
    kq.sh("kq-produce t --id x -K = in; kq-consume t").prints(seq(1..=30_000));
}

#[test]
fn each_run_sets_the_bad_records_aside_again() {
    let kq = topic_with(0);
    for _ in 0..2 {
        let run = kq.sh("kq-produce t --id x -K = --rejects bad").stdin("a=1\noops\nb=2\n");
        run.warns("stored 2 records");
    }
    kq.sh("kq-consume t; cat bad").prints("1\n2\noops\noops\n");
}

#[test]
fn a_second_run_waits_for_the_first_however_that_ends() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let kq = topic_with(0);
        let first = holder(&kq);
        let second = kq.exec("kq-produce t --id x -- seq 5").on_terminal().spawn();
        second.wait_for_stderr(&format!("{}", first.pid()));
        second.wait_for_stderr("waiting for it");
        kq.sh("kq-produce t --id y -m other").ok();

        first.send("3\n");
        first.wait_for_lines(3);
        match signal {
            Some(signal) => drop(first.stop(signal)),
            None => drop(first.wait().ok()),
        }
        second.wait().exits(0);
        kq.sh("kq-consume t").prints("1\n2\nother\n3\n4\n5\n");
    }
}

#[test]
fn a_signal_ends_the_waiting_and_half_a_line_is_not_stored() {
    let kq = topic_with(0);
    let (first, second) = (holder(&kq), kq.spawn("kq-produce t --id x -- touch ran"));
    second.wait_until_asleep();
    second.stop(Signal::INT).fails(130, "stored 0 records");
    assert!(!kq.path("ran").exists());

    first.send("3\n4");
    wait_for(3, || count(&kq, "t"));
    first.stop(Signal::TERM).fails(143, "stored 3 records");
    kq.sh("kq-produce t --id x -m 1 -m 2 -m 3 -m 44; kq-consume t").prints("1\n2\n3\n44\n");
}

#[test]
fn a_stopped_holder_is_named_and_keeps_its_name() {
    let kq = topic_with(0);
    let first = holder(&kq);
    first.signal(Signal::STOP);
    kq.sh("kq-produce t --id x -- seq 4").fails(1, &format!("kill -CONT {}", first.pid()));
    first.signal(Signal::CONT);
    first.send("3\n");
    first.wait().ok();
    kq.sh("kq-consume t").prints(seq(1..=3));
}
