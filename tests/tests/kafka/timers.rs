//! What takes Kafka a minute: commits that expire, and the sessions of killed members.

use std::thread;
use std::time::{Duration, Instant};

use kq_tests::{Child, Cmd, Kq, Signal, seq, wait_for};

/// The cases wait side by side on one cluster.
#[test]
fn commits_outlast_their_retention_and_a_start_is_committed_or_fails() {
    let kq = Kq::with_own_cluster(
        "--set offsets.retention.minutes=1 --set offsets.retention.check.interval.ms=500",
    );
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-admin topic create other").ok();
    let held_briefly = start_behind_a_killed_member(&kq, "brief", 25);
    let held_for_long = start_behind_a_killed_member(&kq, "long", 300);

    let new_protocol = |flags: &str| -> Cmd {
        kq.exec(format!("kq-consume t -X group.protocol=consumer {flags}"))
            .env_remove("KQ_KAFKA_CONFIG")
    };
    let _neighbour = kq.exec("kq-consume other -g shared -F").env_remove("KQ_KAFKA_CONFIG").spawn();
    let follower = new_protocol("-g follower -F").spawn();
    follower.wait_for_lines(3);
    let cron_jobs = || new_protocol("-g cron").ok() + &kq.sh("kq-consume t -g shared").ok();
    assert_eq!(cron_jobs(), seq(1..=3).repeat(2));

    // These two groups never run again, so they show when the others' first commits would have expired.
    kq.sh("kq-consume t -g gone -n 0; kq-consume t -g gone-later --idle-timeout 8s").ok();
    let deadline = Instant::now() + Duration::from_secs(180);
    let run_jobs_until_expired = |group: &str| {
        while kq.admin("group list").iter().any(|row| row["group"] == group) {
            assert!(Instant::now() < deadline, "group '{group}' does not expire");
            assert_eq!(cron_jobs(), "");
            thread::sleep(Duration::from_secs(2));
        }
    };
    held_briefly.finish().ok();
    assert_eq!(kq.column("lag brief -t t", "committed"), [3]);
    run_jobs_until_expired("gone");
    follower.stop(Signal::TERM).prints(seq(1..=3));
    run_jobs_until_expired("gone-later");
    assert_eq!(cron_jobs() + &new_protocol("-g follower").ok(), "");

    held_for_long.finish().fails(1, "where group 'long' starts is still not committed");
}

/// Starts `-o end -n 0` in a group whose rebalance waits so many seconds for a killed member.
fn start_behind_a_killed_member(kq: &Kq, group: &str, seconds: u32) -> Child {
    let killed =
        kq.spawn(format!("kq-consume other -g {group} -F -X session.timeout.ms={seconds}000"));
    wait_for(["other:0"], || kq.members(group));
    killed.stop(Signal::KILL);
    kq.spawn(format!("kq-consume t -g {group} -o end -n 0"))
}
