//! A newcomer's slips: each is caught, or remarked on at a terminal, with the way to do it.

use kq_tests::{Kq, Signal, wait_until};

fn with_orders() -> Kq {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce orders --partitions 1").ok();
    kq
}

/// What a command that succeeds shows on a terminal.
fn screen(kq: &Kq, command: &str) -> String {
    kq.sh(command).on_terminal().run().exits(0).stderr
}

#[test]
fn a_command_without_its_dashes_is_refused_before_the_group_is_joined() {
    let kq = with_orders();
    kq.write("charge.py", "");
    for (words, code) in [
        ("--idle-timeout 50ms sh missing.sh", 2),
        ("--idle-timeout 50ms no-such-python charge.py", 2),
        ("-F ./charge.py", 2),
        ("cat", 1),
    ] {
        let run = kq.sh(format!("kq-consume orders -g g {words}")).fails(code, "put -- before it");
        assert_eq!(run.text(), "");
    }
    kq.sh("kq-admin group list --json").prints("");
}

#[test]
fn a_topic_may_have_the_name_of_a_command() {
    let kq = with_orders();
    kq.sh("kq-produce cat --partitions 1 -m 4; mkdir folder").ok();
    let follow = |words| kq.sh(format!("kq-consume --idle-timeout 50ms {words}"));
    assert_eq!(follow("orders cat refunds folder").run().exits(0).text().lines().count(), 4);
    assert_eq!(follow("true cat").warns("no topic 'true'").text(), "4\n");
    assert_eq!(follow("cat true -g g -- cat").warns("no topic 'true'").text(), "4\n");
}

#[test]
fn a_follower_tells_a_terminal_which_topic_it_waits_for() {
    let (kq, command) = (with_orders(), "kq-consume ordres --idle-timeout 50ms");
    let run = kq.sh(command).on_terminal().run().exits(0);
    run.says("the nearest is 'orders'; waiting for 'ordres'").says(&kq.store_name());
    kq.sh(command).warns("the nearest is 'orders'; it did not appear");
    kq.sh(format!("{command} -q")).on_terminal().warns("it did not appear");
}

#[test]
fn braces_within_an_argument_are_remarked_on_at_a_terminal() {
    let kq = with_orders();
    let command = |words| format!("kq-consume orders -g g -n 1 -- {words}");
    kq.sh(command("echo id={}")).prints("id={}\n");
    assert!(screen(&kq, &command("echo {} {}.bak")).contains("the {} in '{}.bak' stays as it is"));
    assert!(!screen(&kq, &command("echo {}")).contains("{}"));
    assert!(kq.sh("kq-consume --help").ok().contains(r#"--to="$1" >>sent.log' sh {}"#));
}

#[test]
fn a_terminal_is_told_where_a_group_starts_and_what_it_has_committed() {
    let kq = with_orders();
    let consume = |flags| screen(&kq, &format!("kq-consume orders {flags}"));
    let first = consume("-g g -n 2");
    assert!(first.contains("group 'g' is new to topic 'orders', and starts at the oldest record"));
    assert!(first.ends_with("committed 2 records for group 'g'\r\n"), "{first:?}");
    let second = consume("-g g -- true");
    assert!(second.contains("committed 1 record for") && !second.contains("new"), "{second:?}");
    assert!(consume("-g g -o beginning").contains("-o has no effect; kq-admin group reset"));
    assert!(consume("-g late -o end").contains("starts at its end"));
    assert_eq!([consume("-g quiet -q"), consume("-g g >&2")], ["", ""]);
}

#[test]
fn a_terminal_is_told_what_a_first_ctrl_c_waits_for() {
    let kq = with_orders();
    let command =
        "kq-consume orders -g g -- sh -c ': >begun; until [ -e go ]; do sleep 0.01; done'";
    let member = kq.exec(command).on_terminal().spawn();
    wait_until("the command has begun", || kq.path("begun").exists());
    member.wait_for_stderr("0 of 3 records");
    member.signal(Signal::INT);
    member.wait_for_stderr("a second Ctrl-C stops them");
    // With nothing done, there is no telling how long the rest will take.
    assert!(!member.stderr().contains("left"), "{:?}", member.stderr());
    kq.write("go", "");
    member.wait().exits(130).says("committed 1 record ");
}

#[test]
fn the_flags_of_other_tools_bring_the_way_of_kq() {
    let kq = Kq::new();
    for (command, advice) in [
        ("kq-consume t --from-beginning", "that is the default"),
        ("kq-consume --topic=t", "the first argument"),
        ("kq-consume -C -t t", "kq-consume reads"),
        ("kq-consume t -g g sh -c true", "a command goes after --"),
        ("kq-consume t --nonsense", "'--nonsense' found; see --help"),
        ("kq-produce -t t", "the first argument"),
        ("kq-produce -P", "kq-produce writes"),
        ("kq-produce t -b host", "--store kafka://"),
        ("kq-produce t -J", "-i envelope"),
        ("kq-produce t --nonsense", "'--nonsense' found; see --help"),
        ("kq-admin lag --bootstrap-server host", "--store kafka://"),
    ] {
        assert!(!kq.sh(command).fails(2, advice).stderr.contains("'-- "), "{command}");
    }
}

#[test]
fn a_word_in_the_wrong_place_brings_the_flag_for_it() {
    let kq = with_orders();
    kq.sh("kq-admin lag orders").fails(1, "use -t orders");
    assert!(!kq.sh("kq-admin lag other").fails(1, "no group").stderr.contains("use -t"));
    kq.sh("kq-produce orders hello").fails(1, "use -m");
    kq.sh("kq-produce orders -m x --rejects -").fails(2, "--rejects takes a file");
    assert!(!kq.path("-").exists());
    kq.sh(r#"kq-produce orders -i envelope --keep-partition -m '{"partition":2,"payload":""}'"#)
        .fails(1, "--partitions N");
    let keyed = |json| kq.sh(format!("kq-produce orders --key-field 'a[0].id' -m '{json}'"));
    keyed(r#"{"a":[{"id":1}]}"#).fails(1, "cannot index an array");
    keyed(r#"{"a[0]":{"id":1}}"#).ok();
}

#[test]
fn bytes_that_are_no_json_bring_their_likely_cause() {
    let kq = with_orders();
    for (input, cause) in [
        (&b"\x1f\x8b\x08\0"[..], "gzip"),
        (b"\xef\xbb\xbf[1]\n\xef\xbb\xbf[2]\n", "a second byte-order mark"),
        (b"[\0]\0", "UTF-16"),
        (b"\0[\0]", "UTF-16"),
    ] {
        for format in ["json", "json-array"] {
            kq.sh(format!("kq-produce orders -i {format}")).stdin(input).fails(1, cause);
        }
    }
}
