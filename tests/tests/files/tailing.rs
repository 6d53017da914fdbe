//! `--tail` from cron: where it starts, what it costs, and the flags that go with it.

use kq_tests::{Kq, assert_same, seq};

use super::{TAIL, bytes_read, gains, store, stored};

#[test]
fn a_first_run_starts_at_the_top_of_the_named_file_however_that_is_spelled() {
    let kq = store();
    gains(&kq, "echo old | gzip >app.log.1.gz; seq 12 >app.log", "1 2 3 4 5 6 7 8 9 10 11 12 ");
    gains(
        &kq,
        "mkdir d; ln -s . here; cd d; kq-produce t --tail ../app.log ../here/app.log; cd ..",
        "",
    );
    kq.sh("kq-produce u --partitions 1 --tail app.log*; kq-consume u").prints(seq(1..=12));
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_others_go_on() {
    let kq = store();
    kq.sh("echo 1 >app.log; mkdir d; mkfifo p; kq-produce t --tail typo d p nowhere/x app.log")
        .run()
        .exits(1)
        .says("cannot read typo: No such file")
        .says("cannot read d: it is not a regular file")
        .says("cannot read p: it is not a regular file")
        .says("cannot read nowhere/x: No such file")
        .says("went on after 4 problems; stored 1 records");
    gains(&kq, "echo 2 >>app.log; mv app.log app.log.1", "2 ");
}

#[test]
fn a_run_that_finds_nothing_new_reads_little_and_writes_nothing() {
    let kq = store();
    kq.sh(format!("yes $(seq -s '' 100) | head -n 20000 >app.log; {TAIL}")).ok();
    let head = kq.read("store/topics/t/head");
    assert!(bytes_read(&kq, TAIL) < 500_000);
    assert!(kq.read("store/topics/t/head") == head);
}

#[test]
fn a_bad_line_is_named_once_even_if_no_record_follows_it() {
    let kq = store();
    let tail = format!("{TAIL} -K = -H from=app");
    kq.sh(format!("printf 'a=1\\nbad\\nb=2\\n' >app.log; {tail}"))
        .run()
        .exits(1)
        .says("app.log, line 2: there is no '='")
        .says("stored 2 records");
    kq.sh(format!("echo worse >>app.log; {tail}")).run().exits(1).says("app.log, line 4");
    kq.sh(format!("{tail}; kq-consume t -f '%k %s %h,'")).prints("a 1 from=app,b 2 from=app,");
}

#[test]
fn each_line_is_json_of_its_own_and_a_bad_one_is_set_aside_once() {
    let kq = store();
    let tail = format!("{TAIL} --key-field id --rejects bad");
    kq.write("app.log", "{\"id\": 1}\n{\"items\":[\n{\"id\":2}\n\n  {\"id\":3}\n{}\n{\"id\":");
    kq.sh(&tail)
        .warns("stored 3 records, and set 2 bad records aside in bad (the first: app.log, line 2");
    kq.sh(format!("{tail}; echo '4}}' >>app.log; {tail}; kq-consume t -f '%k '"))
        .prints("1 2 3 4 ");
    kq.sh("cat bad").prints("{\"items\":[\n{}\n");
    kq.sh(format!("{TAIL} --rejects app.log")).run().exits(1).says("it is the file of --rejects");
}

#[test]
fn no_broken_json_holds_up_a_log() {
    let broken = ["{", "[", "  {", "{\"a\":", "{\"a\":[1,", "\"a", "}", "{\"a\":1}}", "{} {", "x"];
    for flags in ["-i json", "--key-field id", "-i envelope", "-i json --rejects bad"] {
        let (kq, good) = (store(), "{\"id\":1,\"payload\":\"x\"}");
        kq.write("app.log", broken.map(|line| format!("{line}\n{good}\n")).concat());
        kq.sh(format!("{TAIL} {flags}")).run();
        kq.sh(format!("{TAIL} {flags}")).ok();
        assert_eq!(stored(&kq).matches('x').count(), broken.len(), "{flags}");
    }
}

#[test]
fn bad_lines_that_cannot_be_set_aside_are_not_passed() {
    let kq = store();
    kq.sh(format!("printf 'a=1\\nbad\\nb=2\\n' >app.log; {TAIL} -K = --rejects /dev/full"))
        .fails(1, "cannot write bad records");
    kq.sh(format!("{TAIL} -K = --rejects bad; cat bad")).warns("set 1 bad record aside");
    assert_eq!(stored(&kq), "1 2 ");
}

#[test]
fn a_log_is_the_same_however_it_is_saved_and_wherever_a_run_finds_its_end() {
    let utf_16 = |order: fn(u16) -> [u8; 2]| {
        "\u{feff}é\r\n\u{a00}\u{100}\u{a00}\r\n".encode_utf16().flat_map(order).collect()
    };
    let cases: [(Vec<u8>, &str); 4] = [
        ("\u{feff}é\r\n\u{a00}\u{100}\u{a00}\n".into(), ""),
        (utf_16(u16::to_le_bytes), ""),
        (utf_16(u16::to_be_bytes), ""),
        ("é--\u{a00}\u{100}\u{a00}--".into(), "-D --"),
    ];
    for (bytes, flags) in cases {
        let kq = store();
        for end in 0..=bytes.len() {
            kq.write("more", &bytes[end.saturating_sub(1)..end]);
            kq.sh(format!("cat more >>app.log; {TAIL} {flags}")).ok();
        }
        assert_eq!(stored(&kq), "é \u{a00}\u{100}\u{a00} ", "{bytes:?}");
    }
}

#[test]
fn very_short_lines_fill_several_stripes_between_two_marks() {
    let kq = store();
    let offsets = kq.sh(format!("yes '' | head -n 300000 >app.log; {TAIL} --print-offsets")).ok();
    assert_eq!(offsets.lines().count(), 300_000);
    kq.sh(format!("{TAIL}; kq-consume t | cmp - app.log")).ok();
}

#[test]
fn lines_that_are_taken_in_blocks_keep_their_positions_and_numbers() {
    for (flags, line) in [("-K =", "k=%g\\r"), ("--key-field id", "{\\\"id\\\":%g}")] {
        let kq = store();
        let lines = |range| format!("seq -f \"$(printf \"{}\")\" {range}", line.replace('%', "%%"));
        let (first, second) = (lines("1 60000"), lines("60001 99999"));
        kq.sh(format!("({first}; echo bad; {second}) >whole; : >app.log")).ok();
        // Each run finds the end in the middle of a line, and of a read.
        let script = format!(
            "split -b 300007 whole part; for part in part*; do
                 cat $part >>app.log; {TAIL} {flags} --rejects bad 2>>said; done; cat bad said"
        );
        let said = kq.sh(script).ok();
        assert!(said.starts_with("bad\n") && said.contains("app.log, line 60001:"), "{said}");
        assert_same(kq.sh("kq-consume t | tr -dc '0-9\\n' | sort -n").ok(), seq(1..=99999));
    }
}

#[test]
fn runs_that_overlap_store_each_line_of_many_logs_once() {
    let kq = store();
    kq.sh("for n in $(seq 100 199); do seq ${n}00 ${n}99 >$n.log; done").ok();
    let orders = ["*.log", "$(ls -r *.log)", "*.log"];
    for run in orders.map(|files| kq.spawn(format!("kq-produce t --tail {files}"))) {
        run.wait().ok();
    }
    kq.sh("kq-admin backup saved; kq-produce t --store saved --tail *.log").ok();
    assert_same(kq.sh("kq-consume t --store saved | sort").ok(), seq(10000..=19999));
}

#[test]
fn flags_that_cannot_go_together_are_refused_by_name() {
    let kq = Kq::new();
    let cases = [
        ("--tail", "--tail needs the names of files"),
        ("--tail -", "--tail needs the names of files"),
        ("--id-per-file -m x", "--id-per-file needs the names of files"),
        ("--key-filename -- true", "--key-filename needs the names of files"),
        ("f -F", "--tail"),
        ("f --rotated x", "--tail"),
        ("f --tail --atomic", "--atomic"),
        ("f --tail --id x", "--id"),
        ("f --tail --id-per-file", "--id-per-file"),
        ("f --tail --partitioner-cmd cat", "--partitioner-cmd"),
        ("f --tail -i whole", "--tail needs -i lines"),
        ("f --tail -i json-array", "--tail needs -i lines"),
        ("f --id-per-file --id x", "--id"),
        ("f --id-per-file --partitioner-cmd cat", "--partitioner-cmd"),
        ("f --key-filename -k x", "--key"),
    ];
    for (flags, name) in cases {
        kq.sh(format!("kq-produce t {flags}")).fails(2, name);
    }
    assert!(!kq.store().exists());
}

#[test]
fn rotated_takes_a_folder_and_refuses_a_pattern_that_the_shell_has_expanded() {
    let kq = store();
    kq.sh(format!("mkdir old; echo 1 >app.log; {TAIL}; echo 2 >>app.log")).ok();
    kq.sh("mv app.log old/app.log.2; echo 3 >old/app.log.1; echo 4 >app.log").ok();
    kq.sh(format!("{TAIL} --rotated old/*")).fails(2, "in quotes");
    kq.sh(format!("{TAIL} --rotated old")).ok();
    assert_eq!(stored(&kq), "1 2 3 4 ");
}

#[test]
fn a_follower_does_not_wait_for_a_file_that_is_named_like_a_pattern() {
    store().sh("kq-produce t --tail -F '*.log'").fails(2, "not for patterns");
}

#[test]
fn a_bookmark_neither_keeps_an_erased_first_line_nor_stores_it_again() {
    let kq = store();
    gains(&kq, "printf 'hunter2\\nnext\\n' >app.log", "hunter2 next ");
    kq.sh("kq-admin topic erase t -p 0 --offset 0 --execute; kq-admin backup saved").ok();
    gains(&kq, "echo last >>app.log", "last ");
    kq.sh("grep -rl hunter2 store saved").run().exits(1);
}
