//! The whole input into one ordered log and out again, beside each peer.

use super::{IS_COMMITTED, fill};
use crate::peers::{self, Peer};
use crate::row::Row;
use crate::run::Run;
use crate::server::Server;

pub fn rows() -> Vec<Row> {
    peers::ALL.map(row).into()
}

/// The names of a peer's two lines.
pub fn peer_lines(peer: &Peer) -> [String; 2] {
    ["load", "drain"].map(|end| format!("{}-{end}", row_name(peer)))
}

fn row_name(peer: &Peer) -> String {
    format!("{}-bulk", peer.name)
}

/// A drain's checksum checks every byte of the load as well.
fn row(peer: &Peer) -> Row {
    let drain = |command| Run::shell(format!("{command} | cksum")).check("cmp printed sum");
    let kq = [
        Run::exec(fill(1)).before("rm -rf store").fills("store"),
        drain("kq-consume t -g g$ROUND").check(format!("cmp printed sum; {IS_COMMITTED}")),
    ];
    let loaded = format!("test ! -s printed; test $({}) = $RECORDS", peer.count);
    let load = Run::shell(peer.load)
        .before(format!("{}\n{}", peer.reset, peer.tune))
        .check(loaded)
        .fills(peer.data);
    let row = Row::new(row_name(peer), kq)
        .needs(peer.needs)
        .server(peer.server)
        .setup(format!("cksum <in >sum\n{}", peer.convert))
        .beside([load, drain(peer.drain)])
        .lines([("load", Some(0.1)), ("drain", Some(0.25))]);
    // A JVM is slow until it has compiled what it runs.
    if matches!(peer.server, Some(Server::Kafka { .. })) { row.rounds(3) } else { row.long(3) }
}
