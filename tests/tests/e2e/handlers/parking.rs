//! `--keep-going`: a failing key waits with its later records, and the other keys go on.

use kq_tests::{Kq, Signal, seq, sorted, wait_for};

use super::{keyed, queue, text};

/// Fails while its key is down. Otherwise it prints the record, and adds it to the file `done`.
const DELIVER: &str = r#"
read -r value
echo "$value:$KQ_ATTEMPT" >>attempts
[ ! -e "down-$KQ_KEY" ] && [ ! -e "bad-$value" ] || exit 75
echo "$value" >>done
echo "$value"
"#;

/// The same for a batch that is printed with `-K :`. It delivers all of its records or none.
const DELIVER_BATCH: &str = r#"
all=$(cat)
for record in $all; do [ ! -e "down-${record%:*}" ] || exit 75; done
for record in $all; do echo "${record#*:}"; done | tee -a done
"#;

const RUN: &str = "kq-consume t -g g --keep-going --retries 5 --retry-delay 1h";
/// A run never waits longer than its own delay, so for this one every parked key is due.
const RETRY_NOW: &str = "kq-consume t -g g --keep-going --retries 5 --retry-delay 0s";

/// A topic of the values below `count`, with `keys` keys in turn, of which `k0` is down.
fn outage(flags: &str, count: u64, keys: u64) -> Kq {
    let kq = queue(&format!("-K : {flags}"), keyed(0..count, keys));
    kq.write("deliver", DELIVER);
    kq.write("deliver-batch", DELIVER_BATCH);
    kq.write("down-k0", "");
    kq
}

fn recover(kq: &Kq) {
    kq.sh("rm -f down-* bad-*").ok();
}

/// Checks that exactly these values were delivered, once each and in the order of their keys.
#[track_caller]
fn assert_delivered(kq: &Kq, keys: u64, values: impl IntoIterator<Item = u64>) {
    let mut done: Vec<u64> = text(kq, "done").lines().map(|line| line.parse().unwrap()).collect();
    let mut values = Vec::from_iter(values);
    done.sort_by_key(|value| value % keys);
    values.sort_by_key(|value| value % keys);
    assert_eq!(done, values);
}

fn healthy(count: u64, keys: u64) -> impl Iterator<Item = u64> {
    (0..count).filter(move |value| value % keys != 0)
}

#[test]
fn a_failing_key_waits_from_run_to_run_while_the_others_go_on() {
    for jobs in [1, 4] {
        let kq = outage("--partitions 2", 30, 3);
        let run = format!("{RUN} -j {jobs} -- sh deliver");
        kq.sh(&run).warns("exited 75 (try later); key 'k0' is parked; retry 1 of 5 in 1h");
        assert_delivered(&kq, 3, healthy(30, 3));
        assert_eq!(kq.lag("g"), 10);

        // The key is not due, so its new records join it unseen, and the run says nothing.
        kq.sh("kq-produce t -K :").stdin(keyed(30..36, 3)).ok();
        kq.sh(&run).ok();
        assert_delivered(&kq, 3, healthy(36, 3));
        assert_eq!(kq.lag("g"), 12);

        recover(&kq);
        kq.sh(format!("{RETRY_NOW} -j {jobs} -- sh deliver")).ok();
        assert_delivered(&kq, 3, 0..36);
        let attempts = text(&kq, "attempts");
        assert_eq!((attempts.lines().count(), attempts.matches(":2").count()), (37, 1));
        assert_eq!(kq.lag("g"), 0);
    }
}

#[test]
fn a_wait_that_a_run_has_shortened_comes_to_its_end() {
    let kq = outage("", 1, 1);
    kq.sh(format!("{RUN} -- sh deliver")).warns("is parked");
    recover(&kq);
    let line = "kq-consume t -g g --keep-going --retries 5 --retry-delay 500ms -- sh deliver";
    wait_for("0\n", || kq.sh(line).ok());
}

#[test]
fn a_key_that_is_out_of_retries_fails_the_run_and_is_tried_by_the_next() {
    let kq = outage("", 9, 3);
    for attempt in 1..=2 {
        let output = kq.sh("kq-consume t -g g --keep-going -- sh deliver").run().exits(1);
        output.says("key 'k0' is parked, out of retries").says("out of retries: 1 parked key");
        assert!(text(&kq, "attempts").contains(&format!("0:{attempt}\n")));
        assert_delivered(&kq, 3, healthy(9, 3));
    }
    recover(&kq);
    kq.sh("kq-consume t -g g --keep-going -- sh deliver").prints(seq([0, 3, 6]));
}

#[test]
fn a_follower_tries_a_spent_key_again_after_the_longest_delay() {
    let kq = outage("", 9, 3);
    let follower =
        kq.spawn("kq-consume t -g g -F --keep-going --max-retry-delay 50ms -- sh deliver");
    follower.wait_for_stderr("out of retries; it is tried again in 50ms");
    follower.wait_for_lines(6);
    recover(&kq);
    follower.wait_for_lines(9);
    kq.sh("kq-produce t -K :").stdin(keyed(9..12, 3)).ok();
    follower.wait_for_lines(12);
    follower.stop(Signal::TERM).exits(0);
    assert_delivered(&kq, 3, 0..12);
    assert_eq!(kq.lag("g"), 0);
}

#[test]
fn the_longest_retry_delay_caps_the_doubling() {
    let kq = outage("", 1, 1);
    let flags = "--retries 3 --retry-delay 10ms --max-retry-delay 25ms";
    let output = kq.sh(format!("kq-consume t -g g {flags} -- sh deliver")).run().exits(1);
    output.says("retry 2 of 3 in 20ms").says("retry 3 of 3 in 25ms");
}

#[test]
fn a_key_that_fails_again_while_it_recovers_waits_from_that_record() {
    let kq = outage("", 40, 2);
    kq.sh(format!("{RUN} -j 2 -- sh deliver")).warns("is parked");
    recover(&kq);
    kq.write("bad-20", "");
    let flags = "--keep-going -j 2 --retry-delay 0s";
    kq.sh(format!("kq-consume t -g g {flags} -- sh deliver")).run().exits(1).says("offset 20");
    assert_delivered(&kq, 2, (0..40).filter(|value| value % 2 == 1 || *value < 20));
    assert_eq!(kq.lag("g"), 10);
    recover(&kq);
    kq.sh(format!("{RETRY_NOW} -- sh deliver")).prints(seq((20..40).step_by(2)));
}

#[test]
fn parked_records_are_not_done_for_any_other_reader() {
    let parked = seq([0, 3, 6, 9]);
    for reader in
        ["", "| cat", "-j 4 -- cat", "--keep-going --order none -- cat", "--batch 3 -- cat"]
    {
        let kq = outage("", 12, 3);
        kq.sh("kq-consume t -g g --keep-going -- sh deliver").run().exits(1);
        kq.sh("kq-consume t -g g --peek").prints(&parked);
        kq.sh(format!("kq-consume t -g g {reader}")).prints(&parked);
        assert_eq!(kq.column("lag g", "committed"), [12], "{reader}");
    }
}

#[test]
fn a_run_in_another_order_retries_parked_records_and_loses_none() {
    for order in ["none", "partition"] {
        let kq = outage("", 6, 2);
        kq.sh("kq-consume t -g g --keep-going -- sh deliver").run().exits(1);
        recover(&kq);
        kq.write("bad-2", "");
        let run = format!("{RETRY_NOW} --order {order} -- sh deliver");
        kq.sh(&run).run().exits(1).says("retry 5 of 5").says("out of retries: 1 parked");
        recover(&kq);
        kq.sh(&run).ok();
        assert_eq!(sorted(text(&kq, "done")), seq(0..6), "{order}");
    }
}

#[cfg(not(feature = "kafka"))]
#[test]
fn threads_try_a_key_that_is_out_of_retries_only_once() {
    let kq = queue("--partitions 2 -p 0 -k k0", "0\n");
    kq.sh("kq-produce t -p 1 -k k1 -m 1").ok();
    // The second member has work until the first has left, and then gets its partition.
    let slow = "until [ $(kq-admin group describe g --json | wc -l) = 1 ]; do sleep 0.01; done";
    kq.write("handler", format!("echo $KQ_KEY >>attempts; [ $KQ_KEY = k1 ] || exit 75; {slow}"));
    kq.sh("kq-consume t -g g --threads 2 --keep-going -- sh handler")
        .run()
        .exits(1)
        .says(": 1 parked key;");
    assert_eq!(text(&kq, "attempts").matches("k0").count(), 1);
}

#[test]
fn a_skip_takes_one_parked_record_and_a_reset_unparks_all() {
    let kq = outage("", 9, 3);
    kq.sh(format!("{RUN} -- sh deliver")).warns("is parked");
    kq.sh("kq-admin group skip g -t t -p 0 --offset 0 --execute").ok();
    assert_eq!(kq.lag("g"), 2);
    recover(&kq);
    kq.sh(format!("{RUN} -n 1 -- sh deliver")).prints("3\n");
    kq.sh("kq-admin group reset g --to-earliest --execute").run().exits(0);
    kq.sh(format!("{RUN} -- sh deliver")).prints(seq(0..9));
}

#[test]
fn a_record_without_a_key_parks_alone() {
    let kq = queue("", seq(0..6));
    kq.write("deliver", DELIVER);
    kq.write("bad-1", "");
    let output = kq.sh(format!("{RUN} -- sh deliver")).warns("it is parked; retry 1 of 5");
    assert_eq!(output.text(), seq([0, 2, 3, 4, 5]));
    kq.sh(format!("{RUN} -- sh deliver")).prints("");

    let flags = "-F --keep-going --retries 1000 --retry-delay 10ms --max-retry-delay 10ms";
    let follower = kq.spawn(format!("kq-consume t -g g {flags} -- sh deliver"));
    follower.wait_for_stderr("retry 3 of");
    recover(&kq);
    wait_for(0, || kq.lag("g"));
    assert_eq!(follower.stop(Signal::TERM).text(), "1\n");
}

#[test]
fn under_partition_order_the_partition_parks() {
    let kq = queue("--partitions 2 -p 0", seq([0, 2, 4, 6]));
    kq.sh("kq-produce t -p 1").stdin(seq([1, 3, 5, 7])).ok();
    kq.write("deliver", DELIVER);
    kq.write("bad-2", "");
    let flags = "-F -j 2 --order partition --keep-going --retries 1000 --max-retry-delay 20ms";
    let follower = kq.spawn(format!("kq-consume t -g g {flags} -- sh deliver"));
    follower.wait_for_stderr("the partition is parked; retry 2 of");
    follower.wait_for_lines(5);
    assert_delivered(&kq, 2, [0, 1, 3, 5, 7]);
    recover(&kq);
    wait_for(0, || kq.lag("g"));
    follower.stop(Signal::TERM).exits(0);
    assert_delivered(&kq, 2, 0..8);
}

#[test]
fn a_failed_batch_is_halved_and_only_its_failing_keys_park() {
    for flags in ["--batch 16", "--batch 8 -j 2", "--batch all"] {
        let kq = outage("--partitions 2", 60, 5);
        let run = |run| kq.sh(format!("{run} {flags} -K : -- sh deliver-batch")).run().exits(0);
        let output = run(RUN).says("halving it to find the keys that fail");
        assert_eq!(output.stderr.matches("is parked").count(), 1);
        assert_delivered(&kq, 5, healthy(60, 5));
        recover(&kq);
        run(RETRY_NOW);
        assert_delivered(&kq, 5, 0..60);
        assert_eq!(kq.lag("g"), 0);
    }
}

#[test]
fn each_result_is_stored_once_and_a_bad_record_is_still_a_dead_letter() {
    let kq = outage("", 12, 3);
    kq.write(
        "deliver",
        DELIVER.replace("echo \"$value:", "[ $value != 6 ] || exit 65\necho \"$value:"),
    );
    let flags = "-j 2 --to out --dead-letter dead -- sh deliver";
    kq.sh(format!("{RUN} {flags}")).warns("is parked");
    recover(&kq);
    kq.sh(format!("{RETRY_NOW} {flags}")).warns("moved to topic 'dead'");
    assert_eq!(sorted(kq.sh("kq-consume out").ok()), seq((0..12).filter(|&value| value != 6)));
    kq.sh("kq-consume out -k k0").prints(seq([0, 3, 9]));
    assert_eq!(kq.lag("g"), 0);
}

/// A folder's limit is reached in the suite `scale`.
#[cfg(feature = "kafka")]
#[test]
fn an_outage_of_everything_stops_the_group_at_the_limit_of_parked_keys() {
    let limit = 48;
    let kq = outage("", limit + 20, limit + 10);
    let output = kq.sh(format!("{RUN} -- false")).run().exits(0);
    assert_eq!(output.stderr.lines().count() as u64, limit + 1);
    output.says("no more keys can be parked, so the whole partition is");

    kq.sh(format!("{RETRY_NOW} --batch 100 -- tee -a done")).ok();
    assert_delivered(&kq, limit + 10, 0..limit + 20);
    assert_eq!(kq.lag("g"), 0);
}

#[cfg(not(feature = "kafka"))]
#[test]
fn parked_records_that_a_trim_has_taken_are_reported_once_and_unparked() {
    let kq = outage("", 12, 3);
    kq.sh(format!("{RUN} -- sh deliver")).warns("is parked");
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute").run().exits(0);
    kq.sh(format!("{RETRY_NOW} -- sh deliver")).warns("missed 4 records");
    kq.sh(format!("{RETRY_NOW} -- sh deliver")).prints("");
    assert_eq!(kq.column("lag g", "committed"), [12]);
}
