//! The slips that are made around a backup, a restore or a reset, none of which may cost a record in silence.

use std::time::Duration;

use kq_core::{ConsumerOptions, Event, Store};
use kq_tests::{Kq, seq};

#[test]
fn a_store_that_has_gone_another_way_does_not_overwrite_its_backup() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-admin backup old
           seq 4 6 | kq-produce t; kq-admin backup new
           rm -r $KQ_STORE; cp -a old $KQ_STORE; seq 11 19 | kq-produce t")
        .ok();
    kq.sh("kq-admin backup new").fails(1, "has records that the store lacks");
    kq.sh("kq-consume --store new t").prints(seq(1..=6));
}

#[test]
fn a_restored_topic_takes_no_records_while_a_group_is_ahead_of_it() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 1; kq-admin backup b
           seq 6 10 | kq-produce t; kq-consume t -g g >/dev/null
           rm -r $KQ_STORE/topics/t; cp -a b/topics/t $KQ_STORE/topics")
        .ok();
    kq.sh("seq 101 108 | kq-produce t").fails(1, "group reset").says("group 'g'");
    kq.sh("kq-admin group reset g --to-latest --execute; seq 101 108 | kq-produce t").ok();
    kq.sh("kq-consume t -g g").prints(seq(101..=108));
}

#[test]
fn another_topics_settings_file_is_named_and_is_no_damage_to_repair() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-admin topic create u
           cd $KQ_STORE/topics; mv t/topic.toml ../../own; cp u/topic.toml t")
        .ok();
    for command in ["kq-consume t", "kq-produce t -m x", "kq-admin repair t --execute"] {
        kq.sh(command).fails(1, "has another topic's id");
    }
    kq.sh("mv own $KQ_STORE/topics/t/topic.toml; kq-consume t").prints(seq(1..=3));
}

#[test]
fn a_copied_topic_does_not_move_the_commits_of_its_original() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -n 0
           cp -a $KQ_STORE/topics/t $KQ_STORE/topics/copy")
        .ok();
    kq.sh("kq-consume copy -g g").fails(1, "is a copy of topic 't'");
    kq.sh("kq-consume copy; kq-consume t -g g").prints(seq(1..=3).repeat(2));
}

#[test]
fn a_size_limit_that_comes_late_keeps_the_newest_of_a_large_segment() {
    let kq = Kq::new();
    kq.sh(
        "for n in $(seq 10 29); do seq ${n}000 ${n}999 | kq-produce t --partitions 1 --atomic; done
           kq-admin topic alter t --retention-size 32K; kq-admin prune; kq-admin verify",
    )
    .ok();
    kq.sh("kq-consume t").prints(seq(26_000..30_000));
    assert!(kq.column("topic list", "bytes")[0] <= 32 << 10);

    // One batch cannot be cut, and the newest stays.
    kq.sh("kq-admin topic alter t --retention-size 1K; kq-admin prune").ok();
    kq.sh("kq-consume t").prints(seq(29_000..30_000));
}

#[test]
fn a_backup_that_was_not_finished_says_so_until_the_next_one() {
    let kq = Kq::new();
    kq.sh("seq 100000 | kq-produce t --partitions 1").ok();
    kq.sh("ulimit -f 100; kq-admin backup b").fails(1, "not brought up to date");
    for command in
        ["kq-admin verify", "kq-consume t -g g", "kq-produce t -m x", "kq-admin backup c"]
    {
        kq.sh(format!("{command} --store b")).fails(1, "was not finished");
    }
    kq.sh("kq-admin backup b; kq-admin verify --store b").ok();
}

#[test]
fn a_deleted_topic_is_kept_with_its_commits_in_a_store_of_its_own() {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce t --partitions 1; kq-consume t -g g -n 2; kq-admin backup b").ok();
    kq.sh("kq-admin topic delete t --execute; kq-admin backup b").warns("is kept in");
    kq.sh("kq-consume t -g g --store b/removed/*").prints("3\n");
}

#[test]
fn a_reset_forward_repeats_nothing_that_was_finished_out_of_turn() {
    let kq = Kq::new();
    kq.sh("seq 0 4 | kq-produce t --partitions 1; kq-consume t -g g -n 0
           kq-admin group skip g -t t -p 0 --offset 3 --execute
           kq-admin group reset g --shift-by 1 --execute")
        .ok();
    kq.sh("kq-consume t -g g").prints("1\n2\n4\n");
}

#[test]
fn a_reader_that_compaction_overtakes_still_gets_every_key() {
    let kq = Kq::new();
    let load = "seq 30000 | sed 's/$/:value/' | kq-produce t -K:";
    kq.sh(format!("kq-admin topic create t --compact --segment-size 64K; {load}")).ok();
    let mut reader = Store::open(kq.store())
        .unwrap()
        .consumer(ConsumerOptions::new(["t".parse().unwrap()]))
        .unwrap();
    kq.sh(format!("{load}; kq-admin prune")).ok();
    let mut keys = 0;
    while let Event::Records(records) = reader.poll(Duration::ZERO).unwrap() {
        keys += records.len();
    }
    assert_eq!(keys, 30_000);
}

#[test]
fn each_damaged_file_names_a_cure_that_loses_no_record() {
    let (offsets, repair) = ("$(cd b; echo groups/*/*/offsets)", "kq-admin repair t --execute");
    let copy = "cp b/$file store/$file";
    for (file, harm, advice, cure, first) in [
        (offsets, ": >", "copy that one file back", copy, 3),
        ("store.toml", "echo x >", "copy that one file back", copy, 6),
        ("store.toml", "rm ", "copy that file from a backup", copy, 6),
        ("topics/t/topic.toml", "rm ", "copy that one file back", copy, 6),
        ("topics/t/head", ": >", "see: kq-admin repair t", repair, 6),
        ("$(cd b; echo groups/*/lock)", "rm ", "see: kq-admin repair TOPIC", repair, 6),
    ] {
        let kq = Kq::new();
        kq.sh(format!(
            "seq 2 | kq-produce t --partitions 1; kq-consume t -g g; kq-admin backup b
             seq 3 5 | kq-produce t; kq-consume t -g g; kq-produce t -m 6; {harm}store/{file}"
        ))
        .ok();
        kq.sh("kq-consume t -g g").fails(1, advice);
        kq.sh(format!("file={file}; {cure} >/dev/null; kq-admin verify")).ok();
        kq.sh("kq-consume t -g g").prints(seq(first..=6));
    }
}
