//! `kq-admin metrics`: its names and values, and the file that it replaces.

use kq_tests::Kq;

use crate::fixtures::two_by_two;

fn samples<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    text.lines().filter(|line| line.starts_with(prefix)).collect()
}

#[test]
fn the_names_are_kafka_exporters_and_a_groups_name_stays_a_label() {
    let kq = Kq::new();
    kq.sh(r#"seq 2 | kq-produce t --partitions 2; kq-consume t -g 'a"b\'"#).ok();
    kq.sh("kq-produce t -p 0 -m 3").ok();
    let text = kq.sh("kq-admin metrics").ok().replace(r#"consumergroup="a\"b\\""#, "G");
    let expected = [
        r#"kafka_topic_partitions{topic="t"} 2"#,
        r#"kafka_topic_partition_current_offset{topic="t",partition="0"} 2"#,
        r#"kafka_topic_partition_current_offset{topic="t",partition="1"} 1"#,
        r#"kafka_topic_partition_oldest_offset{topic="t",partition="0"} 0"#,
        r#"kafka_topic_partition_oldest_offset{topic="t",partition="1"} 0"#,
        r#"kafka_consumergroup_current_offset{G,topic="t",partition="0"} 1"#,
        r#"kafka_consumergroup_current_offset{G,topic="t",partition="1"} 1"#,
        r#"kafka_consumergroup_current_offset_sum{G,topic="t"} 2"#,
        r#"kafka_consumergroup_lag{G,topic="t",partition="0"} 1"#,
        r#"kafka_consumergroup_lag{G,topic="t",partition="1"} 0"#,
        r#"kafka_consumergroup_lag_sum{G,topic="t"} 1"#,
        r#"kafka_consumergroup_members{G} 0"#,
    ];
    assert_eq!(samples(&text, "kafka_"), expected);

    let values = |name| -> Vec<f64> {
        let value = |line: &&str| line.rsplit(' ').next().unwrap().parse().unwrap();
        samples(&text, name).iter().map(value).collect()
    };
    assert!(matches!(values("kq_consumergroup_age_seconds")[..], [age, 0.0] if age > 0.0));
    assert_eq!(values("kq_faults"), [0.0]);
    #[cfg(not(feature = "kafka"))]
    {
        let bytes = kq.column("topic describe t", "bytes");
        assert_eq!(values("kq_topic_partition_bytes"), [bytes[0] as f64, bytes[1] as f64]);
        assert!(values("kq_free_bytes")[0] > 0.0);
    }
}

#[test]
fn the_file_is_replaced_whole_and_all_may_read_it() {
    let kq = two_by_two();
    kq.sh("mkdir out; echo old >out/kq.prom; ln out/kq.prom opened; ln -s out/kq.prom link
           umask 077; kq-admin metrics --output link; kq-admin metrics --output new
           cat opened; ls -A out; stat -c %a out/kq.prom new; grep -c lag_sum{ out/kq.prom")
        .prints("old\nkq.prom\n644\n644\n4\n");
    kq.sh("kq-admin metrics --output none/kq.prom").fails(1, "cannot write none/kq.prom");
    kq.sh("mkfifo pipe; kq-admin metrics --output pipe").fails(1, "not a regular file");
    kq.sh("ulimit -f 1; kq-admin metrics --output out/kq.prom").fails(1, "cannot write");
    kq.sh("ls -A out; grep -c lag_sum{ out/kq.prom").prints("kq.prom\n4\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn damage_is_counted_and_the_rest_is_still_written() {
    let kq = two_by_two();
    kq.sh("rm store/topics/t/head; kq-admin metrics --output kq.prom").fails(1, "topics/t");
    let text = String::from_utf8(kq.read("kq.prom")).unwrap();
    assert_eq!(samples(&text, "kq_faults"), ["kq_faults 1"]);
    assert_eq!(
        samples(&text, "kafka_topic_partitions"),
        [r#"kafka_topic_partitions{topic="u"} 1"#]
    );
    assert_eq!(samples(&text, "kafka_consumergroup_lag_sum").len(), 2);
}
