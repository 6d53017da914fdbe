//! A store of format 1 reads as it did when it was made, and can be worked on.

use kq_tests::{Kq, seq};

use crate::kept::FORMAT_1;

fn old() -> Kq {
    FORMAT_1.copy(&["store", "backup"])
}

#[test]
fn it_reads_as_it_did_when_it_was_made() {
    FORMAT_1.check_reads(&old());
}

#[test]
fn appends_go_on_from_its_ends_its_turn_and_its_named_input() {
    let kq = old();
    let before = kq.sh("kq-consume orders").run().stdout;
    kq.sh("seq 4 | kq-produce orders --id monday").fails(1, "monday");
    let resumed = kq.sh("seq -f 'named %g' 6 | kq-produce orders --id monday --print-offsets");
    assert_eq!(resumed.run().exits(0).text(), "1\t13\n2\t2\n");
    kq.sh("kq-consume orders").prints([&before[..], b"named 5\nnamed 6\n"].concat());

    for (topic, count) in [("logs", 3), ("scans", 20_000), ("sizes", 100)] {
        kq.sh(format!("kq-consume {topic} -g new -o end; seq {count} | kq-produce {topic}")).ok();
        kq.sh(format!("kq-consume {topic} -g new")).prints(seq(1..=count));
    }
    kq.sh("kq-admin verify").ok();
}

#[test]
fn its_groups_go_on_where_they_were() {
    let kq = old();
    let places = |flags: &str| kq.sh(format!("kq-consume orders -f '%p:%o ' {flags}")).ok();
    let all = places("");
    let from = |place| &all[all.find(place).unwrap()..];
    assert_eq!(places("-g billing"), from("1:3").replace("0:8 ", ""));
    assert_eq!(places("-g 'packing & 发货'"), from("1:6"));
    assert_eq!((kq.lag("billing"), places("-g billing")), (0, String::new()));
}

#[test]
fn its_transform_stores_each_result_once() {
    let kq = old();
    let expected = kq.sh("kq-consume orders -g new -- wc -c").ok();
    kq.sh("kq-consume orders -g sizer --to sizes -- wc -c; kq-consume sizes").prints(expected);
}

#[test]
fn it_can_be_pruned_trimmed_and_backed_up() {
    let kq = old();
    kq.sh("kq-consume prices -g till; kq-produce prices -k tea -m 9; kq-admin prune").ok();
    kq.sh("kq-consume prices -f '%o:%k '").prints("6:rye 8:oat 9:tea ");
    kq.sh("kq-consume orders -g sizer -n 1; kq-admin topic trim orders --consumed --execute").ok();
    assert_eq!(kq.column("topic describe orders", "start"), [3, 3, 0]);

    kq.sh("kq-admin backup backup; kq-admin verify; kq-admin verify --store backup").ok();
    for topic in ["orders", "prices", "scans", "sizes"] {
        let original = kq.sh(format!("kq-consume {topic} -J")).ok();
        kq.sh(format!("kq-consume {topic} -J --store backup")).prints(original);
    }
}
