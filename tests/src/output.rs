//! A command that has ended, and what a test can ask of it.

use std::process::ExitStatus;

use crate::Value;
use crate::compare::{assert_same, difference, excerpt, sorted};

pub struct Output {
    pub name: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    /// Stdout, whatever the exit code.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// The N of a producer's "stored N records".
    #[track_caller]
    pub fn stored(&self) -> u64 {
        let count = |rest: &str| rest.split_once(" records")?.0.parse().ok();
        let stored = self.stderr.split("stored ").skip(1).find_map(count);
        self.check(stored.is_some(), "to say how many records it stored");
        stored.unwrap_or_default()
    }

    /// Checks for exit 0 and a silent stderr, and gives stdout.
    #[track_caller]
    pub fn ok(&self) -> String {
        self.check(self.status.success() && self.stderr.is_empty(), "to succeed in silence");
        self.text()
    }

    /// As [`ok`](Self::ok), with exactly these bytes on stdout.
    #[track_caller]
    pub fn prints(&self, expected: impl AsRef<[u8]>) {
        self.ok();
        if let Some(difference) = difference(&self.stdout, expected.as_ref()) {
            panic!("the output of `{}` {difference}", self.name);
        }
    }

    /// As [`prints`](Self::prints), for lines from several partitions. A folder keeps their written
    /// order, and Kafka may give them in any.
    #[track_caller]
    pub fn prints_merged(&self, expected: impl AsRef<str>) {
        if cfg!(feature = "kafka") {
            assert_same(sorted(self.ok()), sorted(expected));
        } else {
            self.prints(expected.as_ref());
        }
    }

    /// As [`ok`](Self::ok), and gives the JSON value on each line.
    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        let rows: Result<_, _> = self.ok().lines().map(serde_json::from_str).collect();
        self.check(rows.is_ok(), "to print one JSON value a line");
        rows.unwrap_or_default()
    }

    /// Checks for exit 0, and one line on stderr that holds `part`.
    #[track_caller]
    pub fn warns(self, part: &str) -> Self {
        self.fails(0, part)
    }

    /// Checks for this exit code, and one line on stderr that holds `part`.
    #[track_caller]
    pub fn fails(self, code: i32, part: &str) -> Self {
        let is_one_line = self.stderr.ends_with('\n') && self.stderr.lines().count() == 1;
        self.check(is_one_line, "to write one line to stderr");
        self.exits(code).says(part)
    }

    /// Checks the exit code alone.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        self.check(self.status.code() == Some(code), &format!("to exit {code}"));
        self
    }

    /// Checks that stderr holds `part`.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        self.check(self.stderr.contains(part), &format!("to say {part:?}"));
        self
    }

    #[track_caller]
    fn check(&self, holds: bool, expectation: &str) {
        assert!(
            holds,
            "expected `{}` {expectation}\n{}\nstdout: {}\nstderr: {}",
            self.name,
            self.status,
            excerpt(&self.stdout),
            excerpt(self.stderr.as_bytes())
        );
    }
}
