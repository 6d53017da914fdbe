//! The listings, beside damage and deletion: what cannot be read hides nothing else.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use kq_core::{Scope, Store};
use kq_tests::{Kq, Output};

use crate::fixtures::two_by_two;

/// Some columns of a table's rows.
fn cells(output: &Output, columns: &[usize]) -> Vec<String> {
    let pick = |line: &str| {
        let cells: Vec<_> = line.split_whitespace().collect();
        columns.iter().map(|&column| cells[column]).collect::<Vec<_>>().join(" ")
    };
    output.text().lines().skip(1).map(pick).collect()
}

#[test]
fn a_damaged_topic_is_named_and_the_others_are_listed() {
    for damage in ["echo x >head", "rm head", "echo 'oops = 1' >>topic.toml", "rm topic.toml"] {
        let kq = two_by_two();
        kq.sh(format!("cd store/topics/t; {damage}")).ok();
        let run = |command| kq.sh(command).fails(1, "topics/t");
        assert_eq!(cells(&run("kq-admin lag"), &[0, 1, 5]), ["a u 2", "b u 2"]);
        assert_eq!(cells(&run("kq-admin lag b"), &[0, 1, 5]), ["b u 2"]);
        assert_eq!(cells(&run("kq-admin topic list"), &[0, 2]), ["u 3"]);
        assert_eq!(cells(&run("kq-admin group list"), &[0, 2]), ["a u", "b u"]);
        assert_eq!(kq.column("lag -t u", "lag"), [2, 2]);
    }
}

#[test]
fn a_damaged_group_is_named_and_the_others_are_listed() {
    for damage in ["echo x >group.toml", "rm group.toml", "rmdir members"] {
        let kq = two_by_two();
        kq.sh(format!("cd store/groups/a-*; {damage}")).ok();
        let run = |command| kq.sh(command).fails(1, "groups/a-");
        assert_eq!(cells(&run("kq-admin lag"), &[0, 1]), ["b t", "b u"]);
        assert_eq!(cells(&run("kq-admin group list"), &[0, 3]), ["b 4"]);
        assert_eq!(kq.lag("b"), 4);
        assert_eq!(kq.column("topic list", "records"), [3, 3]);
        kq.sh("kq-admin lag bb").fails(1, "the nearest is 'b'");
    }
}

#[test]
fn damaged_offsets_cost_one_group_one_topic() {
    let kq = two_by_two();
    kq.sh("echo x >$(ls -d store/groups/a-*)/$(cut -sd'\"' -f2 store/topics/t/topic.toml | head -1)/offsets")
        .ok();
    let lag = kq.sh("kq-admin lag").fails(1, "group 'a': ");
    assert_eq!(cells(&lag, &[0, 1]), ["a u", "b t", "b u"]);
    assert_eq!(kq.column("lag -t u", "lag"), [2, 2]);
}

#[test]
fn a_damaged_segment_costs_only_its_ages_and_is_named_once() {
    for damage in ["printf oops | dd conv=notrunc status=none of=$(ls *.log)", "rm *.log"] {
        let kq = two_by_two();
        kq.sh(format!("cd store/topics/t/0; {damage}")).ok();
        let lag = kq.sh("kq-admin lag").fails(1, "topic 't' partition 0 is damaged");
        assert_eq!(cells(&lag, &[0, 1, 5]), ["a t 2", "a u 2", "b t 2", "b u 2"]);
        let has_age: Vec<_> = cells(&lag, &[6]).iter().map(|age| age != "-").collect();
        assert_eq!(has_age, [false, true, false, true]);
        assert_eq!(kq.column("group list", "lag"), [4, 4]);
    }
}

#[test]
fn a_commit_ahead_of_the_log_costs_one_row() {
    let kq = two_by_two();
    kq.sh("cp store/topics/t/head old; kq-produce t -m x; kq-consume t -g a
           cp old store/topics/t/head")
        .ok();
    let lag = kq.sh("kq-admin lag").fails(1, "group 'a' has committed offset 4 of topic 't'");
    assert_eq!(cells(&lag, &[0, 1]), ["a u", "b t", "b u"]);
}

#[test]
fn what_is_deleted_during_a_survey_is_no_fault() {
    let kq = two_by_two();
    let (store, is_done) = (Store::open(kq.store()).unwrap(), AtomicBool::new(false));
    let cycle = || {
        kq.sh("seq 3 | kq-produce v --partitions 3; kq-consume v t -g c -n 1").ok();
        let groups = fs::read_dir(kq.path("store/groups")).unwrap().map(|it| it.unwrap().path());
        for folder in [kq.path("store/topics/v"), groups.max().unwrap()] {
            fs::rename(folder, kq.path("deleted")).unwrap();
            fs::remove_dir_all(kq.path("deleted")).unwrap();
        }
    };
    thread::scope(|threads| {
        let surveyor = threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let survey = store.survey(&Scope::default()).unwrap();
                assert!(survey.faults.is_empty(), "{:?}", survey.faults);
                assert_eq!(survey.groups[0].partitions.len(), 2);
            }
        });
        let cycles = threads.spawn(|| (0..30).for_each(|_| cycle())).join();
        is_done.store(true, Ordering::Relaxed);
        cycles.and(surveyor.join()).unwrap();
    });
}

#[test]
fn more_groups_and_topics_than_descriptors_are_listed() {
    let kq = Kq::new();
    kq.sh("for n in $(seq 25); do kq-produce t$n --partitions 1 -m x; kq-consume t$n -g g$n -n 0; done")
        .ok();
    assert_eq!(kq.sh("ulimit -n 20; kq-admin lag --json").rows().len(), 25);
}

#[test]
fn segments_that_retention_takes_during_a_survey_are_no_fault() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 8 --segment-size 1K --retention-size 16K
           kq-consume t -g g -n 0")
        .ok();
    let store = Store::open(kq.store()).unwrap();
    let producer = kq.sh("for n in $(seq 60); do seq -f %01000g 8 | kq-produce t; done").spawn();
    while producer.is_running() {
        let survey = store.survey(&Scope::default()).unwrap();
        assert!(survey.faults.is_empty(), "{:?}", survey.faults);
        assert!(survey.groups[0].partitions.iter().all(|it| it.age.is_some() == (it.lag > 0)));
    }
    producer.wait().ok();
    assert!(kq.lag("g") < 100);
}
