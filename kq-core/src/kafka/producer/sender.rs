//! Sending records to the brokers, and counting their acknowledgements.

mod resend;

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::producer::{Producer, PurgeConfig};

use self::resend::Fallback;
use super::Offsets;
use super::gate::Gates;
use super::window::{Delivery, Window};
use crate::kafka::native::{
    ClientError, ClientResult, Code, Kind, Link, NoCallbacks, Outbox, PROBE_AFTER,
    TransactionError, TransactionStep,
};
use crate::kafka::settings::{BATCH_OVERHEAD, DEFAULT_MAX_REQUEST};
use crate::kafka::{Cluster, config};
use crate::units::{Size, Time};
use crate::{Error, NewRecord, Offset, PartitionId, Receipt, Result, TopicName, TopicSettings};

/// How long a step of a transaction is retried. It allows for a dead leader to be replaced.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long the brokers may acknowledge nothing. It is longer than `socket.timeout.ms`, after which
/// librdkafka replaces a connection that a broker has muted for a quota.
const STALL_TIMEOUT: Duration = Duration::from_secs(90);
/// The most records that are taken after one that is not yet stored.
const MAX_WINDOW: usize = 1 << 20;
/// The size of batches if the topic's limit is unknown and a refused batch cannot be sent again. It is the
/// Java client's default, so hardly a topic has a lower limit.
const CAUTIOUS_BATCH: u64 = 16 << 10;

/// Why a record was not stored, and in which partition.
type Refusal = (ClientError, PartitionId);

pub struct Sender {
    cluster: Cluster,
    topic: TopicName,
    outbox: Outbox,
    /// The timeout of its transactions, or `None` if the sender makes none.
    pub transaction: Option<Duration>,
    window: Window,
    gates: Gates,
    /// How many records librdkafka has yet to report on.
    under_way: usize,
    /// `None` is for ever.
    stall_timeout: Option<Duration>,
    /// The size of the largest record so far.
    largest: u64,
    fallback: Option<Fallback>,
    /// The numbers of the records that wait to be sent again in smaller batches, before any new one.
    to_resend: VecDeque<u64>,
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
        settings_are_known: bool,
        transaction: Option<Duration>,
        wants_receipts: bool,
    ) -> Result<Self> {
        let id = cluster.transactional_id(&format!("{:032x}", fastrand::u128(..)));
        Self::with_id(
            cluster,
            topic,
            settings,
            settings_are_known,
            transaction,
            wants_receipts,
            &id,
        )
    }

    /// A sender whose transactions, if it makes any, have this transactional id.
    pub fn with_id(
        cluster: &Cluster,
        topic: &TopicName,
        settings: &TopicSettings,
        settings_are_known: bool,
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
        // Only sequence numbers make sure that nothing is stored after a batch that was too large.
        let may_resend = transaction.is_none() && can_be_idempotent;
        if !settings_are_known && !may_resend {
            defaults.push(("batch.size", &CAUTIOUS_BATCH));
        }
        if transaction.is_some() {
            defaults.push(("transaction.timeout.ms", &millis));
        }
        let mut config = cluster.config.client(&defaults);
        if transaction.is_none() {
            // librdkafka would drop the records that have waited too long, as under a quota, and go on
            // with later ones. So it keeps them all, and the user's timeout is for a lack of progress.
            config.set("message.timeout.ms", "0");
        }
        let stall_timeout = match cluster.config.get("message.timeout.ms").map(str::parse) {
            Some(Ok(0)) => None,
            Some(Ok(millis)) => Some(Duration::from_millis(millis)),
            _ => Some(STALL_TIMEOUT),
        };
        let outbox = connect(cluster, &config, topic)?;
        let batch_size = config.get("batch.size").and_then(|it| it.parse().ok()).unwrap_or(batch);
        let fallback =
            (may_resend && !settings_are_known).then_some(Fallback { config, batch_size });
        let sender = Self {
            cluster: cluster.clone(),
            topic: topic.clone(),
            outbox,
            transaction,
            window: Window::new(fallback.is_some()),
            gates: Gates::new(),
            under_way: 0,
            stall_timeout,
            largest: 0,
            fallback,
            to_resend: VecDeque::new(),
            stored: 0,
            receipts: Vec::new(),
            wants_receipts,
        };
        if transaction.is_some() {
            sender.take_step(TransactionStep::Prepare, PROBE_AFTER)?;
        }
        Ok(sender)
    }

    pub fn send(&mut self, record: &NewRecord<'_>, partition: PartitionId) -> Result<()> {
        if self.window.is_empty() {
            self.gates.close_if_old();
        }
        let number = self.window.next_number();
        loop {
            if self.to_resend.is_empty() && self.window.len() < MAX_WINDOW {
                match self.queue(record, partition, number) {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(cause) if self.window.is_empty() => {
                        return Err(self.error(&cause).in_partition(&self.topic, partition));
                    }
                    // The earlier records must still be stored. If one of them fails, its error is reported.
                    Err(_) => {}
                }
            }
            self.wait()?;
        }
        self.window.push(record.partition(partition));
        self.largest = self.largest.max(record.size() as u64);
        // Deliveries are collected now and then, so that the window stays short.
        if number.is_multiple_of(1024) {
            while let Some(outcome) = self.next_delivery(Duration::ZERO) {
                outcome.or_else(|refusal| self.recover(refusal))?;
            }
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
        self.window.in_doubt()
    }

    /// Hands a record to librdkafka. Returns false if it must wait for its partition's first record.
    #[inline]
    fn queue(
        &mut self,
        record: &NewRecord<'_>,
        partition: PartitionId,
        number: u64,
    ) -> ClientResult<bool> {
        if !self.gates.admits(partition) {
            return Ok(false);
        }
        self.outbox.send(record, partition, number)?;
        self.gates.note_sent(partition);
        self.under_way += 1;
        Ok(true)
    }

    /// Waits for a delivery, for as long as the cluster can be reached and the stall timeout allows.
    fn wait(&mut self) -> Result<()> {
        self.resend()?;
        let began = Instant::now();
        let mut probed = began;
        loop {
            if let Some(outcome) = self.next_delivery(PROBE_AFTER.saturating_sub(probed.elapsed()))
            {
                return outcome.or_else(|refusal| self.recover(refusal));
            }
            if probed.elapsed() >= PROBE_AFTER {
                self.check_not_stalled(began)?;
                probed = Instant::now();
            }
        }
    }

    /// Fails if the cluster is out of reach, or if it is too long since the last delivery.
    fn check_not_stalled(&self, last_delivery: Instant) -> Result<()> {
        let waited = last_delivery.elapsed();
        self.cluster.probe().inspect_err(|_| self.purge())?;
        let Some(timeout) = self.stall_timeout.filter(|&it| waited >= it) else { return Ok(()) };
        self.purge();
        let mut text = format!("no record was acknowledged for {}", Time(timeout));
        if self.largest + BATCH_OVERHEAD > DEFAULT_MAX_REQUEST {
            let size = Size(self.largest);
            text += &format!("; one of {size} may be over the brokers' socket.request.max.bytes");
        }
        Err(self.error(&ClientError { code: Code::OperationTimedOut, text }))
    }

    /// Takes back the records that have not gone out. In each partition they are the last ones.
    fn purge(&self) {
        self.outbox.link.client.purge(PurgeConfig::default().queue());
    }

    /// Takes one event, and if it is a delivery, notes the outcomes. Other events are dropped, since
    /// every error that matters also fails a delivery.
    fn next_delivery(&mut self, time: Duration) -> Option<Result<(), Refusal>> {
        let event = self.outbox.link.events.poll(time);
        let mut event = event.filter(|event| event.kind() == Kind::Delivery)?;
        let mut refusal = None;
        while let Some(message) = event.next_message() {
            let (partition, offset) =
                (PartitionId::at(message.partition() as usize), Offset(message.offset()));
            let delivery = match message.check() {
                Ok(()) => {
                    self.gates.note_stored(partition);
                    Delivery::Stored(Receipt { partition, offset })
                }
                Err(cause) => {
                    refusal.get_or_insert((cause, partition));
                    if message.may_be_stored() { Delivery::Unknown } else { Delivery::Refused }
                }
            };
            self.window.set(message.number(), delivery);
            self.under_way -= 1;
        }
        while let Some(receipt) = self.window.pop_stored() {
            self.stored += 1;
            if self.wants_receipts {
                self.receipts.push(receipt);
            }
        }
        Some(refusal.map_or(Ok(()), Err))
    }

    fn error(&self, cause: &ClientError) -> Error {
        let fatal = self.outbox.link.fatal_error().filter(|_| is_echo(cause));
        let mut cause = fatal.unwrap_or(cause.clone());
        if cause.code == Code::MessageTimedOut {
            cause.text += "; a transaction must be sent within transaction.timeout.ms";
        }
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

    pub fn add_offsets(&self, offsets: &Offsets) -> Result<()> {
        // Unlike the other steps, this one ends the transaction if it times out, so it gets all the time.
        let time = self.transaction.unwrap_or(TIMEOUT);
        self.take_step(TransactionStep::AddCommits(&offsets.list, &offsets.member), time)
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

fn connect(cluster: &Cluster, config: &ClientConfig, topic: &TopicName) -> Result<Outbox> {
    let client = config.create_with_context(NoCallbacks).map_err(config::refused)?;
    let outbox = Outbox::new(Link::producer(client), topic);
    let outbox = outbox.map_err(|cause| cluster.error("make a producer", &cause))?;
    // Two requests for metadata save half a second. librdkafka asks for its producer id only after
    // that long, or when metadata comes while it is connected to one of the cluster's brokers. The
    // first answer tells it those brokers, and the second makes it ask.
    for _ in 0..2 {
        if outbox.link.topics(Some(topic.as_str()), PROBE_AFTER).is_err() {
            cluster.probe()?;
        }
    }
    Ok(outbox)
}

/// Whether the error only follows from an earlier, fatal one, which says more.
fn is_echo(cause: &ClientError) -> bool {
    matches!(cause.code, Code::Fatal | Code::PurgeQueue | Code::PurgeInflight)
}
