//! `-j` and `--order`: what runs at once, what waits, and what is committed meanwhile.

use kq_tests::{Signal, seq, wait_for};

use super::{By, assert_took_turns, hold, keyed, logged, queue, release, wait_for_starts};

#[test]
fn as_many_run_at_once_as_there_are_jobs_and_no_more() {
    let kq = queue("", seq(0..6));
    hold(&kq, 0..6);
    let member = kq.spawn("kq-consume t -g g -j 4 -- sh work");
    wait_for_starts(&kq, 0..4);
    release(&kq, [2]);
    wait_for_starts(&kq, 0..5);
    release(&kq, [0, 1, 3, 4, 5]);
    member.wait().ok();
    assert_eq!(logged(&kq, "end"), [0, 1, 2, 3, 4, 5]);
}

/// The values from 0 to 7 have four keys and two partitions, and 0 is held until the rest is quiet.
#[track_caller]
fn while_the_first_is_held(order: &str, passing: &[u64]) {
    let kq = queue("--partitions 2", "");
    for value in 0..8 {
        kq.sh(format!("kq-produce t -p {} -k k{} -m {value}", value % 2, value % 4)).ok();
    }
    hold(&kq, [0]);
    let member = kq.spawn(format!("kq-consume t -g g -j 8 {order} -- sh work"));
    wait_for(passing, || logged(&kq, "end"));
    wait_for(8 - passing.len() as u64, || kq.lag("g"));
    assert_eq!(logged(&kq, "end"), passing);
    release(&kq, [0]);
    member.wait().ok();
    assert_eq!(logged(&kq, "end"), Vec::from_iter(0..8));
}

#[test]
fn a_slow_record_holds_up_only_what_the_order_says() {
    while_the_first_is_held("", &[1, 2, 3, 5, 6, 7]);
    while_the_first_is_held("--order key", &[1, 2, 3, 5, 6, 7]);
    while_the_first_is_held("--order partition", &[1, 3, 5, 7]);
    while_the_first_is_held("--order none", &[1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_keys_or_a_partitions_records_run_in_order_and_never_together() {
    for (flags, by) in
        [("", By::Key), ("--threads 2", By::Key), ("--order partition", By::Partition)]
    {
        let kq = queue("--partitions 3 -K :", keyed(0..200, 7));
        kq.sh(format!("kq-consume t -g g -j 16 {flags} -- sh work")).ok();
        assert_eq!(assert_took_turns(&kq, by), 0);
        assert_eq!(logged(&kq, "end"), Vec::from_iter(0..200));
    }
}

#[test]
fn records_finished_out_of_turn_leave_the_lag_and_survive_a_kill() {
    let kq = queue("", seq(0..10));
    hold(&kq, [1, 5]);
    let member = kq.spawn("kq-consume t -g g -j 3 -- sh work");
    wait_for_starts(&kq, 0..10);
    wait_for(2, || kq.lag("g"));
    member.stop(Signal::KILL);
    assert_eq!((kq.column("lag", "committed"), kq.lag("g")), (vec![1], 2));

    kq.sh("kq-produce t -m 10; kq-consume t -g g -n 1").prints("1\n");
    kq.sh("kq-consume t -g g -j 3 --order partition -- cat").prints("5\n10\n");
    assert_eq!(kq.column("lag", "committed"), [11]);
}

#[test]
fn a_member_looks_only_so_far_past_a_stuck_key() {
    let within = if cfg!(feature = "kafka") { 400 } else { 4000 };
    let (near, far) = ("stuck:0\n".repeat(within), "stuck:0\n".repeat(200));
    let kq = queue("-K :", format!("{near}a:1\n{far}b:2\n"));
    hold(&kq, [0]);
    let member = kq.spawn("kq-consume t -g g -j 4 -- sh work");
    wait_for([1], || logged(&kq, "end"));
    wait_for(within as u64 + 201, || kq.lag("g"));
    member.wait_until_asleep();
    member.signal(Signal::TERM);
    release(&kq, [0]);
    member.wait().exits(143);
    assert_eq!(logged(&kq, "start"), [0, 1]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_count_handles_exactly_the_first_records_however_many_jobs_there_are() {
    let kq = queue("--partitions 3 -K :", keyed(0..30, 2));
    kq.sh("kq-consume t -g g -j 8 -n 11 -- sh work").ok();
    assert_eq!(logged(&kq, "start"), Vec::from_iter(0..11));
    kq.sh("kq-consume t -g g").prints(seq(11..30));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_partition_is_handed_over_once_its_running_handlers_have_ended() {
    let kq = queue("--partitions 2 -p 1 -k k", seq(0..3));
    hold(&kq, [0]);
    let first = kq.spawn("kq-consume t -g g -F -j 2 -- sh work");
    wait_for_starts(&kq, [0]);
    let second = kq.spawn("kq-consume t -g g -F -- cat");
    wait_for(["t:0 t:1", ""], || kq.members("g"));

    // The partition that stays is not held up. This also gives the first time to see the second.
    kq.sh("seq 10 59 | kq-produce t -p 0 -k other").ok();
    wait_for(3, || kq.lag("g"));
    assert_eq!(kq.members("g"), ["t:0 t:1", ""]);

    release(&kq, [0]);
    wait_for(0, || kq.lag("g"));
    assert_eq!(kq.members("g"), ["t:0", "t:1"]);
    second.stop(Signal::TERM).prints("1\n2\n");
    first.stop(Signal::TERM).ok();
    assert_eq!(assert_took_turns(&kq, By::Key), 0);
}
