//! Settings and maintenance, in Kafka's terms.

use kq_tests::Kq;

#[test]
fn they_become_kafkas_and_altering_one_leaves_the_others() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2 --retention 1h --retention-size 8M").ok();
    kq.kafka("run configs --alter --topic t --add-config flush.ms=7").ok();
    kq.sh("kq-admin topic alter t --partitions 4 --compression lz4").warns("key");
    let described = kq.kafka("run topics --describe --topic t").ok();
    let settings = described.lines().next().and_then(|line| line.split("Configs: ").nth(1));
    let settings: Vec<_> = settings.unwrap().split(',').collect();
    for setting in
        ["retention.ms=3600000", "retention.bytes=2097152", "compression.type=lz4", "flush.ms=7"]
    {
        assert!(settings.contains(&setting), "{setting} is not in {described}");
    }
}

#[test]
fn a_compression_that_kq_does_not_offer_is_shown_and_can_be_turned_off() {
    let kq = Kq::new();
    kq.kafka("run topics --create --topic t --config compression.type=gzip").ok();
    let compression = || kq.admin("topic list")[0]["settings"]["compression"].clone();
    kq.sh("kq-admin topic alter t --retention 1h; kq-produce t -m x; kq-consume t").prints("x\n");
    assert_eq!(compression(), "gzip");
    kq.sh("kq-admin topic alter t --compression none").ok();
    assert_eq!(compression(), "none");
}

#[test]
fn a_record_of_over_100_million_bytes_can_be_read() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --max-record-size 128M
           head -c 101000000 /dev/zero | kq-produce t; kq-consume t -f %S")
        .prints("101000000");
}

#[test]
fn a_topic_and_its_group_move_from_a_folder() {
    let kq = Kq::new();
    kq.sh("seq 30 | sed 's/.*/k&:&/' | kq-produce --store old t --partitions 3 -K : -H a=1
           kq-admin topic create t --partitions 3
           kq-produce t -i envelope --keep-partition --atomic -- kq-consume --store old t -J
           kq-consume t -g g -o end -n 0")
        .prints("");
    let all = r"kq-consume t -f '%p %o %T %k %s %h\n'";
    kq.sh(all).prints_merged(kq.sh(format!("{all} --store old")).ok());
    kq.sh("kq-produce t -m new; kq-consume t -g g").prints("new\n");
}

#[test]
fn each_way_to_be_acknowledged_stores_the_record() {
    let kq = Kq::new();
    kq.sh("for setting in acks=all acks=1 enable.idempotence=0 enable.idempotence=False; do
               kq-produce t --partitions 1 -m x -X $setting
           done; kq-consume t")
        .prints("x\n".repeat(4));
}
