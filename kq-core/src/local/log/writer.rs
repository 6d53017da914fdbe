//! A producer's pipeline. The caller's thread fills stripes, and a second thread appends them.
//!
//! The second thread is what lets an append stay open from one stripe to the next without the
//! caller ever holding the lock. A producer that never fills a stripe does without it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{mem, thread};

use super::Topic;
use super::append::{Append, Failure};
use super::stripe::Stripe;
use crate::units::Size;
use crate::{Error, ErrorKind, NewRecord, Partitioner, Receipt, Result};

/// How many stripes' worth of bytes may wait for the disk.
const DEPTH: usize = 4;
/// How long an open append waits for another stripe.
const LINGER: Duration = Duration::from_millis(10);

struct Job {
    stripe: Stripe,
    /// Whether the caller waits for it.
    is_last: bool,
}

enum Report {
    /// A stripe that has been written and can be filled again.
    Spare(Stripe),
    Stored {
        records: u64,
        receipts: Vec<Receipt>,
        partitions: usize,
    },
    Failed {
        error: Error,
        in_doubt: u64,
    },
}

/// What has become of the records so far.
#[derive(Default)]
pub struct Ledger {
    pub stored: u64,
    pub in_doubt: u64,
    pub receipts: Vec<Receipt>,
    pub partitions: usize,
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
            Report::Stored { records, receipts, partitions } => {
                self.stored += records;
                self.receipts.extend(receipts);
                self.partitions = partitions;
            }
            Report::Failed { error, in_doubt } => {
                (self.failure, self.in_doubt) = (Some(error), in_doubt)
            }
        }
    }

    #[inline]
    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

pub struct Writer {
    appender: Appender,
    partitioner: Partitioner,
    stripe: Stripe,
    budget: usize,
    thread: Option<(Sender<Job>, Receiver<Report>)>,
    pub ledger: Ledger,
}

impl Writer {
    pub fn new(topic: Topic, partitioner: Partitioner, wants_receipts: bool) -> Result<Self> {
        let ledger =
            Ledger { partitions: topic.newest_head()?.partitions.len(), ..Ledger::default() };
        let appender = Appender { topic: Arc::new(topic), wants_receipts };
        let stripe = Stripe::default();
        let mut writer = Self { appender, partitioner, stripe, budget: 0, thread: None, ledger };
        writer.start_stripe();
        Ok(writer)
    }

    pub fn topic(&self) -> &Topic {
        &self.appender.topic
    }

    #[inline]
    pub fn append(&mut self, record: &NewRecord<'_>) -> Result<()> {
        self.ledger.check()?;
        if record.size() as u64 > self.topic().settings.max_record_size {
            return Err(self.too_large(record));
        }
        if let Some(partition) = record.partition
            && partition.index() >= self.stripe.partitions()
        {
            self.flush()?;
            self.ledger.partitions = self.topic().newest_head()?.partitions.len();
            self.start_stripe();
            self.topic().check_partition(partition, self.ledger.partitions)?;
        }
        self.stripe.push(record, self.partitioner.route(record, self.stripe.partitions()));
        if self.stripe.is_full(self.budget) { self.submit(false) } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.ledger.check()?;
        if !self.stripe.is_empty() {
            self.submit(true)?;
        }
        self.wait_while(|ledger| ledger.stored < ledger.submitted)
    }

    #[cold]
    fn too_large(&self, record: &NewRecord<'_>) -> Error {
        let (size, topic) = (record.size(), self.topic());
        let (name, limit) = (&topic.name, Size(topic.settings.max_record_size));
        let message =
            format!("a record of {size} bytes is over the {limit} limit of topic '{name}'");
        Error::new(ErrorKind::TooLarge, message)
    }

    fn start_stripe(&mut self) {
        let partitions = self.ledger.partitions;
        self.stripe.reset(partitions);
        // Small enough to stay in the processor's cache, unless that would make the batches tiny,
        // and small enough that a segment ends near its size.
        let for_speed = (partitions << 16).clamp(1 << 20, 4 << 20) as u64;
        let for_segments =
            (self.topic().settings.segment_size / 4).saturating_mul(partitions as u64);
        self.budget = for_speed.min(for_segments) as usize;
    }

    fn submit(&mut self, is_last: bool) -> Result<()> {
        let mut stripe = mem::take(&mut self.stripe);
        stripe.seal();
        self.ledger.submitted += stripe.len() as u64;
        self.ledger.queued_bytes += stripe.bytes();
        if self.thread.is_none() && !is_last {
            self.thread = self.appender.spawn();
        }
        let job = Job { stripe, is_last };
        match &self.thread {
            // If the thread has ended, its last report says why.
            Some((jobs, _)) => drop(jobs.send(job)),
            None => drop(self.appender.append(job, || None, |report| self.ledger.enter(report))),
        }
        let limit = DEPTH * self.budget;
        self.wait_while(|ledger| ledger.queued_bytes > limit)?;
        self.stripe = self.ledger.spares.pop().unwrap_or_default();
        self.start_stripe();
        Ok(())
    }

    fn wait_while(&mut self, must_wait: impl Fn(&Ledger) -> bool) -> Result<()> {
        if let Some((_, reports)) = &self.thread {
            reports.try_iter().for_each(|report| self.ledger.enter(report));
            while self.ledger.failure.is_none() && must_wait(&self.ledger) {
                self.ledger.enter(reports.recv().unwrap_or_else(|_| Report::Failed {
                    error: Error::new(ErrorKind::Io, "the producer's thread has panicked"),
                    in_doubt: self.ledger.submitted - self.ledger.stored,
                }));
            }
        }
        self.ledger.check()
    }
}

#[derive(Clone)]
struct Appender {
    topic: Arc<Topic>,
    wants_receipts: bool,
}

impl Appender {
    /// If no thread can be had, each stripe is an append of its own on the caller's.
    fn spawn(&self) -> Option<(Sender<Job>, Receiver<Report>)> {
        let ((job_sender, jobs), (reports, report_receiver)) = (mpsc::channel(), mpsc::channel());
        let appender = self.clone();
        let work = move || {
            let next = || jobs.recv_timeout(LINGER).ok();
            jobs.iter().all(|job| appender.append(job, next, |report| drop(reports.send(report))))
        };
        thread::Builder::new().name("kq-append".into()).spawn(work).ok()?;
        Some((job_sender, report_receiver))
    }

    /// Makes one append of `first` and of the jobs that are ready after it. Returns false if it failed.
    fn append(
        &self,
        first: Job,
        next: impl Fn() -> Option<Job>,
        mut report: impl FnMut(Report),
    ) -> bool {
        let (mut records, mut receipts) = (0, Vec::new());
        let stored = Append::begin(&self.topic).map_err(Failure::from).and_then(|mut append| {
            let mut job = Some(first);
            while let Some(Job { mut stripe, is_last }) = job {
                append.write(&mut stripe, self.wants_receipts.then_some(&mut receipts))?;
                records += stripe.len() as u64;
                report(Report::Spare(stripe));
                job = if is_last || append.should_end() { None } else { next() };
            }
            let partitions = append.partitions();
            append.commit().map(|()| partitions)
        });
        let is_stored = stored.is_ok();
        report(match stored {
            Ok(partitions) => Report::Stored { records, receipts, partitions },
            Err(Failure::Undone(error)) => Report::Failed { error, in_doubt: 0 },
            Err(Failure::InDoubt(error)) => Report::Failed { error, in_doubt: records },
        });
        is_stored
    }
}
