//! A Kafka cluster from `scripts/kafka`, which one test has to itself.
//!
//! Kafka has no namespaces. So tests take turns on the clusters whose folders `$KQ_TEST_CLUSTERS`
//! lists, and each begins by deleting what the last one left.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use crate::{Cmd, Kq, wait_for};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka");
const SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kafka.conf");

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Cluster {
    dir: PathBuf,
    address: String,
    /// The lock on a shared cluster. Without one, the cluster ends with the test.
    turn: Option<File>,
}

impl Cluster {
    fn borrow() -> Self {
        assert!(!HAS_TURN.replace(true), "a test that waits for a second cluster may never end");
        let listed = env::var_os("KQ_TEST_CLUSTERS").expect("a cluster: use scripts/test-kafka");
        loop {
            for dir in env::split_paths(&listed) {
                let turn = File::open(&dir).expect("the folder of a cluster");
                if turn.try_lock().is_ok() {
                    return Self { address: script(&dir, "address"), dir, turn: Some(turn) };
                }
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn start(dir: PathBuf, flags: &str) -> Self {
        Self { address: script(&dir, &format!("start {flags}")), dir, turn: None }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        match self.turn {
            Some(_) => HAS_TURN.set(false),
            None => drop(script(&self.dir, "stop")),
        }
    }
}

/// Runs `scripts/kafka` to its end, and gives its last line.
fn script(dir: &Path, words: &str) -> String {
    let mut command = Command::new(SCRIPT);
    command.arg("--dir").arg(dir).args(words.split_whitespace()).stderr(Stdio::inherit());
    let run = command.output().expect("scripts/kafka runs");
    assert!(run.status.success(), "`scripts/kafka {words}` failed");
    String::from_utf8_lossy(&run.stdout).lines().last().unwrap_or_default().into()
}

impl Kq {
    /// Waits for a shared cluster, and empties it.
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        let kq = Self { cluster: Cluster::borrow(), dir: Self::scratch() };
        kq.delete_every("group");
        kq.delete_every("topic");
        kq
    }

    /// Starts a cluster with these flags of `scripts/kafka start`, for a test that needs more than
    /// a plain broker, or kills one.
    pub fn with_own_cluster(flags: &str) -> Self {
        let dir = Self::scratch();
        Self { cluster: Cluster::start(dir.path().join("cluster"), flags), dir }
    }

    /// The store, as messages name it.
    pub fn store_name(&self) -> String {
        format!("kafka://{}", self.brokers())
    }

    pub(crate) fn store_environment(&self) -> [(&str, String); 2] {
        [("KQ_STORE", self.store_name()), ("KQ_KAFKA_CONFIG", SETTINGS.into())]
    }

    /// The brokers, as `kcat -b` takes them.
    pub fn brokers(&self) -> &str {
        &self.cluster.address
    }

    /// `scripts/kafka ARGS` on this cluster, as in `run topics --list` or `kill 2`.
    pub fn kafka(&self, args: impl AsRef<str>) -> Cmd {
        let command = self.exec(format!(r#""$SCRIPT" {}"#, args.as_ref()));
        let command = command.env("SCRIPT", SCRIPT).env("KQ_KAFKA_DIR", &self.cluster.dir);
        // These say where Kafka's code is kept.
        let cache = env::vars_os().filter(|(name, _)| name == "HOME" || name == "XDG_CACHE_HOME");
        cache.fold(command, |command, (name, value)| command.env(&name.to_string_lossy(), value))
    }

    /// The store of an own cluster that was started with `--sasl`, by way of its secure listeners.
    /// The settings to log in are in `cluster/`, as in `cluster/scram-sha-256.conf`.
    pub fn sasl_store(&self) -> String {
        let address = fs::read_to_string(self.cluster.dir.join("sasl-address"));
        format!("kafka://{}", address.expect("a cluster with --sasl").trim_end())
    }

    /// A group is refused until the sessions of its killed members have timed out.
    fn delete_every(&self, kind: &str) {
        wait_for(Vec::<String>::new(), || {
            let rows = self.admin(format!("{kind} list"));
            let names = rows.iter().map(|row| row[kind].as_str().expect("a name"));
            let delete = |name| {
                let run = self.cmd(["kq-admin", kind, "delete", "--execute", "--", name]).run();
                format!("{kind} {name:?} is left. {}", run.stderr)
            };
            let is_kafkas =
                |name: &str| ["__consumer_offsets", "__transaction_state"].contains(&name);
            names.filter(|name| !is_kafkas(name)).map(delete).collect::<Vec<_>>()
        });
    }
}
