//! Running writers that wait for each record's acknowledgement: one alone, and many at once. Here a
//! server has the edge, since it can cover many writers with one sync.

use std::thread;
use std::time::Instant;

use super::Scale;
use crate::Result;
use crate::input::RECORD;
use crate::lab::Lab;
use crate::peers::{self, Connect, Peer, Writer};
use crate::process::Process;
use crate::row::{Row, Sample, Side};

const MANY: u32 = 32;

pub fn rows(scale: Scale) -> Vec<Row> {
    peers::ALL.into_iter().filter_map(|peer| row(peer, scale.pick(640, MANY))).collect()
}

fn row(peer: &Peer, records: u32) -> Option<Row> {
    let side = |name, reset, connect, count| {
        [1, MANY].map(|writers| Writers { name, reset, connect, count, writers, records })
    };
    let reset = "rm -rf store; kq-admin topic create t";
    let row =
        Row::new(format!("{}-ack", peer.name), side("kq", reset, producer, "kq-consume t | wc -l"))
            .beside(side(peer.name, peer.reset, peer.connect?, peer.count))
            .lines([("1", None), (&MANY.to_string(), None)]);
    Some(row.needs(peer.needs).server(peer.server).long(3))
}

/// Its time is that of all the records, divided by their number.
struct Writers {
    name: &'static str,
    reset: &'static str,
    connect: Connect,
    count: &'static str,
    writers: u32,
    /// Between them.
    records: u32,
}

impl Side for Writers {
    fn describe(&self) -> String {
        format!(
            "{} records, each acknowledged, from {} of {}'s writers",
            self.records, self.writers, self.name
        )
    }

    fn sample(&self, lab: &Lab) -> Result<Vec<Sample>> {
        lab.sh(self.reset)?;
        let mut writers = Vec::new();
        for _ in 0..self.writers {
            // Its first record shows that it has started.
            let mut writer = (self.connect)(lab)?;
            writer.append()?;
            writers.push(writer);
        }
        lab.quiet_disk()?;

        let (each, began) = (self.records / self.writers, Instant::now());
        thread::scope(|scope| {
            let start =
                |writer: &'_ mut Box<dyn Writer>| (0..each).try_for_each(|_| writer.append());
            let threads: Vec<_> =
                writers.iter_mut().map(|w| scope.spawn(move || start(w))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| "a writer panicked")?)
        })?;
        let time = began.elapsed() / self.records;

        let memory =
            writers.into_iter().try_fold(0, |most, w| w.close().map(|its| its.max(most)))?;
        let (stored, sent) = (lab.number(self.count)?, self.records + self.writers);
        if stored != u64::from(sent) {
            return Err(format!("{} holds {stored} records, not {sent}", self.name).into());
        }
        Ok(vec![Sample::new(time, memory)])
    }
}

fn producer(lab: &Lab) -> Result<Box<dyn Writer>> {
    Ok(Box::new(Producer(Process::listening(lab.command("kq-produce t --print-offsets")?)?)))
}

struct Producer(Process);

impl Writer for Producer {
    fn append(&mut self) -> Result {
        self.0.send(&format!("{RECORD}\n"))?;
        self.0.expect("an offset", |line| line.starts_with("0\t"))
    }

    fn close(self: Box<Self>) -> Result<u64> {
        Ok(self.0.finish()?.memory)
    }
}
