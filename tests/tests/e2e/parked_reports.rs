//! What `kq-admin` says of records that wait for a retry, and of parked keys.

use kq_tests::{Kq, Signal, wait_for};

const FAIL_ACME: &str = "-- sh -c '[ $KQ_KEY != acme ] || exit 75'";

fn orders() -> Kq {
    let kq = Kq::new();
    kq.sh("kq-produce t -K = --partitions 1").stdin("bob=0\nacme=1\nann=2\nacme=3\nbob=4\n").ok();
    kq
}

fn check(kq: &Kq) -> String {
    kq.sh("kq-admin check --max-lag 0").run().exits(1).text()
}

#[test]
fn check_says_what_a_retry_waits_for_and_offers_no_skip() {
    let kq = orders();
    let flags = "-F -j 64 --timeout 5s --dead-letter d --retries 100 --retry-delay 1h";
    let follower = kq.spawn(format!("kq-consume t -g g {flags} {FAIL_ACME}"));
    follower.wait_for_stderr("retry 1 of 100");
    wait_for([1], || kq.column("lag g", "committed"));
    let report = check(&kq);
    let record = "offset 1 of t:0, with the key 'acme', waits for attempt 2, which is due in 59m";
    assert!(
        report.contains(record) && report.contains("attempt 1 exited 75 (try later)"),
        "{report}"
    );
    assert_eq!(report.lines().count(), 1, "{report}");
    assert!(!report.contains("skip") && !report.contains("--timeout"), "{report}");
    follower.stop(Signal::TERM).exits(0);
}

#[test]
fn check_names_a_timeout_and_a_command_that_shows_the_record() {
    let kq = orders();
    let flags = "-n 1 --keep-going --timeout 50ms -- sh -c '[ $KQ_OFFSET != 0 ] || sleep 100'";
    kq.sh(format!("kq-consume t -g g {flags}")).run().exits(1);
    let report = check(&kq);
    assert!(
        report
            .contains("is out of retries, and is tried again by the next run; attempt 1 timed out")
    );
    let (_, command) = report.rsplit_once("run: ").unwrap();
    assert_eq!(kq.sh(command).rows()[0]["key"], "bob");
}

#[test]
fn every_report_shows_parked_keys() {
    let kq = orders();
    let run = "kq-consume t -g g --keep-going --retries 1 --retry-delay 1h";
    kq.sh(format!("{run} {FAIL_ACME}")).warns("is parked");

    assert_eq!(["parked", "lag", "committed"].map(|it| kq.column("lag", it)), [[1], [2], [1]]);
    kq.sh("kq-admin lag").warns("group 'g' has 1 parked key in topic 't'");
    let metrics = kq.sh("kq-admin metrics").ok();
    assert!(metrics.contains(r#"parked_keys{consumergroup="g",topic="t",partition="0"} 1"#));
    let report = check(&kq);
    assert!(report.contains("1 key is parked in topic 't'; offset 1 of t:0, with the key 'acme'"));
    assert_eq!(report.lines().count(), 1, "{report}");

    let skip = |offset| kq.sh(format!("kq-admin group skip g -t t -p 0 --offset {offset}")).run();
    assert!(
        skip(2).text().contains("already handled") && !skip(3).text().contains("already handled")
    );
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_retry_behind_an_erased_record_is_still_reported_as_one() {
    let kq = orders();
    kq.sh("kq-admin topic erase t -p 0 --offset 2 --execute").ok();
    let command = "sh -c '[ $KQ_OFFSET != 3 ] || exit 75'";
    let follower =
        kq.spawn(format!("kq-consume t -g g -F --retries 1 --retry-delay 1h -- {command}"));
    follower.wait_for_stderr("retry 1 of 1");
    let report = check(&kq);
    assert!(
        report.contains("offset 3 of t:0, with the key 'acme'") && !report.contains("skip"),
        "{report}"
    );
}

#[cfg(not(feature = "kafka"))]
#[test]
fn erased_records_of_a_parked_key_no_longer_wait() {
    let kq = orders();
    kq.sh(format!("kq-consume t -g g --keep-going --retries 1 --retry-delay 1h {FAIL_ACME}"))
        .warns("parked");
    kq.sh("kq-admin topic erase t -p 0 --offset 1 --execute").ok();
    assert!(check(&kq).contains("the record that had failed, at offset 1 of t:0, is gone"));
    kq.sh("kq-admin topic erase t -k acme --execute").ok();
    kq.sh("kq-admin check --max-lag 0 && kq-admin group wait g").prints("");
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_record_that_is_not_due_is_not_taken_for_a_stuck_one() {
    let kq = orders();
    let _members = [("a", "--delay 1h"), ("b", "--batch 9 --linger 1h")].map(|(group, flags)| {
        let member = kq.spawn(format!("kq-consume t -g {group} -F {flags} -- true"));
        kq_tests::wait_for(["t:0"], || kq.members(group));
        member
    });
    let report = check(&kq);
    assert_eq!(report.matches("leaves each record for 1h0m").count(), 2, "{report}");
    assert!(!report.contains("skip"), "{report}");
}
