//! The whole input into a Kafka broker and out again, beside kcat. Both wait for `acks=all`.

use std::cell::OnceCell;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use tempfile::TempDir;

use crate::Result;
use crate::lab::Lab;
use crate::row::{Row, Sample, Side};
use crate::run::Run;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka");

const NEW_TOPIC: &str = "kq-admin topic delete t --execute 2>/dev/null || true
    kq-admin topic create t --partitions 3";
const LOADED: &str =
    r#"test ! -s printed; kq-admin topic list --json | grep -q "\"records\":$RECORDS,""#;
const COUNTED: &str = r#"test "$(cat printed)" = $RECORDS"#;

pub fn rows() -> Vec<Row> {
    let broker = Rc::default();
    let side = |command, before: &str, check| OnKafka {
        command,
        before: before.into(),
        check,
        broker: Rc::clone(&broker),
    };
    let load = |command| side(command, NEW_TOPIC, LOADED);
    let fill = format!("test -e filled || {{ {NEW_TOPIC}; kq-produce t in; touch filled; }}");
    let drain = |command| side(command, &fill, COUNTED);
    let rows = [
        Row::new("kafka-load", load("kq-produce t in"))
            .beside(load("kcat -b $BROKER -P -t t -X acks=all -l in")),
        // By default kcat stops fetching for a second whenever 100,000 records wait.
        Row::new("kafka-drain", drain("kq-consume t -g kq$ROUND | wc -l")).beside(drain(
            "kcat -b $BROKER -G kcat$ROUND -eq -X auto.offset.reset=earliest \
             -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151 \
             -X fetch.wait.max.ms=100 t | wc -l",
        )),
    ];
    rows.map(|row| row.setup("mkdir store").goal(1.0).rounds(3)).into()
}

/// Its scripts have the broker as `$KQ_STORE` and as `$BROKER`.
struct OnKafka {
    command: &'static str,
    before: String,
    check: &'static str,
    broker: Rc<OnceCell<Result<Broker>>>,
}

impl Side for OnKafka {
    fn describe(&self) -> String {
        self.command.into()
    }

    fn sample(&self, lab: &Lab) -> Result<Vec<Sample>> {
        let broker = self.broker.get_or_init(|| Broker::start(lab));
        let address = &broker.as_ref().map_err(ToString::to_string)?.address;
        let there = |script| format!("BROKER={address} KQ_STORE=kafka://{address}\n{script}");
        let run = Run::shell(there(self.command));
        run.before(there(&self.before)).check(there(self.check)).sample(lab)
    }
}

/// It stops when its keeper's stdin closes, and so however the benchmark ends.
struct Broker {
    keeper: Child,
    address: String,
    _dir: TempDir,
}

impl Broker {
    fn start(lab: &Lab) -> Result<Self> {
        // On the same disk, and outside the scratch folder, which is deleted first.
        let dir = TempDir::with_prefix_in("kq-bench-", lab.path("../..").canonicalize()?)?;
        let mut keeper = Command::new("sh")
            .args(["-ec", r#""$0" start; cat; "$0" stop"#, SCRIPT])
            .env("KQ_KAFKA_DIR", dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let address = keeper.stdout.as_mut().and_then(|out| BufReader::new(out).lines().next());
        Ok(Self { address: address.ok_or("Kafka did not start")??, keeper, _dir: dir })
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.keeper.wait();
    }
}
