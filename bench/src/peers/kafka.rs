//! Apache Kafka through kcat: one broker, and a new topic of one partition for each round.

use super::Peer;
use crate::server::Server;

pub const PEER: Peer = Peer {
    name: "kafka",
    title: "Kafka, through kcat",
    syncs: "leaves syncing to Linux",
    needs: &["java", "kcat"],
    // What Kafka's own start scripts give it.
    server: Some(&Server::Kafka {
        jvm: "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35",
    }),
    convert: "",
    reset: r#""$KAFKA" --dir peer run topics --create --topic t$ROUND --partitions 1"#,
    tune: "",
    load: "kcat -b 127.0.0.1:$PORT -P -t t$ROUND -X acks=all -X linger.ms=50 -l in",
    count: "kcat -b 127.0.0.1:$PORT -Q -t t$ROUND:0:-1 | awk '{ print $NF }'",
    // By default kcat stops fetching for a second whenever 100,000 records wait.
    drain: "kcat -b 127.0.0.1:$PORT -G g$ROUND -q -c $RECORDS -X auto.offset.reset=earliest \
        -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151 \
        -X fetch.wait.max.ms=10 t$ROUND",
    data: "peer/1/data/t$ROUND-0",
    // kcat does not tell of each record as it is acknowledged.
    connect: None,
};
