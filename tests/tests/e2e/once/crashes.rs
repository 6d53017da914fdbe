//! Kills, at random and at the worst moment, repeat no record and lose none.

use std::os::unix::process::ExitStatusExt;

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_until};

use super::{count, for_a_moment, topic_with};

/// Runs `script`, and then takes back what it wrote to the groups' own offsets. That is the store
/// which a crash leaves between an output's append and the group's commit.
fn losing_commits(kq: &Kq, script: &str) {
    let each = "for f in store/groups/*/*/offsets; do";
    kq.sh(format!("{each} cp $f $f.old; done; {script}; {each} mv $f.old $f; done")).ok();
}

/// Group `g` has stored 1 to 5 in `out`, and its own offsets know only of the first.
fn after_a_crash() -> Kq {
    let kq = topic_with(9);
    kq.sh("kq-consume t -g g -n 1 --to out -- cat").ok();
    losing_commits(&kq, "kq-consume t -g g -n 4 --to out -- cat");
    kq
}

#[test]
fn any_successor_starts_after_the_results_that_were_stored() {
    let cases = [
        ("--to out -- cat; kq-consume out", seq(1..=9)),
        ("--to other -- cat; kq-consume other", seq(6..=9)),
        ("-- cat", seq(6..=9)),
        ("", seq(6..=9)),
    ];
    for (rest, expected) in cases {
        let kq = after_a_crash();
        kq.sh(format!("kq-consume t -g g {rest}")).prints(expected);
        assert_eq!(kq.lag("g"), 0);
    }
}

#[test]
fn lag_counts_the_commits_that_only_the_output_holds() {
    let kq = after_a_crash();
    assert_eq!(kq.column("lag g", "committed"), [2, 2, 1]);
    assert_eq!(kq.column("lag -t t", "lag"), [1, 1, 2]);
    assert_eq!(kq.column("group list", "lag"), [4]);
}

#[test]
fn an_output_whose_head_is_damaged_stops_the_group_and_is_not_taken_for_empty() {
    let kq = after_a_crash();
    kq.sh(": >store/topics/out/head").ok();
    assert_eq!(kq.sh("kq-consume t -g g").fails(1, "topics/out/head").text(), "");
    kq.sh("kq-admin lag g").fails(1, "topics/out/head");
}

#[test]
fn a_group_can_change_its_output_and_change_back() {
    let kq = after_a_crash();
    for topic in ["other", "out"] {
        let run = format!("kq-consume t -g g -n 1 --to {topic} -- cat");
        kq.sh(&run).ok();
        losing_commits(&kq, &run);
    }
    kq.sh("kq-consume t -g g").prints("");
    kq.sh("kq-consume other; kq-consume out").prints(seq([6, 7, 1, 2, 3, 4, 5, 8, 9]));
}

#[test]
fn groups_and_inputs_that_share_an_output_keep_their_own_commits() {
    let kq = topic_with(3);
    let both =
        |flags| format!("for g in g h; do kq-consume t u -g $g {flags} --to out -- cat; done");
    kq.sh(format!("seq 4 5 | kq-produce u --partitions 1; {}", both(""))).ok();
    kq.sh("seq 6 7 | kq-produce t; seq 8 11 | kq-produce u").ok();
    losing_commits(&kq, "kq-consume t u -g g --batch all --to out -- cat");
    losing_commits(&kq, "kq-consume t u -g h -n 3 --to out -- cat");
    kq.sh(both("-j 2")).ok();
    assert_same(sorted(kq.sh("kq-consume out").ok()), seq((1..=11).flat_map(|n| [n, n])));
}

#[test]
fn results_that_were_stored_out_of_turn_are_not_made_again() {
    let kq = Kq::new();
    kq.sh("seq 6 | kq-produce t --partitions 1; kq-consume t -g g -n 1 --to out -- cat").ok();
    // 2 fails only once the rest are stored.
    kq.write("stuck", "[ $1 != 2 ] && exec cat; kq-consume out -F -n 5; exit 1");
    losing_commits(&kq, "! kq-consume t -g g -j 2 --to out -- sh stuck {} 2>/dev/null");
    kq.sh("kq-consume t -g g --to out -- cat; kq-consume out").prints(seq([1, 3, 4, 5, 6, 2]));
}

#[test]
fn a_group_made_anew_does_not_inherit_its_namesakes_commits() {
    let kq = after_a_crash();
    kq.sh("rm -r store/groups/*; kq-consume t -g g -n 1 --to out -- cat").ok();
    kq.sh("kq-consume t -g g").prints(seq(2..=9));
}

#[test]
fn named_loads_that_are_killed_and_rerun_side_by_side_store_the_input_once() {
    let (kq, mut random) = (Kq::new(), fastrand::Rng::with_seed(1));
    kq.sh("kq-admin topic create t --partitions 3 --segment-size 16K; seq -f %099g 15000 >in").ok();
    let start = |input| kq.spawn(format!("kq-produce t --id x {input}"));
    for _ in 0..8 {
        let (before, producers) = (count(&kq, "t"), ["in", "-- cat in", "<in"].map(start));
        wait_until("more is stored", || before >= 15_000 || count(&kq, "t") > before);
        for producer in producers {
            let run = producer.stop(Signal::KILL);
            assert!(run.status.success() || run.status.signal().is_some(), "{}", run.stderr);
            for_a_moment(&mut random);
        }
    }
    ["in", "-- cat in", "<in"].map(start).into_iter().for_each(|run| run.wait().prints(""));
    kq.sh("kq-consume t").prints(kq.read("in"));
}

#[test]
fn an_atomic_load_that_is_killed_as_it_appends_is_there_whole_or_not_at_all() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5 {
        let kq = Kq::new();
        kq.sh("kq-admin topic create t --segment-size 16K; seq -f %0999g 3000 >in").ok();
        let producer = kq.spawn("kq-produce t --atomic --id x in");
        wait_until("it appends", || kq.path("store/topics/t/0").exists());
        for_a_moment(&mut random);
        producer.stop(Signal::KILL);
        assert!([0, 3000].contains(&count(&kq, "t")));
        kq.sh("kq-produce t --atomic --id x in; kq-consume t").prints(kq.read("in"));
    }
}

#[test]
fn a_chain_whose_members_are_killed_stores_each_result_once() {
    let (kq, mut random) = (topic_with(0), fastrand::Rng::with_seed(3));
    kq.sh("for t in u v; do kq-admin topic create $t --partitions 3; done").ok();
    let stages = ["t -g g -j 4 --to u -- cat", "u -g h -j 4 --batch 3 --to v -- sed p"];
    let start = |member: usize| kq.spawn(format!("kq-consume -F {}", stages[member % 2]));
    let mut members = [0, 1, 2, 3].map(start);
    for round in 0..25 {
        kq.sh("kq-produce t").stdin(seq(round * 8..round * 8 + 8)).ok();
        for_a_moment(&mut random);
        let victim = random.usize(..4);
        let run = std::mem::replace(&mut members[victim], start(victim)).stop(Signal::KILL);
        assert!(run.status.signal().is_some(), "{}", run.stderr);
    }
    for member in members {
        member.stop(Signal::KILL);
    }
    kq.sh(format!("kq-consume {}; kq-consume {}", stages[0], stages[1])).run().exits(0);
    assert_same(sorted(kq.sh("kq-consume v").ok()), seq((0..200).flat_map(|n| [n, n])));
    assert_eq!([kq.lag("g"), kq.lag("h")], [0, 0]);
}
