//! Kafka's own tools, and kcat, agree with ours.

use std::collections::BTreeSet;

use kq_tests::{Kq, Signal, assert_same, seq, sorted, wait_for};

#[test]
fn the_console_producer_puts_keys_where_we_do() {
    let kq = Kq::new();
    kq.write("in", (0..1000).map(|n| format!("clé-{}:{n}\n", n * n)).collect::<String>());
    kq.sh("kq-produce ours in -K : --partitions 7; kq-admin topic create theirs --partitions 7")
        .ok();
    let keyed = "--property parse.key=true --property key.separator=:";
    kq.kafka(format!("run console-producer --topic theirs {keyed} <in"))
        .env("LC_ALL", "C.UTF-8")
        .ok();
    let places = |topic| sorted(kq.sh(format!(r"kq-consume {topic} -f '%p %o %k %s\n'")).ok());
    assert_eq!(places("ours").lines().count(), 1000);
    assert_same(places("ours"), places("theirs"));
}

#[test]
fn consumer_groups_shows_our_commits_and_the_same_lag() {
    let kq = Kq::new();
    kq.sh("seq 30 | kq-produce t --partitions 3; kq-consume t -g g -n 14").ok();
    let described = kq.kafka("run consumer-groups --describe --group g").run().exits(0).text();
    let rows = described.lines().filter(|line| line.starts_with("g "));
    let theirs =
        rows.map(|row| row.split_whitespace().skip(2).take(4).collect::<Vec<_>>().join(" ") + "\n");
    let ours = kq.admin("lag g").into_iter();
    let ours = ours
        .map(|it| format!("{} {} {} {}\n", it["partition"], it["committed"], it["end"], it["lag"]));
    assert_eq!(theirs.collect::<BTreeSet<_>>(), ours.collect());
    assert_eq!(kq.lag("g"), 16);
}

#[test]
fn the_console_consumer_shares_a_group_with_ours() {
    let kq = Kq::new();
    kq.sh("seq 10 | kq-produce t --partitions 2; kq-consume t -g g").ok();
    let ours = kq.spawn("kq-consume t -g g -F");
    let theirs = kq.kafka("run console-consumer --topic t --group g --max-messages 10").spawn();
    wait_for(["t:0\n", "t:1\n"].concat(), || sorted(kq.members("g").join("\n") + "\n"));
    kq.sh("seq 11 30 | kq-produce t").ok();
    let theirs = theirs.wait().exits(0).text();
    // Ours takes the other partition over, at their commit.
    wait_for(["t:0 t:1"], || kq.members("g"));
    kq.sh("seq 31 40 | kq-produce t").ok();
    wait_for(0, || kq.lag("g"));
    assert_eq!(theirs.lines().count(), 10);
    assert_same(sorted(theirs + &ours.stop(Signal::TERM).ok()), seq(11..=40));
}

#[test]
fn kcat_reads_what_we_write_and_formats_it_as_we_do() {
    let kq = Kq::new();
    kq.sh(r"kq-admin topic create t --compression zstd
            printf 'k:v\nnull:\né:\377\n' | kq-produce t -K : -Z -H a=1 -H b= -H a=2
            kq-produce t -m bare")
        .ok();
    let format = r"-f '%t %p %o %T %K %k %S %s [%h] %%\n'";
    let ours = kq.sh(format!("kq-consume t {format}")).run();
    assert_eq!(ours.ok().matches("[a=1,b=,a=2]").count(), 3);
    kq.sh(format!("kcat -b {} -Ceq -t t {format}", kq.brokers())).prints(ours.stdout);
}

#[test]
fn we_load_what_kcat_prints_as_json() {
    let kq = Kq::new();
    let kcat = format!("kcat -b {} -q", kq.brokers());
    kq.sh(format!(
        r#"kq-admin topic create t; kq-admin topic create copy
           printf 'k:"v"\t\\\nnull:\né:\377\nbare\n' | {kcat} -P -t t -K : -Z -H a=1 -H none
           {kcat} -Ce -t t -J | kq-produce copy -i envelope"#
    ))
    .ok();
    let format = r"-f '%o %T %K %k %S %s [%h]\n'";
    let original = kq.sh(format!("{kcat} -Ce -t t {format}")).run();
    assert_eq!(original.ok().lines().count(), 4);
    kq.sh(format!("{kcat} -Ce -t copy {format}")).prints(&original.stdout);
    kq.sh(format!("kq-consume t {format}")).prints(&original.stdout);
}
