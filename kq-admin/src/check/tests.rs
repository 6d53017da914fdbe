//! The diagnosis, as a table.

use std::time::Duration;

use super::advice;
use super::diagnosis::{Backlog, Cause, Group, Limits, causes};

/// Partitions are written `TOPIC OLDEST END LAG AGE MEMBER`, with a last `!` if one stood still.
fn group(members: usize, partitions: &'static str) -> Group<'static> {
    let backlog = |(text, partition): (&'static str, u32)| {
        let words: Vec<_> = text.split_whitespace().collect();
        let number = |at: usize| words[at].parse::<u64>().unwrap();
        Backlog {
            topic: words[0],
            partition,
            oldest: number(1),
            end: number(2),
            lag: number(3),
            overtaken: number(2) - number(1) - number(3),
            age: (number(3) > 0).then(|| Duration::from_secs(number(4))),
            member: Some(words[5]).filter(|&name| name != "-"),
            stood_still: text.ends_with('!'),
            ..Backlog::default()
        }
    };
    let partitions = partitions.split(',').zip(0..).map(backlog).collect();
    Group { name: "g", members, partitions, ..Group::default() }
}

fn verdict(group: &Group<'_>, limits: &Limits) -> String {
    let brief = |cause: &Cause<'_>| match cause {
        Cause::FewMembers => "few".into(),
        Cause::NoMember(topic) => format!("none:{}", topic.unwrap_or("*")),
        Cause::NeverRead(topic) => format!("never:{topic}"),
        Cause::Stopped(pid) => format!("stopped:{pid}"),
        Cause::OutOfSight(member) => format!("unseen:{member}"),
        Cause::Paused => "paused".into(),
        Cause::Missed(topic, records) => format!("missed:{topic}:{records}"),
        Cause::Retrying(it, parked) => format!("retrying:{}+{parked}", it.partition),
        Cause::Delayed(member, _) => format!("delayed:{member}"),
        Cause::Stuck(it) => format!("stuck:{}@{}", it.partition, it.oldest),
        Cause::Hot(it) => format!("hot:{}", it.partition),
        Cause::Idle(count) => format!("idle:{count}"),
        Cause::Slow { topic, .. } => format!("slow:{topic}"),
    };
    causes(group, limits).iter().map(brief).collect::<Vec<String>>().join(" ")
}

const LIMITS: Limits = Limits { lag: Some(100), age: Some(Duration::from_secs(60)), members: None };

#[test]
fn each_backlog_has_its_causes() {
    let table = [
        // At the limits, nothing is wrong, whatever else is odd.
        (0, "t 0 100 100 60 -", ""),
        (3, "t 0 90 1 60 a !, t 0 0 0 0 b", ""),
        (0, "t 0 101 101 1 -", "none:*"),
        (0, "t 0 1 1 61 -", "none:*"),
        (0, "t 0 60 60 1 -, u 0 60 60 1 -", "none:*"),
        (1, "t 5 5 0 0 a, u 0 200 200 1 -", "never:u"),
        // Passed by later records.
        (1, "t 7 500 1 99 a !", "stuck:0@7"),
        (0, "t 7 500 1 99 -", "none:* stuck:0@7"),
        (1, "t 7 500 90 70 a !, t 400 500 90 99 a", "stuck:0@7"),
        (1, "t 7 500 490 99 a", "slow:t"),
        // Not passed, under a member that gets nowhere: only its oldest is to blame.
        (1, "t 3 9 6 70 a !, t 2 9 7 99 a !", "stuck:1@2"),
        (2, "t 3 9 6 70 a !, t 2 9 7 99 b !", "stuck:0@3 stuck:1@2"),
        (1, "t 3 9 6 70 a !, t 2 9 7 99 a", "slow:t"),
        (2, "t 0 500 500 99 a !, t 500 500 0 0 b !", "stuck:0@0"),
        // Hot.
        (2, "t 0 9 9 1 a, t 100 900 800 9 b", "hot:1"),
        (2, "t 0 0 0 0 a !, t 100 900 800 9 b !", "stuck:1@100 hot:1"),
        (0, "t 0 9 9 1 -, t 100 900 800 9 -", "none:* hot:1"),
        (2, "t 0 300 300 1 a, t 100 900 800 9 b", "slow:t"),
        (1, "t 0 2 2 99 a, t 0 0 0 0 a", "slow:t"),
        // Idle members, but not one that has a partition coming.
        (3, "t 0 200 200 1 a, t 0 200 200 1 b", "idle:1"),
        (2, "t 0 200 200 1 a, t 0 200 200 1 a", "slow:t"),
        (2, "t 0 200 200 1 a, u 0 0 0 0 b", "slow:t"),
        (4, "t 0 0 0 0 a, t 0 200 200 1 b", "hot:1 idle:2"),
        // Only the topics that matter.
        (1, "t 0 5 5 1 a, u 0 200 200 1 a, v 0 1 1 99 a", "slow:u slow:v"),
    ];
    for (members, partitions, expected) in table {
        assert_eq!(verdict(&group(members, partitions), &LIMITS), expected, "{partitions}");
    }
}

#[test]
fn no_record_is_blamed_while_a_member_is_stopped() {
    for (partitions, expected) in [
        ("t 0 9 9 1 a !, t 0 9 9 1 b !", ""),
        ("t 3 9 6 70 a !, t 2 9 7 99 b !", "stopped:42"),
        ("t 7 500 1 99 a !, t 0 0 0 0 b !", "stopped:42"),
        ("t 0 500 500 99 a !, t 500 500 0 0 b !", "stopped:42"),
        ("t 0 0 0 0 a !, t 100 900 800 9 b !", "stopped:42 hot:1"),
    ] {
        let group = Group { stopped: [(42, "a".into())].into(), ..group(2, partitions) };
        assert_eq!(verdict(&group, &LIMITS), expected, "{partitions}");
    }
}

#[test]
fn a_member_that_is_out_of_sight_is_named_unless_later_records_show_the_one_at_fault() {
    for (partitions, expected) in [
        ("t 3 9 6 70 a !, t 2 9 7 99 b !", "unseen:a stuck:1@2"),
        ("t 7 500 1 99 a !", "stuck:0@7 idle:1"),
    ] {
        let group = Group { out_of_sight: ["a".into()].into(), ..group(2, partitions) };
        assert_eq!(verdict(&group, &LIMITS), expected, "{partitions}");
    }
}

#[test]
fn a_pause_is_the_one_cause_of_a_backlog_and_excuses_nothing() {
    let limits = Limits { members: Some(1), ..LIMITS };
    for (members, partitions, limits, expected) in [
        (3, "t 0 9 9 1 -", &LIMITS, ""),
        (3, "t 7 500 1 99 -", &LIMITS, "paused"),
        (0, "t 0 101 101 1 -", &LIMITS, "paused"),
        (0, "t 0 101 101 1 -", &limits, "none:* paused"),
    ] {
        let group = Group { paused: Some(String::new()), ..group(members, partitions) };
        assert_eq!(verdict(&group, limits), expected, "{partitions}");
    }
}

#[test]
fn members_are_counted_whatever_the_backlog() {
    let limits = Limits { members: Some(2), ..Limits::default() };
    let verdicts = [0, 1, 2].map(|members| verdict(&group(members, "t 0 999 999 999 -"), &limits));
    assert_eq!(verdicts, ["none:*", "few", ""]);
}

#[test]
fn the_command_in_a_remedy_keeps_the_groups_name_one_word() {
    for (name, before, after) in [("it's $(x)", 1, 0), ("-g", 0, 2)] {
        let group = Group { name, ..group(0, "t 7 500 1 99 -") };
        let line = advice::line(
            &group,
            &LIMITS,
            &Cause::Stuck(group.partitions[0]),
            &kq_core::Store::open("/s").unwrap(),
        );
        let words = shlex::split(line.split_once("kq-admin group skip ").unwrap().1).unwrap();
        let flags = ["--store", "/s", "-t", "t", "-p", "0", "--offset", "7", "--execute"];
        assert_eq!(words, [&[name][..before], &flags, &["--", name][..after]].concat());
    }
}

#[test]
fn a_record_that_has_failed_explains_its_partition_and_those_that_wait_for_its_member() {
    let limits = Limits { lag: Some(0), ..Limits::default() };
    // The members, the partitions, the keys parked in the first, whether its retry is yet to be due.
    let table = [
        (1, "t 3 99 90 9 a !, t 3 9 6 9 a !", 0, true, "retrying:0+0 hot:0"),
        (1, "t 3 99 90 9 a !, t 9 9 0 0 a", 1, true, "retrying:0+1"),
        (1, "t 3 9 2 9 a !, t 3 9 6 9 a !", 0, true, "retrying:0+0"),
        (1, "t 3 9 2 9 a !, t 3 9 2 9 a !", 2, true, "retrying:0+2 stuck:1@3"),
        (1, "t 3 9 2 9 a, t 3 9 6 9 a", 1, true, "retrying:0+1 slow:t"),
        (0, "t 3 9 2 9 -, t 3 9 6 9 -", 1, true, "none:* retrying:0+1"),
        (0, "t 3 9 2 9 -, t 9 9 0 0 -", 1, true, "retrying:0+1"),
        (0, "t 3 9 2 9 -, t 9 9 0 0 -", 1, false, "none:* retrying:0+1"),
    ];
    for (members, partitions, parked, is_waiting, expected) in table {
        let mut group = group(members, partitions);
        let first = &mut group.partitions[0];
        first.parked_records = if parked > 0 { first.lag } else { 0 };
        (first.parked, first.is_waiting, first.failure) =
            (parked, is_waiting, Some((3, Default::default())));
        assert_eq!(verdict(&group, &limits), expected, "{partitions}");
    }
}

#[test]
fn a_topic_that_the_group_has_never_read_is_named() {
    let limits = Limits { lag: Some(0), ..Limits::default() };
    assert_eq!(verdict(&group(0, "t 9 9 0 0 -, u 0 5 5 9 -"), &limits), "none:* never:u");
    assert_eq!(verdict(&group(0, "t 0 0 0 0 -, u 0 5 5 9 -"), &limits), "none:*");
}
