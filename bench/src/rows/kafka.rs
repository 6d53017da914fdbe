//! The whole input into a Kafka broker and out again, beside kcat. Both wait for `acks=all`.

use crate::row::Row;
use crate::run::Run;
use crate::server::Server;

const NEW_TOPIC: &str = "kq-admin topic delete t --execute 2>/dev/null || true
    kq-admin topic create t --partitions 3";
const LOADED: &str =
    r#"test ! -s printed; kq-admin topic list --json | grep -q "\"records\":$RECORDS,""#;
/// Transactions' markers take offsets too, so the records are counted by reading them.
const FORWARDED: &str = r#"test ! -s printed; test "$(kq-consume t | wc -l)" = $RECORDS"#;
const KCAT_LOAD: &str = "kcat -b 127.0.0.1:$PORT -P -t t -X acks=all -l in";
const COUNTED: &str = r#"test "$(cat printed)" = $RECORDS"#;

pub fn rows() -> Vec<Row> {
    let load = |command| Run::shell(there(command)).before(there(NEW_TOPIC)).check(there(LOADED));
    let drain = |command| Run::shell(there(command)).check(COUNTED);
    let rows = [
        Row::new("on-kafka-load", load("kq-produce t in")).beside(load(KCAT_LOAD)).goal(1.0),
        Row::new(
            "on-kafka-forward",
            load("kq-consume t -g kq$ROUND --store spool --to t --to-store $KQ_STORE")
                .check(there(FORWARDED)),
        )
        .setup("kq-produce t --store spool --partitions 3 in")
        .beside(load(KCAT_LOAD))
        .goal(1.2),
        // By default kcat stops fetching for a second whenever 100,000 records wait.
        Row::new("on-kafka-drain", drain("kq-consume t -g kq$ROUND | wc -l"))
            .setup(there(&format!("{NEW_TOPIC}; kq-produce t in")))
            .beside(drain(
                "kcat -b 127.0.0.1:$PORT -G kcat$ROUND -eq -X auto.offset.reset=earliest \
                 -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151 \
                 -X fetch.wait.max.ms=100 t | wc -l",
            ))
            .goal(1.0),
    ];
    let broker = Some(&Server::Kafka { jvm: "" });
    rows.map(|row| row.needs(&["java", "kcat"]).server(broker).rounds(3)).into()
}

fn there(script: &str) -> String {
    format!("KQ_STORE=kafka://127.0.0.1:$PORT; {script}")
}
