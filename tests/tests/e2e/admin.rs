//! `kq-admin`: creating topics, and the listings as tables and as JSON.

use std::time::Instant;

use kq_tests::{Kq, Value, json, wait_for, wait_until};

/// The table's rows, with one space between cells, once its columns are seen to line up.
#[track_caller]
fn table(text: &str) -> Vec<String> {
    let starts = |line: &str| -> Vec<usize> {
        let line = format!(" {line}");
        (1..line.len()).filter(|&at| &line[at - 1..at] == " " && &line[at..=at] != " ").collect()
    };
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.iter().all(|line| starts(line) == starts(lines[0])), "not aligned:\n{text}");
    lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Takes a field out of a row, so that the rest can be compared.
#[track_caller]
fn take(row: &mut Value, field: &str) -> Value {
    row.as_object_mut().unwrap().remove(field).unwrap()
}

#[test]
fn creating_a_topic_twice_fails_unless_that_is_allowed() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2; kq-produce t -m x").prints("");
    kq.sh("kq-admin topic create t").fails(1, "already exists");
    kq.sh("kq-admin topic create t --partitions 5 --if-not-exists").prints("");
    assert_eq!(kq.ends("t"), [1, 0]);
}

#[test]
fn of_many_that_create_a_topic_at_once_one_succeeds() {
    let kq = Kq::new();
    let runs = [(); 8].map(|()| kq.spawn("kq-admin topic create t")).map(|run| run.wait());
    let (winners, losers): (Vec<_>, _) = runs.into_iter().partition(|run| run.status.success());
    assert_eq!(winners.len(), 1);
    for loser in losers {
        loser.fails(1, "already exists");
    }
}

#[test]
#[cfg(not(feature = "kafka"))]
fn topics_are_listed_by_name_with_their_settings() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce zebra --partitions 3
           kq-admin topic create ant --segment-size 1.5GiB --max-record-size 10MB")
        .ok();
    let mut rows = kq.admin("topic list");
    let settings = take(&mut rows[0], "settings");
    assert_eq!(settings["segment_size"], 3 << 29);
    assert_eq!(settings["max_record_size"], 10_000_000);
    assert_eq!(rows[0], json!({"topic": "ant", "partitions": 1, "records": 0, "bytes": 0}));
    assert_eq!(rows[1]["records"], 5);
    assert_eq!(rows[1]["bytes"], kq.column("topic describe zebra", "bytes").iter().sum::<u64>());

    let listed = table(&kq.sh("kq-admin topic list").ok());
    assert_eq!(listed[0], "TOPIC PARTITIONS RECORDS SIZE SETTINGS");
    assert!(listed[1].starts_with("ant 1 0 ") && listed[2].starts_with("zebra 3 5 "), "{listed:?}");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_topic_is_described_by_its_settings_and_a_row_for_each_partition() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2 --segment-size 64K; seq 3 | kq-produce t").ok();
    let mut rows = kq.admin("topic describe t");
    assert!(rows.iter_mut().all(|row| take(row, "bytes").as_u64() > Some(0)));
    let row = |p, n| json!({"topic": "t", "partition": p, "start": 0, "end": n, "records": n});
    assert_eq!(rows, [row(0, 2), row(1, 1)]);

    let text = kq.sh("kq-admin topic describe t").ok();
    let (settings, rows) = text.split_once("\n\n").unwrap();
    assert!(settings.contains("segment-size=64K"), "{settings}");
    assert!(table(rows)[2].starts_with("t 1 0 1 1 "), "{rows}");
}

#[test]
fn groups_are_listed_with_their_members_topics_and_lag() {
    let kq = Kq::new();
    kq.sh("seq 5 | kq-produce t --partitions 2; seq 2 | kq-produce u --partitions 1").ok();
    kq.sh("kq-consume t u -g idle -n 0").ok();
    let _member = kq.spawn("kq-consume u -g busy -F");
    let expected = [
        json!({"group": "busy", "members": 1, "topics": ["u"], "lag": 0}),
        json!({"group": "idle", "members": 0, "topics": ["t", "u"], "lag": 7}),
    ];
    wait_for(expected, || kq.admin("group list"));
    let listed = table(&kq.sh("kq-admin group list").ok());
    assert_eq!(listed, ["GROUP MEMBERS TOPICS LAG", "busy 1 u 0", "idle 0 t,u 7"]);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_member_is_named_for_its_host_and_process() {
    let kq = Kq::new();
    kq.sh("kq-admin topic create t --partitions 2").ok();
    let member = kq.spawn("kq-consume t -g g -F");
    wait_for(["t:0 t:1"], || kq.members("g"));

    let (host, pid) = (kq.sh("uname -n").ok().trim().to_owned(), member.pid());
    let mut row = kq.admin("group describe g").remove(0);
    let name = take(&mut row, "member");
    assert_eq!(row, json!({"group": "g", "pid": pid, "host": host, "partitions": ["t:0", "t:1"]}));
    assert!(kq.admin("lag").iter().all(|row| row["member"] == name));
    let name = name.as_str().unwrap();
    assert!(name.starts_with(&format!("{host}-{pid}-")), "{name}");
    let described = table(&kq.sh("kq-admin group describe g").ok());
    assert_eq!(described[1..], [format!("g {name} {pid} {host} t:0,t:1")]);
}

#[test]
fn lag_has_a_row_for_each_partition_under_kafkas_names() {
    let kq = Kq::new();
    kq.sh("seq 2 | kq-produce t --partitions 2; kq-consume t -g g; kq-produce t -p 0 -m 3").ok();
    let mut rows = kq.admin("lag");
    assert!(take(&mut rows[0], "age_seconds").is_number());
    assert!(take(&mut rows[1], "age_seconds").is_null());
    let row = |partition, end, lag| {
        json!({"group": "g", "topic": "t", "partition": partition, "committed": 1, "end": end,
               "lag": lag, "member": null})
    };
    assert_eq!(rows, [row(0, 2, 1), row(1, 1, 0)]);

    let rows = table(&kq.sh("kq-admin lag").ok());
    assert_eq!(rows[0], "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG AGE CONSUMER-ID");
    assert!(rows[1].starts_with("g t 0 1 2 1 ") && rows[1].ends_with("s -"), "{rows:?}");
    assert_eq!(rows[2], "g t 1 1 1 0 - -");
}

#[test]
fn lag_can_be_narrowed_to_a_group_and_a_topic() {
    let kq = Kq::new();
    kq.sh("seq 10 | kq-produce t --partitions 1; seq 20 | kq-produce u --partitions 1
           kq-consume t u -g a -n 0; kq-consume u -g b -n 1")
        .ok();
    assert_eq!(kq.column("lag", "lag"), [10, 20, 19]);
    assert_eq!(kq.column("lag a", "lag"), [10, 20]);
    assert_eq!(kq.column("lag -t u", "lag"), [20, 19]);
    assert_eq!(kq.column("lag a -t u", "lag"), [20]);
}

#[test]
fn the_age_is_that_of_the_oldest_waiting_record() {
    let kq = Kq::new();
    let age = || kq.admin("lag")[0]["age_seconds"].as_f64().unwrap();
    kq.sh("kq-produce t --partitions 1 -m old; kq-consume t -g g -n 0").ok();
    wait_until("the record has aged", || age() > 0.3);
    let between = Instant::now();
    kq.sh("kq-produce t -m new").ok();
    assert!(age() > 0.3);
    kq.sh("kq-consume t -g g -n 1").prints("old\n");
    // Times are kept in whole milliseconds.
    assert!(age() <= between.elapsed().as_secs_f64() + 0.002);
}
