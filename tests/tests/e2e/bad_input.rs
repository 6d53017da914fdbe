//! Bad input and limits: one line that names the cause, and no harm to what is stored.

use kq_tests::{Kq, seq};

fn three_orders() -> Kq {
    let kq = Kq::new();
    kq.sh("seq 3 | kq-produce orders --partitions 3").ok();
    kq
}

#[track_caller]
fn assert_unharmed(kq: &Kq) {
    kq.sh("kq-consume orders").prints(seq(1..=3));
    assert_eq!(kq.admin("topic list").len(), 1);
}

#[test]
fn a_topic_name_cannot_leave_the_store() {
    let (kq, too_long) = (three_orders(), "n".repeat(250));
    let outside = kq.path("outside");
    for name in [".", "..", "../../outside", outside.to_str().unwrap(), "a b", "é", "", &too_long]
    {
        kq.cmd(["kq-produce", name, "-m", "x"]).fails(2, "topic");
        kq.cmd(["kq-consume", name]).fails(2, "topic");
        kq.cmd(["kq-admin", "topic", "create", name]).fails(2, "topic");
    }
    kq.sh("ls -A").prints("store\n");
    assert_unharmed(&kq);
}

#[test]
fn every_name_that_kafka_allows_is_a_topic() {
    let (kq, longest) = (Kq::new(), "n".repeat(249));
    let names = ["...", ".hidden", "A", "a", "head", &longest, "x-y_z.lock"];
    for name in names {
        kq.cmd(["kq-produce", name, "--partitions", "1", "-m", name]).ok();
        kq.cmd(["kq-consume", name, "-g", "g", "-f", "%s"]).prints(name);
    }
    let listed: Vec<_> = kq.admin("topic list").iter().map(|row| row["topic"].clone()).collect();
    assert_eq!(listed, names);
}

#[test]
fn a_group_name_is_1_to_200_bytes_without_control_characters() {
    let kq = three_orders();
    for name in ["", "a\tb", "\u{9b}", &("é".repeat(100) + "x")] {
        kq.cmd(["kq-consume", "orders", "-g", name]).fails(2, "group");
    }
    assert!(kq.admin("group list").is_empty());
}

#[test]
fn a_partition_that_does_not_exist_is_refused() {
    let kq = three_orders();
    kq.sh("kq-produce orders -p 3 -m x").fails(1, "partition 3").says("stored 0 records");
    kq.sh("kq-consume orders -p 0 -p 3").fails(1, "partition 3");
    kq.sh("kq-produce new -p 1 -m x").fails(1, "partition 1");
    assert_unharmed(&kq);
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let kq = three_orders();
    kq.sh("kq-produce orders </dev/zero").fails(1, "16 MiB").says("stored 0 records");
    kq.sh("kq-produce orders -D END /dev/zero").fails(1, "16 MiB");
    assert_unharmed(&kq);
}

#[test]
fn a_record_may_have_16_mib_unless_the_topic_allows_more() {
    let kq = Kq::new();
    kq.write("largest", "x".repeat(16 << 20) + "\n");
    kq.sh("kq-produce t largest --partitions 1; kq-consume t | cmp - largest").ok();
    kq.write("larger", "x".repeat((16 << 20) + 1) + "\n");
    kq.sh("kq-produce t larger").fails(1, "16 MiB");
    kq.sh("kq-admin topic create roomy --max-record-size 17M").ok();
    kq.sh("kq-produce roomy larger; kq-consume roomy | cmp - larger").ok();
}

#[test]
fn a_record_over_the_limit_ends_the_run_after_those_before_it() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --max-record-size 4").ok();
    let run = kq.sh("kq-produce t").stdin("1234\r\n12345\n1\n").fails(1, "stored 1 records");
    run.says("line 2");
    kq.sh("kq-produce t -k 123 -m 45").fails(1, "stored 0 records");
    kq.sh("kq-consume t").prints("1234\n");
}

#[test]
fn settings_past_their_limits_are_refused_by_name() {
    let kq = Kq::new();
    kq.sh("kq-produce t --partitions 1025 -m x").fails(2, "1,024");
    kq.sh("kq-admin topic create t --partitions 0").fails(2, "1,024");
    kq.sh("kq-admin topic create t --max-record-size 1025M").fails(2, "1 GiB");
    kq.sh("kq-admin topic create t --segment-size lots").fails(2, "'lots'");
    kq.sh("kq-consume t --idle-timeout soon").fails(2, "'soon'");
    kq.sh("kq-produce t -D ''").fails(2, "--delimiter");
    assert!(!kq.store().exists());
}

#[test]
fn the_most_partitions_work_under_crons_limit_on_open_files() {
    let kq = Kq::new();
    kq.sh("ulimit -S -n 1024; seq 2000 | kq-produce t --partitions 1024; kq-consume t -g g")
        .prints(seq(1..=2000));
    assert_eq!(kq.column("lag g", "lag"), [0; 1024]);
}

#[test]
fn a_file_that_cannot_be_read_is_found_before_anything_is_stored() {
    let kq = three_orders();
    kq.sh("echo 4 >good; mkdir folder").ok();
    kq.sh("kq-produce orders good missing").fails(1, "missing").says("stored 0 records");
    kq.sh("kq-produce new good folder").fails(1, "folder").says("stored 0 records");
    assert_unharmed(&kq);
}

const ONE_OF_EACH: [&str; 5] = [
    "kq-produce orders -m x",
    "kq-consume orders",
    "kq-consume orders -g g -F",
    "kq-admin topic create new",
    "kq-admin lag",
];

#[test]
fn a_folder_that_is_no_store_is_left_alone() {
    let kq = Kq::new();
    kq.sh("mkdir papers; echo dear >papers/letter").ok();
    for command in ONE_OF_EACH {
        kq.sh(format!("{command} --store papers")).fails(1, "papers is not a kq store");
        kq.sh(format!("{command} --store papers/letter")).fails(1, "papers/letter");
    }
    kq.sh("ls -A papers; cat papers/letter").prints("letter\ndear\n");
}

#[test]
fn a_store_of_a_newer_format_is_left_alone() {
    let kq = three_orders();
    let (file, newer) = (kq.store().join("store.toml"), "format = 99\nnovelty = true\n");
    let current = kq.read(&file);
    kq.write(&file, newer);
    for command in ONE_OF_EACH {
        kq.sh(command).fails(1, "format 99").says("upgrade");
    }
    assert_eq!(kq.read(&file), newer.as_bytes());
    kq.write(&file, current);
    assert_unharmed(&kq);
}
