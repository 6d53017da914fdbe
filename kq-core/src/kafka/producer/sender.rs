//! Sending records to the brokers, and counting their acknowledgements.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use rdkafka::producer::{Producer, PurgeConfig};

use super::Offsets;
use crate::kafka::native::{
    ClientError, Code, Kind, Link, NoCallbacks, Outbox, PROBE_AFTER, TransactionError,
    TransactionStep,
};
use crate::kafka::settings::BATCH_OVERHEAD;
use crate::kafka::{Cluster, config};
use crate::{Error, NewRecord, Offset, PartitionId, Receipt, Result, TopicName, TopicSettings};

/// How long a record or a step of a transaction is retried. It allows for a dead leader to be replaced.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Unknown,
    Stored(Receipt),
    Refused,
}

pub struct Sender {
    cluster: Cluster,
    topic: TopicName,
    outbox: Outbox,
    /// The timeout of its transactions, or `None` if the sender makes none.
    pub transaction: Option<Duration>,
    /// The outcome for each record, from the first that is not known to be stored.
    window: VecDeque<Delivery>,
    /// The number of the first record in the window.
    first: u64,
    /// How many records have left the window as stored. The caller takes this count and the receipts.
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
        let id = cluster.transactional_id(&format!("{:032x}", fastrand::u128(..)));
        Self::with_id(cluster, topic, settings, transaction, wants_receipts, &id)
    }

    /// A sender whose transactions, if it makes any, have this transactional id.
    pub fn with_id(
        cluster: &Cluster,
        topic: &TopicName,
        settings: &TopicSettings,
        transaction: Option<Duration>,
        wants_receipts: bool,
        id: &str,
    ) -> Result<Self> {
        cluster.check_no_outage()?;
        let largest = (settings.max_record_size + BATCH_OVERHEAD).min(1_000_000_000);
        let (limit, batch, queue) =
            (largest.max(1000), largest.min(1_000_000), (32 << 10) + (largest >> 10));
        let millis = transaction.unwrap_or(TIMEOUT).as_millis();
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
        let client = cluster
            .config
            .client(&defaults)
            .create_with_context(NoCallbacks)
            .map_err(config::refused)?;
        let outbox = Outbox::new(Link::producer(client), topic);
        let sender = Self {
            cluster: cluster.clone(),
            topic: topic.clone(),
            outbox: outbox.map_err(|cause| cluster.error("make a producer", &cause))?,
            transaction,
            window: VecDeque::new(),
            first: 0,
            stored: 0,
            receipts: Vec::new(),
            wants_receipts,
        };
        // Two requests for metadata save half a second. librdkafka asks for its producer id only after
        // that long, or when metadata comes while it is connected to one of the cluster's brokers. The
        // first answer tells it those brokers, and the second makes it ask.
        for _ in 0..2 {
            if sender.outbox.link.topics(Some(topic.as_str()), PROBE_AFTER).is_err() {
                cluster.probe()?;
            }
        }
        if transaction.is_some() {
            sender.take_step(TransactionStep::Prepare, PROBE_AFTER)?;
        }
        Ok(sender)
    }

    pub fn send(&mut self, record: &NewRecord<'_>, partition: PartitionId) -> Result<()> {
        let number = self.first + self.window.len() as u64;
        while let Err(cause) = self.outbox.send(record, partition, number) {
            if cause.code != Code::QueueFull || self.window.is_empty() {
                // The earlier records must still be stored. If one of them fails, its error is reported.
                self.drain()?;
                return Err(self.error(&cause).in_partition(&self.topic, partition));
            }
            self.wait()?;
        }
        self.window.push_back(Delivery::Unknown);
        // Deliveries are collected now and then, so that the window stays short.
        if number.is_multiple_of(1024) {
            while self.handle_event(Duration::ZERO)? {}
        }
        Ok(())
    }

    /// Waits until every record has been acknowledged.
    pub fn drain(&mut self) -> Result<()> {
        while !self.window.is_empty() {
            self.wait()?;
        }
        Ok(())
    }

    /// How many records in the window may have been stored.
    pub fn in_doubt(&self) -> u64 {
        self.window.iter().filter(|&&outcome| outcome != Delivery::Refused).count() as u64
    }

    /// Waits for a delivery, for as long as the cluster can be reached.
    fn wait(&mut self) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = PROBE_AFTER.checked_sub(began.elapsed()) {
            if self.handle_event(left)? {
                return Ok(());
            }
        }
        self.cluster.probe()
    }

    /// Handles one event, and returns whether it was a delivery. Other events are dropped, since every
    /// error that matters also fails a delivery.
    fn handle_event(&mut self, time: Duration) -> Result<bool> {
        let event = self.outbox.link.events.poll(time);
        let Some(mut event) = event.filter(|event| event.kind() == Kind::Delivery) else {
            return Ok(false);
        };
        let mut failure = None;
        while let Some(message) = event.next_message() {
            let (partition, offset) =
                (PartitionId::at(message.partition() as usize), Offset(message.offset()));
            self.window[(message.number() - self.first) as usize] = match message.check() {
                Ok(()) => Delivery::Stored(Receipt { partition, offset }),
                Err(cause) => {
                    failure.get_or_insert((cause, message.topic_partition()));
                    if message.may_be_stored() { Delivery::Unknown } else { Delivery::Refused }
                }
            };
        }
        while let Some(&Delivery::Stored(receipt)) = self.window.front() {
            self.window.pop_front();
            self.first += 1;
            self.stored += 1;
            if self.wants_receipts {
                self.receipts.push(receipt);
            }
        }
        let Some((cause, failed_in)) = failure else { return Ok(true) };
        self.outbox.link.client.purge(PurgeConfig::default().queue());
        let error = self.error(&cause);
        Err(match failed_in {
            Some(id) => error.in_partition(&id.topic, id.partition),
            None => error,
        })
    }

    fn error(&self, cause: &ClientError) -> Error {
        // These codes only follow from an earlier, fatal error, which says more.
        let is_echo = matches!(cause.code, Code::Fatal | Code::PurgeQueue | Code::PurgeInflight);
        let fatal = self.outbox.link.fatal_error().filter(|_| is_echo);
        let cause = fatal.unwrap_or(cause.clone());
        self.cluster
            .error(format_args!("store records in topic '{}'", self.topic), &cause)
            .in_topic(&self.topic)
    }

    /// Takes one step of a transaction, and retries it while librdkafka says that this is safe.
    fn take_step(&self, step: TransactionStep<'_>, time: Duration) -> Result<()> {
        let began = Instant::now();
        loop {
            match self.outbox.link.transact(step, time) {
                Err(TransactionError { may_retry: true, .. }) if began.elapsed() < TIMEOUT => {
                    self.cluster.probe()?
                }
                taken => return taken.map_err(|error| self.error(&error.cause)),
            }
        }
    }

    pub fn begin(&self) -> Result<()> {
        self.take_step(TransactionStep::Begin, PROBE_AFTER)
    }

    pub fn add_offsets(&self, offsets: Option<Offsets<'_>>) -> Result<()> {
        let Some((offsets, member)) = offsets else { return Ok(()) };
        // Unlike the other steps, this one ends the transaction if it times out, so it gets all the time.
        let time = self.transaction.unwrap_or(TIMEOUT);
        self.take_step(TransactionStep::AddCommits(offsets, member), time)
    }

    /// Commits the transaction. An error comes with whether it may have been committed all the same.
    pub fn commit(&mut self) -> Result<(), (Error, bool)> {
        let committed = self.take_step(TransactionStep::Commit, PROBE_AFTER);
        committed.map_err(|error| (error, !self.abort()))
    }

    /// Aborts the transaction, and returns whether that worked. If not, the transaction holds up readers
    /// until it times out.
    pub fn abort(&mut self) -> bool {
        let link = &self.outbox.link;
        link.client.purge(PurgeConfig::default().queue().inflight());
        // The abort would wait until every delivery has been taken off the queue.
        while link.events.poll(Duration::from_millis(50)).is_some() {}
        self.cluster.check_no_outage().is_ok()
            && link.transact(TransactionStep::Abort, PROBE_AFTER).is_ok()
    }
}
