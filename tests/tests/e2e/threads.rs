//! `--threads`: several members in one process.

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

fn store_with(count: u64) -> Kq {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 3").stdin(seq(0..count)).ok();
    kq
}

#[test]
#[cfg(not(feature = "kafka"))]
fn each_thread_is_a_member_and_those_beyond_the_partitions_idle() {
    let kq = store_with(6);
    let run = kq.spawn("kq-consume t -g g -F --threads 4");
    wait_for(["t:0", "t:1", "t:2", ""], || kq.members("g"));
    assert_eq!(kq.column("group describe g", "pid"), [u64::from(run.pid()); 4]);
    run.wait_for_lines(6);
    assert_same(sorted(run.stop(Signal::TERM).ok()), seq(0..6));
    assert!(kq.members("g").is_empty());
}

#[test]
fn threads_share_one_output_and_keep_each_partition_in_order() {
    let kq = store_with(60_000);
    for (group, output) in ["| cat", ">out; cat out"].iter().enumerate() {
        let printed = kq.sh(format!("kq-consume t -g {group} --threads 3 {output}")).ok();
        let mut values: Vec<u64> = printed.lines().map(|line| line.parse().unwrap()).collect();
        values.sort_by_key(|value| value % 3);
        assert_same(seq(values), seq((0..3).flat_map(|first| (first..60_000).step_by(3))));
        assert_eq!(kq.lag(&group.to_string()), 0);
    }
}

#[test]
fn threads_share_one_count() {
    for handler in ["", "-- cat", "-j 3 -- cat", "--batch 4 -- cat"] {
        let (kq, mut printed) = (store_with(60), String::new());
        for (count, lag) in [(1, 59), (7, 52), (0, 52), (50, 2), (10, 0)] {
            printed += &kq.sh(format!("kq-consume t -g g --threads 4 -n {count} {handler}")).ok();
            assert_eq!((kq.lag("g"), printed.lines().count() as u64), (lag, 60 - lag), "{handler}");
        }
        assert_same(sorted(printed), seq(0..60));
    }
}

#[test]
fn a_count_is_reached_even_if_one_thread_has_all_the_records() {
    let kq = Kq::new();
    kq.sh("seq 9 | kq-produce t --partitions 3 -p 2").ok();
    kq.sh("kq-consume t -g g --threads 3 -n 4").prints(seq(1..=4));
    kq.sh("kq-consume t -g g --threads 3 -F -n 4 -- cat").prints(seq(5..=8));
}

#[test]
fn a_failure_in_one_thread_stops_them_all() {
    let kq = store_with(3);
    kq.sh("kq-consume t -g g -F --threads 3 -- test {} != 1").fails(1, "partition 1 offset 0");
    assert!(kq.sh("kq-consume t -g g").ok().contains("1\n"));
}
