//! `kq-produce TOPIC -- COMMAND`: the input has ended well only if the command has.

use std::path::Path;

use kq_tests::{Signal, seq, wait_for};

use super::{count, topic_with};

#[test]
fn the_command_gets_its_words_as_they_are_and_our_stdin_and_stderr() {
    let kq = topic_with(0);
    kq.sh(r"kq-produce t -- printf '%s\n' '$HOME; *' --atomic").ok();
    kq.sh("kq-produce t -i json-array -- sh -c 'cat; echo note >&2'").stdin("[1]").warns("note");
    kq.sh("kq-consume t").prints("$HOME; *\n--atomic\n1\n");
}

#[test]
fn a_command_that_fails_leaves_its_whole_records_and_not_its_unfinished_one() {
    let cases = [
        ("", r"1\n2\n3", 2),
        ("", "1", 0),
        ("-D ,", "1,2", 1),
        ("-i json", r"1\n2", 1),
        ("-i json-array", "[1,2", 1),
        ("-i envelope", r#"{"payload":"1"}\n{"payload":"2"}"#, 1),
        ("-i whole", "1", 0),
    ];
    for (flags, printed, whole) in cases {
        let kq = topic_with(0);
        let run = kq.sh(format!(r#"kq-produce t {flags} -- sh -c 'printf "$TEXT"; exit 3'"#));
        assert_eq!(run.env("TEXT", printed).fails(1, "sh exited 3").stored(), whole, "{flags}");
        kq.sh("kq-consume t").prints(seq(1..=whole));
    }
}

#[test]
fn a_command_that_has_closed_its_stdout_is_still_waited_for() {
    let kq = topic_with(0);
    let producer = kq.spawn("kq-produce t -- sh -c 'seq 2; exec >&-; read -r code; exit $code'");
    wait_for(2, || count(&kq, "t"));
    producer.send("4\n");
    producer.wait().fails(1, "exited 4");
}

#[test]
fn a_command_whose_output_is_no_longer_wanted_is_ended() {
    let kq = topic_with(0);
    let is_gone = || {
        let pid = String::from_utf8(kq.read("pid")).unwrap();
        !Path::new("/proc").join(pid.trim()).exists()
    };
    let command = "sh -c 'echo $$ >pid; echo 1; exec sleep 1000'";
    kq.sh(format!("kq-produce t -K = -- {command}")).fails(1, "the output of sh, line 1");
    assert!(is_gone());

    let producer = kq.spawn(format!("kq-produce t -- {command}"));
    wait_for(1, || count(&kq, "t"));
    producer.stop(Signal::TERM).fails(143, "stored 1 records");
    assert!(is_gone());
}

#[test]
fn ctrl_c_stores_nothing_even_if_the_command_then_exits_0() {
    let kq = topic_with(0);
    let command = r#"sh -c 'trap "exit 0" INT; seq 2; echo ready >&2; read -r _'"#;
    let producer = kq.spawn(format!("kq-produce t --atomic -- {command}"));
    producer.wait_for_stderr("ready");
    producer.signal_group(Signal::INT);
    producer.finish().exits(130).says("stored 0 records");
    assert_eq!(count(&kq, "t"), 0);
}

#[test]
fn a_command_must_exist_and_be_the_only_input() {
    let kq = topic_with(0);
    kq.sh("kq-produce t -- ./missing").fails(1, "cannot start './missing'");
    kq.sh("kq-produce t -m 1 -- seq 2").fails(2, "cannot be used with");
    kq.sh("kq-produce t file -- seq 2").fails(2, "cannot be used with");
    assert_eq!(count(&kq, "t"), 0);
}
