//! Compaction of a topic whose keys have moved as it grew. No deleted key may come back.

use std::collections::BTreeMap;

use kq_tests::Kq;

use super::topic;

const KEYS: &str = "seq 20 | sed 's/.*/k&:&/' | kq-produce t -K :";
const TOMBSTONES: &str = "seq 20 | sed 's/.*/k&:/' | kq-produce t -K : -Z";

fn grow(kq: &Kq, partitions: u32) {
    kq.sh(format!("kq-admin topic alter t --partitions {partitions}")).warns("keys move");
}

fn is_compacted(kq: &Kq) -> bool {
    kq.admin("topic list")[0]["settings"]["compact"] == true
}

#[cfg(not(feature = "kafka"))]
fn compact_by_hand(kq: &Kq) {
    kq.sh("sed -i 's/compact = false/compact = true/' store/topics/t/topic.toml").ok();
}

/// What a reader that keeps a table of the keys ends up with.
fn table(kq: &Kq, topic: &str) -> BTreeMap<String, String> {
    let rows = kq.sh(format!("kq-consume {topic} -J")).rows();
    let last: BTreeMap<_, _> =
        rows.iter().map(|row| (row["key"].as_str().unwrap(), row["payload"].as_str())).collect();
    last.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()
}

#[test]
fn compaction_is_refused_for_a_topic_with_moved_keys_and_works_on_a_copy() {
    let kq = topic("");
    kq.sh(KEYS).ok();
    grow(&kq, 2);
    kq.sh("kq-admin topic alter t --compact")
        .fails(1, "topic 't' cannot be compacted: the key at partition 0 offset ")
        .says("create a new topic with --compact");
    assert!(!is_compacted(&kq));

    kq.sh(format!(
        "{TOMBSTONES}; kq-produce t -k k1 -m again; kq-admin topic create u --partitions 2 --compact"
    ))
    .ok();
    // Kafka has no order between partitions.
    let mut rows = kq.sh("kq-consume t -J").rows();
    rows.sort_by_key(|row| row["ts"].as_i64());
    let envelopes: String = rows.iter().map(|row| format!("{row}\n")).collect();
    kq.sh("kq-produce u -i envelope").stdin(envelopes).ok();
    #[cfg(not(feature = "kafka"))]
    kq.sh("kq-admin prune; kq-consume u").prints("again\n");
    assert_eq!(table(&kq, "u"), [("k1".into(), "again".into())].into());
    kq.sh("kq-admin topic trim t --before 2100-01-01 --execute; kq-admin topic alter t --compact")
        .ok();
    assert!(is_compacted(&kq));
}

#[test]
fn compaction_is_allowed_where_growth_has_moved_no_key() {
    let kq = topic("");
    kq.sh("seq 3 | kq-produce t").ok();
    grow(&kq, 2);
    kq.sh(format!("{KEYS}; kq-admin topic alter t --compact")).prints("");
    assert!(is_compacted(&kq));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn keys_that_are_placed_by_hand_are_compacted_in_each_partition() {
    let kq = topic("--partitions 2");
    kq.sh(format!(
        "{KEYS} -p 0; kq-admin topic alter t --compact; {TOMBSTONES} -p 1
                   kq-admin prune"
    ))
    .ok();
    assert_eq!(kq.column("topic describe t", "records"), [20, 0]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn the_library_refuses_it_too() {
    let kq = topic("");
    kq.sh(KEYS).ok();
    grow(&kq, 2);
    let store = kq_core::Store::open(kq.store()).unwrap();
    let refusal = store.alter_topic(&"t".parse().unwrap(), |it| it.compact = true).unwrap_err();
    assert_eq!((refusal.kind(), is_compacted(&kq)), (kq_core::ErrorKind::Invalid, false));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn compacted_all_the_same_it_keeps_just_the_tombstones_that_hide_a_value() {
    let kq = topic("");
    kq.sh(KEYS).ok();
    grow(&kq, 2);
    compact_by_hand(&kq);
    kq.sh(format!("{TOMBSTONES}; kq-admin prune; kq-admin verify")).ok();
    assert_eq!(table(&kq, "t"), BTreeMap::new());
    assert_eq!(kq.column("topic describe t", "records"), [8, 8]);

    let inodes = "ls -i store/topics/t/*/*.log";
    let before = kq.sh(inodes).ok();
    kq.sh(format!("kq-admin prune; {inodes}")).prints(before);
    kq.sh(format!("{TOMBSTONES} -p 0; kq-admin prune")).ok();
    assert_eq!(kq.column("topic describe t", "records"), [0, 0]);

    // Once a prune has found no moved key, the growth is forgotten.
    kq.sh(format!("kq-admin prune; {KEYS} -p 0; {TOMBSTONES} -p 1; kq-admin prune")).ok();
    assert_eq!(kq.column("topic describe t", "records"), [20, 0]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_key_that_was_deleted_while_it_was_in_another_partition_stays_deleted() {
    let kq = topic("");
    kq.sh(KEYS).ok();
    grow(&kq, 2);
    kq.sh(TOMBSTONES).ok();
    grow(&kq, 3);
    compact_by_hand(&kq);
    kq.sh("kq-admin prune; kq-admin prune").ok();
    assert_eq!(table(&kq, "t"), BTreeMap::new());
}
