//! Kafka deletes whole segments, and goes by the records' own times.

use jiff::{SignedDuration, Timestamp};
use kq_tests::{Kq, json, wait_until};

/// The envelope of a record that is a day older than Kafka's default retention.
pub fn eight_days_old() -> String {
    let time = Timestamp::now() - SignedDuration::from_hours(8 * 24);
    format!("{}\n", json!({ "ts": time.as_millisecond(), "payload": "old" }))
}

fn start(kq: &Kq, topic: &str) -> u64 {
    kq.column(format!("topic describe {topic}"), "start")[0]
}

#[test]
fn segments_are_cut_so_that_a_retention_size_frees_them() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create new --retention-size 2M
           kq-admin topic create altered --max-record-size 100K
           kq-admin topic alter altered --retention-size 2M
           seq -f %0999g 20000 | kq-produce new; seq -f %0999g 6000 | kq-produce altered")
        .ok();
    wait_until("both have lost segments", || start(&kq, "new") > 0 && start(&kq, "altered") > 2000);
}

#[test]
fn segments_are_cut_so_that_a_retention_time_frees_them_while_records_keep_coming() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --retention 5s").ok();
    let producer = kq.spawn("kq-produce t");
    wait_until("the oldest records have gone", || {
        producer.send("x\n");
        start(&kq, "t") > 0
    });
    producer.wait().ok();
}

#[test]
fn a_copy_that_would_be_deleted_on_arrival_is_refused_and_a_dead_letter_is_new() {
    let (kq, began) = (Kq::new(), Timestamp::now().as_millisecond());
    kq.write("in", format!("{{\"payload\":\"new\"}}\n{}", eight_days_old()));
    kq.sh("kq-admin topic create week --retention 7d; kq-produce t in -i envelope --partitions 1")
        .ok();
    let copy = |flags: &str| kq.sh(format!("kq-produce week in -i envelope {flags}"));
    assert_eq!(copy("--atomic").fails(1, "delete it on arrival").stored(), 0);
    assert_eq!(copy("").fails(1, "7d retention of topic 'week'").stored(), 1);
    kq.sh("kq-consume week").prints("new\n");

    kq.sh("kq-consume t -g g --dead-letter week -- grep new").warns("moved");
    let (record, letter) = (kq.sh("kq-consume t -J").rows(), kq.sh("kq-consume week -J").rows());
    assert!(letter[1]["ts"].as_i64().unwrap() >= began);
    assert_eq!(letter[1]["headers"][17], record[1]["ts"].to_string());

    kq.kafka("run topics --create --topic stamped --config message.timestamp.type=LogAppendTime")
        .ok();
    kq.sh("kq-produce stamped in -i envelope; kq-consume stamped").prints("new\nold\n");
}
