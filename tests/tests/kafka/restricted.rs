//! Producing to a cluster as a managed service runs it: over TLS, with few rights, and with limits on a
//! topic's sizes.

use kq_tests::{Cmd, Kq, Value, json, seq};

use crate::retention::eight_days_old;

/// One cluster serves all of it, since a broker is slow to start.
#[test]
fn a_managed_cluster() {
    let kq = Kq::with_own_cluster("--acls --size-limits");
    for right in ["Read --group '*'", "Write --transactional-id '*'"] {
        kq.kafka(format!(
            "run acls --add --allow-principal User:kq --topic '*' --operation {right}"
        ))
        .ok();
    }

    a_size_that_nobody_asked_for_gives_way_to_the_clusters(&kq);
    nothing_is_stored_after_a_refused_first_record(&kq);
    settings_that_may_not_be_read_are_unknown(&kq);
    batches_fit_a_limit_that_is_unknown(&kq);
    kcats_settings_file_works(&kq);
}

/// Runs a script as the user `kq`, who may read and write records, and nothing else.
fn as_user(kq: &Kq, script: &str) -> Cmd {
    kq.sh(script).env("KQ_STORE", kq.sasl_store()).env("KQ_KAFKA_CONFIG", "cluster/plain.conf")
}

fn settings(kq: &Kq, topic: &str) -> Value {
    let rows = kq.admin("topic list");
    rows.iter().find(|row| row["topic"] == topic).expect(topic)["settings"].clone()
}

fn a_size_that_nobody_asked_for_gives_way_to_the_clusters(kq: &Kq) {
    kq.sh("kq-produce in --partitions 1 -m x
           kq-consume in -g to --to out -- cat
           kq-admin topic create brief --retention 5s --retention-size 2M --max-record-size 4M
           kq-admin topic alter out --retention 1m --retention-size 2M")
        .ok();
    kq.sh("kq-consume in -g failing --dead-letter dead -- false").warns("moved");
    for topic in ["in", "out", "dead"] {
        let settings = settings(kq, topic);
        assert_eq!(settings["segment_size"], 256 << 20, "{topic}");
        assert_eq!(settings["max_record_size"], 1_048_588 - 512, "{topic}");
    }
    let brief = settings(kq, "brief");
    assert_eq!(
        (&brief["retention_ms"], &brief["max_record_size"]),
        (&json!(5000), &json!(4 << 20))
    );
    assert_eq!(settings(kq, "out")["retention_ms"], 60_000);

    kq.sh("kq-admin topic create no --max-record-size 16M").fails(1, "max.message.bytes");
    kq.sh("kq-admin topic create no --segment-size 20M").fails(1, "segment.bytes");
    kq.sh("kq-admin topic alter in --max-record-size 16M").fails(1, "max.message.bytes");
    kq.sh("kq-admin topic describe no").fails(1, "no topic");
}

fn nothing_is_stored_after_a_refused_first_record(kq: &Kq) {
    kq.sh("kq-admin topic create table --compact --max-record-size 4M").ok();
    let keyed: String =
        (0..1000).map(|n| format!("{{\"key\":\"{n}\",\"payload\":\"x\"}}\n")).collect();
    kq.write("keyless", format!("{}\n{keyed}", json!({ "payload": "x".repeat(2 << 20) })));
    let run = as_user(kq, "kq-produce table keyless -i envelope");
    assert_eq!(run.fails(1, "needs a key").stored(), 0);
    assert_eq!(kq.ends("table"), [0]);
}

fn settings_that_may_not_be_read_are_unknown(kq: &Kq) {
    kq.sh("kq-admin topic create week --retention 7d").ok();
    let described = as_user(kq, "kq-admin topic describe week").ok();
    assert!(described.starts_with("Settings: unknown without the DescribeConfigs"), "{described}");
    let rows = as_user(kq, "kq-admin topic list --json").rows();
    assert!(!rows.is_empty() && rows.iter().all(|row| row["settings"].is_null()), "{rows:?}");
    for flags in ["--retention none", "--partitions 2"] {
        as_user(kq, &format!("kq-admin topic alter week {flags}")).fails(1, "DescribeConfigs");
    }
    as_user(kq, "kq-produce week -i envelope").stdin(eight_days_old()).fails(1, "DescribeConfigs");
}

fn batches_fit_a_limit_that_is_unknown(kq: &Kq) {
    kq.sh("kq-admin topic create narrow --partitions 3 --max-record-size 20K
           kq-admin topic create tiny --max-record-size 1K")
        .ok();
    as_user(kq, "seq 30000 | kq-produce narrow; seq 30001 60000 | kq-produce narrow --atomic").ok();
    for partition in 0..3 {
        let read = kq.sh(format!("kq-consume narrow -p {partition}")).ok();
        let numbers: Vec<u64> = read.lines().map(|line| line.parse().unwrap()).collect();
        assert!(numbers.len() == 20_000 && numbers.is_sorted_by(|a, b| a < b));
    }
    kq.write("long", format!("{}{}\n2002\n", seq(1..=2000), "x".repeat(5000)));
    assert_eq!(as_user(kq, "kq-produce tiny long").fails(1, "too large").stored(), 2000);
    kq.sh("kq-consume tiny").prints(seq(1..=2000));
}

fn kcats_settings_file_works(kq: &Kq) {
    kq.sh("kq-produce hello --partitions 1 -m x").ok();
    let servers = kq.sasl_store().replace("kafka://", "");
    for (mechanism, module) in
        [("PLAIN", "plain.PlainLoginModule"), ("SCRAM-SHA-512", "scram.ScramLoginModule")]
    {
        let lines = [
            &format!("bootstrap.servers={servers}"),
            "security.protocol=SASL_SSL",
            "ssl.ca.location=cluster/ca.pem",
            &format!("sasl.mechanism={mechanism}"),
            &format!(
                "sasl.jaas.config=org.apache.kafka.common.security.{module} required \
                 username=\"kq\" password=\"loopback-secret\";"
            ),
        ];
        kq.write("kcat.conf", lines.join("\n"));
        as_user(kq, "kq-consume hello --kafka-config kcat.conf").prints("x\n");
        kq.sh("kq-consume hello --kafka-config kcat.conf --store kafka://").prints("x\n");
    }
    // The secure listener would hang up on this client, so the store's address must have won.
    kq.sh(format!("kq-consume hello -X bootstrap.servers={servers}")).prints("x\n");
}
