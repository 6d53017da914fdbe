//! `-g GROUP --peek` prints what a group has not handled, and changes nothing.

use kq_tests::{Kq, Signal, seq, sorted, wait_for};

#[test]
fn a_peek_prints_exactly_what_the_next_run_handles_after_a_stuck_record() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -K = -m a=1 -m b=2 -m c=3 -m b=4 -m d=5 -m =6").ok();
    kq.sh("kq-consume t -g g -n 0").ok();
    // Record 2 is stuck until the file `fail` exists, and record 4 waits behind it.
    let work = r#"[ "$1" != 2 ] || { until [ -e fail ]; do sleep 0.02; done; exit 1; }"#;
    kq.write("work", work);
    let run = kq.spawn("kq-consume t -g g -j 4 -- sh work {}");
    wait_for("2\n4\n", || kq.sh("kq-consume t -g g --peek").ok());
    assert_eq!(kq.members("g").len(), 1);
    kq.write("fail", "");
    run.wait().exits(1);

    kq.sh("kq-produce t -k a -m 7").ok();
    let peeked = kq.sh("kq-consume t -g g --peek").ok();
    assert_eq!(peeked, "2\n4\n7\n");
    assert_eq!(sorted(kq.sh("kq-consume t -g g -j 4 -- cat").ok()), peeked);
    kq.sh("kq-consume t -g g --peek").prints("");
}

#[test]
fn other_flags_narrow_what_waits_and_never_widen_it() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 2 -p 0 -K = -m a=0 -m b=1 -m a=2 -m b=3 -m a=4
           kq-consume t -g g -n 2; kq-produce t -p 1 -k c -m 5")
        .ok();
    for (flags, values) in [
        ("", &[2, 3, 4, 5][..]),
        ("-k a", &[2, 4]),
        ("-k a --latest", &[4]),
        ("--grep '[13]'", &[3]),
        ("-p 1", &[5]),
        ("-p 0 -n 1", &[2]),
        ("-p 0 -o 1", &[2, 3, 4]),
        ("-p 0 -o 3", &[3, 4]),
        ("-o -1", &[4, 5]),
        ("-o -9", &[2, 3, 4, 5]),
        ("-o end", &[2, 3, 4, 5]),
        ("--since 1h", &[2, 3, 4, 5]),
        ("--until 1h", &[]),
    ] {
        kq.sh(format!("kq-consume t -g g --peek {flags}"))
            .prints_merged(seq(values.iter().copied()));
    }
    assert_eq!(kq.lag("g"), 4);
}

#[test]
fn a_new_group_is_not_created_and_starts_where_it_would() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1").ok();
    let peek = |flags| kq.sh(format!("kq-consume t -g g --peek {flags}"));
    assert_eq!(peek("").warns("a new group would start at the oldest record").text(), seq(1..=3));
    assert_eq!(peek("-o end").warns("a new group would start at its end").text(), "");
    assert!(kq.admin("group list").is_empty());
}

#[test]
fn a_follower_goes_on_from_what_waits() {
    let kq = Kq::new();
    kq.sh("seq 2 | kq-produce t --partitions 1; kq-consume t -g g -n 1").ok();
    let follower = kq.spawn("kq-consume t u -g g --peek -F");
    follower.wait_for_lines(1);
    kq.sh("kq-produce u --partitions 1 -m 3").ok();
    follower.wait_for_lines(2);
    assert_eq!(follower.stop(Signal::TERM).warns("is new to topic 'u'").text(), "2\n3\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_peek_counts_commits_that_only_the_results_hold_and_needs_no_write_permission() {
    let kq = Kq::new();
    // Putting the old register back leaves the group as a kill just after the results would.
    kq.sh("seq 5 | kq-produce t --partitions 2; kq-consume t -g g -n 0").ok();
    let run = kq.spawn("kq-consume t -g g -F --to out -- cat");
    wait_for(0, || kq.lag("g"));
    kq.sh("cp store/groups/g-*/*/offsets old; seq 6 7 | kq-produce t").ok();
    wait_for(0, || kq.lag("g"));
    run.stop(Signal::TERM).ok();
    kq.sh("cp old store/groups/g-*/*/offsets; kq-produce t -m 8; chmod -R a-w store").ok();
    let peeked = kq.sh("kq-consume t -g g --peek").unprivileged().run();
    kq.sh("chmod -R u+w store").ok();
    peeked.prints("8\n");
    kq.sh("kq-consume t -g g").prints("8\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_peek_tells_of_missed_records_and_leaves_that_news_for_the_group() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -n 1").ok();
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-produce t -m 4").ok();
    for flags in ["--peek", ""] {
        let run = kq.sh(format!("kq-consume t -g g {flags}")).warns("missed 2 records");
        assert_eq!(run.text(), "4\n");
    }
}

#[test]
fn a_group_that_would_commit_what_a_flag_hides_is_refused() {
    let kq = Kq::new();
    for flag in ["--key a", "--header a", "--grep a", "--since 1h", "--until 1h", "--partition 0"] {
        let name = flag.split(' ').next().unwrap();
        let refusal = format!("{name} cannot be used with -g");
        kq.sh(format!("kq-consume t -g g {flag}")).fails(2, &refusal).says("--peek");
        kq.sh(format!("kq-consume t -g g {flag} -- cat")).fails(2, &refusal);
    }
    kq.sh("kq-consume t --peek").fails(2, "--group");
    for flags in ["-- cat", "--threads 2", "--assignor range", "--commit taken"] {
        kq.sh(format!("kq-consume t -g g --peek {flags}")).fails(2, "cannot be used with");
    }
}
