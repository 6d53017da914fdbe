//! What a command is given, and that a record's bytes stay bytes on the way.

use kq_tests::{Kq, ordered_partitions, seq};

use super::queue;

#[test]
fn each_record_runs_the_command_once_and_no_record_runs_nothing() {
    let kq = queue(&ordered_partitions(3), seq(1..=5));
    kq.sh("kq-consume t -g g -n 2 -- sed 's/^/got /'").prints("got 1\ngot 2\n");
    kq.sh("kq-consume t -g g -- wc -l").prints("1\n1\n1\n");
    kq.sh("kq-consume t -g g -- echo ran; kq-consume t -g g --batch all -- echo ran").prints("");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn stdin_is_what_would_have_been_printed() {
    let kq = queue("-K : -H h=v", "a:1\nb:\n");
    for (group, format) in ["", "-K =", "-0", "-D ,", "-J", "-f '%k|%s|%h'"].iter().enumerate() {
        let printed = kq.sh(format!("kq-consume t {format}")).ok();
        kq.sh(format!("kq-consume t -g {group} {format} -- cat")).prints(printed);
    }
}

#[test]
fn stdin_is_a_whole_file_before_the_command_starts() {
    let kq = queue("", format!("x\n{}\n", "y".repeat(3_000_000)));
    kq.sh("kq-consume t -g g -- stat -Lc '%F %s' /dev/stdin")
        .prints("regular file 2\nregular file 3000001\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn the_environment_describes_the_record_and_nothing_of_an_outer_run() {
    let kq = Kq::new();
    let records = r#"{"key":"k","payload":"a","ts":5}
        {"payload":"b","ts":6}"#;
    kq.sh("kq-produce t --partitions 2 -p 1 -i envelope").stdin(records).ok();
    let store = kq.store().display().to_string();
    let expected = |key, offset, time| {
        format!(
            "KQ_ATTEMPT=1\n{key}KQ_MINE=kept\nKQ_OFFSET={offset}\nKQ_PARTITION=1\n\
             KQ_STORE={store}\nKQ_TIMESTAMP={time}\nKQ_TOPIC=t\n"
        )
    };
    kq.sh("kq-consume t -g g --store store -- sh -c 'env | grep ^KQ_ | sort'")
        .env("KQ_STORE", "elsewhere")
        .env("KQ_KEY", "outer")
        .env("KQ_COUNT", "7")
        .env("KQ_MINE", "kept")
        .prints(expected("KQ_KEY=k\n", 0, 5) + &expected("", 1, 6));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn several_topics_go_to_one_command() {
    let kq = queue("", "1\n");
    kq.sh("kq-produce u --partitions 2 -m 2 -m 3").ok();
    kq.sh(r#"kq-consume t u -g g -- sh -c 'echo $KQ_TOPIC $0' {}"#).prints("t 1\nu 2\nu 3\n");
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn only_an_argument_that_is_exactly_braces_becomes_the_value() {
    let kq = queue("", "a b\n\n");
    kq.sh("kq-consume t -g g -- printf '[%s]' {} x{} {}").prints("[a b][x{}][a b][][x{}][]");
}

#[test]
fn values_and_keys_reach_no_shell() {
    let texts: [&[u8]; 7] = [
        b"$(touch planted)",
        b"`touch planted`",
        b"'; touch planted; '",
        b"\"\ntouch planted\n",
        b"* ~ $HOME {} \\",
        b"() { :; }; touch planted",
        b"-n \xff\x1b[2J",
    ];
    let kq = queue("-0 -K =", texts.map(|text| [text, b"=", text, b"\0"].concat()).concat());
    let lines = texts.map(|text| [text, b"\n"].concat()).concat();
    kq.sh(r"kq-consume t -g values -- printf '%s\n' {}").prints(&lines);
    kq.sh("kq-consume t -g keys -- printenv KQ_KEY").prints(&lines);
    assert!(!kq.path("planted").exists());
}

#[test]
fn a_value_that_cannot_be_an_argument_is_that_records_failure() {
    let kq = queue("", format!("a\0b\n{}\nfine\n", "x".repeat(128 << 10)));
    kq.sh("kq-consume t -g g -- echo {}").fails(1, "offset 0: echo cannot take the value");
    let run = kq.sh("kq-consume t -g g --retries 5 --dead-letter dead -- echo {}").run().exits(0);
    assert_eq!(run.says("holds NUL").says("is too long").text(), "fine\n");
    kq.sh(r"kq-consume dead -f '%S\n'").prints("3\n131072\n");
}

#[test]
fn a_key_that_cannot_be_passed_is_unset() {
    let kq = queue("-K :", format!("a\0b:1\n{}:2\n:3\n", "k".repeat(128 << 10)));
    kq.sh(r#"kq-consume t -g g -- sh -c 'echo "[${KQ_KEY-unset}]"'"#)
        .prints("[unset]\n[unset]\n[]\n");
}

#[test]
fn wrong_usage_runs_nothing() {
    let kq = queue("", "1\n");
    for (arguments, part) in [
        ("-- echo", "needs -g"),
        ("-g g -j 2", "COMMAND"),
        ("-g g --retries 2", "COMMAND"),
        ("-g g -- {}", "not the command"),
        ("-g g --batch 2 -- echo {}", "--batch"),
        ("-g g --batch 0 -- echo", "--batch"),
        ("-g g -j 0 -- echo", "--jobs"),
        ("-g g --order time -- echo", "--order"),
        ("-g g --timeout 0s -- echo", "--timeout"),
        ("-g g --rate 10 -- echo", "10/s"),
        ("-g g --max-failures 3 -- echo", "--dead-letter"),
        ("-g g --dead-letter t -- echo", "its own output"),
        ("--threads 2", "--group"),
    ] {
        let run = kq.sh(format!("kq-consume t {arguments}")).run().exits(2).says(part);
        assert_eq!(run.text(), "", "{arguments}");
    }
    assert!(kq.admin("group list").is_empty());
}
