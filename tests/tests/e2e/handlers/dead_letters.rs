//! `--dead-letter` and `--max-failures`.

use jiff::Timestamp;
use kq_tests::{Kq, json, seq};

use super::queue;

#[test]
fn a_dead_letter_is_the_record_with_where_it_came_from_and_why() {
    let (kq, began) = (Kq::new(), Timestamp::now().as_millisecond());
    let records = r#"{"payload":"good"}
        {"key":"k","payload":"bad","ts":5,"headers":["trace","7"]}
        {"payload":"good"}"#;
    kq.sh("kq-produce t --partitions 2 -p 1 -i envelope").stdin(records).ok();
    let run = kq.sh("kq-consume t -g g -K = --dead-letter dead -- grep good");
    assert_eq!(
        run.warns("offset 1: grep exited 1; moved to topic 'dead'").text(),
        "=good\n=good\n"
    );
    assert_eq!(kq.lag("g"), 0);

    let letter = |topic: &str, from: &str, place: &str, group: &str, error: &str| {
        let rows = kq.sh(format!("kq-consume {topic} -J")).rows();
        let time = rows[0]["headers"][13].as_str().unwrap();
        let millis = time.parse::<Timestamp>().unwrap().as_millisecond();
        assert!((began..=Timestamp::now().as_millisecond()).contains(&millis), "{time}");
        let headers = json!([
            "trace",
            "7",
            "kq.topic",
            from,
            "kq.partition",
            place,
            "kq.offset",
            place,
            "kq.group",
            group,
            "kq.error",
            error,
            "kq.time",
            time,
            "kq.attempts",
            "1",
            "kq.stderr",
            ""
        ]);
        let expected = json!({
            "topic": topic, "partition": 0, "offset": 0, "ts": 5, "key": "k", "payload": "bad",
            "headers": headers
        });
        assert_eq!(rows, [expected]);
    };
    letter("dead", "t", "1", "g", "grep exited 1");

    kq.sh("kq-consume dead -g again --dead-letter buried -- false").warns("moved");
    letter("buried", "dead", "0", "again", "false exited 1");
}

#[test]
fn a_dead_letter_has_the_attempts_and_the_last_line_of_stderr_wherever_that_goes() {
    let kq = queue("", "1\n");
    kq.write(
        "fail",
        r#"echo first >&2; printf "why $KQ_ATTEMPT\n\n" >/dev/stderr; echo out; exit 1"#,
    );
    for (name, flags) in [("a", "2>&1"), ("b", "-j 2 2>&1"), ("c", "-j 2 2>&1 >/dev/null")] {
        let retries = "--retries 2 --retry-delay 0";
        let line =
            format!("kq-consume t -g {name} {retries} --dead-letter {name} {flags} -- sh fail");
        assert!(kq.sh(line).ok().contains("why 3\n"), "{flags}");
        let headers = kq.sh(format!("kq-consume {name} -f %h")).ok();
        assert!(headers.ends_with(",kq.attempts=3,kq.stderr=why 3"), "{flags}: {headers}");
    }
}

#[test]
fn a_null_value_stays_null() {
    let kq = queue("-Z -K :", "k:\n");
    kq.sh("kq-consume t -g g --dead-letter dead -- false").warns("moved");
    kq.sh("kq-consume dead -f '%k %S'").prints("k -1");
}

#[test]
fn an_outage_does_not_bury_the_backlog() {
    for (flags, buried) in [("", 10), ("--max-failures 3", 3), ("--max-failures 3 --batch 8", 3)] {
        let kq = queue("", seq(0..15));
        let run = kq.sh(format!("kq-consume t -g g --dead-letter dead {flags} -- false")).run();
        run.exits(1).says("--max-failures");
        kq.sh("kq-consume dead").prints(seq(0..buried));
        kq.sh("kq-consume t -g g").prints(seq(buried..15));
    }
}

#[test]
fn the_limit_is_for_the_whole_run() {
    let kq = queue("--partitions 2", seq(0..40));
    let flags = "--threads 2 -j 4 --dead-letter dead --max-failures 5";
    kq.sh(format!("kq-consume t -g g {flags} -- false")).run().exits(1);
    assert_eq!((kq.ends("dead"), kq.lag("g")), (vec![5], 35));
}

#[test]
fn a_success_starts_the_count_again_and_zero_is_no_limit() {
    let kq = queue("", seq(1..=12));
    let every_third = "sh -c 'exit $(($0 % 3))' {}";
    kq.sh(format!("kq-consume t -g g --dead-letter a --max-failures 2 -- {every_third}"))
        .run()
        .exits(0);
    kq.sh("kq-consume t -g h --dead-letter b --max-failures 0 -- false").run().exits(0);
    assert_eq!((kq.ends("a"), kq.ends("b")), (vec![8], vec![12]));
}

#[test]
fn a_record_that_cannot_be_dead_lettered_is_left() {
    let kq = queue("", "x".repeat(2000));
    kq.sh("kq-admin topic create dead --max-record-size 1K").ok();
    kq.sh("kq-consume t -g g --dead-letter dead -- false").fails(1, "cannot be dead-lettered");
    assert_eq!((kq.ends("dead"), kq.lag("g")), (vec![0], 1));
}

#[test]
fn a_record_of_the_largest_size_fits_the_topic_that_is_made_for_it() {
    let kq = queue("-i whole", "x".repeat(16 << 20));
    kq.sh("kq-consume t -g g --dead-letter dead -- false").warns("moved");
    kq.sh("kq-consume dead -f %S").prints("16777216");
}

#[test]
fn a_daemon_can_still_write_to_stderr_after_its_command_has_ended() {
    let kq = queue("", "1\n");
    super::make_setsid(&kq);
    let wait = "until [ -e go ] || [ ! -e log ]; do sleep 0.01; done";
    kq.write("daemon", format!(": >up; {wait}; echo alive >&2; echo done >log"));
    kq.write("start", "./setsid sh daemon & until [ -e up ]; do sleep 0.01; done");
    kq.sh("kq-consume t -g g --dead-letter dead -- sh start >out 2>err; : >go").ok();
    kq_tests::wait_for(["alive\n", "done\n"], || ["err", "log"].map(|it| super::text(&kq, it)));
}

#[test]
fn a_command_can_write_to_stderr_while_it_tidies_up_after_a_second_signal() {
    let kq = queue("", "1\n");
    kq.write(
        "careful",
        "trap 'echo tidying >&2; echo done >log; exit' TERM; : >up; sleep 100 & wait",
    );
    let member = kq.spawn("kq-consume t -g g --dead-letter dead -- sh careful 2>err");
    kq_tests::wait_until("the command is up", || kq.path("up").exists());
    kq_tests::wait_until("a second signal has ended the member", || {
        member.signal(kq_tests::Signal::TERM);
        !member.is_running()
    });
    kq_tests::wait_for(["tidying\n", "done\n"], || ["err", "log"].map(|it| super::text(&kq, it)));
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_record_that_is_erased_while_it_is_handled_is_neither_retried_nor_dead_lettered() {
    for (flags, which) in [("", "-k zed"), ("--retries 1 --retry-delay 0s", "-p 0 --offset 0")] {
        let kq = queue("-K :", "zed:hunter2\n");
        kq.write(
            "handler",
            format!("echo ran; kq-admin topic erase t {which} --execute >/dev/null; exit 1"),
        );
        let run = kq.sh(format!("kq-consume t -g g --dead-letter dead {flags} -- sh handler"));
        assert_eq!(
            run.run().exits(0).says("offset 0 has been erased, so it is dropped").text(),
            "ran\n"
        );
        assert_eq!((kq.lag("g"), kq.admin("topic list").len()), (0, 1));
    }
}
