//! The manual's pages about Kafka, on a broker and beside the real kcat.

use kq_tests::{Kq, manual};

const FROM_KAFKA: &str = "docs/reference/from-kafka.md";

#[test]
fn the_examples_of_the_guide_print_what_it_shows() {
    manual::check(&Kq::new(), &manual::page("docs/guides/kafka.md"), |shell| shell);
}

#[test]
fn kcat_differs_as_the_manual_shows() {
    manual::check(&Kq::new(), &manual::page(FROM_KAFKA), |shell| shell);
}

/// The rows of the page's table: a command of kcat's, and one of ours.
fn pairs(page: &str) -> Vec<(&str, &str)> {
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `kcat ")?.strip_suffix("` |"));
    rows.filter_map(|row| row.split_once("` | `")).collect()
}

#[test]
fn each_pair_of_commands_stores_or_prints_the_same() {
    let (kq, page) = (Kq::new(), manual::page(FROM_KAFKA));
    assert!(pairs(&page).len() > 10);
    kq.write("FILE", "a:1,2\nb:\nc:3");
    let record = |n| format!(r#"{{"ts":{n}000,"key":"k{n}","payload":"{n}"}}"#) + "\n";
    let records: String = (1..=5).map(record).collect();
    kq.sh("kq-produce T --partitions 1 -i envelope").stdin(records).ok();

    for (row, (theirs, ours)) in pairs(&page).into_iter().enumerate() {
        let theirs = format!("kcat -q -b {} {theirs}", kq.brokers());
        // Each side has a topic to produce to, and a group, of its own.
        let [theirs, ours] =
            [("theirs", theirs.as_str()), ("ours", ours)].map(|(side, command)| {
                let name = format!("{side}{row}");
                let partitions = if command.contains(" -p ") { 3 } else { 1 };
                let script = match command.contains("kq-produce") || command.contains(" -P ") {
                    true => format!(
                        r"kq-admin topic create {name} --partitions {partitions}; {} <FILE 2>said
                      kq-consume {name} -f '%p %K %k %S %s [%h]\n' | grep .",
                        command.replace(" T", &format!(" {name}"))
                    ),
                    false => command.replace(" G ", &format!(" {name} ")),
                };
                (kq.sh(script).ok(), command.to_owned())
            });
        assert_eq!(theirs.0, ours.0, "`{}` and `{}`", theirs.1, ours.1);
    }
}
