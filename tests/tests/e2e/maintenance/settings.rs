//! A topic's settings: as flags, altered, and edited by hand.

use std::fs;

use kq_tests::{Kq, Value, json, seq, wait_for};

#[cfg(not(feature = "kafka"))]
use super::segments;
use super::topic;

const FILE: &str = "store/topics/t/topic.toml";

fn settings(kq: &Kq) -> Value {
    kq.admin("topic list")[0]["settings"].clone()
}

#[test]
#[cfg(not(feature = "kafka"))]
fn alter_changes_the_settings_that_it_names_and_no_others() {
    let kq = topic(
        "--retention 7d --retention-size 10MB --delete-consumed --compact --compression lz4 \
         --segment-size 64K --max-record-size 1K",
    );
    let mut expected = json!({
        "retention_ms": 604_800_000, "retention_size": 10_000_000, "delete_consumed": true,
        "compact": true, "compression": "lz4", "segment_size": 65_536, "max_record_size": 1024,
    });
    assert_eq!(settings(&kq), expected);
    for (flag, field, value) in [
        ("--retention 1h30m", "retention_ms", json!(5_400_000)),
        ("--retention none", "retention_ms", json!(null)),
        ("--retention-size none", "retention_size", json!(null)),
        ("--no-delete-consumed", "delete_consumed", json!(false)),
        ("--no-compact", "compact", json!(false)),
        ("--compression zstd", "compression", json!("zstd")),
        ("--segment-size 1M", "segment_size", json!(1 << 20)),
        ("--max-record-size 1G", "max_record_size", json!(1 << 30)),
    ] {
        kq.sh(format!("kq-admin topic alter t {flag}")).prints("");
        expected[field] = value;
        assert_eq!(settings(&kq), expected, "{flag}");
    }
}

#[test]
fn a_bad_setting_is_refused_and_changes_nothing() {
    let kq = topic("--compact --partitions 2");
    #[cfg(not(feature = "kafka"))]
    let state = || kq.read(FILE);
    #[cfg(feature = "kafka")]
    let state = || settings(&kq);
    let before = state();
    for flags in ["", "--retention 0s", "--retention 7", "--retention-size 0", "--compression gzip"]
    {
        kq.sh(format!("kq-admin topic alter t {flags}")).run().exits(2);
    }
    kq.sh("kq-admin topic alter t --partitions 3 --retention 1d").fails(1, "is compacted");
    kq.sh("kq-admin topic alter tt --retention 1d").fails(1, "the nearest is 't'");
    assert_eq!((state(), kq.ends("t")), (before, vec![0, 0]));
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_live_producer_takes_up_new_settings() {
    let kq = topic("");
    let producer = kq.spawn("kq-produce t");
    producer.send(seq(0..1000));
    wait_for([1000], || kq.ends("t"));
    kq.sh("kq-admin topic alter t --segment-size 1K").ok();
    producer.send(seq(1000..1001));
    producer.wait().ok();
    assert_eq!(segments(&kq, "store").len(), 2);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_topic_file_from_a_windows_editor_takes_effect() {
    let kq = topic("");
    let text = String::from_utf8(kq.read(FILE)).unwrap();
    let text = text.replace("compact = false", "# One value a key.\ncompact = true # Mine.");
    kq.write(FILE, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    kq.sh("kq-produce t -k a -m 1 -m 2; kq-admin prune; kq-consume t").prints("2\n");
    kq.sh("kq-admin topic alter t --retention 1d").ok();
    assert_eq!(settings(&kq)["compact"], true);
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_mistake_in_a_topic_file_is_named_with_its_line_and_stops_no_other_topic() {
    let kq = topic("");
    kq.sh("kq-admin topic create u --compact; kq-produce t -m kept").ok();
    let sound = fs::read_to_string(kq.path(FILE)).unwrap();
    for (right, wrong, message) in [
        ("retention =", "retension =", "line 2: unknown field `retension`"),
        ("retention = \"none\"", "retention = \"soon\"", "line 2: "),
        ("retention-size = \"none\"", "retention-size = 0", "line 3: a retention size"),
        ("compact = false", "compact = yes", "line 5: "),
        ("compression = \"none\"", "compression = \"gzip\"", "line 6: the compression is"),
    ] {
        kq.write(FILE, sound.replace(right, wrong));
        kq.sh("kq-produce u -k a -m 1 -m 2").ok();
        for command in ["kq-produce t -m x", "kq-consume t", "kq-admin verify", "kq-admin prune"] {
            kq.sh(command).fails(1, &format!("topic.toml, {message}"));
        }
        kq.sh("kq-consume u").prints("2\n");
    }
    kq.write(FILE, sound);
    kq.sh("kq-consume t").prints("kept\n");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn alter_keeps_the_comments_in_a_topics_file() {
    let (kq, file) = (topic("--retention 7d"), "store/topics/t/topic.toml");
    kq.sh(format!("sed -i -e '1i # Ours' -e '/^retention =/s/$/ # By law/' {file}")).ok();
    let expected = String::from_utf8(kq.read(file)).unwrap().replace("\"7d\"", "\"3d\"");
    assert!(expected.contains("retention = \"3d\" # By law\n"), "{expected}");
    kq.sh(format!("kq-admin topic alter t --retention 3d; cat {file}")).prints(expected);
}
