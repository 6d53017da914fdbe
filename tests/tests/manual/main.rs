//! The manual is true: its examples print what they show, its links lead somewhere, and its reference
//! has every flag.
//!
//! ```text
//! cargo test -p kq-tests --test manual              it needs bash, jq, Miller, Python, Node, SQLite and PostgreSQL
//! cargo test -p kq-tests --test manual -- tutorial  one page
//! ```
//!
//! `kq_tests::manual` says how an example is written.

mod postgres;
mod structure;

use kq_tests::{Kq, manual};

use self::postgres::Postgres;

macro_rules! test_pages {
    ($($name:ident: $path:literal,)*) => {
        const PAGES: &[&str] = &[$($path),*];
        $(
            #[test]
            fn $name() {
                manual::check(&Kq::new(), &manual::page($path), |shell| shell);
            }
        )*
    };
}

test_pages! {
    tutorial: "docs/guides/tutorial.md",
    pipelines: "docs/guides/pipelines.md",
    cron: "docs/guides/cron.md",
    workers: "docs/guides/workers.md",
    logs: "docs/guides/logs.md",
    programs: "docs/guides/programs.md",
    on_call: "docs/guides/on-call.md",
    running_a_store: "docs/guides/running-a-store.md",
    kq_produce: "docs/reference/kq-produce.md",
    kq_consume: "docs/reference/kq-consume.md",
    kq_admin: "docs/reference/kq-admin.md",
    formats: "docs/reference/formats.md",
    handlers: "docs/reference/handlers.md",
    monitoring: "docs/reference/monitoring.md",
    retention: "docs/reference/retention.md",
    backups: "docs/reference/backups.md",
    forwarding: "docs/reference/forwarding.md",
}

const DATABASES: &str = "docs/guides/databases.md";
/// The suite `kafka` runs the examples of these.
const KAFKA_PAGES: [&str; 2] = ["docs/guides/kafka.md", "docs/reference/from-kafka.md"];

#[test]
fn databases() {
    let server = Postgres::start();
    manual::check(&Kq::new(), &manual::page(DATABASES), |shell| server.serve(shell));
}

#[test]
fn every_page_with_examples_is_run() {
    for path in structure::pages() {
        let is_run = [PAGES, &[DATABASES], &KAFKA_PAGES].concat().contains(&path.as_str());
        assert_eq!(manual::page(&path).contains("```console"), is_run, "{path}");
    }
}

#[test]
fn an_example_that_shows_something_else_is_caught() {
    let mistakes = |block: &str| {
        manual::mistakes(&Kq::new(), &format!("```console\n{block}\n```\n"), |shell| shell).len()
    };
    let right =
        ["$ seq 4\n1\n...\n4", "$ x=abc\n$ echo $x |\n  cat\na...", "$ false\n$ echo $?\n1"];
    assert_eq!(right.map(mistakes), [0; 3]);
    let wrong = ["$ seq 2\n1", "$ seq 1\n1\n2", "$ echo abc\na...b", "$ seq 1; false\n1", "$ exit"];
    assert_eq!(wrong.map(mistakes), [1; 5]);
}
