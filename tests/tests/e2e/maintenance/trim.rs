//! `kq-admin topic trim`

use kq_tests::{Signal, json, seq, sorted};

#[cfg(not(feature = "kafka"))]
use super::segments;
use super::{fill, member, missed, moment, preview, starts, topic};

#[test]
fn before_takes_exactly_what_was_appended_earlier() {
    let kq = topic("--partitions 2 --segment-size 1K");
    fill(&kq, 0, 1);
    kq.sh("kq-consume t -g slow -n 10").ok();
    fill(&kq, 100, 6);
    let cut = moment();
    fill(&kq, 700, 1);
    let trim = format!("topic trim t --before {cut}");
    #[cfg(not(feature = "kafka"))]
    let files = segments(&kq, "store").len();

    let row = |partition| json!({"topic": "t", "partition": partition, "old": 0, "new": 350});
    let shown = preview(&kq, &trim);
    assert!(shown.starts_with("TOPIC  PARTITION  OLD-START  NEW-START\nt "), "{shown}");
    kq.sh(format!("kq-admin {trim}")).fails(1, "690 records that group 'slow' has not handled");
    assert_eq!(kq.admin(format!("{trim} --execute")), [row(0), row(1)]);
    kq.sh("kq-consume t").prints_merged(seq(700..800));
    #[cfg(not(feature = "kafka"))]
    {
        kq.sh("kq-admin verify").prints("");
        assert!(segments(&kq, "store").len() < files);
    }
    assert_eq!((kq.column("topic list", "records"), kq.lag("slow")), (vec![100], 100));

    let read = kq.sh("kq-consume t -g slow").run().exits(0);
    let text = if cfg!(feature = "kafka") { sorted(read.text()) } else { read.text() };
    assert_eq!((text, missed(&read.stderr)), (seq(700..800), 690));
    kq.sh("kq-consume t -g new").prints_merged(seq(700..800));
    assert_eq!(kq.column("topic trim t --before 1d --execute", "new"), [350, 350]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn consumed_goes_by_the_slowest_group_and_takes_nothing_while_there_is_none() {
    let kq = topic("--partitions 2");
    fill(&kq, 0, 1);
    kq.sh("kq-admin topic trim t --consumed --execute").warns("no group has joined topic 't'");
    assert_eq!(kq.column("topic describe t", "start"), [0, 0]);
    kq.sh("kq-consume t -g slow -n 7; kq-consume t -g fast").ok();
    assert!(preview(&kq, "topic trim t --consumed --json").contains(r#""old":0,"new":4"#));
    assert_eq!(kq.column("topic trim t --consumed --execute", "new"), [4, 3]);
    kq.sh("kq-consume t").prints(seq(7..100));
    kq.sh("kq-consume t -g slow").prints(seq(7..100));
}

#[test]
fn consumed_with_named_groups_goes_by_the_slowest_of_those() {
    let kq = topic("--partitions 1");
    kq.sh("seq 9 | kq-produce t; kq-admin topic create other; kq-consume other -g stranger
           kq-consume t -g stray -n 2; kq-consume t -g slow -n 7; kq-consume t -g fast")
        .ok();
    let trim = |flags: &str| kq.sh(format!("kq-admin topic trim t --consumed {flags}"));
    trim("-g fast -g slwo --execute").fails(1, "no group 'slwo'");
    trim("-g fast -g stranger --execute").fails(1, "group 'stranger' has never read topic 't'");
    trim("-g fast -g slow").fails(1, "5 records that group 'stray' has not handled");
    assert_eq!(starts(&kq), [0]);
    trim("-g slow -g fast --execute").ok();
    kq.sh("kq-consume t").prints("8\n9\n");
}

#[test]
fn a_live_producer_and_member_go_on_through_a_trim_of_everything() {
    let kq = topic("--partitions 3");
    let (producer, follower) = (kq.spawn("kq-produce t"), member(&kq));
    for round in 1..=5 {
        producer.send(seq(30 * (round - 1)..30 * round));
        kq_tests::wait_for([10 * round; 3], || kq.column("lag g", "committed"));
        let groups = if cfg!(feature = "kafka") { "-g g" } else { "" };
        kq.sh(format!("kq-admin topic trim t --consumed {groups} --execute")).ok();
        assert_eq!(starts(&kq), [10 * round; 3]);
        #[cfg(not(feature = "kafka"))]
        assert!(segments(&kq, "store").is_empty());
    }
    producer.wait().ok();
    follower.stop(Signal::TERM).prints_merged(seq(0..150));
}

#[test]
fn it_needs_to_be_told_one_thing_to_take() {
    let kq = topic("");
    for flags in ["", "--consumed --before 1d", "--before soon", "-g g", "-g g --before 1d"] {
        kq.sh(format!("kq-admin topic trim t {flags} --execute")).run().exits(2);
    }
    kq.sh("kq-admin topic trim tt --consumed --execute").fails(1, "the nearest is 't'");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_trim_and_an_age_go_by_the_append_and_not_by_a_records_own_time() {
    let kq = topic("");
    kq.sh(r#"kq-produce t -i envelope -m '{"ts":1000,"payload":"x"}'; kq-consume t -g g -n 0"#)
        .ok();
    assert!(kq.admin("lag g")[0]["age_seconds"].as_f64().unwrap() < 86_400.0);
    assert_eq!(kq.column("topic trim t --before 1d --execute", "new"), [0]);
}
