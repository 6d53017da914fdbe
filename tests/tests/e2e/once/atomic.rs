//! `kq-produce --atomic`: the whole input or none of it.

use kq_tests::{Kq, Signal, assert_same, seq};

use super::{count, flood, topic_with};

/// The names and sizes of the store's files.
#[cfg(not(feature = "kafka"))]
fn files(kq: &Kq) -> String {
    kq.sh("for f in store/*/* store/*/*/* store/*/*/*/*; do test -d $f || wc -c $f; done; ls -AR store")
        .ok()
}

/// Kafka shows no files, so there it is the records.
#[cfg(feature = "kafka")]
fn files(kq: &Kq) -> String {
    kq.sh("kq-consume t -J").ok()
}

#[test]
fn a_failed_command_or_a_bad_record_stores_nothing() {
    let kq = topic_with(3);
    let before = files(&kq);
    // One input fits in memory, and the other waits on the disk.
    for lines in [2, 4000] {
        kq.sh(format!("seq -f 'k=%0999g' {lines} >in")).ok();
        let cases = [
            ("-- sh -c 'cat in; exit 1'", "sh exited 1"),
            ("-- sh -c 'cat in; kill -9 $$'", "signal 9"),
            ("-K = in -", "stdin, line 1"),
        ];
        for (args, cause) in cases {
            let run = kq.sh(format!("kq-produce t --atomic --print-offsets {args}")).stdin("bad\n");
            let run = run.fails(1, cause);
            assert_eq!((run.stored(), run.text()), (0, String::new()));
            assert_eq!(files(&kq), before);
        }
    }
    kq.sh("kq-consume t").prints(seq(1..=3));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_full_disk_stores_nothing_and_leaves_no_file() {
    // What fills is the file that the input waits in, a segment with records, or a new one.
    for (stored, lines, full) in [(3, 4000, "temporary"), (3, 250, ".log"), (1, 250, ".log")] {
        let kq = topic_with(stored);
        kq.sh(format!("seq -f %0999g {lines} >in; mkdir -p store/topics/t/1")).ok();
        let before = files(&kq);
        let run = kq.sh("ulimit -f 100; exec kq-produce t --atomic in").fails(1, "File too large");
        assert_eq!(run.says(full).stored(), 0);
        assert_eq!(files(&kq), before);
        kq.sh("kq-produce t --atomic in").ok();
        assert_eq!(count(&kq, "t"), stored + lines);
    }
}

#[test]
fn a_signal_or_a_kill_stores_nothing_and_leaves_no_file() {
    let kq = topic_with(3);
    let before = files(&kq);
    for (signal, code) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let producer = kq.spawn("kq-produce t --atomic");
        flood(&producer);
        let run = producer.stop(signal);
        assert_eq!(run.status.code(), code);
        assert_eq!(run.stderr.contains("stored 0 records"), code.is_some());
        assert_eq!(files(&kq), before);
    }
    kq.sh("kq-consume t").prints(seq(1..=3));
}

#[test]
fn an_open_input_is_unseen_and_holds_nobody_up() {
    let kq = topic_with(1);
    let (slow, follower) = (kq.spawn("kq-produce t --atomic"), kq.spawn("kq-consume t -F"));
    let lines = flood(&slow);
    kq.sh("kq-produce t -m 2; kq-produce t --atomic -m 3; kq-consume t -g g").prints(seq(1..=3));
    follower.wait_for_lines(3);
    assert_eq!(follower.stdout(), seq(1..=3));

    slow.wait().ok();
    kq.sh("kq-consume t -g g").prints(&lines);
    follower.wait_for_lines(4003);
    follower.stop(Signal::TERM).prints(seq(1..=3) + &lines);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn records_land_as_if_they_had_all_come_at_the_end() {
    let padding = "x".repeat(1000);
    let envelope = |n: u64| {
        let key = if n.is_multiple_of(3) { format!(r#""k{n}""#) } else { "null".into() };
        format!(r#"{{"key":{key},"ts":{n},"headers":["n","{n}"],"payload":"{padding}"}}"#) + "\n"
    };
    let input: String = (1..=3000).map(envelope).collect();
    for meanwhile in ["kq-produce $t -m 1", "kq-admin topic alter $t --partitions 5 2>/dev/null"] {
        let kq = Kq::new();
        kq.sh("for t in t u; do kq-admin topic create $t --partitions 3; done").ok();
        let slow = kq.spawn("kq-produce t --atomic -i envelope --print-offsets");
        slow.send(&input);
        kq.sh(format!("for t in t u; do {meanwhile}; done")).ok();

        let plain = kq.sh("kq-produce u -i envelope --print-offsets").stdin(&input).ok();
        slow.wait().prints(plain);
        let read = |topic| {
            let all = r"kq-consume $t --until @10 -f '%p %o %k %T %h %s\n'";
            kq.sh(format!("t={topic}; kq-produce $t -m next --print-offsets; {all}")).ok()
        };
        let found = read("t");
        assert_eq!(found.lines().count(), 3001);
        assert_same(found, read("u"));
    }
}

#[test]
#[cfg(not(feature = "kafka"))]
fn more_offsets_than_memory_holds_are_printed_in_order() {
    let kq = topic_with(1);
    let places: String = (1..=530_000).map(|n| format!("{}\t{}\n", n % 3, n / 3)).collect();
    kq.sh("kq-produce t --atomic --print-offsets").stdin("\n".repeat(530_000)).prints(places);
    assert_eq!(count(&kq, "t"), 530_001);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn one_append_makes_one_segment_whatever_the_topics_size_for_them() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --segment-size 4K; seq 9000 | kq-produce t --atomic").ok();
    let segments = "kq-produce t -m 9001; cd store/topics/t/0; ls *.log";
    kq.sh(segments).prints(format!("{:020}.log\n{:020}.log\n", 0, 9000));
    kq.sh("kq-consume t; kq-consume t -o 8999").prints(seq(1..=9001) + "9000\n9001\n");
}

#[test]
fn bad_records_that_are_set_aside_do_not_count_as_a_failure() {
    let kq = topic_with(0);
    let run = kq.sh("kq-produce t --atomic -K = --rejects bad").stdin("a=1\noops\nb=2\n");
    run.warns("stored 2 records");
    kq.sh("kq-produce t --atomic; kq-consume t; cat bad").prints("1\n2\noops\n");
}
