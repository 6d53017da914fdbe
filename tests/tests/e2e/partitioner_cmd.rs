//! `--partitioner-cmd`: commands that buffer or do not, and commands that misbehave.

use kq_tests::{Cmd, Kq, Signal, assert_same, seq, wait_for, wait_until};

const LINE_BY_LINE: &str = r#"while read -r number; do echo $((number % KQ_PARTITIONS)); done"#;

fn produce(kq: &Kq, command: &str, flags: &str) -> Cmd {
    kq.exec(format!(r#"kq-produce t --partitions 3 --partitioner-cmd "$COMMAND" {flags}"#))
        .env("COMMAND", command)
}

#[test]
fn a_command_may_buffer_some_of_its_output_or_all() {
    let awk = r#"awk '{ print $1 % ENVIRON["KQ_PARTITIONS"] }'"#;
    for command in [awk.into(), format!("{awk} >answers; cat answers")] {
        let kq = Kq::new();
        produce(&kq, &command, "").stdin(seq(1..=1_000_000)).ok();
        kq.sh("kq-consume t").prints(seq(1..=1_000_000));
        kq.sh("kq-consume t -p 1").prints(seq((1..=1_000_000).step_by(3)));
    }
}

#[test]
fn it_sees_escaped_keys_and_values_and_the_records_stay_whole() {
    let kq = Kq::new();
    let input = r#"{"key":"a\tb","payload":"c\n\\d\r'","ts":5,"headers":["h",null]}{"payload":null,"ts":6}"#;
    // A padded answer with CRLF, and one with no newline.
    produce(&kq, r"cat >seen; printf ' 2\r\n1'", "-i envelope --print-offsets")
        .stdin(input)
        .prints("2\t0\n1\t0\n");
    assert_same(kq.read("seen"), "a\\tb\tc\\n\\\\d\r'\n\t\n");
    kq.sh("kq-consume t -f '%T %K %S %h|'").prints("5 3 6 h=NULL|6 -1 -1 |");
}

#[test]
fn slow_input_is_stored_as_the_answers_come() {
    let kq = Kq::new();
    let producer = produce(&kq, LINE_BY_LINE, "--print-offsets").spawn();
    for (count, line) in (1..).zip(["5\n", "3\n"]) {
        producer.send(line);
        producer.wait_for_lines(count);
    }
    producer.wait().prints("2\t0\n0\t0\n");
}

#[test]
fn a_command_that_misbehaves_fails_the_run_and_leaves_the_records_it_answered_for() {
    let cases = [
        ("echo 0; exit 3", "exited 3 after answering for 1 of", 1),
        ("echo 0; printf 1; kill -9 $$", "was killed by signal 9", 1),
        ("awk '{ print 0 }'; false", "exited 1", 5),
        ("cat >/dev/null; echo 0; echo 1", "ended after answering for 2 of 5 records", 2),
        ("echo 0; echo 3", "printed '3' for record 2, and a partition is a number from 0 to 2", 1),
        ("echo -1", "printed '-1' for record 1", 0),
        ("echo; sleep 999", "printed '' for record 1", 0),
        ("cat /dev/zero", r"printed '\0\0", 0),
        ("cat >/dev/null; yes 0", "printed more lines than the 5 records", 5),
    ];
    for (command, complaint, stored) in cases {
        let kq = Kq::new();
        kq.write("in", seq(1..=5));
        produce(&kq, command, "in").fails(1, complaint).says(&format!("; stored {stored} records"));
        kq.sh("kq-consume t").prints(seq(1..=stored));
    }
}

/// The run only counts as ended once `sleep` has let go of its stderr.
#[test]
fn a_command_that_stalls_is_killed_with_its_children() {
    let cases = [("cat >/dev/null", 5), ("exec >&-", 5), ("true", 100_000)];
    for (start, records) in cases {
        produce(&Kq::new(), &format!("{start}; sleep 999; true"), "--partitioner-timeout 50ms")
            .stdin(seq(1..=records))
            .fails(1, "the partitioner command has stalled for 50ms")
            .says("stored 0 records");
    }
}

#[test]
fn a_command_that_dies_is_noticed_while_the_input_is_quiet() {
    let kq = Kq::new();
    produce(&kq, "exit 4", "").spawn().finish().fails(1, "exited 4");
}

#[test]
fn the_records_before_a_bad_one_are_still_stored() {
    let kq = Kq::new();
    produce(&kq, "awk '{ print 1 }'", "-i json").stdin("1\n2\nx\n4\n").fails(1, "stored 2 records");
    kq.sh("kq-consume t -p 1").prints("1\n2\n");
}

#[test]
fn ctrl_c_lets_the_command_answer_for_what_has_been_read() {
    let kq = Kq::new();
    kq.write("seen", "");
    let producer = produce(&kq, "cat >>seen; echo 2", "").spawn();
    producer.send("a\n");
    wait_for(b"\ta\n", || kq.read("seen"));
    producer.signal_group(Signal::INT);
    producer.finish().fails(130, "stored 1 records");
    kq.sh("kq-consume t -p 2").prints("a\n");
}

#[test]
fn a_signal_ends_the_wait_for_a_stalled_command() {
    let kq = Kq::new();
    let command = "cat >/dev/null; touch stalled; sleep 999";
    let producer = produce(&kq, command, "--partitioner-timeout 1h").stdin("a\n").spawn();
    wait_until("the command stalls", || kq.path("stalled").exists());
    producer.stop(Signal::TERM).fails(143, "stored 0 records");
}

#[test]
fn the_command_keeps_the_count_that_it_was_started_with() {
    let kq = Kq::new();
    let last = "while read line; do echo $((KQ_PARTITIONS - 1)); done";
    let producer =
        kq.spawn(format!("kq-produce t --partitions 2 --print-offsets --partitioner-cmd '{last}'"));
    producer.send("a\n");
    producer.wait_for_lines(1);
    kq.sh("kq-admin topic alter t --partitions 3").warns("keys move");
    producer.send("b\n");
    producer.wait().prints("1\t0\n1\t1\n");
}
