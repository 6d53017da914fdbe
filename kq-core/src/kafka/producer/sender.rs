//! Seeing records to the brokers, and counting their acknowledgements.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use rdkafka::producer::{Producer, PurgeConfig};

use super::Offsets;
use crate::kafka::native::{Code, Kind, Link, Outbox, Quiet, Refusal, SUSPICION, Setback, Step};
use crate::kafka::settings::BATCH_OVERHEAD;
use crate::kafka::{Cluster, config};
use crate::{Error, NewRecord, Offset, PartitionId, Receipt, Result, TopicName, TopicSettings};

/// Long enough for a dead leader to be replaced.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unknown,
    Stored(Receipt),
    Refused,
}

pub struct Sender {
    cluster: Cluster,
    topic: TopicName,
    outbox: Outbox,
    /// How long a transaction may take, if it makes them.
    pub transaction: Option<Duration>,
    /// The records from the first that is not known to be stored, and that one's number.
    window: VecDeque<Fate>,
    first: u64,
    /// For the caller to take: the records before the window.
    pub stored: u64,
    pub receipts: Vec<Receipt>,
    wants_receipts: bool,
}

impl Sender {
    pub fn new(
        cluster: &Cluster,
        topic: &TopicName,
        settings: &TopicSettings,
        transaction: Option<Duration>,
        wants_receipts: bool,
    ) -> Result<Self> {
        cluster.check_no_outage()?;
        let largest = (settings.max_record_size + BATCH_OVERHEAD).min(1_000_000_000);
        let (limit, batch, queue) =
            (largest.max(1000), largest.min(1_000_000), (32 << 10) + (largest >> 10));
        let (id, millis) =
            (format!("kq-{:032x}", fastrand::u128(..)), transaction.unwrap_or(TIMEOUT).as_millis());
        let mut defaults: Vec<(&str, &dyn Display)> = vec![
            ("message.max.bytes", &limit),
            ("batch.size", &batch),
            ("queue.buffering.max.kbytes", &queue),
            ("compression.type", &settings.compression),
        ];
        // A retry must neither repeat a record nor overtake one, and a refused one must end the run.
        let can_be_idempotent = matches!(cluster.config.get("acks"), None | Some("-1"))
            && cluster.config.get("enable.idempotence") != Some("false");
        if transaction.is_some() {
            defaults.push(("transactional.id", &id));
        } else if can_be_idempotent {
            defaults.push(("enable.idempotence", &true));
            defaults.push(("enable.gapless.guarantee", &true));
        } else {
            defaults.push(("max.in.flight", &1));
        }
        let timeout =
            if transaction.is_some() { "transaction.timeout.ms" } else { "message.timeout.ms" };
        defaults.push((timeout, &millis));
        let client =
            cluster.config.client(&defaults).create_with_context(Quiet).map_err(config::refused)?;
        let outbox = Outbox::new(Link::producer(client), topic);
        let sender = Self {
            cluster: cluster.clone(),
            topic: topic.clone(),
            outbox: outbox.map_err(|refusal| cluster.error("make a producer", &refusal))?,
            transaction,
            window: VecDeque::new(),
            first: 0,
            stored: 0,
            receipts: Vec::new(),
            wants_receipts,
        };
        // librdkafka asks for its producer id when metadata comes while it is connected to a broker of
        // the cluster, or else after half a second. The first answer is what it finds such a broker by.
        for _ in 0..2 {
            if sender.outbox.link.topics(Some(topic.as_str()), SUSPICION).is_err() {
                cluster.probe()?;
            }
        }
        if transaction.is_some() {
            sender.insist(Step::Prepare, SUSPICION)?;
        }
        Ok(sender)
    }

    pub fn send(&mut self, record: &NewRecord<'_>, partition: PartitionId) -> Result<()> {
        let number = self.first + self.window.len() as u64;
        while let Err(refusal) = self.outbox.send(record, partition, number) {
            if refusal.code != Code::QueueFull || self.window.is_empty() {
                // Those before it are still stored. If one of them has failed, that is the cause.
                return self.drain().and(Err(self.error(&refusal)));
            }
            self.wait()?;
        }
        self.window.push_back(Fate::Unknown);
        while number.is_multiple_of(1024) && self.serve(Duration::ZERO)? {}
        Ok(())
    }

    /// Waits until every record has been acknowledged.
    pub fn drain(&mut self) -> Result<()> {
        while !self.window.is_empty() {
            self.wait()?;
        }
        Ok(())
    }

    /// How many records after the first that is not known to be stored, it included, may be.
    pub fn in_doubt(&self) -> u64 {
        self.window.iter().filter(|&&fate| fate != Fate::Refused).count() as u64
    }

    /// Waits for a delivery, for as long as the cluster can be reached.
    fn wait(&mut self) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = SUSPICION.checked_sub(began.elapsed()) {
            if self.serve(left)? {
                return Ok(());
            }
        }
        self.cluster.probe()
    }

    /// Sees to one event, and says whether it was a delivery. Any error that matters comes with one.
    fn serve(&mut self, time: Duration) -> Result<bool> {
        let event = self.outbox.link.events.poll(time);
        let Some(mut event) = event.filter(|event| event.kind() == Kind::Delivery) else {
            return Ok(false);
        };
        let mut failure = None;
        while let Some(message) = event.next_message() {
            let (partition, offset) =
                (PartitionId::at(message.partition() as usize), Offset(message.offset()));
            self.window[(message.number() - self.first) as usize] = match message.check() {
                Ok(()) => Fate::Stored(Receipt { partition, offset }),
                Err(refusal) => {
                    failure.get_or_insert(refusal);
                    if message.may_be_stored() { Fate::Unknown } else { Fate::Refused }
                }
            };
        }
        while let Some(&Fate::Stored(receipt)) = self.window.front() {
            self.window.pop_front();
            (self.first, self.stored) = (self.first + 1, self.stored + 1);
            self.receipts.extend(Some(receipt).filter(|_| self.wants_receipts));
        }
        let Some(refusal) = failure else { return Ok(true) };
        self.outbox.link.client.purge(PurgeConfig::default().queue());
        Err(self.error(&refusal))
    }

    fn error(&self, refusal: &Refusal) -> Error {
        let is_echo = matches!(refusal.code, Code::Fatal | Code::PurgeQueue | Code::PurgeInflight);
        let fatal = self.outbox.link.fatal_error().filter(|_| is_echo);
        let refusal = fatal.unwrap_or(refusal.clone());
        self.cluster.error(format_args!("store records in topic '{}'", self.topic), &refusal)
    }

    /// Takes a step of a transaction, which may be taken again while it only times out.
    fn insist(&self, step: Step<'_>, time: Duration) -> Result<()> {
        let began = Instant::now();
        loop {
            match self.outbox.link.transact(step, time) {
                Err(Setback { may_retry: true, .. }) if began.elapsed() < TIMEOUT => {
                    self.cluster.probe()?
                }
                taken => return taken.map_err(|setback| self.error(&setback.refusal)),
            }
        }
    }

    pub fn begin(&self) -> Result<()> {
        self.insist(Step::Begin, SUSPICION)
    }

    pub fn add(&self, offsets: Option<Offsets<'_>>) -> Result<()> {
        let Some((offsets, member)) = offsets else { return Ok(()) };
        // Unlike the other steps, one that times out ends the transaction.
        let time = self.transaction.unwrap_or(TIMEOUT);
        self.insist(Step::AddCommits(offsets, member), time)
    }

    /// The error comes with whether the transaction may have been committed all the same.
    pub fn commit(&mut self) -> Result<(), (Error, bool)> {
        let committed = self.insist(Step::Commit, SUSPICION);
        committed.map_err(|error| (error, !self.abort()))
    }

    /// Says whether it worked. If not, the transaction times out, and holds up readers until then.
    pub fn abort(&mut self) -> bool {
        let link = &self.outbox.link;
        link.client.purge(PurgeConfig::default().queue().inflight());
        // It would wait for these to be taken off the queue.
        while link.events.poll(Duration::from_millis(50)).is_some() {}
        self.cluster.check_no_outage().is_ok() && link.transact(Step::Abort, SUSPICION).is_ok()
    }
}
