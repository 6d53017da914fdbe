//! The caller's side of a producer: it fills stripes, hands them to the appender, and counts what
//! has been stored.

pub mod bookmarks;
pub mod guarded;

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use super::Topic;
use super::append::KnownHead;
use super::appender::{Appender, DueMaintenance, Job, Report};
use super::live_settings::LiveSettings;
use super::named::Named;
use super::receipts::Receipts;
use super::stripe::{Stage, Stripe};
use crate::contract::Account;
use crate::local::format::checkpoints::Checkpoint;
use crate::offset::Sequence;
use crate::plain::PlainRecord;
use crate::{
    Error, ErrorKind, NewRecord, PartitionId, Partitioner, ProducerOptions, Receipt, Result,
};

/// This many stripes' worth of bytes may wait for the disk, within these bounds.
const DEPTH: usize = 4;
const MIN_QUEUE: usize = 4 << 20;
const MAX_QUEUE: usize = 12 << 20;

/// What has become of the records so far.
#[derive(Default)]
struct Ledger {
    account: Account,
    receipts: Vec<Receipts>,
    /// The topic's sequence number after the last append.
    stored_to: Sequence,
    submitted: u64,
    queued_bytes: usize,
    spares: Vec<Stripe>,
    /// After one failure nothing more is stored, so what is stored stays a prefix.
    failure: Option<Error>,
}

impl Ledger {
    fn enter(&mut self, report: Report) {
        match report {
            Report::Spare(stripe) => {
                self.queued_bytes -= stripe.bytes();
                self.spares.push(stripe);
            }
            Report::Stored { records, receipts, sequence, partitions, settings } => {
                self.stored_to = sequence;
                self.account.stored += records;
                self.receipts.extend(receipts);
                (self.account.partitions, self.account.settings) = (partitions, settings);
            }
            Report::Failed { error, in_doubt } => {
                self.failure = Some(error);
                self.account.in_doubt = in_doubt;
            }
        }
    }

    #[inline]
    fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Remembers an error, so that every later call fails with it too.
    #[inline]
    fn fatal<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.failure = Some(error.clone()))
    }
}

pub struct Writer {
    appender: Appender,
    partitioner: Partitioner,
    is_atomic: bool,
    pub named: Option<Named>,
    /// The full stripes of an atomic writer.
    stage: Option<Stage>,
    stripe: Stripe,
    /// The size in bytes at which the stripe is full.
    budget: usize,
    /// How far the stripe may pass its budget, while it waits for a bookmark.
    headroom: usize,
    thread: Option<(Sender<Job>, Receiver<Report>)>,
    ledger: Ledger,
}

impl Writer {
    /// Only `open_writer` calls this, after it has checked that the topic may be written to.
    pub(in crate::local) fn new(
        topic: Topic,
        options: &ProducerOptions,
        maintain: fn(&Topic, DueMaintenance),
    ) -> Result<Self> {
        let head = topic.newest_head()?;
        let mut writer = Self {
            named: options.id.as_ref().map(|name| Named::claim(&topic, name)).transpose()?,
            ledger: Ledger {
                account: Account {
                    partitions: head.partitions.len(),
                    settings: topic.settings.clone(),
                    ..Account::default()
                },
                ..Ledger::default()
            },
            appender: Appender {
                topic: Arc::new(topic),
                wants_receipts: options.receipts,
                known: KnownHead { sequence: head.sequence, checked: Instant::now() },
                maintain,
                mailbox: None,
                settings: LiveSettings::default(),
            },
            partitioner: options.partitioner,
            is_atomic: options.atomic,
            stage: None,
            stripe: Stripe::default(),
            budget: 0,
            headroom: 0,
            thread: None,
        };
        writer.start_stripe();
        Ok(writer)
    }

    pub fn topic(&self) -> &Topic {
        &self.appender.topic
    }

    pub fn account(&self) -> &Account {
        &self.ledger.account
    }

    /// The topic's sequence number after this writer's last append.
    pub fn stored_to(&self) -> Sequence {
        self.ledger.stored_to
    }

    pub fn take_receipts(&mut self) -> Box<dyn Iterator<Item = Result<Receipt>>> {
        Box::new(mem::take(&mut self.ledger.receipts).into_iter().flat_map(Receipts::drain))
    }

    /// Whether there are records that only a flush will send on.
    pub fn is_holding(&self) -> bool {
        !self.stripe.is_empty() || self.stage.is_some()
    }

    #[inline(always)]
    pub fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.ledger.check()?;
        self.ledger.account.settings.check_size(&self.appender.topic.name, record)?;
        if let Some(partition) = record.partition
            && partition.index() >= self.stripe.partitions()
        {
            self.grow_to_hold(partition)?;
        }
        // `admit` gets a copy. A reference would force the record out of registers and into memory,
        // even for an input without a name.
        if let Some(named) = &mut self.named
            && !self.ledger.fatal(named.admit(&self.appender.topic, &{ *record }))?
        {
            return Ok(());
        }
        self.stripe.push(record, self.partitioner.route(record, self.stripe.partitions()));
        if self.stripe.is_full(self.budget + self.headroom) { self.end_stripe() } else { Ok(()) }
    }

    /// Appends the records in runs that the stripe takes at once. The record before each run goes
    /// the usual way, so only [`Self::append`] ever refuses or skips one, or ends a stripe.
    pub fn append_all<R: PlainRecord>(&mut self, mut records: &[R]) -> Result<()> {
        let has_runs = R::IS_KEYED || self.partitioner == Partitioner::RoundRobin;
        while let Some(record) = records.split_off_first() {
            self.append(&record.to_record())?;
            if has_runs && self.named.as_ref().is_none_or(Named::has_caught_up) {
                let max_size = self.ledger.account.settings.max_record_size as usize;
                let run;
                (run, records) = records.split_at(self.stripe.push_many(
                    records,
                    max_size,
                    self.budget + self.headroom,
                ));
                if let Some(named) = &mut self.named {
                    for record in run {
                        self.ledger
                            .fatal(named.admit(&self.appender.topic, &record.to_record()))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Handles a record for a partition that the stripe lacks, since the topic may have gained
    /// partitions after the stripe began.
    #[cold]
    fn grow_to_hold(&mut self, partition: PartitionId) -> Result<()> {
        let partitions = self.topic().newest_head()?.partitions.len();
        partition.check_in(&self.topic().name, partitions)?;
        self.end_stripe()?;
        self.ledger.account.partitions = partitions;
        self.start_stripe();
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.flush_with(Vec::new())
    }

    /// Stores every record so far, and these checkpoints with the last of them.
    pub fn flush_with(&mut self, checkpoints: Vec<Checkpoint>) -> Result<()> {
        self.ledger.check()?;
        if self.is_holding() {
            self.submit(checkpoints, true)?;
        }
        self.wait_while(|ledger| ledger.account.stored < ledger.submitted)
    }

    /// Flushes, at the end of the input.
    pub fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.named.as_ref().map_or(Ok(()), |named| named.check_end(self.topic()))
    }

    fn start_stripe(&mut self) {
        let partitions = self.ledger.account.partitions;
        self.stripe.reset(partitions);
        // Small enough to stay in the processor's cache, unless that would make the batches tiny,
        // and small enough that a segment ends near its size.
        let for_speed = (partitions << 16).clamp(256 << 10, 4 << 20) as u64;
        let for_segments = (self.ledger.account.settings.segment_limit(partitions) / 4)
            .saturating_mul(partitions as u64);
        self.budget = for_speed.min(for_segments) as usize;
    }

    /// Submits the stripe, or adds it to the stage if the writer is atomic.
    fn end_stripe(&mut self) -> Result<()> {
        if self.stripe.is_empty() {
            return Ok(());
        } else if !self.is_atomic {
            return self.submit(Vec::new(), false);
        }
        self.stripe.encode(self.ledger.account.settings.compression);
        let stage = self.stage.get_or_insert_with(|| Stage::new(&self.appender.topic));
        self.ledger.fatal(stage.push(&self.stripe))?;
        self.ledger.submitted += self.stripe.len() as u64;
        self.start_stripe();
        Ok(())
    }

    /// Hands the stripe to the appender and starts the next, waiting while too many bytes are
    /// queued.
    fn submit(&mut self, mut checkpoints: Vec<Checkpoint>, is_last: bool) -> Result<()> {
        self.take_reports()?;
        let mut stripe = mem::take(&mut self.stripe);
        // In a bulk load, a writer thread that keeps up has time to spare for encoding. That thread
        // encodes under the lock, so a stripe with a large record is encoded here.
        let backlog = self.ledger.queued_bytes.max(stripe.bytes());
        if self.thread.is_none() || is_last || backlog >= 2 * self.budget {
            stripe.encode(self.ledger.account.settings.compression);
        }
        self.ledger.submitted += stripe.len() as u64;
        self.ledger.queued_bytes += stripe.bytes();
        if self.thread.is_none() && !is_last {
            self.thread = self.appender.spawn();
        }
        checkpoints.extend(self.named.as_ref().map(|named| Checkpoint::Input(named.seen)));
        let job = Job { stage: self.stage.take(), stripe, checkpoints, is_last };
        match &self.thread {
            // If the thread has ended, its last report says why.
            Some((jobs, _)) => drop(jobs.send(job)),
            None => drop(self.appender.append(job, || None, |report| self.ledger.enter(report))),
        }
        let limit = (DEPTH * self.budget).clamp(MIN_QUEUE, MAX_QUEUE);
        self.wait_while(|ledger| ledger.queued_bytes > limit)?;
        self.stripe = self.ledger.spares.pop().unwrap_or_default();
        self.start_stripe();
        Ok(())
    }

    /// Takes in the reports that the writer thread has sent, without waiting for more.
    fn take_reports(&mut self) -> Result<()> {
        self.wait_while(|_| false)
    }

    /// Takes in the writer thread's reports, and blocks for more while `must_wait` holds.
    fn wait_while(&mut self, must_wait: impl Fn(&Ledger) -> bool) -> Result<()> {
        if let Some((_, reports)) = &self.thread {
            for report in reports.try_iter() {
                self.ledger.enter(report);
            }
            while self.ledger.failure.is_none() && must_wait(&self.ledger) {
                self.ledger.enter(reports.recv().unwrap_or_else(|_| Report::Failed {
                    error: Error::new(ErrorKind::Panicked, "the producer's thread has panicked"),
                    in_doubt: self.ledger.submitted - self.ledger.account.stored,
                }));
            }
        }
        self.ledger.check()
    }
}
