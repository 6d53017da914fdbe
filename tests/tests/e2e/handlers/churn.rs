//! Members with handlers that come and go under load.

use kq_tests::{Child, Kq, Signal, wait_for, wait_until};

use super::{By, assert_took_turns, keyed, logged, queue};

const JOBS: usize = 3;

/// Gives how many records were sent, and how many members were killed.
fn churn(kq: &Kq, flags: &str, signals: &[Signal]) -> (u64, usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let (producer, mut sent) = (kq.spawn("kq-produce t -K :"), 0);
    let (mut members, mut kills) = (Vec::<Child>::new(), 0);
    for _ in 0..16 {
        producer.send(keyed(sent..sent + 50, 7));
        sent += 50;
        members.push(kq.spawn(format!("kq-consume t -g g -F {flags}")));
        wait_for(members.len(), || kq.members("g").len());
        wait_until("most are handled", || logged(kq, "end").len() as u64 + 30 >= sent);
        while members.len() > random.usize(1..4) {
            let signal = signals[random.usize(..signals.len())];
            let left = members.remove(random.usize(..members.len())).stop(signal);
            match signal {
                Signal::KILL => kills += 1,
                _ => drop(left.exits(0)),
            }
        }
    }
    producer.wait().ok();
    wait_for(0, || kq.lag("g"));
    members.into_iter().for_each(|member| drop(member.stop(Signal::TERM).exits(0)));
    (sent, kills)
}

#[test]
fn members_that_come_and_go_handle_each_record_once_and_each_key_in_order() {
    let kq = queue("--partitions 5", "");
    let (sent, _) = churn(&kq, &format!("-j {JOBS} -- sh work"), &[Signal::TERM, Signal::INT]);
    assert_eq!(assert_took_turns(&kq, By::Key), 0);
    assert_eq!(logged(&kq, "end"), Vec::from_iter(0..sent));
}

#[test]
fn members_that_come_and_go_with_batches_handle_each_record_once() {
    let kq = queue("--partitions 5", "");
    kq.write(
        "each",
        r#"while read -r n k; do echo "start $n 0 $k"; echo "end $n 0 $k"; done >>log"#,
    );
    let (sent, _) = churn(&kq, r"-j 3 --batch 4 -f '%s %k\n' -- sh each", &[Signal::TERM]);
    assert_eq!(assert_took_turns(&kq, By::Key), 0);
    assert_eq!(logged(&kq, "end"), Vec::from_iter(0..sent));
}

#[test]
fn kills_lose_nothing_and_repeat_only_what_was_running() {
    let kq = queue("--partitions 5", "");
    let signals = [Signal::KILL, Signal::KILL, Signal::TERM];
    let (sent, kills) = churn(&kq, &format!("-j {JOBS} -- sh work"), &signals);
    assert!(kills > 0 && assert_took_turns(&kq, By::Key) <= kills * JOBS);
    let mut ended = logged(&kq, "end");
    ended.dedup();
    assert_eq!(ended, Vec::from_iter(0..sent));
}

#[test]
fn overlapping_runs_handle_each_record_once_and_leave_none() {
    let (kq, mut random) = (queue("--partitions 4", ""), fastrand::Rng::with_seed(2));
    let mut sent = 0;
    for _ in 0..5 {
        let mut runs = Vec::new();
        for _ in 0..random.usize(2..7) {
            let count = random.u64(1..40);
            kq.sh("kq-produce t -K :").stdin(keyed(sent..sent + count, 13)).ok();
            sent += count;
            let flags = ["", "-j 4", "--threads 2", "--rate 200/s"][random.usize(..4)];
            runs.push(kq.spawn(format!("kq-consume t -g g {flags} -- sh work")));
        }
        runs.into_iter().for_each(|run| run.wait().prints(""));
        assert_eq!(logged(&kq, "end"), Vec::from_iter(0..sent));
        assert_eq!(kq.lag("g"), 0);
    }
    assert_eq!(assert_took_turns(&kq, By::Key), 0);
}
