//! The state of the store, as `kq-admin --json` reports it.

use crate::{Kq, Value};

impl Kq {
    /// The rows of `kq-admin ARGS --json`.
    #[track_caller]
    pub fn admin(&self, args: impl AsRef<str>) -> Vec<Value> {
        self.exec(format!("kq-admin {} --json", args.as_ref())).rows()
    }

    /// One numeric field of each of those rows.
    #[track_caller]
    pub fn column(&self, args: impl AsRef<str>, field: &str) -> Vec<u64> {
        self.admin(args).iter().map(|row| row[field].as_u64().expect("a number")).collect()
    }

    /// Where each of the topic's partitions ends.
    #[track_caller]
    pub fn ends(&self, topic: &str) -> Vec<u64> {
        self.column(format!("topic describe {topic}"), "end")
    }

    /// The group's lag, over all its partitions.
    #[track_caller]
    pub fn lag(&self, group: &str) -> u64 {
        self.column(format!("lag {group}"), "lag").iter().sum()
    }

    /// What each live member holds, oldest first, as in `["t:0 t:1", "t:2"]`. It is empty for a
    /// group that nobody has joined yet, so a test can wait on it.
    #[track_caller]
    pub fn members(&self, group: &str) -> Vec<String> {
        let described = self.cmd(["kq-admin", "group", "describe", group, "--json"]).run();
        if described.stderr.contains("no group") {
            return Vec::new();
        }
        let held = |member: &Value| {
            let partitions = member["partitions"].as_array().expect("a list");
            partitions.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        };
        described.rows().iter().map(held).collect()
    }
}
