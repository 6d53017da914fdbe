//! What Kafka cannot do or will not take is refused by name.

use kq_tests::{Kq, json, seq};

#[test]
fn what_needs_a_folder() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t").ok();
    for (command, name) in [
        ("kq-produce t --id x -m x", "--id"),
        ("kq-produce new --id x -m x", "--id"),
        ("kq-produce new --tail app.log", "--tail"),
        ("kq-produce new --id-per-file .", "--id-per-file"),
        ("kq-admin topic create new --delete-consumed", "--delete-consumed"),
        ("kq-admin topic alter t --delete-consumed", "--delete-consumed"),
        ("kq-admin topic erase t -k x --execute", "topic erase"),
        ("kq-admin group pause g", "group pause"),
        ("kq-admin group resume g", "group resume"),
        ("kq-admin prune", "prune"),
        ("kq-admin verify", "verify"),
        ("kq-admin repair t --execute", "repair"),
        ("kq-admin backup copy", "backup"),
    ] {
        kq.sh(command).fails(1, name).says(&kq.store_name());
    }
    assert!(kq.sh("kq-admin check --min-free 1G").run().exits(1).text().contains("free space"));
    let topics = kq.admin("topic list");
    assert_eq!(
        (topics.len(), &topics[0]["records"], &topics[0]["bytes"]),
        (1, &json!(0), &json!(null))
    );
}

#[test]
fn a_bad_setting_or_address_and_never_its_value() {
    let kq = Kq::new();
    kq.write("bad.conf", "# Mine.\nsasl.password hunter2\n");
    let with_login = format!("--store kafka://ann:hunter2@{}", kq.brokers());
    for (flags, code, cause) in [
        ("-X sasl.pasword=hunter2", 2, "no setting 'sasl.pasword'"),
        ("-X linger.ms=hunter2", 2, "'linger.ms'"),
        ("-X builtin.features=ssl,hunter2", 2, "'builtin.features'"),
        ("-X group.id=hunter2", 2, "'group.id' is kq's own"),
        ("-X acks=00", 2, "acks=0"),
        ("-X hunter2", 2, "NAME=VALUE"),
        ("--kafka-config bad.conf", 1, "bad.conf, line 2"),
        (&with_login, 2, "HOST:PORT"),
    ] {
        for tool in ["kq-produce t -m x", "kq-consume t", "kq-admin lag"] {
            let said = kq.sh(format!("{tool} {flags}")).fails(code, cause).stderr;
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}

#[test]
fn a_missing_topic_which_is_not_made_by_asking() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create orders").ok();
    for command in
        ["kq-consume order", "kq-consume order -g g", "kq-produce order --no-create -m x"]
    {
        kq.sh(command).fails(1, "no topic 'order'").says("the nearest is 'orders'");
    }
    assert_eq!(kq.admin("topic list").len(), 1);
}

#[test]
fn a_record_that_is_too_large_for_the_topic() {
    let kq = Kq::new();
    kq.kafka("run topics --create --topic t").ok();
    kq.write("in", format!("1\n2\n{}\n4\n", "x".repeat(2 << 20)));
    assert_eq!(kq.sh("kq-produce t in").fails(1, "line 3").stored(), 2);
    assert_eq!(kq.sh("kq-produce t in --atomic").fails(1, "line 3").stored(), 0);
    kq.sh("kq-consume t").prints(seq(1..=2));
}

#[test]
fn a_record_that_the_broker_turns_down_and_all_after_it() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t").ok();
    let producer = kq.spawn("kq-produce t --print-offsets");
    producer.send("1\n");
    producer.wait_for_lines(1);
    // A broker shows a setting just before it applies it, and takes the next change only after that.
    kq.sh("kq-admin topic alter t --max-record-size 1K; kq-admin topic create next").ok();
    producer.send(format!("{}\n3\n", "x".repeat(10_000)));
    assert_eq!(producer.wait().fails(1, "too large").says("topic 't'").stored(), 1);
    kq.sh("kq-consume t").prints("1\n");
}

#[test]
fn a_member_has_no_pid_and_one_of_another_assignor_is_refused() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1 -m x").ok();
    let member = kq.spawn("kq-consume t -g g -F --assignor round-robin");
    member.wait_for_lines(1);
    assert_eq!(kq.admin("group describe g")[0].get("pid"), Some(&json!(null)));
    kq.sh("kq-consume t -g g --assignor range").fails(1, "use the assignor of its live members");
}
